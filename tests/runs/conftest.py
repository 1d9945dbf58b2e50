from tests.engine.conftest import state

__all__ = ["state"]
