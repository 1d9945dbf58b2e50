import csv
import json
import subprocess
from html.parser import HTMLParser

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from typer.testing import CliRunner

from stream_dq.cli.investigate import commands
from stream_dq.errors import InputError
from stream_dq.files.changes import read_changes
from stream_dq.learn.infer import infer_fields
from stream_dq.reports.investigate.characters import apply_mask
from stream_dq.reports.investigate.investigation import investigate_file
from stream_dq.reports.investigate.report import Blocking, Frequency, Pattern, percent
from stream_dq.reports.investigate.request import Request
from stream_dq.spec.loading import parse_spec
from tests.services import program

PEOPLE = """id,first_name,last_name,street,phone,dob
1,Ann,Lee,12 Oak St,202-555-0143,1985-03-04
2,Ann,Lee,12 Oak Street,(202) 555-0143,4 Mar 1985
3,Bo,Ames,9 Elm St,000-000-0000,N/A
4,Cy,Bell,,555-01,
"""


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "people.csv").write_text(PEOPLE)
    return path


def profile(path, name, values, **request):
    path.write_text(
        "".join(
            f"{n},{value}\n"
            for n, value in zip(["id", *range(len(values))], [name, *values], strict=True)
        )
    )
    return investigate_file(path, Request(columns=[name], **request)).columns[0]


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_column_profile(path):
    columns = {column.name: column for column in investigate_file(path, Request()).columns}
    assert [columns[name].type for name in ("first_name", "street", "phone", "dob")] == [
        "given_name",
        "address",
        "phone",
        "date",
    ]
    dob, phone = columns["dob"], columns["phone"]
    assert (dob.filled, dob.filled_percent, dob.distinct, dob.shortest, dob.longest) == (
        3,
        75,
        3,
        3,
        10,
    )
    assert [each.value for each in dob.placeholders + phone.placeholders] == ["N/A", "000-000-0000"]
    assert (phone.placeholder_percent, phone.invalid_percent) == (25, 25)
    assert columns["first_name"].commonest[0] == Frequency("Ann", 2, 50)
    assert phone.patterns[0] == Pattern("nnn-nnn-nnnn", 2, 50, ["202-555-0143", "000-000-0000"])
    assert dob.blocking == Blocking("coarse", 50, pairs=1, largest_block=2)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([f"k{n // 2}" for n in range(80)], "good"),
        ([f"k{n % 2}" for n in range(80)], "coarse"),
        (["k1", "k1", "k2"] + ["unknown"] * 20, "sparse"),
        ([f"k{n}" for n in range(80)], "unique"),
        (["", "N/A"], "empty"),
    ],
)
def test_how_well_a_column_would_block(path, values, verdict):
    assert profile(path, "code", values).blocking.verdict == verdict


def test_a_valid_value_that_is_far_too_common_is_suspect(path):
    values = ["202-555-0100"] * 12 + [f"202-555-01{n}" for n in range(11, 40)]
    (suspect,) = profile(path, "phone", values).placeholders
    assert (suspect.value, suspect.reason) == ("202-555-0100", "far commoner than the rest")


def test_a_spec_gives_the_type_and_its_placeholders(path):
    spec = parse_spec('[fields.code]\ntype = "identifier"\nplaceholders = ["ZZ"]')
    column = profile(path, "Code", ["north", "ZZ"], spec=spec)
    assert (column.type, column.placeholders[0].value) == ("identifier", "ZZ")


def test_a_share_is_never_rounded_to_none_or_all():
    assert [percent(n, 10**6) for n in (0, 1, 10**6 - 1, 10**6)] == [0, 0.01, 99.99, 100]


@pytest.mark.parametrize(
    ("value", "mask", "pattern"),
    [
        ("SW1A 2-é", "T", "aanabn-a"),
        ("02134-1234", "CCCX", "021"),
        ("AB12cd", "XCTXC", "Bncd"),
        ("e\u0301b", "CX", "é"),
        ("7", "TTTC", "n"),
    ],
)
def test_masks(value, mask, pattern):
    assert apply_mask(value, mask) == pattern


def test_character_analysis_of_joined_columns(path):
    request = Request(masks=["First Name+last_name=cx+T"], top=1)
    (analysis,) = investigate_file(path, request).characters
    assert analysis.distinct == 3
    assert analysis.patterns == [Pattern("A | aaa", 2, 50, ["Ann | Lee"])]


def test_word_analysis_picks_the_rules_of_the_likely_type(path):
    street, name = investigate_file(path, Request(words=["street", "first_name+last_name"])).words
    assert (street.rule_set, name.rule_set) == ("address", "name")
    assert [(each.count, each.percent) for each in street.patterns] == [(3, 100)]
    assert {each.token: each.count for each in street.unclassified} == {"OAK": 2, "ELM": 1}
    assert {"ST", "STREET", "12"} < {each.token for each in street.tokens}


