import pytest

from stream_dq import Resolver
from stream_dq.errors import SpecError
from stream_dq.fields.parsing.terms import terms_of
from stream_dq.learn.infer import infer_spec, train_spec
from stream_dq.reports.evaluate import evaluate
from tests.learn.catalogues import albums, groceries
from tests.match.rig import Rig, changes, fields, resolve


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ('Orlo KX-200 55" TV', "ORLO KX200 55IN TV"),
        ("55-inch, 0.5 kg, 1,5 L", "55IN 500G 1500ML"),
        ("2 TB / 1,000 GB", "2000GB 1000GB"),
        ("24-port YP-S2/XA", "24 PORT YPS2 XA"),
        ("Men's 1/2 inch U.S.A.", "MENS 0.5IN USA"),
        ("6x330ml", "6 X 330ML"),
    ],
)
def test_a_size_or_a_model_number_is_one_term_however_it_is_written(text, terms):
    assert terms_of(text) == terms


def learn(world, folder, **options):
    records, truth = world
    learned = infer_spec(records, folder / "dq.toml", **options)
    return learned, evaluate(resolve(folder / "dq.toml", records), truth).pairwise


@pytest.mark.parametrize("share", [1, 0.5])
def test_two_shops_are_linked_whether_all_or_few_products_are_in_both(share, tmp_path):
    learned, score = learn(groceries(1, share=share), tmp_path)
    assert learned.duplicate_free == {"a": True, "b": True}
    assert score.f1 > 0.97


@pytest.mark.parametrize("expected", [None, 50_000])
def test_the_sizes_of_one_product_stay_apart_within_one_file(expected, tmp_path):
    _, score = learn(groceries(2, sources="aaa"), tmp_path, expected_records=expected)
    assert score.precision > 0.99 and score.recall > 0.98


def test_a_web_address_does_not_make_a_product_a_firm(tmp_path):
    records, truth = groceries(2, sources="aaa")
    for record in records:
        record.fields["title"] = record.fields.pop("product")
        record.fields["url"] = f"https://www.shop{len(record.id)}.com/p/{record.id}"
    _, score = learn((records, truth), tmp_path)
    assert score.precision > 0.99 and score.recall > 0.98


def test_namesakes_are_told_apart_by_the_fields_that_stay_the_same(tmp_path):
    _, score = learn(albums(3), tmp_path)
    assert score.f1 > 0.95


def test_a_few_rows_are_matched_on_the_starting_weights(tmp_path):
    rows = [
        "Orlo KX-2040 electric kettle 1.5 l|4006381333931",
        "ORLO electric kettle KX 2040, 1500ml|",
        "Orlo KX-2041 electric kettle 1.5 l|",
        "Vesk desk lamp with clamp|5901234123457",
        "Vesk desk lamp with clamp|9780201379624",
        "Tamrin olive oil 500 ml|",
        "Tamrin olive oil 0.5 L|",
        "Tamrin olive oil 1 L|",
    ]
    truth = {str(at): entity for at, entity in enumerate("aabcdeef")}
    learned, score = learn((changes("title|ean", rows), truth), tmp_path)
    assert score.f1 == 1
    assert "too few matches" in learned.warnings[0]


def test_a_stream_matches_on_words_that_training_never_saw(tmp_path):
    infer_spec(groceries(1)[0], tmp_path / "dq.toml", duplicate_free=True)
    with Resolver(tmp_path / "dq.toml") as resolver:
        resolver.upsert("a", "1", {"product": "Zwyx Hydrojet kayak paddle"})
        resolver.upsert("a", "2", {"product": "Yurt Windbreak awning"})
        found = resolver.upsert("b", "1", {"product": "KAYAK PADDLE HYDROJET BY ZWYX"})
    assert [(each.source, each.id) for each in found.records] == [("a", "1"), ("b", "1")]


def test_training_again_gives_the_same_numbers_and_labels_overrule_them(tmp_path):
    (records, truth), path = groceries(1), tmp_path / "dq.toml"
    infer_spec(records, path, duplicate_free=True)
    first = resolve(path, records)
    train_spec(records, path)
    assert evaluate(resolve(path, records), first).pairwise.f1 > 0.99
    train_spec(records, path, truth={("", id): id for id in truth})
    assert len(set(resolve(path, records).values())) > 0.95 * len(records)


GRADED = f"""{fields(v="text")}
    [match]
    lookalikes = {{}}
    [match.comparisons.v]
    graded = true
    levels = [
        {{ test = "similarity >= 0.8", weight = 10 }},
        {{ test = "similarity >= 0.4", weight = 2 }},
        {{ test = "else", weight = -2 }},
    ]"""


@pytest.mark.parametrize(
    ("other", "bits"), [("abcdefghij", 10), ("abcdefghxx", 6), ("abcdefxxxx", 2), ("x", -2)]
)
def test_a_graded_weight_runs_between_those_of_its_levels(other, bits):
    assert Rig(GRADED).shares("abcdefghij", other)["v"] == pytest.approx(bits, abs=0.2)


@pytest.mark.parametrize("wrong", ["exact", "similarity >= 0.9", "jaro >= 0.4"])
def test_graded_levels_must_be_falling_limits_on_one_similarity(wrong):
    with pytest.raises(SpecError, match="falling limits"):
        Rig(GRADED.replace("similarity >= 0.4", wrong))


def test_a_slip_in_a_short_title_is_found_but_another_letter_or_number_is_no_slip(tmp_path):
    titles = "Corvantis,Corventis,Kalmora,Calmora,Plan A,Plan B,Solar 10001,Solar 10002"
    truth = {str(at): entity for at, entity in enumerate("aabbcdef")}
    _, score = learn((changes("title", titles.split(",")), truth), tmp_path)
    assert score.f1 == 1
