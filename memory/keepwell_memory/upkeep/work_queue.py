"""What upkeep has still to do for a user. It is kept in the ledger, so a worker can be killed."""

import time
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar, cast

import numpy as np
from sqlalchemy import ColumnElement, func, select

from keepwell_memory.ledger.databases.base import upsert
from keepwell_memory.ledger.ledger import Ledger
from keepwell_memory.ledger.schema import items, usage, users
from keepwell_memory.records import STALE_AFTER, Fact, Message, Proposal, Relation, Title
from keepwell_memory.upkeep import compression, saving
from keepwell_memory.upkeep.saving import Extracted
from keepwell_memory.views.combined_graph import CombinedGraph, distinct
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import best

T = TypeVar("T", Message, Fact, Proposal, Title)

DAY = 86_400
TWIN = 0.75
"""The cosine from which two facts with one quote say the same."""
CALLS_A_DAY = 2_000
"""To a model, for one user's upkeep."""


@dataclass(frozen=True)
class WorkQueue:
    store: UserStore

    def claim(self) -> AbstractContextManager[bool]:
        """Says whether this worker has the user to itself. The claim ends if its process dies."""
        return self.store.ledger.database.try_lock(
            self.store.ledger.keyring.digest(self.store.user)
        )

    def unread(self, limit: int) -> list[tuple[Message, int]]:
        """Messages that nothing has been extracted from, each with how often that has failed.

        Those that failed least come first, and of those the newest, so no backlog holds up a chat.
        """
        return self._due(Message, limit)

    def stale(self) -> list[Fact]:
        """Changeable facts that haven't been confirmed, or checked, for 30 days."""
        return [fact for fact, _ in self._due(Fact, None)]

    def waiting(self) -> list[Proposal]:
        """What a judge has failed to answer for."""
        return [proposal for proposal, _ in reversed(self._due(Proposal, 40))]

    def emptied_titles(self) -> list[Title]:
        """Those that are to be written anew, since their threads have changed."""
        return [title for title, _ in self._due(Title, 1)]

    def _due(self, kind: type[T], limit: int | None) -> list[tuple[T, int]]:
        """It reads an index in order, so its time doesn't grow with the backlog."""
        with self.store.read() as transaction:
            due = transaction.owns(items) & _is_due() & (items.c.kind == kind.kind)
            tries = (
                select(items.c.tries).where(due).order_by(items.c.tries).limit(1).scalar_subquery()
            )
            query = transaction.items().where(due, items.c.tries == tries)
            rows = transaction.db.execute(query.order_by(items.c.version.desc()).limit(limit))
            return [(cast(T, transaction.decode(row)), row.tries) for row in rows]

    def checked(self, fact: Fact) -> None:
        now = datetime.now(UTC)
        with self.store.write() as transaction:
            if transaction.get([fact.id]).get(fact.id) == fact:
                again = (now + STALE_AFTER).timestamp() if fact.holds(now) else None
                transaction.schedule({fact.id: again})

    def failed(self, batch: Sequence[Message | Proposal | Title]) -> None:
        """They wait twice as long each time, and are never given up on."""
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

    def known(self, batch: Sequence[Message], limit: int) -> list[Fact | Relation]:
        """Up to `limit` facts that a `batch` is likeliest to change, and the edges it names.

        They are those of its project.
        """
        project = batch[0].project
        pinned, now = self.store.pinned(), datetime.now(UTC)
        with pinned.search() as view, pinned.graph() as graph:
            held = (fact for fact in view.facts.values() if fact.holds(now) and fact.is_of(project))
            rows = np.array([view.rows[fact.id] for fact in held], np.intp)
            said = np.array([view.rows[m.id] for m in batch if m.id in view.rows], np.intp)
            if len(rows) > limit and len(said):
                # A new home or job may have little in common with the old one.
                changeable = [cast(Fact, view.items[row]).changeable for row in rows]
                rows = rows[
                    best(view.vectors.nearness(rows, said) + 0.15 * np.array(changeable), limit)
                ]
            facts = [cast(Fact, view.items[row]) for row in sorted(rows[:limit])]
            own = CombinedGraph([graph])
            named = own.named_in(" ".join(m.text[:5_000] for m in batch if m.role != "assistant"))
            edges = [edge for it in named for _, edge in own.edges(it.name, now, "both")]
            edges = distinct(edge for edge in edges if edge.project == project)
        return [*facts, *edges[: limit // 2]]

    def question_before(self, message: Message) -> str:
        """What the assistant said last before `message`, if it did."""
        with self.store.search() as view:
            row = view["previous"][view.rows[message.id]] if message.id in view.rows else NONE
            return view.items[row].text if row != NONE and view["assistant"][row] else ""

    def twin(self, new: Fact) -> Fact | None:
        """The fact that a `new` one says again: from the same words, as when a tool saved it."""
        with self.store.search() as view:
            facts = [fact for fact in view.facts.values() if not fact.until and not fact.aside]
        for fact in filter(new.shares_words_with, facts):
            one, other = (self.store.embedder.query(it.text).vector for it in (fact, new))
            if one @ other >= TWIN:
                return fact
        return None

    def untitled(self, threads: Collection[str]) -> set[str]:
        """Those of the `threads` that have no title yet."""
        with self.store.search() as view:
            return {
                name for name in threads if not (name in view.titles and view.titles[name].text)
            }

    def save(
        self, batch: Sequence[Message], seen: Collection[str], extracted: Extracted
    ) -> list[Fact | Relation] | None:
        """Stores what was `extracted`, and marks the `batch` that it came from as read, together.

        Returns the facts and edges as they are stored. If a message, or an item that the model has
        `seen`, was forgotten or edited meanwhile, it does nothing and returns None.
        """
        return saving.save(self.store, batch, seen, extracted)

    def compress(self, *, daily: bool = False) -> int:
        """Summarises old repeats: with `daily`, once a day. Returns how many messages that was."""
        if not compression.is_worth_it(self.store) or (daily and not self.spend("compressions", 1)):
            return 0
        return compression.compress(self.store)

    def spend(self, what: str, a_day: int) -> bool:
        """Counts one more use today, if that is within the allowance."""
        with self.store.write() as transaction:
            today = {"user_id": transaction.id, "what": what, "day": datetime.now(UTC).toordinal()}
            used = transaction.db.scalar(select(usage.c["count"]).filter_by(**today)) or 0
            if used < a_day:
                upsert(transaction.db, usage, [today | {"count": used + 1}])
            return used < a_day


def _is_due() -> ColumnElement[bool]:
    return (items.c.due <= time.time()) & ~items.c.aside


def users_due(ledger: Ledger, postponed_too: bool) -> list[str]:
    waiting = (items.c.due <= time.time()) | ((items.c.kind != Fact.kind) & postponed_too)
    due = (
        select(items.c.user_id).where(items.c.due.is_not(None), ~items.c.aside, waiting).distinct()
    )
    with ledger.transaction() as db:
        rows = db.execute(select(users).where(users.c.user_id.in_(due))).all()
    return [ledger.cipher.unseal(row.name, row.user_id).decode() for row in rows]


def everyone(ledger: Ledger) -> list[str]:
    with ledger.transaction(any_embedder=True) as db:
        rows = db.execute(select(users).where(users.c.name.is_not(None))).all()
    return sorted(ledger.cipher.unseal(row.name, row.user_id).decode() for row in rows)
