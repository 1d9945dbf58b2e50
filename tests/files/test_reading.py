import io
import json
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from stream_dq.errors import InputError
from stream_dq.files import reading
from stream_dq.files.reading import open_table
from tests.files.saving import workbook

CLEAN = 'id,name,zip\n1,"Müller, José",02134\n2,Ann O’Neil,\n3,Bo Lee,60620\n'
RECORDS = [
    {"id": "1", "name": "Müller, José", "zip": "02134"},
    {"id": "2", "name": "Ann O’Neil", "zip": ""},
    {"id": "3", "name": "Bo Lee", "zip": "60620"},
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def separated(separator):
    return "".join(separator.join(row) + "\n" for row in [RECORDS[0], *map(dict.values, RECORDS)])


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "declared separator": "sep=:\n" + separated(":"),
    "spaced": 'id, name, zip\n1, "Müller, José", 02134\n2, Ann O’Neil,\n3, Bo Lee, 60620',
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": separated("\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "padded header": CLEAN.replace("id,name,zip", " id ,name ,zip"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n2", "\n\n,,\n  \n2") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("zip,", "zip"),
    "text formula": CLEAN.replace("02134", '"=""02134"""'),
    "whole numbers as fractions": CLEAN.replace("\n1", "\n1.0")
    .replace("\n2", "\n2.0")
    .replace("\n3", "\n3.0"),
    "underlined by sqlcmd": CLEAN.replace("zip\n", "zip\n--,----,---\n"),
    "underlined by psql": separated("|").replace("zip\n", "zip\n---+-----+---\n"),
    "JSON Lines": JSON_LINES,
    "JSON Lines with a BOM and gaps": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "JSON array": json.dumps(RECORDS),
    "indented JSON array": json.dumps(RECORDS, indent=2),
    "JSON array under a key": json.dumps({"people": RECORDS}) + "\n",
    "indented JSON objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "JSON keys in another case, or absent": JSON_LINES.replace('"id": "3"', '"ID": 3').replace(
        ', "zip": ""', ""
    ),
    "xlsx": workbook([list(RECORDS[0]), *[list(record.values()) for record in RECORDS]]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_reads_as_the_clean_file(read, form):
    assert read(SAVED_FORMS[form]) == RECORDS
    assert (read.columns, read.rejects, read.warnings) == (["id", "name", "zip"], [], [])


@pytest.mark.parametrize("count", ["(3 rows)", "(3 rows affected)", "3 rows selected."])
def test_a_sql_clients_count_of_rows_is_no_row(read, count):
    assert read(f"{CLEAN}\n{count}\n") == RECORDS
    assert (read.rejects, read.warnings) == ([], ["people, line 6: a count of the rows; skipped"])


@pytest.mark.parametrize("form", ["clean", "UTF-16", "JSON array", "xlsx"])
def test_standard_input(monkeypatch, form):
    content = SAVED_FORMS[form]
    content = content if isinstance(content, bytes) else content.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    with open_table(Path("-")) as table:
        assert [row.fields for row in table] == RECORDS


@pytest.mark.parametrize(
    "title",
    ["Customers\n", "Customers,,\n,,\n", "Customers, by region\nDecember\n\n", "# a, b, c\n"],
)
@pytest.mark.parametrize("first", ["id", "number"])
def test_a_title_is_skipped_and_reported(read, title, first):
    assert len(read(title + CLEAN.replace("id", first, 1))) == 3
    assert read.columns == [first, "name", "zip"]
    line = title.count("\n") + 1
    assert read.lines[0] == line + 1
    assert f"header is on line {line}" in read.warnings[0]


def test_windows_text_is_read_and_the_guess_is_reported(read):
    assert read(CLEAN.encode("cp1252")) == RECORDS
    assert len(read.warnings) == 1 and "read as Windows-1252" in read.warnings[0]


@pytest.mark.parametrize(
    ("encoding", "people"),
    [
        ("cp1251", ["Ольга Смирнова,Москва", "Иван Петров,Казань", "Мария Орлова,Самара"]),
        ("cp1250", ["Łukasz Wiśniewski,Łódź", "Małgorzata Dąbrowska,Poznań", "Paweł Żak,Płock"]),
        ("cp1253", ["Γιώργος Παπαδόπουλος,Αθήνα", "Ελένη Νικολάου,Πάτρα"]),
        ("cp1254", ["Ayşe Yılmaz,İstanbul", "Çağrı Doğan,Eskişehir", "Işıl Şahin,Muğla"]),
        ("cp932", ["山田 さくら,東京都新宿区", "佐藤 ひろし,大阪府大阪市"]),
        ("cp949", ["김민준,서울특별시", "이서연,부산광역시"]),
    ],
)
def test_another_code_page_is_refused_until_it_is_named(read, encoding, people):
    text = "\n".join(["name,city", *people])
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding=encoding) == read(text)


def among_english_rows(name):
    rows = [f"John Smith,john.smith{n}@example.com,{n} Oak Street\n" for n in range(500)]
    return "".join(["name,email,street\n", *rows, f"{name},someone@example.com,1 Elm Road\n"])


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1251", "Ольга Иванова"), ("cp1253", "Γιώργος Νικολάου"), ("cp1250", "Paweł Wałęsa")],
)
def test_one_name_in_another_code_page_is_noticed(read, encoding, name):
    with pytest.raises(InputError, match="name its encoding"):
        read(among_english_rows(name).encode(encoding))


