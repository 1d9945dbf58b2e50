"""A spec as Python holds it: its TOML, and the text of the files that it names."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w
from msgspec.structs import replace

from stream_dq.api.frames import is_frames
from stream_dq.engine.engine import Engine
from stream_dq.engine.plan import Plan
from stream_dq.errors import InputError, SpecError
from stream_dq.files.ids import declared_ids
from stream_dq.files.writing import open_text
from stream_dq.reports.whole_spec import whole_text
from stream_dq.spec.loading import load_spec, parse_spec, read_text, with_files
from stream_dq.spec.model import Spec
from stream_dq.spec.sources import DuplicateFree, stated_of

if TYPE_CHECKING:
    from stream_dq.learn.model.quality import Quality
    from stream_dq.learn.report import Learned


class SpecDocument:
    """A spec with its trained numbers. The functions make these; it never changes."""

    def __init__(self, text: str, spec: Spec, learned: "Learned | None" = None) -> None:
        self._text, self._spec, self._learned = text, spec, learned

    @property
    def text(self) -> str:
        """The spec as TOML."""
        return self._text

    @property
    def quality(self) -> "Quality | None":
        """The doubts of its learning or training. None if it was loaded or changed since."""
        return self._learned.quality if self._learned else None

    def with_settings(self, settings: Mapping[str, Any]) -> "SpecDocument":
        """A copy with these keys set. Tables are merged, and None takes a key out."""
        text = _toml(_merged(tomllib.loads(self._text), settings))
        folder = Path(self._spec.path).parent
        spec = with_files(parse_spec(text, self._spec.files), folder, untrained=True)
        return SpecDocument(text, replace(spec, path=self._spec.path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the TOML to `path`, and the files that it names beside it."""
        files = {Path(path).parent / name: text for name, text in self._spec.files.items()}
        for target, text in files.items():
            if target.exists() and read_text(target) != text:
                raise InputError(
                    f"{target} differs from this spec's file of that name, and another spec may "
                    "need it. Remove it, or save to another folder."
                )
        missing = {target: text for target, text in files.items() if not target.exists()}
        for target, text in {**missing, Path(path): self._text}.items():
            with open_text(target) as stream:
                stream.write(text)

    def __repr__(self) -> str:
        return f"<SpecDocument {self._spec.name!r} with the fields {', '.join(self._spec.fields)}>"

    def _repr_html_(self) -> str:
        from stream_dq.reports.pages.rendering import render

        return render("pages/spec.html", text=self._text, learned=self._learned)


SpecLike = str | PathLike[str] | Mapping[str, Any] | SpecDocument


def document_of(spec: SpecLike, *, untrained: bool = False) -> SpecDocument:
    """The files that a dict names are looked for in the working directory."""
    if isinstance(spec, SpecDocument):
        return spec
    if isinstance(spec, Mapping):
        text = _toml(_merged({}, spec))
        return SpecDocument(text, with_files(parse_spec(text), Path(), untrained=untrained))
    if not isinstance(spec, str | PathLike):
        advice = " Give several frames as one dict, by source." if is_frames(spec) else ""
        raise SpecError(
            f"a spec is a path, a dict or a SpecDocument, not a {type(spec).__name__}.{advice}"
        )
    loaded = load_spec(Path(spec), untrained=untrained)
    return SpecDocument(read_text(Path(spec)), loaded)


def whole_spec(
    spec: SpecLike | None = None,
    *,
    state: str | PathLike[str] | None = None,
    name: str | None = None,
) -> SpecDocument:
    """A spec, or else a state's own, with every level written out and its weight beside it."""
    if spec is not None:
        given = Plan(document_of(spec)._spec).spec
    elif state is not None:
        with Engine.open(None, fspath(state), name) as engine:
            given = engine.spec
    else:
        raise InputError("give a spec, or a state to read its spec from.")
    text = whole_text(given)
    return SpecDocument(text, replace(parse_spec(text, given.files), path=given.path))


def learned_document(path: Path, learned: "Learned") -> SpecDocument:
    """What learning wrote to a temporary folder."""
    spec = replace(load_spec(path), path="")
    return trained_document(
        SpecDocument(read_text(path), spec), spec.files[spec.match.trained], learned
    )


def trained_document(document: SpecDocument, numbers: str, learned: "Learned") -> SpecDocument:
    """The numbers' file is named for its content, so saving one spec never changes another."""
    name = f"{sha256(numbers.encode()).hexdigest()[:8]}.trained.json"
    settings = _merged(tomllib.loads(document.text), {"match": {"trained": name}})
    # Replacing the line keeps the comments, if the spec has it in the usual form.
    text = document.text.replace(
        f'trained = "{document._spec.match.trained}"', f'trained = "{name}"'
    )
    if tomllib.loads(text) != settings:
        text = _toml(settings)
    spec = with_files(parse_spec(text, {**document._spec.files, name: numbers}), Path())
    return SpecDocument(text, replace(spec, path=document._spec.path), learned)


def with_reference(
    document: SpecDocument, data_sources: Sequence[str], reference: Mapping[str, str]
) -> SpecDocument:
    """Reference matching needs every source listed. New ones are read as a lone source was."""
    listed = tomllib.loads(document.text).get("sources", {})
    lone = next(iter(listed.values())) if len(listed) == 1 else {}
    reading = {key: lone[key] for key in ("columns", "id_field") if key in lone}
    new = [name for name in [*data_sources, reference["source"]] if name not in listed]
    sources = dict.fromkeys(new, reading) if len(listed) < 2 else {}
    changed = document.with_settings({"sources": sources, "reference": reference})
    return SpecDocument(changed.text, changed._spec, document._learned)


def with_duplicate_free(
    document: SpecDocument, names: Iterable[str], duplicate_free: DuplicateFree
) -> SpecDocument:
    """Of these sources and all that it lists. New ones keep the id column of a lone source."""
    listed = document._spec.sources
    lone_ids = declared_ids(listed)
    new = {"id_field": lone_ids[0]} if lone_ids else {}
    every = [*listed, *sorted(names)]
    stated = stated_of(every, duplicate_free)
    sources = {
        name: {"duplicate_free": stated.get(name, False), **({} if name in listed else new)}
        for name in every
        if name not in listed or stated.get(name) not in (None, listed[name].duplicate_free)
    }
    changed = document.with_settings({"sources": sources}) if sources else document
    return SpecDocument(changed.text, changed._spec, document._learned)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, Mapping):
            earlier = merged.get(key)
            merged[key] = _merged(earlier if isinstance(earlier, Mapping) else {}, value)
        else:
            merged[key] = value
    return merged


def _toml(settings: Mapping[str, Any]) -> str:
    try:
        return tomli_w.dumps(settings)
    except TypeError as error:
        raise SpecError(f"a spec holds only what TOML can: {error}") from None
