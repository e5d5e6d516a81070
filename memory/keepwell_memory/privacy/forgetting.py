"""Making a plan and carrying it out: the one way in which items are forgotten."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.schema import stale_vectors
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import suspects
from keepwell_memory.privacy.losses import Losses, sentences_with
from keepwell_memory.privacy.plan import Allowed, Plan
from keepwell_memory.privacy.steps import Request, Step
from keepwell_memory.privacy.writes import Writes
from keepwell_memory.records import (
    DOCUMENT,
    Item,
    Message,
    Shown,
)
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import late_vectors

HOLDS_AGAIN = "What had ended it goes, so it holds again."


@dataclass(frozen=True)
class Receipt:
    """What forgetting did or, in a dry run, would do. It has ids and places, and no text."""

    gone: dict[str, list[str]]
    """The ids of what was destroyed whole, by kind. Their vectors went with them."""
    pending: list[str]
    """The threads whose checkpoints are queued to be purged."""
    vectors_pending: bool = False
    """Whether a Chroma server has vectors that are queued to be deleted."""
    edited: list[str] = field(default_factory=list)
    """The ids of what loses only some sentences, its `source` or its wording."""
    suspects: list[str] = field(default_factory=list)
    """The ids of what is untouched and may give it away, likeliest first."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of these items is listed."""
    cuts: dict[str, list[Span]] = field(default_factory=dict)
    """For each edited message, where in its old text each lost sentence begins and ends."""
    restored: list[str] = field(default_factory=list)
    """The ids of the facts and relations that hold again, since what had ended them goes."""
    more_suspects: int = 0
    """How many less likely ones aren't listed."""
    version: int = field(default=0, compare=False, repr=False)
    """How far the ledger had come."""

    @property
    def ids(self) -> list[str]:
        return [id for ids in self.gone.values() for id in ids]


@dataclass(frozen=True)
class Outcome:
    receipt: Receipt
    steps: list[Step]
    """What the receipt says, and the suspects."""
    done: bool


Planner = Callable[[UserTransaction, Losses], Plan]


def forget(
    store: UserStore,
    request: Request,
    keep: Iterable[str],
    confirmed: Receipt | None,
    dry_run: bool,
) -> Outcome:
    keep = validation.labels(keep, "An id to keep")
    if both := set(request.ids).intersection(keep):
        raise InvalidInputError(f"{min(both)!r} can't be both forgotten and kept.")

    def plan(transaction: UserTransaction, losses: Losses) -> Plan:
        allowed = _within(confirmed, transaction) if confirmed else lambda item, spans: True
        chosen = requested(transaction, request, store.fence)
        return Plan(losses, request, chosen, keep=keep, allowed=allowed, fence=store.fence)

    return run(store, plan, None if dry_run else lambda steps: True)


def requested(transaction: UserTransaction, request: Request, fence: Fence) -> list[Item]:
    """A document's own id stands for all of its passages."""
    threads = {request.thread: request.thread} if request.thread else {}
    found = transaction.get(request.ids)
    chosen = fence.admitted(found[id] for id in request.ids if id in found)
    threads |= {id: DOCUMENT + id for id in set(request.ids) - {it.id for it in chosen}}
    for name, thread in threads.items():
        said = fence.admitted(sorted(transaction.find(Message, [thread]), key=lambda m: m.order))
        if name != thread and not said:
            raise NotFoundError(f"Nothing is stored under the id {name!r}.")
        noted = transaction.find(Shown, [thread])
        if not (said or noted or thread in checkpointed.in_use(transaction)):
            raise NotFoundError(f"Nothing is stored of the thread {thread!r}.")
        if quotes := request.quotes.get(name):
            said = [m for m in said if any(sentences_with(words, m.text) for words in quotes)]
        chosen += said
    if request.quotes and not any(isinstance(item, Message) for item in chosen):
        raise InvalidInputError("None of these is a message or a document that has those words.")
    return chosen


def run(store: UserStore, planner: Planner, agrees: Callable[[list[Step]], bool] | None) -> Outcome:
    """Carries out the plan if it is agreed to. No other writer comes in between."""
    # This loads the views too, so that no other writer waits for that.
    late_vectors.add_some(store, 20)
    with (
        store.traced("delete_memory") if agrees else nullcontext({}) as counts,
        (store.write if agrees else store.read_unchecked)() as transaction,
    ):
        pinned, version = store.pinned_to(transaction), transaction.head.version
        with pinned.search() as view, pinned.graph() as graph:
            plan = planner(transaction, losses := Losses(view, graph))
            steps, (suspected, more) = plan.steps(), suspects.of(plan, store.fence)
            writes = Writes(transaction, plan, store.now())
        done = bool(agrees and agrees(steps))
        counts["records"] = done * len(steps)
        if done:
            writes.store()
    receipt = Receipt(
        gone=by_kind(losses.gone.values()),
        pending=sorted(writes.threads),
        edited=losses.edited,
        suspects=[step.id for step in suspected],
        reasons={s.id: s.reason for s in (*steps, *suspected)}
        | dict.fromkeys(writes.restored, HOLDS_AGAIN),
        cuts={id: losses.cuts.get(id, []) for id in losses.edited},
        restored=writes.restored,
        more_suspects=more,
        version=version,
    )
    if done:
        store.ledger.database.scrub()
        receipt = replace(receipt, vectors_pending=vectors_pending(store))
    return Outcome(receipt, [*steps, *suspected], done)


def by_kind(gone: Iterable[Item]) -> dict[str, list[str]]:
    """The ids of items, as a receipt has them."""
    ids = defaultdict(list)
    for item in gone:
        ids[item.kind].append(item.id)
    return dict(ids)


def vectors_pending(store: UserStore) -> bool:
    if store.chroma:
        store.chroma.drain()
    with store.read_unchecked() as transaction:
        queued = select(stale_vectors).where(transaction.owns(stale_vectors)).limit(1)
        return bool(transaction.db.execute(queued).all())


def _within(confirmed: Receipt, transaction: UserTransaction) -> Allowed:
    """What it lists. And what has been made of that since, which has nothing else to rest on."""
    whole, edited = set(confirmed.ids), set(confirmed.edited)

    def allowed(item: Item, spans: Sequence[Span] | None) -> bool:
        if item.id in whole:
            return True
        if item.id in edited and spans is not None:
            return {*spans} <= {*map(tuple, confirmed.cuts.get(item.id, spans))}
        is_made = not isinstance(item, Message) or item.sources
        return bool(is_made and transaction.written_since(confirmed.version, [item.id]))

    return allowed
