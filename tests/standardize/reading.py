"""Short ways to standardize things in tests."""

from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer
from stream_dq.standardize.values import describe, reader_for


def read(type, text, spec=None, **options):
    return describe(reader_for(type, spec, **options), [text])


def pick(described, keys):
    """The named parts joined by "|", so that a table of cases stays readable."""
    return "|".join(described[key] or "" for key in keys.split())


def standardizer(toml, parts="", files=None):
    return Standardizer(parse_spec(toml, files), parts.split())
