"""Survivorship as docs/reference/golden-records.md tells it, slowly.

It shares no code with the product.
It takes the `[survive]` table as tomllib reads it. Groups are those written there, rules are
lists or single rules, and expressions are run by Python itself, over text. Of the
standardizers it knows only the spellings in FLAGS, so other constants must be display forms.
"""

from datetime import datetime
from fractions import Fraction
from importlib import import_module
from itertools import combinations
from types import SimpleNamespace

ITEM = "\x1e"
BY_VALUE = {"only_value", "valid", "most_frequent", "longest", "first_in_order", "not_repeated"}
FLAGS = {"true": True, "Y": True, "yes": True, "false": False, "N": False}
MAKERS = ("all_distinct", "copy", "sequence")
FOLLOWERS = ("describes", "implied_by")
SETTINGS = ("order", "equal", "not_equal", "greater", "less", "separator", "unless_later", "value")


def golden(table, columns, members, master, choices, sequence, several=None, flags=()):
    """{column: (value, source, id, rule)}

    `several` is a field of several values: its name, its plain columns and its list columns.
    `flags` are the columns of type flag.
    """
    records = [Record(member, columns, member is master, flags) for member in members]
    for record in records:
        record.marks = table.get("deleted", [])
    chosen = {c: records[members.index(choices[c])] for c in choices}
    rules = {name: as_list(each) for name, each in table.get("rules", {}).items()}
    groups = dict(table.get("groups", {}))
    groups |= {c: [c] for c in columns if not any(c in group for group in groups.values())}
    primary = find_primary(table.get("primary"), records)

    def cell(column):
        name = next((name for name, group in groups.items() if column in group), column)
        group = groups.get(name, [])
        picks = [c for c in chosen if c in group and any(chosen[c].value(group))]
        usual = ["most_precise"] if group == ["dob"] else []
        own = rules.get(name, usual + as_list(table.get("default", [])))
        choosing = [each for each in own if name_of(each) not in FOLLOWERS]
        if picks:
            record, rule = chosen[picks[-1]], "steward"
        elif own and name_of(own[0]) in MAKERS:
            return make(own[0], column, records, sequence, cell)
        else:
            record, rule = decide(group, choosing, records, primary)
            for each in own:
                if name_of(each) == "describes":
                    value = cell(each["describes"])[0]
                    holders = [r for r in records if value and r.shown[each["describes"]] == value]
                    if holders and holders != records:
                        record, rule = decide(group, choosing, holders, primary)[0], "describes"
                if name_of(each) == "implied_by" and not FLAGS.get(record.shown[column]):
                    cause = each["implied_by"]
                    for giver in records:
                        if giver.order(cause) and giver.shown[cause] == cell(cause)[0]:
                            yes = "Y" if record.shown[column] == "N" else "true"
                            return yes, giver.source, giver.id, "implied_by"
        return record.shown[column], record.source, record.id, rule

    cells = {
        column: cell(column)
        for column in [*columns, *rules]
        if column not in table.get("groups", {})
    }
    if several:
        name, plain, lists = several
        for column in lists:
            if column not in rules and cells[column][3] != "steward":
                cells[column] = every_value(records, plain + lists if len(lists) == 1 else [column])
        held = [(v, r) for r in records for c in lists for v in r.shown[c].split(ITEM) if v]
        if held and not any(cells[column][0] for column in plain):
            values = [value for value, _ in held]
            value, record = min(held, key=lambda each: (-values.count(each[0]), each[0]))
            cells[plain[0]] = value, record.source, record.id, "from_list"
        if len(lists) != 1:
            cells[name] = every_value(records, plain + lists)

        def decide_again(column, among):
            own = rules.get(column, as_list(table.get("default", [])))
            return decide([column], own, among, primary)[0]

        while show_another(cells, plain, records, decide_again):
            pass
    return {c: (each[0].replace(ITEM, "; "), *each[1:]) for c, each in cells.items() if each[0]}


def every_value(records, columns):
    held = [(v, r) for r in records for c in columns for v in r.shown[c].split(ITEM) if v]
    if not held:
        return "", "", "", ""
    first = min(held, key=lambda each: each[0])[1]
    return "; ".join(sorted({value for value, _ in held})), first.source, first.id, "all_distinct"


