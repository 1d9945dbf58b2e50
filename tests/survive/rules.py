"""A `[survive]` section that uses every rule, for property tests.

It reads the columns first, last, phone, email, dob and updated, and the sources a and b. Only the
column "number" depends on history.
"""

FIELDS = """
[fields]
first = { type = "given_name" }
last = { type = "surname" }
phone = { type = "phone" }
email = { type = "email" }
dob = { type = "date" }
updated = { type = "date" }
"""

EVERY_RULE = """
[survive.groups]
contact = ["phone", "email"]

[survive.rules]
first = [
    { where = "last", equal = "Harlan" },
    { expression = "length(trim(current.last)) * 2 > length(best.last) + 8" },
    "most_frequent",
    "longest",
    "master",
]
last = [
    { rank = "first", order = ["Ann", "Robert"] },
    { where = "dob", greater = 1970-01-01, less = 1990-01-01 },
    { function = "tests.survive.rules:prefer_even_length" },
    "shortest",
    "any",
]
contact = [
    { most_recent = "updated" },
    { source_priority = ["b", "a"] },
    "most_complete",
    { least = "dob" },
    { greatest = "last" },
]
dob = [{ where = "source", not_equal = "b" }, "most_frequent_with_blanks", "minimum"]
updated = "maximum"
emails = { all_distinct = "email" }
family = { copy = "last" }
number = "sequence"
"""

EVERY_RULE_WITH_PRIMARY = '[survive]\nprimary = ["b"]\n' + EVERY_RULE


def prefer_even_length(contenders):
    """Raises on some records, as a user's function may."""
    if any(len(each.value) == 3 for each in contenders):
        raise ValueError("three letters")
    return [each for each in contenders if len(each.value) % 2 == 0]
