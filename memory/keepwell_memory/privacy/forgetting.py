"""Forgetting some items, a thread or a whole user, and the receipt for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.schema import items, stale_vectors
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.privacy import purge_queue
from keepwell_memory.privacy.plan import Confirmed, Plan
from keepwell_memory.process.timing import timed
from keepwell_memory.records import Item, Message, Proposal, Shown, Title
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import late_vectors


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
    """The ids of the messages that lose only some sentences."""
    suspects: list[str] = field(default_factory=list)
    """The ids of what is untouched and may give it away, likeliest first."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each of these items is listed."""
    cuts: dict[str, list[Span]] = field(default_factory=dict)
    """For each edited message, where in its old text each lost sentence begins and ends."""

    @property
    def ids(self) -> list[str]:
        return [id for ids in self.gone.values() for id in ids]

    def plus(self, later: "Receipt") -> "Receipt":
        """One receipt for two steps."""
        kinds = self.gone | later.gone
        return Receipt(
            gone={kind: self.gone.get(kind, []) + later.gone.get(kind, []) for kind in kinds},
            pending=sorted({*self.pending, *later.pending}),
            vectors_pending=later.vectors_pending,
            edited=[id for id in self.cuts | later.cuts if id not in later.ids],
            suspects=[
                *dict.fromkeys(id for id in self.suspects + later.suspects if id not in later.ids)
            ],
            reasons=self.reasons | later.reasons,
            cuts=later.cuts | self.cuts,
        )


def forget(
    store: UserStore,
    ids: Sequence[str],
    keep: Collection[str],
    confirmed: Confirmed | None,
    dry_run: bool,
) -> Receipt:
    if both := set(ids).intersection(keep):
        raise InvalidInputError(f"{min(both)!r} can't be both forgotten and kept.")
    confirmed = confirmed and confirmed._replace(whole={*confirmed.whole, *ids})
    return _carry_out(
        store, lambda transaction: transaction.require_all(ids), keep, confirmed, dry_run
    )


def forget_thread(
    store: UserStore, thread: str, keep: Collection[str], confirmed: Confirmed | None, dry_run: bool
) -> Receipt:
    def targets(transaction: UserTransaction) -> list[Item]:
        messages = sorted(transaction.find(Message, [thread]), key=lambda message: message.order)
        notes = transaction.find(Shown, [thread])
        if not (messages or notes):
            raise NotFoundError(f"Nothing is stored of the thread {thread!r}.")
        return [*messages]

    return _carry_out(store, targets, keep, confirmed, dry_run, whole_thread=thread)


def erase(store: UserStore) -> Receipt:
    with store.write() as transaction:
        stored = transaction.items().with_only_columns(items.c.kind, items.c.id)
        gone = _by_kind(transaction.db.execute(stored).all())
        threads: dict[str, list[str]] = {note.thread: [] for note in transaction.find(Shown)}
        for message in transaction.find(Message):
            if message.spoken:
                threads.setdefault(message.thread, []).append(message.given_id or message.id)
        transaction.erase()
        store.ledger.database.sweep(transaction.db)
        purge_queue.queue_erased(transaction, threads)
    store.ledger.database.scrub(thoroughly=True)
    store.cache.drop(store.user)
    return Receipt(gone, sorted(threads), _vectors_pending(store))


def _carry_out(
    store: UserStore,
    targets: Callable[[UserTransaction], list[Item]],
    keep: Collection[str],
    confirmed: Confirmed | None,
    dry_run: bool,
    whole_thread: str | None = None,
) -> Receipt:
    # This loads the views too, so that no other writer waits for that.
    late_vectors.add_some(store, 20)
    with (
        timed(__name__, "forget") as counts,
        (store.read_unchecked if dry_run else store.write)() as transaction,
    ):
        pinned, chosen = store.pinned_to(transaction), targets(transaction)
        with pinned.search() as view, pinned.graph() as graph:
            plan = Plan(view, graph, chosen, set(keep), confirmed, whole_thread=bool(whole_thread))
            rewritten, suspects, threads = list(plan.rewritten()), plan.suspects(), plan.threads()
        wiped = {whole_thread} if whole_thread else set()
        counts.update(items=len(plan.gone), edited=len(plan.cuts), dry_run=dry_run)
        if not dry_run:
            transaction.put(rewritten)
            transaction.destroy([*plan.gone.values(), *transaction.find(Shown, wiped)])
            transaction.destroy(_by_products(transaction, plan))
            purge_queue.queue(transaction, threads - wiped, renew=True)
            purge_queue.queue(transaction, wiped, renew=True, wipe=True)
    receipt = Receipt(
        gone=_by_kind((item.kind, item.id) for item in plan.gone.values()),
        pending=sorted(threads | wiped),
        edited=list(plan.cuts),
        suspects=list(suspects),
        reasons={id: plan.reasons[id] for id in (*plan.gone, *plan.cuts)} | suspects,
        cuts=dict(plan.cuts),
    )
    if dry_run:
        return receipt
    store.ledger.database.scrub()
    return replace(receipt, vectors_pending=_vectors_pending(store))


def _by_products(transaction: UserTransaction, plan: Plan) -> list[Item]:
    """A thread's title may give away any of its messages, and so may a claim that still waits."""
    changed = [
        item for item in (*plan.gone.values(), *plan.edited.values()) if isinstance(item, Message)
    ]
    titles = transaction.find(Title, {message.thread for message in changed})

    def is_void(proposal: Proposal) -> bool:
        cut = (plan.edited[id].text for id in proposal.sources if id in plan.edited)
        rests_on = {*proposal.sources, proposal.restates}
        return not rests_on.isdisjoint(plan.gone) or any(proposal.quote not in text for text in cut)

    waiting = transaction.find(Proposal)
    return [*titles, *(each for each in waiting if not each.sources or is_void(each))]


def _by_kind(gone: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    by_kind = defaultdict(list)
    for kind, id in gone:
        if kind not in (Shown.kind, Proposal.kind, Title.kind):
            by_kind[kind].append(id)
    return dict(by_kind)


def _vectors_pending(store: UserStore) -> bool:
    if store.chroma:
        store.chroma.drain()
    with store.read_unchecked() as transaction:
        queued = select(stale_vectors).where(transaction.owns(stale_vectors)).limit(1)
        return bool(transaction.db.execute(queued).all())
