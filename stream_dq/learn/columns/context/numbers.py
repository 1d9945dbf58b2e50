"""Numbers and codes that mean something only together with another column."""

from itertools import pairwise

from stream_dq.fields.parsing.text import squeeze
from stream_dq.learn.columns.column import PEOPLE, STREETS, Table, filled_together, of_kind
from stream_dq.learn.columns.context.neighbours import (
    NUMERIC,
    WORDY,
    is_open,
)
from stream_dq.learn.columns.shapes import is_serial


def settle_numbers(table: Table) -> None:
    _date_parts(table)
    _coordinates(table)
    _model_numbers(table)


def _date_parts(table: Table) -> None:
    """Numbers up to 12 and up to 31, with a year, are a date, wherever they stand."""
    years = [c for c in of_kind(table, "year", "date") if c.scores.get("year", 0) >= 0.5]
    for kind, most in (("month", 12), ("day", 31)):
        if not years or of_kind(table, kind):
            continue
        fitting = [
            column
            for column in table
            if kind in column.scores and is_open(column, *NUMERIC, *WORDY)
            if len(column.counts) >= min(0.8 * most, column.filled / 2) and not is_serial(column)
        ]
        if fitting:
            min(fitting, key=lambda c: min(abs(c.position - y.position) for y in years)).settle(
                kind
            )
    if not (of_kind(table, "month") and of_kind(table, "day")):
        for column in of_kind(table, "month", "day"):
            column.settle("number" if "number" in column.scores else "category")


def _coordinates(table: Table) -> None:
    for first, second in pairwise(table):
        pair = first, second
        if all(is_open(c, *NUMERIC) and c.share(r".*[.,]\d{3,}.?") >= 0.3 for c in pair):
            for latitude, longitude in (pair, pair[::-1]):
                if "latitude" in latitude.scores and "longitude" in longitude.scores:
                    latitude.settle("latitude")
                    longitude.settle("longitude")
                    break


def _model_numbers(table: Table) -> None:
    """A barcode, or a code that its row's title repeats, is a product's."""
    for column in of_kind(table, "identifier", "text"):
        if "product_code" not in column.scores or column.header.says():
            continue
        is_thing = of_kind(table, "text") and not of_kind(table, "phone", *PEOPLE, *STREETS)
        if is_thing and column.share(r"\d{12,14}") >= 0.9 and not is_serial(column):
            column.settle("product_code")
        for title in of_kind(table, "text"):
            pairs = filled_together(column, title, 60) if title is not column else []
            inside = [squeeze(code) in squeeze(text) for code, text in pairs if len(code) > 3]
            if column.share(r"\S+( \S+)?") > 0.9 and sum(inside) > 0.3 * len(pairs):
                column.settle("product_code")
