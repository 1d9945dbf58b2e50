"""What to investigate, as it is asked for on the command line."""

from collections.abc import Sequence
from dataclasses import dataclass

from stream_dq.errors import InputError, did_you_mean
from stream_dq.records import fold_column
from stream_dq.spec.matching import Matching
from stream_dq.spec.model import Spec


@dataclass(frozen=True)
class Request:
    columns: Sequence[str] = ()
    """Those to profile; by default, all."""
    masks: Sequence[str] = ()
    """Each as COLUMN[+COLUMN...][=MASK[+MASK...]]."""
    words: Sequence[str] = ()
    """Each as COLUMN[+COLUMN...][=RULE_SET]."""
    spec: Spec | None = None
    limit: int | None = None
    top: int | None = 10
    examples: int = 3
    source: str = ""
    """Whose country and orders of names and dates apply, if the spec lists it."""
    country_placeholders: tuple[str, ...] = ()
    """Those that the first records show, for a column of countries that is not in the spec."""

    @property
    def max_block(self) -> int:
        return (self.spec.match if self.spec else Matching()).max_block


def parse_selection(text: str, columns: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """Split "first+last=SETTING" into the columns that it names and the setting."""
    names, _, setting = (
        (text, "", "") if text in columns or "=" not in text else text.rpartition("=")
    )
    wanted = [names] if names in columns else names.split("+")
    return tuple(pick_column(name, columns) for name in wanted), setting.strip()


def pick_column(name: str, columns: Sequence[str]) -> str:
    found = (
        [name] if name in columns else [c for c in columns if fold_column(c) == fold_column(name)]
    )
    if not found:
        raise InputError(f'There is no column "{name}". {did_you_mean(name, columns)}')
    if len(found) > 1:
        raise InputError(f'Both "{found[0]}" and "{found[1]}" could be "{name}".')
    return found[0]
