"""How far a result can be trusted."""

from msgspec import Struct

CHECK = "`stream-dq audit` measures its quality, and `stream-dq teach` improves it."


class Quality(Struct, frozen=True):
    """Pairwise figures. They need answers: no estimate without them has proved reliable."""

    precision: float | None = None
    recall: float | None = None
    doubts: tuple[str, ...] = ()
    """Signs that learning went wrong."""

    @property
    def f1(self) -> float | None:
        if self.precision is None or self.recall is None:
            return None
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    def warnings(self) -> list[str]:
        if not self.doubts:
            return []
        return [f"the result may be poor: {'; '.join(self.doubts)}. {CHECK}"]
