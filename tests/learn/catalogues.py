"""Invented records that are known by a title, each with its entity."""

import random

from stream_dq.records import Change

BRANDS = ["Orlo", "Vesk", "Tamrin", "Quell", "Bexley", "Norda", "Ilvane", "Crane"]
GOODS = {
    "olive oil": ["250 ml", "0.5 l", "1 litre"],
    "green tea": ["100 g", "250 g", "1 kg"],
    "dog food": ["2 kg", "5 kg", "12 kg"],
    "rain jacket": ["S", "M", "XL"],
    "memory card": ["64 GB", "256 GB", "1 TB"],
}
RESPELLED = {"0.5 l": "500ml", "1 litre": "1L", "1 kg": "1000g", "M": "Medium", "1 TB": "1000GB"}


def word(chance, syllables=3):
    pieces = (chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(syllables))
    return "".join(pieces).title()


def mistype(text, chance):
    at = chance.randrange(1, len(text) - 1)
    return text[:at] + text[at + 1 :]


def groceries(seed, sources=("a", "b"), share=0.7):
    """Each product comes in three sizes, and each source lists it with the chance `share`."""
    chance, records, truth = random.Random(seed), [], {}
    for _ in range(150):
        brand, line, good = chance.choice(BRANDS), word(chance), chance.choice(sorted(GOODS))
        for size in GOODS[good]:
            code, price = str(chance.randrange(10**12, 10**13)), chance.uniform(2, 90)
            for place, source in enumerate(sources):
                if chance.random() < share:
                    other = f"{line} {good} by {brand}, {RESPELLED.get(size, size)}".upper()
                    fields = {
                        "product": other if place % 2 else f"{brand} {line} {good} {size}",
                        "gtin": code if chance.random() < 0.4 else "",
                        "price": f"{price * chance.uniform(0.95, 1.05):.2f}",
                    }
                    truth[id := str(len(records))] = code
                    records.append(Change(source, id, fields))
    return records, truth


def albums(seed):
    """Many an album was issued again, under its title but in another year and by another label."""
    chance, records, truth = random.Random(seed), [], {}
    artists, labels = ([word(chance, n) for _ in range(25)] for n in (4, 3))
    words = [word(chance, 2) for _ in range(60)]
    for _ in range(90):
        title, artist = " ".join(chance.sample(words, 4)), chance.choice(artists)
        for _ in range(chance.choice([1, 2])):
            issue = {
                "year": str(chance.randint(1960, 2020)),
                "label": chance.choice(labels),
                "studio": f"{chance.choice(words)} {chance.choice(words)} sound",
            }
            for _ in range(chance.randint(2, 6)):
                fields = {"album": mistype(title, chance) if chance.random() < 0.2 else title}
                fields["performer"] = artist
                fields |= {name: "" if chance.random() < 0.1 else v for name, v in issue.items()}
                truth[id := str(len(records))] = f"{title}{issue}"
                records.append(Change("shelf", id, fields))
    return records, truth
