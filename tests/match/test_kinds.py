"""`cluster_kind` says whether a cluster is a person or a firm, wherever clusters are shown."""

import pandas as pd
import pytest

from stream_dq import Resolver, dedupe
from stream_dq.runs.dedupe import dedupe as dedupe_files
from stream_dq.spec.loading import parse_spec
from tests.scenarios.outputs import rows

IN_PARTS = 'first = { type = "given_name" }\nlast = { type = "surname" }\nfirm = { type = "firm" }'
WHOLE = 'who = { type = "name" }'


def spec_text(fields, compared="email"):
    comparisons = "".join(f"[match.comparisons.{name}]\n" for name in compared.split())
    return (
        f'[fields]\n{fields}\nemail = {{ type = "email" }}\n[match]\nprior = -5\n{comparisons}'
        '[match.lookalikes]\n[match.constraints]\n[[match.passes]]\nname = "p"\nkeys = ["email"]\n'
    )


def open_resolver(tmp_path, fields, compared="email"):
    (tmp_path / "spec.toml").write_text(spec_text(fields, compared))
    return Resolver(tmp_path / "spec.toml")


@pytest.mark.parametrize(
    ("fields", "record", "kind"),
    [
        (IN_PARTS, {"first": "Ann"}, "person"),
        (IN_PARTS, {"last": "Harlan", "firm": "Orlo Foods"}, "person"),
        (IN_PARTS, {"first": "N/A", "last": "unknown", "firm": "Orlo Foods"}, "firm"),
        (IN_PARTS, {}, ""),
        (WHOLE, {"who": "Ann Harlan"}, "person"),
        (WHOLE, {"who": "Ann & Lee Harlan"}, "person"),
        (WHOLE, {"who": "Harlan Roofing LLC"}, "firm"),
        (WHOLE + '\nfirm = { type = "firm" }', {"who": "Ann Harlan", "firm": "Orlo"}, "person"),
        ('title = { type = "text" }', {"title": "Orlo kettle"}, ""),
    ],
)
def test_a_records_names_give_its_kind(tmp_path, fields, record, kind):
    with open_resolver(tmp_path, fields) as resolver:
        cluster = resolver.upsert("a", "1", {**record, "email": "a@orlo.org"})
    assert cluster.cluster_kind == kind


def test_a_contact_who_is_not_compared_does_not_make_a_firm_a_person(tmp_path):
    with open_resolver(tmp_path, WHOLE + '\nfirm = { type = "firm" }', "email firm") as resolver:
        cluster = resolver.upsert("a", "1", {"who": "Ann Harlan", "firm": "Orlo Foods"})
    assert cluster.cluster_kind == "firm"


def test_the_kind_follows_the_clusters_records(tmp_path):
    with open_resolver(tmp_path, WHOLE) as resolver:
        kinds = [
            resolver.upsert("a", id, {"who": who, "email": "a@orlo.org"}).cluster_kind
            for id, who in [("1", ""), ("2", "Orlo"), ("3", "Orlo Inc"), ("4", "Orlo LLC")]
        ]
        resolver.delete("a", "4")
        kinds.append(resolver.cluster(resolver.get("a", "1").cluster_id).cluster_kind)
    assert kinds == ["", "person", "firm", "firm", "firm"]


TABLE = (
    "id,who,email,cluster_kind,golden_cluster_kind\n"
    "1,Ann Harlan,ann@orlo.org,vip,x\n"
    "2,,ann@orlo.org,,\n"
    "3,Orlo Foods Inc,info@orlo.org,trade,y\n"
    "4,,other@orlo.org,,\n"
)
OWN = WHOLE + '\ncluster_kind = { type = "text" }\ngolden_cluster_kind = { type = "text" }'


def test_files_end_with_the_kind_and_keep_a_users_column_of_that_name(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    dedupe_files([tmp_path / "a.csv"], tmp_path, parse_spec(spec_text(OWN)))
    members, golden = rows(tmp_path / "clusters.csv"), rows(tmp_path / "golden.csv")
    assert list(members[0])[-1] == list(golden[0])[-1] == "cluster_kind"
    assert {row["id"]: row["cluster_kind"] for row in members} == {
        "1": "person",
        "2": "person",
        "3": "firm",
        "4": "",
    }
    columns = "cluster_kind", "golden_golden_cluster_kind", "golden_cluster_kind"
    assert sorted(tuple(row[name] for name in columns) for row in golden) == [
        ("", "", ""),
        ("firm", "trade", "y"),
        ("person", "vip", "x"),
    ]
    assert '"cluster_kind":"firm"}' in (tmp_path / "events.jsonl").read_text()


def test_frames_end_with_the_kind(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    (tmp_path / "spec.toml").write_text(spec_text(OWN))
    result = dedupe(pd.read_csv(tmp_path / "a.csv"), spec=tmp_path / "spec.toml")
    assert result.clusters.iloc[:, -1].fillna("").tolist() == ["person", "person", "firm", ""]
    assert sorted(result.golden.iloc[:, -1].dropna()) == ["firm", "person"]
