"""What may be stored of a record: no credentials, and only what the app's own rule lets in."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from keepwell_memory.credentials import mask
from keepwell_memory.errors import SetupError
from keepwell_memory.records import validation, words
from keepwell_memory.records.facts import Fact
from keepwell_memory.records.words import WITHHELD, Holds

R = TypeVar("R", covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class Admitted(Generic[R]):
    """Records that have been through the screen. A write embeds them, and doesn't ask again."""

    results: tuple[R | None, ...] = ()
    """For each record that was given, what may be stored of it, or None if nothing may."""

    @property
    def records(self) -> list[R]:
        return [record for record in self.results if record is not None]


@dataclass(frozen=True)
class Screen:
    """Masks credentials and applies the app's rule, to the fields that a record declares.

    That comes before anything is embedded or written, so an error in the rule stores nothing.
    """

    rule: Callable[[str], str | None] | None = None
    known: Container[str] = field(default=frozenset(), repr=False)
    """Texts that are let through as they are, since they are stored or admitted already."""

    def admit(self, records: Iterable[T]) -> Admitted[T]:
        return Admitted(tuple(map(self.record, records)))

    def text(self, text: str) -> str | None:
        """What may be stored of a text, or None if nothing may."""
        return text if text in self.known else self._by_rule(mask(text))

    def record(self, record: T) -> T | None:
        """What may be stored of a record, or None if nothing may."""
        changes, names = {}, []
        for name, holds in words.declared(record).items():
            if not (given := getattr(record, name)):
                continue
            allowed = self._field(holds, given)
            is_essential = holds in (Holds.TEXT, Holds.NAME, Holds.RECORDS)
            if allowed is None and is_essential:
                return None
            if holds is Holds.NAME:
                names.append(allowed)
            if allowed != given or holds is Holds.RECORDS:
                changes[name] = words.default(record, name) if allowed is None else allowed
        # Names that are harmless apart may tell something together.
        is_new = any(name not in self.known for name in names)
        if len(names) > 1 and is_new and self._whole(" ".join(names)) is None:
            return None
        if isinstance(record, Fact) and "text" in changes:
            record = record.redacted(changes["text"])
        return replace(record, **changes) if changes else record  # type: ignore[type-var]

    def _field(self, holds: Holds, given: Any) -> Any:
        match holds:
            case Holds.TEXT | Holds.DETAIL:
                return self.text(given)
            case Holds.NAME:
                return self._whole(given)
            case Holds.LABEL:
                return self._labels(given)
            case Holds.VALUE:
                return self._value(self._masked(given), screens_names=True)
            case Holds.EXACT_VALUE:
                return self._value(given, screens_names=False)
            case Holds.METADATA:
                return self._masked(given)
            case Holds.RECORDS if isinstance(given, tuple):
                return tuple(self.admit(given).records)
            case Holds.RECORDS:
                return self.record(given)
        return given

    def _by_rule(self, text: str) -> str | None:
        if not self.rule or text in self.known:
            return text
        allowed = self.rule(text)
        if not isinstance(allowed, str | None):
            raise SetupError(f"`screen` must return a text or None, not {type(allowed).__name__}.")
        return allowed if allowed and not allowed.isspace() else None

    def _whole(self, name: str) -> str | None:
        """A name without its credentials, unless the rule would change it."""
        masked = name if name in self.known else mask(name)
        return masked if self._by_rule(masked) == masked else None

    def _labels(self, given: Any) -> Any:
        if isinstance(given, Mapping):
            checked = {key: self._whole(label) for key, label in given.items()}
            return {key: label for key, label in checked.items() if label}
        if isinstance(given, tuple):
            return tuple(filter(None, map(self._whole, given)))
        return self._whole(given)

    def _masked(self, value: Any) -> Any:
        return validation.masked(value, known=self.known)

    def _value(self, value: Any, *, screens_names: bool) -> Any:
        if isinstance(value, Mapping):
            return {
                name: self._value(each, screens_names=screens_names)
                for name, each in value.items()
                if not screens_names or not name or self._whole(name)
            }
        if isinstance(value, list):
            return [self._value(each, screens_names=screens_names) for each in value]
        if value and isinstance(value, str):
            return self._by_rule(value) or WITHHELD
        return value