@pytest.mark.parametrize("name", ["José Peña", "João Conceição", "Niccolò Cantù", "Väätäinen m³/h"])
def test_one_western_name_needs_no_option(read, name):
    assert read(among_english_rows(name).encode("cp1252"))[-1]["name"] == name


def test_a_firm_called_total_is_told_from_totals_by_the_other_rows(read):
    text = "firm,zip,staff\nShell,75008,40\nTotal,92400,75\nEsso,92000,10\nTotal,,125\n"
    assert [row["firm"] for row in read(text)] == ["Shell", "Total", "Esso"]
    assert ["skipped" in warning for warning in read.warnings] == [False, True]


@pytest.mark.parametrize(
    "totals",
    ["Total,,12", ',GRAND TOTAL:,"$1,204.50"', "Summe,3,1.204", "Total (3 records),,", "Total: 3"],
)
def test_a_row_of_totals_is_no_record(read, totals):
    assert read(CLEAN + totals) == RECORDS
    assert read.rejects == []


@pytest.mark.parametrize(
    "row", ["Total,Paris,12", "Total,,2025550143", "Sum,,1984-03-17", "Totally Fit,,12", "7,Total,"]
)
def test_a_record_that_resembles_totals_is_kept(read, row):
    assert len(read(CLEAN + row)) == 4


def test_several_sheets_of_records_are_refused_until_one_is_named(read):
    content = workbook([["id", "name"], [1, "Ann"], [2, "Bo"]], [["id", "name"], [3, "Cy"]])
    with pytest.raises(InputError, match=r'sheets "part 0", "part 1"\. Name the one .* --sheet'):
        read(content)
    assert read(content, sheet="part 1") == [{"id": "3", "name": "Cy"}]


@pytest.mark.parametrize("first", ["BMI", "ID3", "MZ", "PK", "PAR1", "[id]", "{id}", "#"])
def test_a_first_column_that_looks_like_another_format(read, first):
    assert read(f"{first},name\n7,José\n") == [{first: "7", "name": "José"}]


def test_a_blank_header_cell_does_not_make_a_title(read):
    assert read("name,city,\nAnn,York,new\nBo,Hull,old\n")[0] == {
        "name": "Ann",
        "city": "York",
        "column_3": "new",
    }


def test_one_column_keeps_its_punctuation(read):
    names = ["Ames; Bo", "Lee, Ann", "Cy", "Di"]
    assert [row["name"] for row in read('name\nAmes; Bo\n"Lee, Ann"\nCy\nDi\n')] == names


