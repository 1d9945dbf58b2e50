"""A program written against a release keeps working in every later one."""

from tests.release import surface


def needs_less(line, current):
    """A command may come to do without an argument that it once needed."""
    path, _, needed = line.partition(" needs: ")
    prefix = f"{path} needs: "
    now = [each.removeprefix(prefix).split(", ") for each in current if each.startswith(prefix)]
    return path.startswith("command ") and any({*each} <= {*needed.split(", ")} for each in now)


def test_nothing_that_was_released_is_gone():
    current = surface.current()
    assert sorted(n for n in surface.pinned() - current if not needs_less(n, current)) == []


def test_all_that_is_public_is_pinned():
    new = sorted(surface.current() - surface.pinned())
    assert new == [], "if these are to last, run: python -m tests.release.surface"
