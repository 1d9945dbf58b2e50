"""The overview shows the last audit, and whether it still describes the state."""

from datetime import UTC, datetime

from stream_dq.engine.commit.meta import fingerprint
from stream_dq.reports.audit.estimates import Estimate
from stream_dq.reports.audit.report import Audit, LastAudit, keep_audit
from tests.web.support import ADA


def test_the_overview_shows_the_last_audit_until_much_has_changed(client):
    assert "Not measured yet" in client.send("GET", "/").text
    engine = client.site.writer._engine
    status, when = engine.status(), datetime(2030, 4, 5, tzinfo=UTC)
    audit = Audit(Estimate(0.9, 0.8, 0.95), Estimate(0.7, 0.5, 0.8), 100, 0, when, 6, 3)
    keep_audit(engine, LastAudit(audit, fingerprint(engine.spec), status.changes, 0))
    shown = client.send("GET", "/").text
    assert "0.70 (0.50 to 0.80)" in shown and "2030-04-05" in shown
    assert "Little has changed" in shown
    client.site.writer.upsert_many(("web", f"s{n}", ADA) for n in range(3))
    assert "3 records were added, changed or deleted" in client.send("GET", "/").text
    keep_audit(engine, LastAudit(audit, "another", status.changes + 3, 0))
    assert "the spec or its numbers have changed" in client.send("GET", "/").text
