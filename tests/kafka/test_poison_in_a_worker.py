"""A worker rejects the message that makes any stage raise, and stops if every message does."""

import sys

import pytest

from tests.engine.poison import SECRET, WORKER_STAGES
from tests.kafka.people import clusters_of, pairs, person
from tests.services import pipeline as pipelines

WORKER = """
import pytest
from stream_dq.cli.main import run
from tests.engine.poison import SECRET, WORKER_STAGES, inject

for stage in WORKER_STAGES:
    inject(pytest.MonkeyPatch(), stage, always=stage == {broken!r}, secret=SECRET + stage)
run()
"""


@pytest.fixture
def start_worker(pipeline, monkeypatch, request):
    def start(broken=""):
        command = [sys.executable, "-c", WORKER.format(broken=broken)]
        monkeypatch.setattr(pipelines, "STREAM_DQ", command)
        monkeypatch.chdir(request.config.rootpath)
        return pipeline.start_worker()

    return start


def test_one_record_is_rejected_at_each_stage_and_a_failure_of_all_stops(pipeline, start_worker):
    places = {}
    for n, stage in enumerate(WORKER_STAGES):
        bad = SECRET + stage, person(100 + n) | {"first_name": SECRET + stage}
        pipeline.send([bad, *pairs([n])], partition=0)
        places[bad[0]] = 3 * n
    worker = start_worker().wait_until_ready()
    pipeline.settle()
    assert worker.stop() == 0 and SECRET not in worker.log

    rejects = pipeline.table("rejects")
    assert {key: each["offset"] for key, each in rejects.items()} == places
    assert all("OverflowError at poison.py" in each["reason"] for each in rejects.values())
    assert pipeline.clusters() == clusters_of(range(len(places)))

    pipeline.send(pairs([50]))
    for stage in ("decode", "cluster"):
        worker = start_worker(broken=stage)
        assert worker.process.wait(120) == 1 and "Other records fail too" in worker.log
    start_worker()
    pipeline.settle()
    assert pipeline.clusters() == clusters_of([*range(len(places)), 50])
    assert len(pipeline.read("rejects")) == len(places)
