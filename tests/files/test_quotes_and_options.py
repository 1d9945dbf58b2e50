import pytest

from stream_dq.errors import InputError
from tests.files.saving import workbook

NOTES = ["new", '"call after five', "paid", 'wants pipe 12"', "paid"]


def with_notes(separator, address="7 Finch Ave", notes=NOTES):
    rows = [["id", "address", "note"], *([f"r{n}", address, x] for n, x in enumerate(notes, 8))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        *map(with_notes, "\t,;|"),
        with_notes("\t", "7 Finch Ave, Boise, ID 83702"),
        with_notes("\t").replace("\n", "\r\n\r\n"),
    ],
)
def test_two_stray_quotes_lose_no_row(read, text):
    assert [row["note"] for row in read(text)] == NOTES
    assert len(read.warnings) == 1 and "a stray quotation mark is read as text" in read.warnings[0]
    assert [row["note"] for row in read(text, quote="")] == NOTES
    assert read.warnings == []
    assert len(read(text, quote='"')) == 3


def test_two_stray_quotes_lose_no_wide_row_even_without_ids(read):
    rows = "".join(f"Ann,Lee,Boise,ID,{note}\n" for note in NOTES)
    assert [row["note"] for row in read("first,last,city,state,note\n" + rows)] == NOTES


def test_one_stray_quote_between_tabs_is_text(read):
    assert [row["note"] for row in read(with_notes("\t", notes=NOTES[:3]))] == NOTES[:3]
    assert "line 3" in read.warnings[0]


@pytest.mark.parametrize("separator", "\t,")
def test_a_cell_of_several_lines_stays_one_cell(read, separator):
    rows = read(with_notes(separator, '"7 Finch Ave\nBoise"', ["a", "b"]))
    assert [row["address"] for row in rows] == ["7 Finch Ave\nBoise"] * 2
    assert read.warnings == []


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('id,address\n1,"7 Finch Ave\nBoise, ID"\n', "7 Finch Ave\nBoise, ID"),
        ('address\n"7 Finch Ave\n9 Elm St"\n', "7 Finch Ave\n9 Elm St"),
    ],
)
def test_a_cell_that_might_be_rows_is_kept_and_reported(read, text, cell):
    assert [row["address"] for row in read(text)] == [cell]
    assert "line 2" in read.warnings[0] and "--quote none" in read.warnings[0]
    assert len(read(text, quote='"')) == 1 and read.warnings == []


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id~name\n1~Лев, Ия\n", {"separator": "~"}),
        ("id name\n1 'Лев, Ия'\n", {"separator": " ", "quote": "'"}),
        ("id;name\n1;Лев, Ия\n".encode("cp1251"), {"encoding": "cp1251"}),
        ("id;name\n1;Лев, Ия\n".encode("utf-8-sig"), {"encoding": "utf8"}),
        ('[{"id": 1, "name": "Лев, Ия"}]'.encode("shift_jis"), {"encoding": "shift_jis"}),
        (workbook([["a", "b", "c"]] * 3, [["id", "name"], [1, "Лев, Ия"]]), {"sheet": "Part 1"}),
    ],
    ids=["separator", "quote", "encoding", "BOM", "JSON", "sheet"],
)
def test_what_is_stated_is_not_guessed(read, content, options):
    assert read(content, **options) == [{"id": "1", "name": "Лев, Ия"}]
    assert read.warnings == []


def test_a_wrong_statement_names_the_cause(read):
    with pytest.raises(InputError, match=r'no sheet "prat 0"\. Did you mean "part 0"'):
        read(workbook([["id"], [1]]), sheet="prat 0")
    with pytest.raises(InputError, match="--encoding"):
        read("id,name\n1,José\n".encode("cp1252"), encoding="utf-8")
