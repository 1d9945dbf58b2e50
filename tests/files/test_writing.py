import csv
import random
from decimal import Decimal

import pytest

from stream_dq.errors import InputError
from stream_dq.files.reading import open_table
from stream_dq.files.writing import open_csv

FORMULAS = ["=1+1", "+SUM(A1)", "-2+A1", "@SUM(A1)", " =1", "\t=1", "＝1", "+1 x1|'a'!A0", '="7"']
HARMLESS = ["007", "-5", "-1.5e-3", "+15550100", "+1 (202) 555-0143 x12", "1" * 24, "-", "'t Hart"]


def write(path, values):
    with open_csv(path, ["id", "=value"]) as writer:
        writer.write_rows(enumerate(values))
    with path.open(newline="", encoding="utf-8") as stream:
        return [row[1] for row in csv.reader(stream)]


def test_formulas_are_disarmed_and_other_values_are_untouched(tmp_path):
    cells = write(tmp_path / "out.csv", FORMULAS + HARMLESS)
    assert cells == ["'=value", *("'" + formula for formula in FORMULAS), *HARMLESS]


def test_any_text_comes_back_as_it_was_written(tmp_path):
    draw = random.Random(1)
    noise = ["".join(draw.choices("'=+-@ \t\r\n\",;1aé", k=draw.randrange(6))) for _ in range(5000)]
    values = FORMULAS + HARMLESS + noise
    write(tmp_path / "out.csv", values)
    with open_table(tmp_path / "out.csv") as table:
        assert [row.fields["=value"] for row in table] == values


def test_a_failure_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), open_csv(path, ["id"]):
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_the_mode_that_its_owner_gave_it(tmp_path):
    path = tmp_path / "out.csv"
    path.touch()
    path.chmod(0o640)
    write(path, ["a"])
    assert path.stat().st_mode & 0o777 == 0o640


def test_an_impossible_path_names_the_cause(tmp_path):
    with pytest.raises(InputError, match="cannot be written: Is a directory"):
        write(tmp_path, ["a"])


@pytest.mark.parametrize("other", [None, "text"])
def test_a_number_is_written_alike_whatever_came_before_it(tmp_path, other):
    texts = [(-0.0, "0.0"), (0.0, "0.0"), (0, "0"), (False, "false"), (1.0, "1.0"), (1, "1")]
    texts += [(True, "true"), (Decimal("1.0"), "1.0"), (Decimal("1.00"), "1.00")]
    for order in (texts, texts[::-1]):
        with open_csv(tmp_path / "out.csv", ["n"]) as writer:
            for number, _ in order:
                writer.write_rows([[number], [other]])
        assert (tmp_path / "out.csv").read_text().split()[1::2] == [text for _, text in order]