def test_semicolons_win_over_decimal_commas_despite_ragged_rows(read):
    assert read("id;price\n1;2,50\n2;3,10;x\n3;4,00;x\n4;1,25\n")[0] == {"id": "1", "price": "2,50"}


def test_ragged_rows_are_rejected_with_their_line_and_text(read):
    rows = read('id,name,zip\n1,"Ann\nLee",1\n2,Bo\n3,Ames, Cy,\n4,Di,4\n5,Ed,5\n')
    assert [row["name"] for row in rows] == ["Ann\nLee", "Di", "Ed"]
    assert read.lines == [2, 6, 7]
    assert read.rejects == [
        (4, "2,Bo", "the header has 3 cells, but the row has 2"),
        (5, "3,Ames, Cy,", "the header has 3 cells, but the row has 4"),
    ]


@pytest.mark.parametrize("last", ["4,Di", '4,"Di"'])
def test_an_unclosed_quote_costs_one_row(read, last):
    assert [row["id"] for row in read(f'id,name\n1,Ann\n2,"Bo\n3,Cy\n{last}\n')] == ["1", "3", "4"]
    assert read.rejects == [(3, '2,"Bo', "a quotation mark opens and is never closed")]
    assert read.lines == [2, 4, 5]


def test_quotes_typed_inside_a_cell_are_text(read):
    rows = read('id,name\n1,Al "Bud" Ames\n2,"Bud" Ames\n3,6" pipe\n')
    assert [row["name"] for row in rows] == ['Al "Bud" Ames', "Bud Ames", '6" pipe']


