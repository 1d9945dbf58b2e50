from contextlib import ExitStack

import pytest

from tests.kafka.people import FIELDS
from tests.kafka.registry import FakeRegistry
from tests.services.pipeline import Pipeline


@pytest.fixture
def make_pipeline(request, name, tmp_path):
    """Writes a spec and creates its topics, on the session's servers unless others are given."""
    with ExitStack() as stack:

        def make(extra="", *, brokers=None, state=None, top="", create=True):
            path = tmp_path / "spec.toml"
            path.write_text(f'name = "{name}"\n{top}\n{FIELDS}\n{extra}')
            brokers = brokers or request.getfixturevalue("brokers")
            state = state or request.getfixturevalue("redis_url")
            pipeline = stack.enter_context(Pipeline(path, brokers, state))
            stack.callback(lambda: [print(worker.log) for worker in pipeline.workers])
            if create:
                pipeline.create_topics()
            return pipeline

        yield make


@pytest.fixture
def pipeline(make_pipeline):
    return make_pipeline()


@pytest.fixture
def registry():
    with FakeRegistry() as server:
        yield server
        server.shutdown()
