"""How far a fit can be trusted, as far as that can be told without labels."""

from msgspec import Struct

from stream_dq.learn.model.blocking import Floats

POOR = 0.8
"""An estimated F1 below this earns a warning."""
CHECK = (
    "Look through the pairs with `stream-dq tune`, or label some records and run "
    "`stream-dq train --truth`. In Python, use a result's `pairs`, or `train_spec`."
)


class Quality(Struct, frozen=True):
    """Pairwise estimates. They are None if there were too few matches to make any."""

    precision: float | None = None
    recall: float | None = None
    doubts: tuple[str, ...] = ()
    """Why the true figures may be far from these."""

    @property
    def f1(self) -> float | None:
        if self.precision is None or self.recall is None:
            return None
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    def warnings(self) -> list[str]:
        found = []
        if self.f1 is not None and self.f1 < POOR:
            found.append(
                "the result is probably poor: the compared fields leave many pairs undecided. "
                "Check what each column was taken for, and add one that tells entities apart if "
                f"you can. {CHECK}"
            )
        if self.doubts:
            found.append(f"cannot tell how good the result is: {'; '.join(self.doubts)}. {CHECK}")
        return found


def expected_quality(
    chances: Floats,
    pairs: Floats,
) -> Quality:
    """If each of these pairs is a match with its chance. `pairs` is how many each stands for."""
    accepted = chances > 0.5
    correct = float((chances * pairs * accepted).sum())
    found, true = float((pairs * accepted).sum()), float((chances * pairs).sum())
    return Quality(round(correct / (found or 1), 3), round(correct / (true or 1), 3))
