"""Word analysis: the tokens and patterns that a rule set finds, and those it has no rule for."""

from collections import Counter
from collections.abc import Sequence

from stream_dq.errors import InputError, did_you_mean
from stream_dq.fields.parsing.placeholders import is_placeholder
from stream_dq.reports.investigate.columns import likely_reader
from stream_dq.reports.investigate.report import TokenCount, WordReport, left_out, percent
from stream_dq.reports.investigate.request import Request
from stream_dq.reports.investigate.tally import Tally, top_patterns
from stream_dq.standardize.values import analyze_words, rule_set_names


def has_rules(field_type: str, request: Request) -> bool:
    """Whether a column of this type is worth a word analysis that nobody asked for."""
    return field_type != "text" and field_type in rule_set_names(request.spec)


def check_rule_set(name: str, request: Request) -> None:
    if name not in (known := rule_set_names(request.spec)):
        raise InputError(f'"{name}" is not a rule set. {did_you_mean(name, known)}')


def analyse_words(
    columns: Sequence[str], rule_set: str, counts: Counter[tuple[str, ...]], request: Request
) -> WordReport:
    rule_set = rule_set or _likely_rule_set(columns, counts, request)
    tokens: Tally[tuple[str, str]] = Tally(request.examples)
    unclassified: Tally[tuple[str, str]] = Tally(request.examples)
    patterns: Tally[str] = Tally(request.examples)
    unhandled: Tally[str] = Tally(request.examples)
    for values, count in counts.most_common():
        if not (text := " ".join(value for value in values if not is_placeholder(value))):
            continue
        analysis = analyze_words(rule_set, text, request.spec)
        patterns.add(analysis.pattern, text, count)
        if not analysis.handled:
            unhandled.add(analysis.pattern, text, count)
        for word in analysis.tokens:
            tokens.add((word.text, word.kind), text, count)
            if not word.classified:
                unclassified.add((word.text, word.kind), text, count)
    total, token_total = patterns.counts.total(), tokens.counts.total()
    return WordReport(
        columns="+".join(columns),
        rule_set=rule_set,
        handled_percent=percent(total - unhandled.counts.total(), total),
        tokens=_top_tokens(tokens, token_total, request.top),
        unclassified=_top_tokens(unclassified, token_total, request.top),
        patterns=top_patterns(patterns, total, request.top),
        unhandled=top_patterns(unhandled, total, request.top),
        left_out=left_out(
            request.top,
            tokens=len(tokens.counts),
            unclassified=len(unclassified.counts),
            patterns=len(patterns.counts),
            unhandled=len(unhandled.counts),
        ),
    )


def _likely_rule_set(
    columns: Sequence[str], counts: Counter[tuple[str, ...]], request: Request
) -> str:
    """That of the first column whose type has rules. Parts of a name, joined, are a whole one."""
    for position, column in enumerate(columns):
        own = Counter(values[position] for values in counts.elements())
        likely = likely_reader(column, own, request).field.type
        if has_rules(likely, request):
            return "name" if len(columns) > 1 and likely in ("given_name", "surname") else likely
    return "text"


def _top_tokens(tally: Tally[tuple[str, str]], total: int, top: int | None) -> list[TokenCount]:
    return [
        TokenCount(*token, count, percent(count, total), tally.examples[token])
        for token, count in tally.counts.most_common(top)
    ]
