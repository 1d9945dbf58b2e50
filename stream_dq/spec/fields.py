"""The spec's fields: what each column holds, and how it is standardized."""

from stream_dq.spec.base import Section


class Field(Section):
    type: str = "text"
    columns: tuple[str, ...] = ()

    def column_names(self, name: str) -> tuple[str, ...]:
        """The columns that the field called `name` reads."""
        return self.columns or (name,)

    def file_names(self) -> tuple[str, ...]:
        return ()


class Standardizing(Section):
    def file_names(self) -> tuple[str, ...]:
        return ()