def show_another(cells, plain, records, decide_again):
    """Where two columns show one value, let one of them show a value that is lost."""
    shown = [cells[column][0] for column in plain]
    for one, other in combinations(plain, 2):
        value = cells[one][0]
        by_rule = [cells[c][1:3] for c in (one, other) if cells[c][3].split(" ")[0] not in BY_VALUE]
        meant = [
            r for r in records if (r.source, r.id) in by_rule and r.shown[one] == r.shown[other]
        ]
        if not value or value != cells[other][0] or meant:
            continue
        for column in sorted([other, one], key=lambda c: sum(r.shown[c] == value for r in records)):
            lost = [r for r in records if r.order(column) and r.shown[column] not in shown]
            if lost and cells[column][3] != "steward":
                record = decide_again(column, lost)
                cells[column] = record.shown[column], record.source, record.id, "not_repeated"
                return True
    return False


class Record:
    def __init__(self, member, columns, is_master, flags):
        self.flags = flags
        self.source, self.id, self.is_master = member.source, member.id, is_master
        self.shown = dict(zip(columns, member.shown, strict=True))
        self.invalid = {column for n, column in enumerate(columns) if member.invalid & 2**n}
        self.readable = {"source": self.source, "id": self.id} | self.shown

    def value(self, group):
        return [self.shown[column] for column in group]

    def meaning(self, column, text):
        return str(FLAGS.get(text, text)) if column in self.flags else text

    def compared(self, column, constant=None):
        """The record's value, or a rule's constant, as that column compares it."""
        text = self.readable[column] if constant is None else constant
        return comparable(self.meaning(column, text))

    def order(self, column):
        text = self.readable[column]
        return self.compared(column) if text and column not in self.invalid else None


def as_list(rules):
    return rules if isinstance(rules, list) else [rules]


def name_of(rule):
    return rule if isinstance(rule, str) else next(key for key in rule if key not in SETTINGS)


def comparable(text):
    for kind, read in enumerate([Fraction, datetime.fromisoformat, str.casefold]):
        try:
            return kind, read(str(text))
        except ValueError:
            continue


def find_primary(setting, records):
    master = next(record for record in records if record.is_master)
    if setting == "master":
        return master
    for source in setting or []:
        if own := [record for record in records if record.source == source]:
            return master if master in own else own[0]
    return None


def make(rule, column, records, sequence, cell):
    if rule == "sequence":
        master = next(record for record in records if record.is_master)
        return str(sequence), master.source, master.id, "sequence"
    if name_of(rule) == "copy":
        return *cell(rule["copy"])[:3], "copy"
    read = column if isinstance(rule, str) else rule["all_distinct"]
    givers = [record for record in records if record.shown[read]]
    givers = [record for record in givers if read not in record.invalid] or givers
    if not givers:
        return "", "", "", ""
    first = min(givers, key=lambda record: record.shown[read])
    text = "; ".join(sorted({record.shown[read] for record in givers}))
    return text, first.source, first.id, "all_distinct"


def decide(group, rules, records, primary):
    def agreed():
        return all(record.value(group) == running[0].value(group) for record in running)

    def valid_columns(record):
        return len([c for c in group if record.shown[c] and c not in record.invalid])

    def live(among):
        kept = [r for r in among if not any(FLAGS.get(r.shown[mark]) for mark in r.marks)]
        return among if "sticky" in map(name_of, rules) else kept or among

    running = records
    if not agreed() and live(records) != records:
        record, rule = decide(group, rules, live(records), primary)
        if any(record.value(group)) or group != ["died"]:
            return record, rule.replace("only_value", "not_deleted")
    if "most_frequent_with_blanks" not in rules:
        running = [record for record in records if any(record.value(group))] or records
    if agreed():
        return running[0], "only_value"
    valid = [r for r in running if not r.invalid & set(group)]
    if "sticky" in map(name_of, rules):
        valid = running
    running = [
        record
        for record in running
        if record in valid
        or not any(valid_columns(other) >= max(1, valid_columns(record)) for other in valid)
    ]
    if agreed():
        return running[0], "valid"
    is_sticky = rules and name_of(rules[0]) == "sticky"
    if primary in running and any(primary.value(group)) and not is_sticky:
        return primary, "primary"
    failures = ""
    for rule in [*rules, "most_frequent", "longest"]:
        try:
            running = preferred(rule, group, running) or running
        except ValueError:
            failures += " (function failed: ValueError)"
        if agreed():
            return running[0], name_of(rule) + failures
    return min(running, key=lambda record: record.value(group)), "first_in_order" + failures


