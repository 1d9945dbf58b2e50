import pytest

from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.records import Change, Origin, Reject


@pytest.fixture
def save(tmp_path):
    def save(text, name="crm.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return save


def test_id_source_and_deleted_leave_the_fields(save):
    path = save("ID,Source,name,deleted,__Deleted\n 007 ,web,Ann,yes,\n-5,shop,,,TRUE\n")
    assert list(read_changes([path])) == [
        Change("web", "007", {"name": "Ann", "deleted": "yes"}, False, Origin("crm.csv", 2)),
        Change("shop", "-5", {"name": "", "deleted": ""}, True, Origin("crm.csv", 3)),
    ]


def test_without_them_the_row_number_and_the_stem_serve(save):
    changes = read_changes([save("People\n\nname,city\nAnn,York\n\nBo,Hull\n")])
    assert [(change.source, change.id) for change in changes] == [("crm", "1"), ("crm", "2")]


def test_a_state_needs_real_ids(save):
    with pytest.raises(InputError, match=r'crm\.csv has no "id" column.*It has: name, city'):
        list(read_changes([save("name,city\nAnn,York\n")], need_ids=True))


def test_a_repeated_id_is_passed_on_and_reported_with_both_lines(save):
    path = save("id,source,name\n1,a,Ann\n2,a,Bo\n1,b,Cy\n2,a,Bob\n1,a,Anne\n1,a,Annie\n")
    warnings = []
    assert len(list(read_changes([path], on_warning=warnings.append))) == 6
    assert warnings == [
        f"crm.csv, line {later}: repeats the id '{id}' of line {earlier}, so only one is kept"
        for id, earlier, later in [(2, 3, 5), (1, 2, 6), (1, 6, 7)]
    ]


def test_a_repeat_is_logged_when_nobody_listens(save, caplog):
    list(read_changes([save("id,name\n1,Ann\n1,Bo\n")]))
    assert "repeats the id" in caplog.text


def test_a_delete_and_a_return_are_no_repeats(save):
    path = save("id,name,__deleted\n1,Ann,false\n1,,true\n1,Anne,\n")
    warnings = []
    changes = read_changes([path], on_warning=warnings.append)
    assert [change.deleted for change in changes] == [False, True, False]
    assert warnings == []


def test_a_delete_that_first_appears_late_in_json(save):
    lines = [f'{{"id": {n}, "name": "Ann"}}\n' for n in range(1500)]
    path = save("".join(lines) + '{"id": 3, "__deleted": true}\n', "crm.jsonl")
    assert [change.id for change in read_changes([path]) if change.deleted] == ["3"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",a,Ann,", "id is empty"),
        ("1,,Ann,", "source is empty"),
        ("1.23457E+17,a,Ann,", "rounded the id"),
        ("1,a,Ann,perhaps", "neither true nor false"),
    ],
)
def test_a_row_that_names_no_clear_change_is_rejected(save, row, cause):
    bad, good = read_changes([save(f"id,source,name,__deleted\n{row}\n2,a,Bo,\n")])
    assert isinstance(bad, Reject)
    assert cause in bad.reason
    assert bad.origin.offset == 2
    assert b"Ann" in bad.origin.value
    assert good.id == "2"


def test_two_id_columns_are_ambiguous(save):
    with pytest.raises(InputError, match='both "id" and "ID"'):
        list(read_changes([save("id,ID\n1,2\n")]))


def test_files_of_one_stem_need_a_source_column(save):
    paths = [save("id,name\n1,Ann\n", f"{folder}/crm.csv") for folder in "ab"]
    with pytest.raises(InputError, match='would both be the source "crm"'):
        next(read_changes(paths))
    paths = [save(f"id,source\n1,{folder}\n", f"{folder}/crm.csv") for folder in "ab"]
    assert [change.source for change in read_changes(paths)] == ["a", "b"]


def test_a_missing_file_is_noticed_before_any_row_is_read(save, tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be read"):
        next(read_changes([save("id,name\n1,Ann\n"), tmp_path / "absent.csv"]))