def test_a_column_is_read_with_its_source_s_country(path):
    path.write_text("id,phone\n1,0664 1234567\n2,0664 7654321\n")
    spec = parse_spec(f'fields.phone.type = "phone"\nsources.{path.stem}.country = "AT"')
    report = investigate_file(path, Request(columns=["phone"], spec=spec))
    assert report.columns[0].invalid_percent == 0


def test_word_analysis_shows_what_a_users_rules_lack(path):
    path.write_text("id,part\n1,steel bolt\n2,steel bolt\n3,brass bolt\n4,N/A\n")
    spec = parse_spec(
        '[fields.part]\ntype = "parts"\n'
        '[standardize.rules.parts]\nclasses = "c.csv"\npatterns = "p.txt"',
        {"c.csv": "class,words\nS,steel\nK,bolt\n", "p.txt": "material:S kind:K\n"},
    )
    (analysis,) = investigate_file(path, Request(words=["part=parts"], spec=spec)).words
    assert analysis.handled_percent == 66.67
    assert analysis.unhandled == [Pattern("WK", 1, 33.33, ["brass bolt"])]
    assert [each.token for each in analysis.unclassified] == ["BRASS"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"columns": ["fone"]}, 'Did you mean "phone"'),
        ({"masks": ["phone=CZ"]}, "is not a mask"),
        ({"masks": ["phone=C+T"]}, "has 2 masks for phone"),
        ({"words": ["street=adress"]}, 'Did you mean "address"'),
    ],
)
def test_a_mistaken_request(path, asked, cause):
    with pytest.raises(InputError, match=cause):
        investigate_file(path, Request(**asked))


def test_ragged_rows_and_repeated_ids_are_reported(path):
    path.write_text(PEOPLE + "5,Di\n3,Ed,Fox,,,\n")
    text = run(path)
    assert "line 6: the header has 6 cells" in text
    assert "line 7: repeats the id '3' of line 4" in text


def test_the_terminal_shows_what_was_asked_for_and_obeys_no_value(path):
    path.write_text(PEOPLE.replace("Cy", "\x1b[2J[bold]Cy") + PEOPLE.partition("\n")[2] * 3)
    text = run(path, "--column", "first_name", "--mask", "phone=CCCX", "--words", "street")
    assert "[bold]Cy" in text
    assert "\x1b" not in text
    assert "phone, mask CCCX: 4 patterns" in text
    assert "street, address rules: unclassified tokens" in text


def test_a_folder_gets_every_format(path, tmp_path):
    path.write_text(PEOPLE.replace("Cy", "=Cy"))
    printed = json.loads(run(path, "--json", "--out", tmp_path / "out"))
    assert json.loads((tmp_path / "out/report.json").read_text()) == printed
    tables = {
        file.stem: list(csv.DictReader(file.read_text().splitlines()))
        for file in (tmp_path / "out").glob("*.csv")
    }
    assert (
        tables["report"][5].items() >= {"name": "dob", "filled": "3", "blocking_pairs": "1"}.items()
    )
    assert "'=Cy" in [row["value"] for row in tables["report_values"]]
    assert [row["column"] for row in tables["report_placeholders"]] == ["phone", "dob"]
    assert ("nnn-nn", "555-01") in [
        (r["pattern"], r["examples"]) for r in tables["report_characters"]
    ]
    assert ("unclassified", "OAK", "2") in [
        (row["list"], row["token"], row["count"]) for row in tables["report_tokens"]
    ]
    assert [row["count"] for row in tables["report_patterns"] if row["columns"] == "street"] == [
        "3"
    ]


def test_a_limit_stops_the_reading(path):
    assert json.loads(run(path, "--json", "--limit", 2))["records"] == 2


