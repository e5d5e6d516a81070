"""Forgetting some items, a thread or a whole user, and the receipt for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.ledger.schema import items, stale_vectors
from keepwell_memory.ledger.transaction import Account
from keepwell_memory.privacy import purge_queue
from keepwell_memory.privacy.plan import Confirmed, Plan
from keepwell_memory.process.timing import timed
from keepwell_memory.records import Item, Message, Shown
from keepwell_memory.text.sentences import Span
from keepwell_memory.views.user_store import Scope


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
    scope: Scope,
    ids: Sequence[str],
    keep: Collection[str],
    confirmed: Confirmed | None,
    dry_run: bool,
) -> Receipt:
    if both := set(ids).intersection(keep):
        raise InvalidInputError(f"{min(both)!r} can't be both forgotten and kept.")
    confirmed = confirmed and confirmed._replace(whole={*confirmed.whole, *ids})
    return _carry_out(scope, lambda account: account.require_all(ids), keep, confirmed, dry_run)


def forget_thread(
    scope: Scope, thread: str, keep: Collection[str], confirmed: Confirmed | None, dry_run: bool
) -> Receipt:
    def targets(account: Account) -> list[Item]:
        messages = sorted(account.find(Message, [thread]), key=lambda message: message.order)
        notes = account.find(Shown, [thread])
        if not (messages or notes):
            raise NotFoundError(f"Nothing is stored of the thread {thread!r}.")
        return [*messages]

    return _carry_out(scope, targets, keep, confirmed, dry_run, whole_thread=thread)


def erase(scope: Scope) -> Receipt:
    with scope.write() as account:
        stored = account.items().with_only_columns(items.c.kind, items.c.id)
        gone = _by_kind(account.db.execute(stored).all())
        threads: dict[str, list[str]] = {note.thread: [] for note in account.find(Shown)}
        for message in account.find(Message):
            if message.spoken:
                threads.setdefault(message.thread, []).append(message.given_id or message.id)
        account.erase()
        scope.ledger.database.sweep(account.db)
        purge_queue.queue_erased(account, threads)
    scope.ledger.database.scrub(thoroughly=True)
    scope.cache.drop(scope.user)
    return Receipt(gone, sorted(threads), _vectors_pending(scope))


def _carry_out(
    scope: Scope,
    targets: Callable[[Account], list[Item]],
    keep: Collection[str],
    confirmed: Confirmed | None,
    dry_run: bool,
    whole_thread: str | None = None,
) -> Receipt:
    scope.views()  # Loaded first, so that no other writer waits for that.
    with timed(__name__, "forget") as counts, (scope.peek if dry_run else scope.write)() as account:
        pinned, chosen = scope.pinned_to(account), targets(account)
        with pinned.search() as view, pinned.graph() as graph:
            plan = Plan(view, graph, chosen, set(keep), confirmed, whole_thread=bool(whole_thread))
            rewritten, suspects, threads = list(plan.rewritten()), plan.suspects(), plan.threads()
        wiped = {whole_thread} if whole_thread else set()
        counts.update(items=len(plan.gone), edited=len(plan.cuts), dry_run=dry_run)
        if not dry_run:
            account.put(rewritten)
            account.destroy([*plan.gone.values(), *account.find(Shown, wiped)])
            purge_queue.queue(account, threads - wiped, renew=True)
            purge_queue.queue(account, wiped, renew=True, wipe=True)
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
    scope.ledger.database.scrub()
    return replace(receipt, vectors_pending=_vectors_pending(scope))


def _by_kind(gone: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    by_kind = defaultdict(list)
    for kind, id in gone:
        if kind != Shown.kind:
            by_kind[kind].append(id)
    return dict(by_kind)


def _vectors_pending(scope: Scope) -> bool:
    if scope.chroma:
        scope.chroma.drain()
    with scope.peek() as account:
        queued = select(stale_vectors).where(account.owns(stale_vectors)).limit(1)
        return bool(account.db.execute(queued).all())
