"""The public surface as a list of facts. `python -m tests.release.surface` pins the new ones."""

import dataclasses
import inspect
from pathlib import Path
from typing import get_type_hints

import msgspec
from typer.main import get_command

import stream_dq
from stream_dq.cli.main import app
from stream_dq.events import EVENT_TYPES
from stream_dq.match.measures import MEASURES
from stream_dq.match.transforms import TRANSFORMS
from stream_dq.spec.model import Spec
from stream_dq.standardize.types import TYPES
from stream_dq.survive.derived import DERIVED
from stream_dq.survive.rules import RULES
from stream_dq.web.openapi import openapi

PINNED = Path(__file__).with_name("surface.txt")


def pinned():
    return set(PINNED.read_text().splitlines())


def current():
    facts = {*commands(get_command(app), "command"), *exports(), *routes()}
    for topic, kind in EVENT_TYPES.items():
        facts.update(shape(f"event {topic} ", kind))
    facts.update(each for each in shape("spec ", Spec) if not each.startswith(NOT_KEYS))
    words = {"type": TYPES, "measure": MEASURES, "function": TRANSFORMS, "rule": RULES | DERIVED}
    return facts | {f"spec {kind} {name}" for kind, names in words.items() for name in names}


NOT_KEYS = ("spec .files", "spec .path")


def commands(command, path):
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{path} {name}")
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    names = {each: f"argument {n}" for n, each in enumerate(arguments, 1)}
    names = {each: names.get(each, each.opts[0]) for each in command.params}
    yield f"{path} needs: {', '.join(sorted(names[p] for p in names if p.required)) or 'nothing'}"
    for each, name in names.items():
        yield from (f"{path} {option}" for option in [name, *each.secondary_opts])
        if each.envvar:
            yield f"{path} {name} from {each.envvar}"


def exports():
    for name in stream_dq.__all__:
        exported = getattr(stream_dq, name)
        yield f"python {name}"
        if inspect.isfunction(exported):
            yield from signature(f"python {name}", exported)
        elif dataclasses.is_dataclass(exported):
            yield from (f"python {name}.{each.name}" for each in dataclasses.fields(exported))
        elif issubclass(exported, Exception):
            yield from (f"python {name} is {base.__name__}" for base in exported.__mro__[1:-2])
        elif issubclass(exported, msgspec.Struct):
            yield from attributes(f"python {name}", msgspec.inspect.type_info(exported))
    for name, method in inspect.getmembers(stream_dq.Resolver, inspect.isfunction):
        if not name.startswith("_") or name == "__init__":
            yield from signature(f"python Resolver.{name}", method)
    for name, member in vars(stream_dq.SpecDocument).items():
        if not name.startswith("_"):
            path = f"python SpecDocument.{name}"
            yield from signature(path, member) if inspect.isfunction(member) else [path]


def signature(path, method):
    parameters = [p for p in inspect.signature(method).parameters.values() if p.name != "self"]
    yield f"{path} needs: {', '.join(p.name for p in parameters if p.default is p.empty)}".strip()
    for place, each in enumerate(parameters, 1):
        default = "" if each.default is each.empty else f"={each.default!r}"
        position = "keyword" if each.kind is each.KEYWORD_ONLY else place
        yield f"{path} {position} {each.name}{default}"
    returned = msgspec.inspect.type_info(get_type_hints(method).get("return"))
    yield from attributes(f"{path} gives ", returned, named=set(stream_dq.__all__))


def attributes(path, kind, named=()):
    if isinstance(kind, msgspec.inspect.StructType):
        if kind.cls.__name__ in named:
            yield f"{path}{kind.cls.__name__}"
            return
        for field in kind.fields:
            yield f"{path}.{field.name}"
            yield from attributes(f"{path}.{field.name}", field.type, named)
    single = [getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name)]
    for inner in [*single, *getattr(kind, "types", ()), *getattr(kind, "item_types", ())]:
        yield from attributes(path, inner, named)


def routes():
    document = openapi()
    known = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"http {method.upper()} {path}"
            for each in operation.get("parameters", []):
                yield f"{route} {each['name']} {'needed' if each['required'] else 'optional'}"
            parts = {"takes": operation.get("requestBody"), "gives": operation["responses"]["200"]}
            for verb, part in parts.items():
                if part:
                    schema = part["content"]["application/json"]["schema"]
                    yield from properties(f"{route} {verb} ", schema, known, verb == "takes")


def shape(path, kind):
    schema = msgspec.json.schema(kind)
    return properties(path, schema, schema["$defs"], kind is Spec)


def properties(path, schema, known, is_input):
    if "$ref" in schema:
        schema = known[schema["$ref"].rpartition("/")[2]]
    if is_input and "properties" in schema:
        yield f"{path} needs: {', '.join(sorted(schema.get('required', []))) or 'nothing'}"
    if schema.get("type") not in (None, "object", "array", "null"):
        yield f"{path} {schema['type']}"
    yield from (f"{path} = {value!r}" for value in schema.get("enum", []))
    inner = [(f".{name}", each) for name, each in schema.get("properties", {}).items()]
    inner += [("", each) for each in schema.get("anyOf", [])]
    inner += [("[]", schema.get("items")), (".*", schema.get("additionalProperties"))]
    for step, each in inner:
        if isinstance(each, dict):
            yield from properties(path + step, each, known, is_input)


if __name__ == "__main__":
    PINNED.touch()
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned() | current())))
