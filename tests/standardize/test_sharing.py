"""Standardizers that share what they have parsed."""

from stream_dq.fields.phones import Phone
from stream_dq.spec.loading import parse_spec
from stream_dq.standardize.record import Standardizer
from stream_dq.standardize.sharing import sharing_parsed_values


def standard(country, parts):
    spec = parse_spec(f'[fields]\ntel = {{ type = "phone", country = "{country}" }}')
    return Standardizer(spec, parts).standardize(["01632 960123 x4"])[0]


def test_a_value_is_parsed_once_for_each_setting_and_only_within_the_block(monkeypatch):
    parsed, parse = [], Phone.parse
    monkeypatch.setattr(Phone, "parse", lambda *given: parsed.append(1) or parse(*given))
    with sharing_parsed_values():
        assert standard("GB", ["tel"]) == ("+441632960123",)
        assert standard("GB", ["tel.extension"]) == ("4",)
        assert len(parsed) == 1
        assert standard("DE", ["tel"]) == ("+491632960123",)
    standard("GB", ["tel"])
    assert len(parsed) == 3
