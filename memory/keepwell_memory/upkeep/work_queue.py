"""What upkeep has still to do for a user. It is kept in the ledger, so a worker can be killed."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, cast

from sqlalchemy import bindparam, func, select

from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import items, usage
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import DAY, Fact, Lesson, Message, Readable, Relation, Title
from keepwell_memory.upkeep import known, saving
from keepwell_memory.upkeep.sameness import Sameness, sameness
from keepwell_memory.upkeep.saving import Extracted
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import claims, entries, facts

CALLS_A_DAY = 2_000
"""The most calls to a model for one user's upkeep."""
LIVE = 6 * 3_600
"""What was said within so many seconds is read ahead of a backlog."""
_UNREAD = (
    select(items.c.id)
    .where(items.c.user_id == bindparam("user"), items.c.kind == Message.kind)
    .where(items.c.due.is_not(None), ~items.c.aside)
    .limit(300)
)


@dataclass(frozen=True)
class WorkQueue:
    """One user's unread messages, stale facts and outdated titles, and what came of them."""

    store: UserStore

    def claim(self) -> AbstractContextManager[bool]:
        """Says whether this worker has the user to itself. The claim ends if its process dies."""
        return self.store.ledger.database.try_lock(
            self.store.ledger.keyring.digest(self.store.user)
        )

    def unread(self, limit: int, *, live: bool = False) -> list[tuple[Readable, int]]:
        """Messages that nothing has been extracted from, each with how often that has failed.

        They are among those that failed least, oldest first. `live` keeps to the last hours'.
        """
        return self._due(Message, limit, time.time() - LIVE if live else None)

    def to_review(self) -> list[Fact]:
        """The facts that are stale, are new in the profile, or have lost their topic's name."""
        return [fact for fact, _ in self._due(Fact, 200)]

    def outdated(self) -> list[Title]:
        """The title of a thread that is to be digested anew, if there is one."""
        return [title for title, _ in self._due(Title, 1)]

    def _due(
        self, kind: type[Message | Fact | Title], limit: int, said_after: float | None = None
    ) -> list[tuple[Any, int]]:
        """The due items of a kind that have failed least, each with how often.

        It reads an index in order, so its time doesn't grow with the backlog.
        """
        with self.store.read() as transaction:
            due = transaction.owns(items) & (items.c.kind == kind.kind) & ~items.c.aside
            due &= items.c.due <= time.time()
            tries = (
                select(items.c.tries).where(due).order_by(items.c.tries).limit(1).scalar_subquery()
            )
            query = transaction.items().where(due, items.c.tries == tries)
            query = query.where(items.c.said > said_after) if said_after else query
            rows = transaction.db.execute(query.order_by(*items.c["said", "version"]).limit(limit))
            return [(transaction.decode(row), row.tries) for row in rows]

    def reviewed(
        self,
        shown: Sequence[Fact],
        changed: Sequence[Fact] = (),
        names: Mapping[str, str] | None = None,
    ) -> None:
        """Stores what a model has `changed` of the facts `shown`, and its new `names` for topics.

        They aren't due until they next go stale. If one has changed meanwhile, nothing is done.
        """
        with self.store.write() as transaction:
            ids = [fact.id for fact in shown]
            if transaction.get(ids) != dict(zip(ids, shown, strict=True)):
                return
            claims.change(transaction, changed)
            for old, new in (names or {}).items():
                if self.store.screen.text(new) == new:
                    facts.refile(transaction, facts.in_topics(transaction, old, new), topic=new)
            for fact in cast(dict[str, Fact], transaction.get(ids)).values():
                again = fact.stale_due
                transaction.schedule({fact.id: again if again and again > time.time() else None})

    def failed(self, batch: Sequence[Readable | Fact | Title]) -> None:
        """Puts a batch off: twice as long after each failure, and never for good."""
        with self.store.write() as transaction:
            ids = items.c.id.in_([message.id for message in batch])
            failing = transaction.owns(items) & ids & items.c.due.is_not(None)
            tries = transaction.db.scalar(select(func.max(items.c.tries)).where(failing)) or 0
            due = time.time() + min(30 * 2 ** min(tries, 20), DAY)
            transaction.db.execute(items.update().where(failing).values(due=due, tries=tries + 1))

    def postpone(self, seconds: float) -> None:
        """Moves the work that is waiting to so long from now."""
        now = time.time()
        due = now + seconds if seconds else 0
        waiting = items.c.due.is_not(None) & ((items.c.kind != Fact.kind) | (items.c.due <= now))
        with self.store.write() as transaction:
            update = items.update().where(transaction.owns(items), waiting, items.c.due != due)
            transaction.db.execute(update.values(due=due))

    def postpone_until_tomorrow(self) -> None:
        self.postpone(DAY - time.time() % DAY)

    def known(self, batch: Sequence[Readable | Fact], tokens: int) -> known.Known:
        """What a model should have in view while it reads a `batch`, in about so many `tokens`."""
        return known.before(self.store, batch, tokens)

    def before(self, message: Readable, count: int) -> list[Readable]:
        """The `count` messages that came last before `message` in its thread and project."""
        return self._beside(message, "previous", count)[::-1]

    def after(self, message: Readable, count: int) -> list[Readable]:
        """The `count` messages that came next after `message` in its thread and project."""
        return self._beside(message, "next", count)

    def _beside(self, message: Readable, link: str, count: int) -> list[Readable]:
        found: list[Readable] = []
        with self.store.search() as view:
            row = view[link][view.rows[message.id]] if message.id in view.rows else NONE
            while row != NONE and len(found) < count:
                found.append(cast(Readable, view.items[row]))
                row = view[link][row]
        return [each for each in found if each.project == message.project]

    def twins(self, new: Sequence[Fact], besides: Collection[str] = ()) -> dict[str, Fact]:
        """By its id, the stored fact that each `new` one says again, as when a tool saved it first.

        The new facts are those of one reading, so no two are the same stored entry. Nor is any
        the entry of one of the texts `besides`.
        """
        found = zip(new, entries.twins(self.store, new, besides=besides), strict=True)
        twins = {fact.id: entry or self._from_the_same_words(fact) for fact, entry in found}
        return {id: twin for id, twin in twins.items() if twin}

    def _from_the_same_words(self, new: Fact) -> Fact | None:
        with self.store.search() as view:
            cited = [f for f in view.facts.values() if f.quotes.keys() & new.quotes.keys()]
        for fact in cited:
            if (
                fact.until
                or fact.aside
                or isinstance(fact, Lesson)
                or not new.shares_words_with(fact)
            ):
                continue
            if new.amount is not None and fact.amount is not None:
                continue  # `entries.twins` has told those apart.
            found = sameness(new, fact)
            if found is Sameness.SAME:
                return fact
            if found is not Sameness.DIFFERENT:  # Their wordings decide.
                one, other = (self.store.embedder.query(it.text).vector for it in (fact, new))
                if one @ other >= entries.SAME_WORDING:
                    return fact
        return None

    def save(
        self, batch: Sequence[Readable], seen: Collection[str], extracted: Extracted
    ) -> list[Fact | Relation] | None:
        """Stores what was `extracted`, and marks the `batch` that it came from as read, together.

        Returns the facts and edges as they are stored. If a message, or an item that the model has
        `seen`, was forgotten or edited meanwhile, it does nothing and returns None.
        """
        return saving.save(self.store, batch, seen, extracted)

    def used(self, what: str) -> int:
        """How much of `what`, such as "calls", upkeep has used for this user today."""
        with self.store.read_unchecked() as transaction:
            today = select(usage.c["count"]).filter_by(**_today(transaction, what))
            return transaction.db.scalar(today) or 0

    def spend(self, amounts: Mapping[str, int]) -> None:
        """Adds the `amounts` to today's. Only the worker that has the claim may."""
        totals = {what: self.used(what) + amount for what, amount in amounts.items() if amount}
        if totals:
            with self.store.write() as transaction:
                rows = [_today(transaction, what) | {"count": n} for what, n in totals.items()]
                upsert(transaction.db, usage, rows if transaction.head.version else [])


def _today(transaction: UserTransaction, what: str) -> dict[str, object]:
    return {"user_id": transaction.id, "what": what, "day": datetime.now(UTC).toordinal()}


def backlog(store: UserStore, view: SearchView, asking: str = "") -> int:
    """How many of the user's messages are unread, of the first few hundred that wait.

    The last one in the thread that is `asking` doesn't count: its reader has it anyway.
    """
    with store.read_unchecked() as transaction:
        ids = transaction.db.scalars(_UNREAD, {"user": transaction.id}).all()
    rows = {view.rows[id] for id in ids if id in view.rows}
    rows -= {next((row for row in reversed(view.thread_rows(asking)) if view["own"][row]), NONE)}
    return len(store.fence.admitted(view.items[row] for row in rows if view["own"][row]))


def users_due(ledger: Ledger, postponed_too: bool) -> list[str]:
    """The users for whom upkeep has work now or, with `postponed_too`, messages at any time."""
    waiting = (items.c.due <= time.time()) | ((items.c.kind != Fact.kind) & postponed_too)
    due = select(items.c.user_id).where(items.c.due.is_not(None), ~items.c.aside, waiting)
    with ledger.transaction() as db:
        return ledger.user_names(db, due.distinct())
