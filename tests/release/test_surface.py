"""A program written against a release keeps working in every later one."""

from tests.release import surface


def test_nothing_that_was_released_is_gone():
    assert sorted(surface.pinned() - surface.current()) == []


def test_all_that_is_public_is_pinned():
    new = sorted(surface.current() - surface.pinned())
    assert new == [], "if these are to last, run: python -m tests.release.surface"