def preferred(rule, group, running):
    def top(pick, key):
        keys = [key(record) for record in running if key(record) is not None]
        return [record for record in running if keys and key(record) == pick(keys)]

    def meant(record):
        return [record.meaning(column, record.shown[column]) for column in group]

    def votes(record):
        value = meant(record)
        if not any(value):
            blanks = [other for other in running if not any(other.value(group))]
            return len(blanks) if rule == "most_frequent_with_blanks" else None
        return sum(
            any(other.value(group))
            and all(part in ("", own) for part, own in zip(meant(other), value, strict=True))
            for other in running
        )

    def place(options, value):
        return options.index(value) if value in options else None

    match name := name_of(rule):
        case "any":
            return [record for record in running if any(record.value(group))][:1]
        case "longest" | "shortest":
            pick = max if name == "longest" else min
            return top(pick, lambda r: sum(map(len, r.value(group))) or None)
        case "most_complete":
            return top(max, lambda r: len(group) - r.value(group).count(""))
        case "most_frequent" | "most_frequent_with_blanks":
            leaders = top(max, votes)
            if any(meant(r) != meant(leaders[0]) for r in leaders):
                return leaders
            spellings = [r.value(group) for r in leaders]
            most = max(map(spellings.count, spellings), default=0)
            return [r for r in leaders if spellings.count(r.value(group)) == most]
        case "minimum" | "maximum":
            return top(min if name == "minimum" else max, lambda r: r.order(group[0]))
        case "most_recent":
            latest = top(max, lambda r: r.order(rule[name]))
            return [r for r in running if r in latest or not r.order(rule[name])]
        case "most_precise":
            forms = [r.shown[group[0]].removesuffix("-01-01") for r in running]
            return [
                record
                for record, form in zip(running, forms, strict=True)
                if not any(other != form and other.startswith(form) for other in forms)
            ]
        case "unless_faulty":
            faulty = [r.value(group) for r in running if FLAGS.get(r.shown[rule[name]])]
            return [r for r in running if r.value(group) not in faulty]
        case "least" | "greatest":
            return top(min if name == "least" else max, lambda r: r.order(rule[name]))
        case "source_priority":
            return top(min, lambda r: place(rule[name], r.source))
        case "rank":
            options = [running[0].compared(rule[name], each) for each in rule["order"]]
            return top(min, lambda r: place(options, r.compared(rule[name])))
        case "where":
            return [record for record in running if meets(rule, record)]
        case "sticky":
            return sticky(rule, group[0], running)
        case "master":
            return [record for record in running if record.is_master]
        case "expression":
            return by_expression(rule[name], running)
        case "function":
            module, function = rule[name].split(":")
            offered = [
                SimpleNamespace(record=r, value=" ".join(filter(None, r.value(group))))
                for r in running
            ]
            return [each.record for each in getattr(import_module(module), function)(offered)]
    raise AssertionError(f"the oracle does not know {name}")


def sticky(rule, column, running):
    def is_later(record, other):
        if "unless_later" not in rule:
            return False
        when, since = record.order(rule["unless_later"]), other.order(rule["unless_later"])
        return bool(when and since) and when > since

    def holding(flag):
        return [r for r in running if r.shown[column] and FLAGS.get(r.shown[column]) is flag]

    holders, unreadable = holding(rule["sticky"]), holding(None)
    lifters = [r for r in holding(not rule["sticky"]) if all(is_later(r, h) for h in holders)]
    if holders and not lifters:
        return holders
    return [r for r in lifters if all(is_later(r, u) for u in unreadable)] or unreadable


def meets(rule, record):
    column = rule["where"]
    value, order = record.compared(column), record.order(column)
    tests = {
        "equal": lambda limit: value == limit,
        "not_equal": lambda limit: value != limit,
        "greater": lambda limit: order and order[0] == limit[0] and order > limit,
        "less": lambda limit: order and order[0] == limit[0] and order < limit,
    }
    return all(test(record.compared(column, rule[n])) for n, test in tests.items() if n in rule)


def by_expression(text, running):
    def beats(current, best):
        sides = {"current": current, "best": best}
        names = {side: SimpleNamespace(**record.readable) for side, record in sides.items()}
        return eval(text, {"length": len, "trim": str.strip, **names})

    best = running[0]
    for current in running[1:]:
        best = current if beats(current, best) else best
    return [r for r in running if r is best or not beats(best, r) or beats(r, best)]
