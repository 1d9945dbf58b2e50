"""A terminal obeys control characters, so none that a record holds may reach it."""

from stream_dq import Resolver
from tests.kafka.people import FIELDS, person

CLEARS_SCREEN = "\x1b[2J\x9b"


def test_neither_an_explanation_nor_an_error_prints_an_ids_escape_codes(command, tmp_path):
    (tmp_path / "spec.toml").write_text(FIELDS)
    with Resolver(tmp_path / "spec.toml", str(tmp_path / "state.db")) as resolver:
        for source in ("crm", "web"):
            resolver.upsert(source, f"7{CLEARS_SCREEN}", person(0))
    ids = [f"{source}:7{CLEARS_SCREEN}" for source in ("crm", "web")]

    explained = command("explain", *ids, "--state", "state.db").out
    refused = command("explain", f"7{CLEARS_SCREEN}", ids[1], "--state", "state.db", expect=1).err

    for text in (explained, refused):
        assert "crm:7" in text and text.replace("\n", "").isprintable()
