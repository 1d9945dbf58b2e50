"""A seeded stream of inserts, updates, deletes, bad messages and stewards' decisions."""

import json
import random
import string
from contextlib import suppress
from itertools import count

from confluent_kafka import Producer

from stream_dq.errors import DecisionError, InputError, UnavailableError
from tests.faults.checker import Message

FIELDS = """
[fields]
first_name = { type = "given_name" }
last_name = { type = "surname" }
dob = { type = "date" }
email = { type = "email" }
city = { type = "text" }
"""
COLUMNS = ["first_name", "last_name", "dob", "email", "city"]

NO_SUCH_DAY = "1981-02-31"

_KINDS = ["merge", "keep_apart", "take_out", "dissolve", "choose", "undo"]


class Records:
    """People come in short runs of near copies, so that workers collide and clusters split."""

    def __init__(self, seed):
        self._draw = random.Random(seed)
        self._people = [self._person()]
        self.ids = []

    def message(self):
        """A key and a value."""
        draw, chance = self._draw, self._draw.random()
        if chance < 0.5 or not self.ids:
            self.ids.append(f"r{len(self.ids)}")
            return self.ids[-1], json.dumps(self.fields())
        id = draw.choice(self.ids[-40:] if draw.random() < 0.7 else self.ids)
        if chance < 0.52:
            return id, "{not JSON"
        return id, json.dumps(self.fields()) if chance < 0.85 else None

    def fields(self):
        draw = self._draw
        if draw.random() < 0.25:
            self._people.append(self._person())
        fields = dict(draw.choice(self._people[-8:]))
        for column in draw.sample(COLUMNS, draw.choice([0, 1, 1, 2, 3])):
            # Another's value makes a bridge between two people.
            others = [draw.choice(self._people[-8:])[column], self._person()[column]]
            fields[column] = draw.choice(["", *others])
        return fields

    def _person(self):
        draw = self._draw
        first, last, city = ("".join(draw.choices(string.ascii_lowercase, k=7)) for _ in range(3))
        born = f"{draw.randint(1940, 2005)}-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}"
        values = [first.title(), last.title(), born, f"{last}@example.com", city.title()]
        return dict(zip(COLUMNS, values, strict=True))


class Load:
    def __init__(self, seed, brokers, topic, steward):
        self.ends = {}
        """For each `topic:partition`, the offset after the last message that Kafka confirmed."""
        self.decisions = []
        """What the steward was told is stored, as an id and whether it is undone."""
        self.direct = []
        """What was written through the API, as messages. Their ids fit in with the input's."""
        self._order = (f"{number:012}" for number in count())
        self._records, self._draw = Records(seed), random.Random(seed)
        self._topic, self.steward = topic, steward
        self._producer = Producer(
            {
                "bootstrap.servers": brokers,
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "reconnect.backoff.max.ms": 500,
                "on_delivery": self._note,
                "log_level": 0,
            }
        )

    def burst(self):
        for _ in range(self._draw.choice([1, 3, 10, 40])):
            key, value = self._records.message()
            self._producer.produce(self._topic, value, key, headers={"event_id": next(self._order)})
        if self._draw.random() < 0.15 and self.steward:
            self.try_deciding(self._draw.choice(_KINDS))
        self._producer.poll(0)

    def try_deciding(self, kind):
        """Whether any decision has been made. This one is refused if its records are not stored."""
        with suppress(DecisionError, InputError, UnavailableError):
            self._decide(kind)
        return bool(self.decisions)

    def write_directly(self, *, own):
        """To one of a few ids that only the API uses, or else to one of the stream's."""
        draw = self._draw
        id = f"api{draw.randrange(20)}" if own else draw.choice(self._records.ids)
        fields = self._records.fields() if draw.random() < 0.6 else None
        if fields:
            fields["dob"] = draw.choice([fields["dob"], NO_SUCH_DAY])
            self.steward.upsert("records", id, fields)
        else:
            self.steward.delete("records", id)
        value = fields and json.dumps(fields).encode()
        self.direct.append(Message("api", 0, 0, next(self._order), id, value))

    def partitions(self, topic):
        """Asking also makes the producer use new ones."""
        return len(self._producer.list_topics(topic, timeout=30).topics[topic].partitions)

    def flush(self):
        assert self._producer.flush(120) == 0, "Kafka did not take the load"

    def _note(self, error, message):
        assert error is None, error
        self.ends[f"{self._topic}:{message.partition()}"] = message.offset() + 1

    def _decide(self, kind):
        recent = [("records", id) for id in self._records.ids[-60:]]
        records = self._draw.choices(recent, k=2 if kind in ("merge", "keep_apart") else 1)
        if kind != "undo":
            column = "city" if kind == "choose" else ""
            made = self.steward.decide(kind, records, who="load", column=column)
            self.decisions.append((made.decision_id, False))
        elif self.decisions:
            undone = self.steward.undo(self._draw.choice(self.decisions)[0], who="load")
            self.decisions.append((undone.decision_id, True))
