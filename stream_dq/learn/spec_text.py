"""Writing a learned spec, with comments on what was guessed and how to overrule it."""

from collections.abc import Iterator, Sequence

from msgspec import to_builtins

from stream_dq.learn.deleted_rows import Proposal
from stream_dq.learn.report import Learned
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import EXCEPT_REPEATS
from stream_dq.spec.writing import comment, key, setting, table
from stream_dq.survive.defaults import default_toml

_HEADING = [
    "# `stream-dq spec THIS_FILE` prints all that follows from this, with every weight.",
    "# `stream-dq init` wrote it. After an edit, `stream-dq train` fits the weights again.",
]
_SOURCE_REMARKS = {
    True: "Learned to be duplicate-free. If its own records may be merged, write false.",
    EXCEPT_REPEATS: "Learned that only its equal rows are duplicates. If others are, write false.",
    False: "Learned that it may hold duplicates. If it holds each entity once, write true.",
}
_REMARKS = {
    "titles": "what a record is called",
    "identifying": "these say who a record is",
    "supporting": "these only add to the evidence",
    "in_titles": "their values often stand in the title",
    "expected_records": "the more there are, the more evidence a match takes",
    "without": "the types suggest these, but the data does not bear them out",
    "prior": "in bits: the odds that two records match, before anything is compared",
    "match_cutoff": "in bits: 0 is an even chance, and each bit doubles the odds",
    "clerical_cutoff": "pairs between the cutoffs go to review",
    "cohesion": "clusters merge only if their records' mean chance of matching reaches this",
}


def spec_text(spec: Spec, learned: Learned, keys_note: str, marks: Sequence[Proposal] = ()) -> str:
    lines = [*_HEADING, *setting("name", spec.name)]
    if spec.version_field:
        remark = "an older row does not replace the stored record"
        lines += setting("version_field", spec.version_field, remark)
    if spec.households:
        lines += setting("households", True, "group people by their homes")
    lines += ["", "[fields]"]
    for use in learned.fields:
        settings = {"type": use.type} | to_builtins(spec.fields[use.name])
        lines += setting(use.name, settings, use.reason and f"not compared: {use.reason}")
    for name, source in spec.sources.items():
        settings, remark = to_builtins(source), ""
        if name in learned.duplicate_free:
            settings = {"duplicate_free": source.duplicate_free} | settings
            remark = _SOURCE_REMARKS[source.duplicate_free]
        lines += table(f"sources.{key(name)}", settings, remark)
        lines += [f"# {each.setting}" for each in marks if each.source == name]
    if spec.reference:
        lines += table("reference", {"source": spec.reference.source, "mode": spec.reference.mode})
    return "\n".join([*lines, *_matching(spec, keys_note), "", default_toml(spec.fields)])


def _matching(spec: Spec, keys_note: str) -> Iterator[str]:
    settings = to_builtins(spec.match)
    for name in ("match_cutoff", "clerical_cutoff", "cohesion"):
        settings[name] = getattr(spec.match, name)
    (only_pass,) = settings.pop("passes")
    # As tables of their own, these leave the user free to add to them.
    tables = {
        name: settings.pop(name, None) for name in ("comparisons", "lookalikes", "constraints")
    }
    yield from ["", "[match]"]
    for name, value in settings.items():
        yield from setting(name, value, _REMARKS.get(name, ""))
    yield from ["", "[[match.passes]]", *setting("name", only_pass["name"])]
    yield from comment(f"Records are compared if they share a key. {keys_note}")
    yield from setting("keys", only_pass["keys"])
    for name, own in tables.items():
        if own is not None:
            yield from table(f"match.{name}", own)
