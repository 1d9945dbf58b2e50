import random
import re

import pytest

from stream_dq.spec.expression import Expression, ExpressionError

VALUES = {
    "surname": "Harlan",
    "size": 3,
    "First Name": " Ann ",
    "class": "007",
    "price": "0.1",
    "dob": "1985-03-04",
    "email": "",
    "best.size": "10",
}
NAMES = [*VALUES, "absent"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('surname == "Harlan" and size > 2', True),
        ('surname == "harlan" or not size', False),
        ('lower(surname) == "harlan" and upper(surname) != surname', True),
        ("length(first_name) - len(trim(first_name)) == 2", True),
        ("price + 0.2 == 0.3", True),
        ("-size * 2 / 4 == -1.5 and abs(1 - size) == 2 and size % 2 == 1", True),
        ("best.size > size", True),
        ("2 < size <= 3", True),
        ("3 < size < 9", False),
        ('column("class") == 7', True),
        ('column("class") == "7"', False),
        ('dob >= "1985" and dob < "1985-04"', True),
        ('"arl" in surname and "x" not in surname', True),
        ('size in [1, 3] and surname not in ("Lee", "Li")', True),
        ('starts_with(surname, "Har") and not ends_with(surname, "Har")', True),
        ("email or absent", False),
        ("email > 0 or email <= 0 or surname == 0", False),
        ("email != 0", True),
        ("email and email + 1 > 0", False),
        ("\n  size > 2\r\n\n  and surname\n", True),
    ],
)
def test_meaning(text, expected):
    assert Expression(text, NAMES).evaluate(VALUES) is expected


def test_it_knows_the_names_that_it_reads():
    assert Expression("FIRST_NAME or best.size", NAMES).names == {"First Name", "best.size"}


@pytest.mark.parametrize(
    "text", ["size / 0 > 1", "size % 0 > 1", "surname * 9 > 1", "1e300 * 1e300 * 1e300 * 1e300 > 1"]
)
def test_failed_arithmetic_is_an_error_or_for_a_filter_false(text):
    expression = Expression(text, NAMES)
    assert not expression.accepts(VALUES)
    with pytest.raises(ExpressionError, match="arithmetic"):
        expression.evaluate(VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "is empty"),
        ('surname = "Harlan"', "Compare with =="),
        ("surname == “Harlan”", "straight quotes"),
        ("size > 1 AND email", 'lower-case "and"'),
        ("size > 9 # big\nor email", "cannot read"),
        ("surname == Harlan", "text needs quotes"),
        ("surnme", 'Did you mean "surname"?'),
        ("lenght(surname) > 1", 'Did you mean "length"?'),
        ("trim(surname, email)", "trim() takes text"),
        ("dob > 1990-10-10", "looks like a date"),
        ("dob > 3/4/1990", "looks like a date"),
        ("size + 1", "`size + 1` is a number, where a condition is needed"),
        ('surname == "Lee" or "Li"', '`"Li"` is text, where a condition is needed'),
        ("length(3) > 1", "where text is needed"),
        ("(size > 1) == email", "cannot be compared"),
        ("size is 3", "Compare with =="),
        ("size > 1e999", "too large"),
        ('"x" * 999999999999 == email', "where a number is needed"),
        ("9 ** 9 ** 9 > 1", "not allowed"),
        ("1 << 99 > 1", "not allowed"),
        ("surname.upper()", "not allowed"),
        ("surname.__class__", "not a name"),
        ("surname[0]", "not allowed"),
        ('__import__("math")', "not a function"),
        ("(lambda: 1)()", "not allowed"),
        ("[x for x in surname]", "not allowed"),
        ('f"{surname}"', "not allowed"),
        ("(x := 1)", "not allowed"),
        ("size\0", "cannot read"),
        ("'\ud800'", "cannot read"),
        pytest.param("email or " * 300 + "email", "longer than 2000", id="long"),
        pytest.param("-" * 1990 + "1 > 0", "nested", id="signs"),
        pytest.param("1+" * 990 + "1 > 0", "nested", id="sums"),
        pytest.param("(" * 900 + "size" + ")" * 900, "nested", id="brackets"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(text, message):
    with pytest.raises(ExpressionError, match=re.escape(message)):
        Expression(text, NAMES)


def random_number(rng, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(["a", "b", "0", "2", "-7", "length(word)"])
    return f"({random_number(rng, depth - 1)} {rng.choice('+-*')} {random_number(rng, depth - 1)})"


def random_condition(rng, depth):
    if not depth or rng.random() < 0.3:
        operator = rng.choice(["==", "!=", "<", "<=", ">", ">="])
        return f"{random_number(rng, 3)} {operator} {random_number(rng, 3)}"
    left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
    return rng.choice([f"{left} and {right}", f"({left} or {right})", f"not {left}"])


def test_random_conditions_mean_what_they_mean_in_python():
    rng = random.Random(1)
    for _ in range(400):
        text = random_condition(rng, 2)
        values = {
            "a": rng.randint(-12, 12),
            "b": rng.randint(-12, 12),
            "word": "x" * rng.randrange(4),
        }
        expected = eval(text, {"length": len, **values})
        assert Expression(text, values).evaluate(values) is expected, text


OPERANDS = [
    *(
        "surname",
        "size",
        "price",
        "email",
        "best.size",
        "trim(surname)",
        "length(dob)",
        "abs(price)",
    ),
    *(
        "0",
        "1.5",
        "1e308",
        "0x" + "f" * 200,
        "2j",
        "True",
        "None",
        "...",
        "'a'",
        "b'a'",
        "f'{size}'",
    ),
    *("[size, 'a']", "[*surname]", "()", "{}", "trim()", "trim(x=1)", "column(size)", "-size"),
]
OPERATORS = ["+", "-", "*", "/", "%", "**", "==", "<", ">=", "in", "not in", "is", "and", "or"]
NOISE = "()[]'\"\\\n\r\t\0#.,:=é“\u202e"


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_fuzzed_text_gives_an_answer_or_an_expression_error():
    rng = random.Random(2)
    answers = []
    for _ in range(6000):
        text = rng.choice(OPERANDS)
        for _ in range(rng.randrange(4)):
            text = rng.choice([text, f"({text})", f"not {text}"])
            text += f" {rng.choice(OPERATORS)} {rng.choice(OPERANDS[: rng.choice([10, 99])])}"
        if rng.random() < 0.3:
            cut = rng.randrange(len(text))
            text = text[:cut] + rng.choice(NOISE) + text[cut + rng.randrange(2) :]
        try:
            expression = Expression(text, NAMES)
        except ExpressionError:
            continue
        odd = {name: rng.choice(["", "NaN", "-0", "9e999", "1e-999", "٣", "7"]) for name in NAMES}
        answers += [expression.accepts(VALUES), expression.accepts(odd)]
    assert {type(answer) for answer in answers} == {bool}
    assert min(answers.count(True), answers.count(False)) > 200
