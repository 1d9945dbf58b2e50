"""The OpenAPI document, made from the endpoints' annotations and docstrings."""

from functools import cache
from importlib.metadata import version
from typing import Any

from msgspec.json import schema_components

from stream_dq.web import api
from stream_dq.web.routing import Endpoint
from stream_dq.web.shapes import Problem

Json = dict[str, Any]


@cache
def openapi() -> Json:
    parts = ("query", "body", "return")
    types = [Problem, *(e.types[part] for e in api.routes for part in parts if part in e.types)]
    found, components = schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, found, strict=True))
    paths: Json = {}
    for endpoint in api.routes:
        operation = _operation(endpoint, schemas, components)
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    queries = {each.types["query"].__name__ for each in api.routes if "query" in each.types}
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-dq", "version": version("stream-dq")},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": {name: each for name, each in components.items() if name not in queries},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[Any, Json], components: Json) -> Json:
    summary, _, description = endpoint.description.partition("\n\n")
    twin = next(each for each in api.routes if each.function is endpoint.function) is not endpoint
    operation: Json = {
        "operationId": endpoint.function.__name__ + ("_by_query" if twin else ""),
        "summary": "The same, with the record named in the query." if twin else summary,
        "description": f"{description} Needs a steward.".strip()
        if endpoint.writes
        else description,
        "responses": {
            "200": {"description": "Done.", **_content(schemas[endpoint.types["return"]])},
            "default": {"description": "Refused, and why.", **_content(schemas[Problem])},
        },
    }
    if "query" in endpoint.types:
        query = components[endpoint.types["query"].__name__]
        operation["parameters"] = [
            {
                "name": name,
                "in": "path" if f"{{{name}}}" in endpoint.path else "query",
                "required": name in query["required"],
                "schema": schema,
            }
            for name, schema in query["properties"].items()
        ]
    if "body" in endpoint.types:
        body = _content(schemas[endpoint.types["body"]])
        operation["requestBody"] = {"required": endpoint.needs_body, **body}
    return operation


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
