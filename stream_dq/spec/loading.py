"""Reading a spec, with the files that it names."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from stream_dq.errors import SpecError, did_you_mean
from stream_dq.spec.model import Spec
from stream_dq.spec.upgrading import upgraded

_SET_ON_LOADING = {"files", "path"}
# What a web page, a word processor or Windows leaves in a line. The first ones are hard to see.
_PASTED = {
    "\u00a0": "Type an ordinary space in place of its no-break space.",
    "“”„‘’": "Type straight quotation marks in place of its curly ones.",
    "\\": "Put a value that has a backslash in single quotation marks, as in 'C:\\tables'.",
}
_WRITTEN_AS: dict[type, str] = {
    inspect.BoolType: "true or false, without quotation marks",
    inspect.IntType: "a whole number, without quotation marks",
    inspect.FloatType: "a number, without quotation marks",
}


def load_spec(path: str | Path, *, untrained: bool = False) -> Spec:
    """Read a spec's TOML file. Files that it names are looked for beside it."""
    path = Path(path)
    text = read_text(path)
    try:
        spec = with_files(parse_spec(text), path.parent, untrained=untrained)
    except SpecError as error:
        raise SpecError(f"{path}: {error}") from None
    return msgspec.structs.replace(spec, path=str(path))


def with_files(spec: Spec, folder: Path, *, untrained: bool = False) -> Spec:
    """With the text of exactly the files that it names. Those that it lacks are in `folder`."""
    optional = spec.match.trained if untrained else None
    files = {
        name: spec.files[name] if name in spec.files else read_text(folder / name)
        for name in spec.file_names()
        if name != optional or name in spec.files or (folder / name).exists()
    }
    return upgraded(msgspec.structs.replace(spec, files=files))


def parse_spec(text: str, files: Mapping[str, str] | None = None) -> Spec:
    """A spec from its TOML text, and the text of each file that it names."""
    try:
        document = tomllib.loads(text)
        for key in _SET_ON_LOADING & document.keys():
            raise SpecError(f'"{key}" is not a key of a spec.')
        return upgraded(msgspec.convert({**document, "files": dict(files or {})}, Spec))
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"this is not valid TOML: {error}{_about_line(text, error)}") from None
    except msgspec.ValidationError as error:
        raise SpecError(_explain(str(error), document)) from None


def check_name(spec: Spec, name: str | None) -> None:
    """A spec chooses its own state, so another name must not seem to choose for it."""
    if name not in (None, spec.name):
        raise SpecError(
            f'{spec.path or "the spec"} is named "{spec.name}", not "{name}". Leave that name out.'
        )


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SpecError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _about_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Advice on the line that the error names, if it has a likely cause."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    for marks, advice in _PASTED.items():
        if set(marks) & set(line):
            return f". {advice}"
    return ""


def _explain(message: str, document: dict[str, Any]) -> str:
    """Name the offending key in full: msgspec leaves out the keys of tables."""
    for mistake in _mistakes(document, inspect.type_info(Spec), ""):
        return mistake
    return re.sub(r" - at `\$\.?(.*)`", r" (at \1)", message).replace("`", '"')


def _mistakes(value: Any, expected: inspect.Type, where: str) -> Iterator[str]:
    if isinstance(expected, inspect.StructType) and isinstance(value, dict):
        known = {field.encode_name: field.type for field in expected.fields}
        known = {key: each for key, each in known.items() if where or key not in _SET_ON_LOADING}
        for key, item in value.items():
            if key not in known:
                yield f'"{where}{key}" is not a key of a spec. {did_you_mean(key, known)}'
            else:
                yield from _mistakes(item, known[key], f"{where}{key}.")
        for field in expected.fields:
            if field.required and field.encode_name not in value:
                yield f'"{where}{field.encode_name}" is missing.'
    elif isinstance(expected, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            yield from _mistakes(item, expected.value_type, f"{where}{key}.")
    elif isinstance(expected, inspect.CollectionType) and isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _mistakes(item, expected.item_type, f"{where}{number}.")
    elif isinstance(expected, inspect.UnionType) and isinstance(value, str):
        mistakes = [next(_mistakes(value, each, where), "") for each in expected.types]
        if all(mistakes):
            yield mistakes[0]
    elif isinstance(expected, inspect.LiteralType) and value not in expected.values:
        hint = did_you_mean(str(value), map(str, expected.values))
        yield f'{where[:-1]} cannot be "{value}". {hint}'
    elif isinstance(value, str) and (form := _unmet_form(value, expected)):
        yield f'{where[:-1]} cannot be "{value}". Write {form}.'


def _unmet_form(text: str, expected: inspect.Type) -> str:
    """In words, what the key takes, if this text is not that."""
    match expected:
        case inspect.Metadata(inspect.StrType(pattern=str(pattern)), {"description": str(form)}):
            return "" if re.search(pattern, text) else form
    return _WRITTEN_AS.get(type(expected), "")
