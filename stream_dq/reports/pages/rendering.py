"""A report as a page, and as JSON."""

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: object) -> str:
    """`template` is a path under `reports/`. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("stream_dq.reports", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def as_json(report: object) -> str:
    return msgspec.json.format(msgspec.json.encode(report)).decode() + "\n"
