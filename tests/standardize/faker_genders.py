"""Writes data/faker_genders.txt: `python -m tests.standardize.faker_genders`.

The product reads this copy, not Faker: it loads at once, and workers with different versions of
Faker still agree. A new copy changes matches, so it needs a new version of the standardizers.
"""

import pkgutil
import re
import textwrap
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import faker
from faker.providers import person

from stream_dq.fields.names import genders
from stream_dq.fields.names.likeness import name_roots
from stream_dq.fields.parsing.text import fold

LATIN_OR_CYRILLIC = re.compile(r"[A-Za-zÀ-ɏЀ-ӿ]{3,}")
LANGUAGES = {"cs", "da", "de", "en", "es", "fi", "fr", "hr", "hu", "it", "nl", "no", "pl", "pt"}
LANGUAGES |= {"ro", "ru", "sk", "sl", "sv", "tr", "uk"}
UNRELIABLE = {"en_TH", "en_PK", "en_NZ"}
"""Their lists mix the genders, or hold surnames."""


def listed():
    """Each name, with the genders under which any locale lists it."""
    found = defaultdict(set)
    for locale in (module.name for module in pkgutil.iter_modules(person.__path__)):
        if locale[:2] in LANGUAGES and locale not in UNRELIABLE:
            provider = import_module(f"{person.__name__}.{locale}").Provider
            for gender, attribute in [("F", "first_names_female"), ("M", "first_names_male")]:
                names = getattr(provider, attribute, ())
                for name in filter(LATIN_OR_CYRILLIC.fullmatch, names):
                    found[fold(name)].add(gender)
    return found


def table():
    """A name that is used for both genders, or is short for one of the other, has none."""
    found, own = listed(), genders.given_names()
    lines = {"F": [], "M": [], "-": []}
    for name in sorted(found.keys() - own.keys()):
        used = found[name].union(
            *(own.get(root) or found.get(root, ()) for root in name_roots(name))
        )
        lines[used.pop() if len(used) == 1 else "-"].append(name)
    return "".join(
        f"{gender} {line}\n"
        for gender, names in lines.items()
        for line in textwrap.wrap(" ".join(names), 96)
    )


if __name__ == "__main__":
    licence = next(Path(faker.__file__).parents[1].glob("[Ff]aker-*/**/LICENSE.txt")).read_text()
    credit = f"Given names from Faker {faker.VERSION}, under its licence:\n\n{licence}"
    header = "".join(f"# {line}".rstrip() + "\n" for line in credit.splitlines())
    (Path(genders.__file__).parent / "data" / "faker_genders.txt").write_text(header + table())
