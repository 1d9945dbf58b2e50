"""Whether a record is about a person or a firm, as far as its names say."""

from collections.abc import Iterable, Sequence

from stream_dq.fields.names.likeness import record_kind
from stream_dq.records import Kind, Profile, StoredRecord
from stream_dq.spec.model import Spec

_NAMING_TYPES = ("given_name", "surname", "name", "firm")


def cluster_kind(members: Iterable[StoredRecord]) -> Kind:
    """That of most of the records that have one.

    A tie goes to the firm: "Kestrel Optics" reads as a person only for want of its legal form.
    """
    people = firms = 0
    for member in members:
        if member.kind == "person":
            people += member.copies
        elif member.kind == "firm":
            firms += member.copies
    if people > firms:
        return "person"
    return "firm" if firms else ""


class KindReader:
    """Picks the arguments of `record_kind` out of a spec's standardized values."""

    def __init__(self, spec: Spec, matched_parts: Sequence[str]) -> None:
        self.parts = list(matched_parts)
        """What to standardize: the profile's parts, and then any that only the kind needs."""
        own_names = _own_names(spec, matched_parts)
        self._places: list[int] = []
        for type in _NAMING_TYPES:
            if type not in own_names:
                self._places.append(-1)
                continue
            part = f"{own_names[type]}.kind" if type == "name" else own_names[type]
            if part not in self.parts:
                self.parts.append(part)
            self._places.append(self.parts.index(part))

    def kind(self, values: Profile) -> Kind:
        """`values` follow `parts`."""
        given, surname, name_kind, firm = self._places
        values += ("",)  # For the place -1, of a type that no field has.
        return record_kind(values[given], values[surname], values[name_kind], values[firm])


def _own_names(spec: Spec, matched_parts: Sequence[str]) -> dict[str, str]:
    """By type, the first field that names what the record is about.

    Where matching reads some names and not others, those others are a contact's or an agent's.
    """
    matched = set()
    for part in matched_parts:
        if part in spec.fields:
            matched.add(part)
        elif not part.endswith(".firm"):  # A firm's comparison reads that of any name.
            matched.add(part.rpartition(".")[0])
    naming = [name for name, field in spec.fields.items() if field.type in _NAMING_TYPES]
    if not matched.isdisjoint(naming):
        naming = [name for name in naming if name in matched]
    first: dict[str, str] = {}
    for name in naming:
        first.setdefault(spec.fields[name].type, name)
    return first
