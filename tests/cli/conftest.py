from tests.cli.running import command
from tests.engine.conftest import state

__all__ = ["command", "state"]
