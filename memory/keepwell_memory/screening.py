"""An app's own rule on what may be stored. It sees each text once its credentials are masked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from keepwell_memory.errors import SetupError
from keepwell_memory.records import (
    WITHHELD,
    Ending,
    Entity,
    Fact,
    Item,
    Message,
    Proposal,
    Relation,
    Title,
)
from keepwell_memory.text import amounts

T = TypeVar("T", bound=Item | Ending)


@dataclass(frozen=True)
class Screen:
    """It is applied before anything is embedded or written, so an error in it stores nothing."""

    rule: Callable[[str], str | None] | None = None

    def text(self, text: str | None) -> str | None:
        if not (self.rule and text):
            return text
        if not isinstance(allowed := self.rule(text), str | None):
            raise SetupError(f"`screen` must return a text or None, not {type(allowed).__name__}.")
        return allowed if allowed and not allowed.isspace() else None

    def passes(self, *texts: str) -> bool:
        """For names, which are no use in part."""
        return all(self.text(text) == text for text in texts)

    def value(self, value: Any) -> Any:
        """A JSON value, with each of its texts screened."""
        if isinstance(value, dict):
            return {name: self.value(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        return self.text(value) or WITHHELD if value and isinstance(value, str) else value

    def items(self, items: Iterable[T]) -> list[T]:
        return [allowed for item in items if (allowed := self.item(item))]

    def item(self, item: T) -> T | None:
        """What may be stored of it. An app's own labels, such as ids and metadata, aren't asked."""
        changes = self._changes(item) if self.rule else {}
        return None if changes is None else replace(item, **changes) if changes else item

    def _changes(self, item: Item | Ending) -> dict[str, Any] | None:
        match item:
            case Message() if text := self.text(item.text):
                name = self.text(item.name) if item.role == "document" else item.name
                value = self.value(item.metadata) if item.role == "store" else item.metadata
                return {
                    "text": text,
                    "name": name,
                    "source": self.text(item.source),
                    "metadata": value,
                }
            case Fact() if text := self.text(item.text):
                return self._of_fact(item, text) | self._of_claim(item)
            case Relation() if self.passes(
                item.subject, item.object, f"{item.subject} {item.relation} {item.object}"
            ):
                return self._of_claim(item)
            case Ending():
                return {"quotes": self._quotes(item)}
            case Entity() if self.passes(item.name):
                return {"properties": self.value(dict(item.properties))}
            case Title() if (text := self.text(item.text)) is not None:
                return {"text": text}
            case Proposal() if statement := self.item(item.statement):
                return {"statement": statement, "grounds": self.text(item.grounds) or ""}
        return {} if item.kind == "shown" else None

    def _of_fact(self, fact: Fact, text: str) -> dict[str, Any]:
        """An amount goes with its number in the text."""
        amount = fact.amount
        is_cut = (
            amount and amounts.stands_in(amount, fact.text) and not amounts.stands_in(amount, text)
        )
        return {
            "text": text,
            "topic": (fact.has_named_topic and self.text(fact.topic)) or "",
            "value": None if is_cut else self.value(fact.value),
            "tags": tuple(filter(self.passes, fact.tags)),
            "source": self.text(fact.source),
        }

    def _of_claim(self, claim: Fact | Relation) -> dict[str, Any]:
        said: Any = claim.statements
        parts = {"statements": tuple(self.items(said)), "endings": tuple(self.items(claim.endings))}
        return {"quotes": self._quotes(claim), **parts}

    def _quotes(self, said: Fact | Relation | Ending) -> dict[str, str]:
        return {id: words for id, words in said.quotes.items() if self.passes(words)}