def test_a_report_never_replaces_its_input(path):
    with pytest.raises(InputError, match="would overwrite"):
        run(path, "--out", path)
    assert path.read_text() == PEOPLE


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_page_stands_alone_and_keeps_text_as_text(path, tmp_path):
    markup = '"><script>document.title=1</script><img src=x>{{ 7*7 }}'
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([["id", "<u>name"], [1, markup], [1, "Ann"], [2, "Ann"]])
    run(path, "--out", tmp_path / "page.html", "--mask", "<u>name=C", "--words", "<u>name=name")
    browser = [program("chromium"), "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [
        f"--user-data-dir={tmp_path / 'browser'}",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    page = Page(
        subprocess.run(browser, capture_output=True, text=True, timeout=60, check=True).stdout
    )
    assert {markup, "<u>name", "66.67%"} <= set(page.texts)
    assert not page.tags & {"script", "img", "u", "link"}
    assert all(value.startswith("#") for key, value in page.attributes if key in ("href", "src"))
    assert ("style", "width: 50.0%") in page.attributes


def test_a_sample_of_a_topic(brokers, name):
    admin = AdminClient({"bootstrap.servers": brokers})
    admin.create_topics([NewTopic(name, 1)])[name].result()
    producer = Producer({"bootstrap.servers": brokers})
    for n in range(5):
        producer.produce(name, key=str(n), value=json.dumps({"email": f"p{n % 2}@example.com"}))
    assert producer.flush(30) == 0
    producer.close()
    report = json.loads(run("--topic", name, "--brokers", brokers, "--limit", 3, "--json"))
    (email,) = report["columns"]
    assert (report["records"], email["type"], email["distinct"]) == (3, "email", 2)
    assert report["is_partial"]


def test_every_format_says_that_a_limit_left_records_unread(path, tmp_path):
    words, out = "only the first 2 records were read", tmp_path / "out"
    assert words in run(path, "--limit", 2, "--out", out)
    for name in ("report.html", "report_left_out.csv"):
        assert words in (out / name).read_text()
    assert json.loads((out / "report.json").read_text())["is_partial"]
    whole = investigate_file(path, Request())
    assert not investigate_file(path, Request(limit=whole.records)).is_partial


@pytest.mark.parametrize("others", [0, 1, 5, 300])
def test_a_value_that_fills_a_column_is_suspect_however_it_is_typed(path, others):
    desk = ["202-555-0143"] * 190 + ["(202) 555 0143"] * 5
    column = profile(path, "phone", [*desk, *(f"312-{555 + n}-0110" for n in range(others))])
    assert [each.count for each in column.placeholders] == [190, 5]


def test_many_defaults_do_not_hide_each_other(path):
    shops = [f"shop{n}@orlo.com" for n in range(15)] * 40
    column = profile(path, "email", [*shops, *(f"user{n}@vesk.com" for n in range(400))], top=None)
    assert {each.value for each in column.placeholders} == set(shops)


def test_invalid_values_are_listed_and_a_cut_list_says_so(path, tmp_path):
    dates = [f"1985-02-{day}" for day in (30, 31, 31)] + [f"19{n}-03-04" for n in range(50, 90)]
    column = profile(path, "dob", dates, top=1)
    assert [(each.value, each.count) for each in column.invalid] == [("1985-02-31", 2)]
    assert column.left_out == {"commonest": 41, "invalid": 1}
    printed = run(path, "--column", "dob", "--top", 1, "--out", tmp_path / "out")
    assert "invalid values" in printed and "and 41 more" in printed
    assert "and 41 more" in (tmp_path / "out/report.html").read_text()
    assert "dob,column,commonest,41" in (tmp_path / "out/report_left_out.csv").read_text()


def test_a_column_with_a_repeated_placeholder_is_not_called_unique(path):
    own = [f"user{n}@vesk.com" for n in range(100)]
    assert profile(path, "email", [*own, *["N/A"] * 60]).blocking.verdict == "placeholders"
    assert profile(path, "email", [*own, *[""] * 60]).blocking.verdict == "unique"


@pytest.mark.parametrize("has_spec", [False, True])
def test_a_value_is_judged_by_its_own_records_country(tmp_path, has_spec):
    rows = ["phone,postcode,country", "020 7946 0123,SW1A 2AA,GB", "030 901820,10115,Germany"]
    rows += [
        "020 7946 0123,02134,US",
        *(f"202-555-01{n},2000{n % 9 + 1},US" for n in range(10, 40)),
    ]
    (path := tmp_path / "people.csv").write_text("\n".join(rows))
    fields = "\n".join(f'fields.{each}.type = "{each}"' for each in rows[0].split(","))
    request = Request(spec=parse_spec(fields) if has_spec else None)
    phone, postcode, _ = investigate_file(path, request).columns
    assert (phone.type, postcode.type) == ("phone", "postcode")
    assert [(each.value, each.count) for each in phone.invalid] == [("020 7946 0123", 1)]
    assert postcode.invalid == []


@pytest.mark.parametrize(
    ("other_country", "city", "blanks"),
    [("ZA", "Windhoek", []), ("ZA", "NA", ["NA"]), ("South Africa", "Windhoek", ["NA"])],
)
def test_na_is_namibia_unless_the_file_writes_it_for_a_blank(path, other_country, city, blanks):
    path.write_text(f"id,city,country\n1,{city},NA\n2,Durban,{other_country}\n")
    (country,) = investigate_file(path, Request(columns=["country"])).columns
    assert [each.value for each in country.placeholders] == blanks and not country.invalid
    learned = infer_fields(read_changes([path]))
    assert [list(f.placeholders) for f in learned.fields.values() if f.type == "country"] == [
        blanks
    ]


def test_na_among_the_codes_of_regions_is_no_blank(path):
    path.write_text("id,country,region\n1,NA,EMEA\n2,US,NA\n3,JP,APAC\n")
    (country,) = investigate_file(path, Request(columns=["country"])).columns
    assert country.placeholders == []
