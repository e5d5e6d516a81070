"""What every way of reading shares: the store, the run's filter, and noting what was shown."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from keepwell_memory.credentials import mask
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.forgetting.notes import Watch
from keepwell_memory.ingest import documents
from keepwell_memory.recall import describe
from keepwell_memory.records import TOPICS, Item, TopicName, short_id, validation
from keepwell_memory.records.validation import Time
from keepwell_memory.views import topics
from keepwell_memory.views.user_store import UserStore

T = TypeVar("T", bound=Item | TopicName)


class Reader:
    """Every read goes through `_store`, and gives out its items through `_given`."""

    def __init__(self, store: UserStore, thread: str = "") -> None:
        self._whole, self._thread = store, thread

    @property
    def _store(self) -> UserStore:
        """The store or, while a run's tool is at work, what the run's filter lets through."""
        watch = Watch.current(self._whole.user)
        return replace(self._whole, fence=watch.fence) if watch else self._whole

    def _given(self, items: Iterable[T], page: slice = slice(None)) -> list[T]:
        """A page of the items that the fence admits. They are noted as shown."""
        given = self._store.fence.admitted(items)[page]
        self._shown(item.id for item in given)
        return given

    def _shown(self, ids: Iterable[str]) -> None:
        """Notes that a caller was given these items, so that forgetting can follow their text."""
        if watch := Watch.current(self._whole.user):
            watch.ids.update(ids)

    def now(self) -> datetime:
        """The time in the user's zone."""
        return self._store.now()

    def _time(self, value: Time | None) -> datetime:
        return validation.time(value, self._store.zone)

    def _optional_time(self, value: Time | None) -> datetime | None:
        return validation.optional_time(value, self._store.zone)

    def get(self, ids: Iterable[str]) -> dict[str, Item | TopicName]:
        """By id, the items that this user has among `ids`, whether or not they still hold."""
        ids = validation.labels(ids, "An id")
        with self._store.read_unchecked() as transaction:
            found: list[Item | TopicName] = [*transaction.get(ids).values()]
        if any(id.startswith(TopicName.ID_PREFIX) for id in ids):  # As on a list of what to forget.
            with self._store.search() as view:
                named = topics.names(view, transaction.digest)
            found += [named[id] for id in ids if id in named]
            self._shown([TOPICS])
        return {item.id: item for item in self._given(found)}

    def resolve(self, id: str) -> str:
        """The whole id of the item that has this short `id`. Any other id comes back as it is."""
        with self._store.search() as view:
            if len(id) != 8 or id in view.rows:
                return id
            found = [each for each in view.rows if id in each and short_id(each) == id]
        if len(found) > 1:
            raise InvalidInputError(
                f"Several items have the short id {id!r}. Search for the whole one."
            )
        return found[0] if found else id

    def read(self, id: str) -> str:
        """The whole text of the message, fact, document or conversation `id`, also if it is shared.

        For a passage, it is that of its document.
        """
        for user, store in reversed(self._store.readable().items()):
            found = documents.whole(store, validation.name(id, "The id").removeprefix(f"{user}/"))
            found = self._given(found) if user == self._store.user else store.fence.admitted(found)
            if found:
                return "\n\n".join(item.text for item in found)
        with self._store.search() as view:
            said = view.current(id)
        if said := self._given(said):
            return "\n".join(map(describe.turn, said))
        raise NotFoundError(f"No message, fact, document or conversation has the id {id!r}.")

    def _quote(self, quote: str | None) -> str | None:
        """A caller's quote as a stored message has it."""
        if not quote:
            return None
        quote = validation.text(quote, "The quote", validation.MAX_FACT)
        return self._store.screen.text(quote) or mask(quote)
