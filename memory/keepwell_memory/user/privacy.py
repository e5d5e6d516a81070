"""Forgetting, erasing and exporting a user's memory."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from keepwell_memory.exports import exporting, restoring
from keepwell_memory.forgetting import confirming, erasing
from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.forgetting.requests import Request
from keepwell_memory.keyed_values import shelf
from keepwell_memory.reader.base import Reader
from keepwell_memory.records import (
    EVERYTHING,
)


class Privacy(Reader):
    """The only ways in which a caller destroys anything, or takes all of it out."""

    def forget(
        self,
        *ids: str,
        quote: str | None = None,
        dry_run: bool = False,
        keep: Iterable[str] = (),
        confirmed: Receipt | None = None,
    ) -> Receipt:
        """Destroys items: a message with its turn, a fact with the sentences that stated it.

        Later replies lose the sentences that plainly repeat them. The receipt lists what else may
        give them away, which is not touched.

        Args:
            ids: Of messages, facts, relations, entities, titles, documents or topics' names.
            quote: Takes only the sentences of those messages that have these words.
            dry_run: Only say what would happen.
            keep: The ids of items that would go with them, or lose sentences, and are to stay.
            confirmed: The dry run that a person has seen. Nothing else is then touched.
        """
        request = Request.of(self._store.screen, ids, quote=quote, keep=keep)
        return confirming.forget(self, request, dry_run=dry_run, confirmed=confirmed)

    def forget_thread(
        self,
        thread: str,
        *,
        quote: str | None = None,
        dry_run: bool = False,
        keep: Iterable[str] = (),
        confirmed: Receipt | None = None,
    ) -> Receipt:
        """Destroys a whole conversation, all its branches, and what was made from it alone.

        Args:
            thread: The conversation's id.
            quote: Takes only its sentences that have these words.
            dry_run, keep, confirmed: As for `forget`.
        """
        request = Request.of(self._store.screen, thread=thread, quote=quote, keep=keep)
        return confirming.forget(self, request, dry_run=dry_run, confirmed=confirmed)

    def forget_topic(
        self,
        topic: str,
        *,
        dry_run: bool = False,
        keep: Iterable[str] = (),
        confirmed: Receipt | None = None,
    ) -> Receipt:
        """Destroys a topic's name, and its facts of any time with the sentences that stated them.

        Args:
            topic: The topic's name, in any case.
            dry_run, keep, confirmed: As for `forget`.
        """
        request = Request.of(self._store.screen, topic=topic, keep=keep)
        return confirming.forget(self, request, dry_run=dry_run, confirmed=confirmed)

    def as_stored(self, text: str) -> str | None:
        """What would be stored of `text`: without credentials, and as the screen leaves it."""
        return self._store.screen.text(text)

    def erase(self) -> Receipt:
        """Destroys all of this user."""
        return erasing.erase(self._store)

    def export(self) -> Iterator[dict[str, Any]]:
        """Everything, history included, as JSON-ready rows."""
        self._shown([EVERYTHING])
        shelf.gather(self._store)
        return exporting.export(self._store)

    def restore(self, rows: Iterable[Mapping[str, Any]]) -> int:
        """Takes in the `rows` of an export, all or none. Returns how many items were new."""
        return restoring.restore(self._store, rows)