def test_a_long_cell_is_read_whole(read):
    note = "call, then\n" * 15_000
    assert read(f'id,note\n1,"{note}"\n2,x\n') == [
        {"id": "1", "note": note},
        {"id": "2", "note": "x"},
    ]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (CLEAN + "id,name,zip\n", "line 5: the header again"),
        (CLEAN + "Total,,12\n", "line 5: a row of totals"),
        ("id,phone\n1,2.02555E+09\n2,3.12555E+09\n", 'line 2: "phone" holds 2.02555E+09'),
        (
            workbook([["Notes"], ["None yet"]], [["id", "name"], [1, "Ann"]]),
            '"part 1" is read, and not "part 0"',
        ),
        (workbook([["id", "card"], [1, 4.111111111111111e17]]), "spreadsheet has rounded"),
    ],
    ids=["header", "totals", "rounded", "sheets", "rounded in a sheet"],
)
def test_doubtful_content_gets_one_warning(read, content, warning):
    assert read(content)
    assert len(read.warnings) == 1
    assert warning in read.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n\n", "is empty"),
        ("7,Ann,02134\n8,Bo,60620\n", "Add a header row"),
        ("Ann,ann@example.com\nBo,bo@example.com\n", "Add a header row"),
        ("id,name,name\n1,a,b\n", 'columns 2 and 3 are both named "name"'),
        (b"\x1f\x8b\x08\x00" + bytes(40), "is compressed. Unpack it"),
        (b"id,name\n" + bytes(range(256)), "not text"),
        (b"SQLite format 3\0" + bytes(40), "as in sqlite:///.*people#customers"),
        (b"ARROW1\0\0" + bytes(40), "Feather"),
        (b"%PDF-1.4\n1 0 obj\n", "is a PDF"),
        ("<head><meta charset=UTF-8></head>\n<table><tr><td>Ann</td></tr></table>", "holds HTML"),
        ('<?xml version="1.0"?>\n<rows>\n<row>Ann</row>\n</rows>'.encode("utf-16"), "or XML"),
        ('{"id": {"0": 1, "1": 2}, "name": {"0": "Ann", "1": "Bo"}}', "holds whole columns"),
        ('{"id": [1, 2], "name": ["Ann", "Bo"]}', "holds whole columns"),
        (b"PK\x03\x04" + bytes(40), "cannot be read as a spreadsheet"),
        (b"PAR1\x15" + bytes(40), "cannot be read as Parquet"),
        ('[{"id": 1},\n{"id": 2}', 'line 2: "]" is missing'),
        ('[{"id": 1},\n{"id":\n oops}]', "line 3: not valid JSON"),
        ('{"count": 1, "data": [{"id": 1}]}', 'seem to be under "data"'),
        ('[{"id": 1}] [{"id": 2}]', "more text follows"),
        ('# saved today\n[{"id": 1}]', "line 1: not valid JSON"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_an_unusable_file_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"), open_table(tmp_path / name):
        pass


def test_a_first_accent_beyond_the_head_is_never_misread(read, monkeypatch):
    monkeypatch.setattr(reading, "_HEAD_BYTES", 1000)
    text = "id,name\n" + "1,Ann\n" * 500 + "2,José\n"
    assert read(text)[-1]["name"] == "José"
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(text.encode("cp1252"))


def test_a_control_character_is_no_sign_of_a_code_page(read, monkeypatch):
    monkeypatch.setattr(reading, "_HEAD_BYTES", 1000)
    assert read("id,name\n0,Bo\vLee\n" + "1,Ann\n" * 500 + "2,José\n")[-1]["name"] == "José"
    assert read.warnings == []


@pytest.mark.parametrize("as_array", [False, True])
def test_nan_as_python_writes_it_is_a_missing_value(read, as_array):
    records = [
        {"id": 1, "name": float("nan"), "home": {"floor": float("nan")}, "limit": float("inf")},
        {"id": 2, "name": "NaN 😀", "home": {"floor": 1.5}, "limit": float("-inf")},
    ]
    text = json.dumps(records) if as_array else "\n".join(map(json.dumps, records))
    assert read(text) == [
        {"id": "1", "name": "", "home.floor": "", "limit": "inf"},
        {"id": "2", "name": "NaN 😀", "home.floor": "1.5", "limit": "-inf"},
    ]


def test_a_bad_json_line_costs_one_row(read):
    assert len(read('{"id": 1, "na\n{"id": 2}\n[3]\n{"id": 4}\n')) == 2
    assert [(line, text) for line, text, _ in read.rejects] == [(1, '{"id": 1, "na'), (3, "[3]")]


def test_a_json_array_streams_across_chunks(read, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK", 23)
    records = [{"id": str(n), "note": 'a "]}," b' * (n % 7)} for n in range(60)]
    assert read(json.dumps(records, indent=1)) == records
    assert read.lines == list(range(2, 240, 4))


def test_a_json_record_may_begin_with_a_list_of_objects(read):
    line = '{"tags": [{"a": 1}], "id": 7}\n'
    assert read(line * 2) == [{"tags.0.a": "1", "id": "7"}] * 2


def test_sheet_cells_read_as_they_were_typed(read):
    header = ["id", "phone", "born", "seen", "price", "member"]
    row = [7, 2025550143, date(1985, 3, 4), datetime(2024, 1, 2, 9, 30), 0.1 + 0.2, True]
    content = workbook([[], [None, "Members"], [], [None, *header], [None, *row]])
    assert list(read(content)[0].items()) == list(
        zip(
            header,
            ["7", "2025550143", "1985-03-04", "2024-01-02T09:30:00", "0.3", "true"],
            strict=True,
        )
    )
    assert read.lines == [5]


def test_parquet(read):
    record = {
        "id": 2**62,
        "born": date(1985, 3, 4),
        "sum": Decimal("1.50"),
        "home": {"zip": "02134"},
    }
    table = pyarrow.Table.from_pylist([record, {"id": 2}])
    pyarrow.parquet.write_table(table, stream := io.BytesIO())
    assert read(stream.getvalue()) == [
        {"id": str(2**62), "born": "1985-03-04", "sum": "1.50", "home.zip": "02134"},
        {"id": "2", "born": "", "sum": "", "home.zip": ""},
    ]
    assert read.columns == ["id", "born", "sum", "home.zip"]
