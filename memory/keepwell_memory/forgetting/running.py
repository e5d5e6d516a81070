"""Making a plan and carrying it out: the one way in which items are forgotten."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

from keepwell_memory.forgetting import copies, suspects
from keepwell_memory.forgetting.changes import Changes
from keepwell_memory.forgetting.losses import Forgettable, Losses
from keepwell_memory.forgetting.plan import Plan
from keepwell_memory.forgetting.receipts import Receipt, by_kind, vectors_pending
from keepwell_memory.forgetting.steps import Listing, Step
from keepwell_memory.keyed_values import shelf
from keepwell_memory.ledger import checkpointed
from keepwell_memory.ledger.reading import Head
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.process import background
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import late_vectors

HOLDS_AGAIN = "What had ended it goes, so it holds again."


@dataclass(frozen=True)
class Outcome:
    """What came of a run, or would."""

    receipt: Receipt
    steps: list[Step]
    """What the receipt says, and the suspects."""
    done: bool


class _Planned(NamedTuple):
    plan: Plan
    steps: list[Step]
    suspects: suspects.Suspects
    touched: list[Forgettable]
    """What goes, is edited, or loses a source."""
    head: Head
    """How far the ledger had come."""


def run(store: UserStore, listing: Listing, *, dry_run: bool) -> Outcome:
    """Carries out a request, unless it would do other than what a person has ticked."""
    with (
        nullcontext({}) if dry_run else store.traced("delete_memory") as counts,
        background.kept_waiting(),
    ):
        shelf.gather(store)
        late_vectors.add_some(store, 20)
        # Planning takes longest, so no other writer waits for it unless this user has written.
        with store.read_unchecked() as transaction:
            planned = _plan(store, transaction, listing)
        with store.read_unchecked() if dry_run else store.write_removal() as transaction:
            if transaction.head != planned.head:
                planned = _plan(store, transaction, listing)
            with store.pinned_to(transaction).search():
                changes = Changes(transaction, planned.plan, store.now())
            done = not dry_run and _is_as_ticked(planned, listing)
            counts["records"] = len(planned.steps) if done else 0
            if done:
                changes.store()
    shared = copies.steps(store, planned.touched, listing)
    receipt = copies.added(_receipt(planned, changes), shared)
    if done:
        copies.withdraw(store, shared)
        store.ledger.database.scrub()
        receipt = replace(receipt, vectors_pending=vectors_pending(store))
    return Outcome(receipt, [*planned.steps, *shared, *planned.suspects.steps], done)


def _plan(store: UserStore, transaction: UserTransaction, listing: Listing) -> _Planned:
    pinned = store.pinned_to(transaction)
    with pinned.search() as view, pinned.graph() as graph:
        losses = Losses(view, graph, transaction.digest)
        if listing.version is None:  # By the time that a list is confirmed, some of it may be gone.
            thread = listing.request.thread
            has_checkpoints = bool(thread) and thread in checkpointed.in_use(transaction)
            listing.request.check(losses, store.fence, has_checkpoints=has_checkpoints)
        plan = Plan(losses, listing, store.fence)
        touched = store.fence.admitted([*losses.changed(), *losses.touched()])
        suspected = suspects.of(plan, store.fence)
        return _Planned(plan, plan.steps(), suspected, touched, transaction.head)


def _is_as_ticked(planned: _Planned, listing: Listing) -> bool:
    if listing.version is None:
        return True
    stored = (step for step in listing.steps if planned.plan.losses.find(step.id))
    ticked = {step.id: step.effect for step in stored if step.ticked}
    return ticked == {step.id: step.effect for step in planned.steps}


def _receipt(planned: _Planned, changes: Changes) -> Receipt:
    losses, suspected = planned.plan.losses, planned.suspects.steps
    reasons = {step.id: step.reason for step in (*planned.steps, *suspected)}
    return Receipt(
        gone=by_kind(losses.gone.values()),
        pending=sorted(changes.threads),
        edited=losses.edited,
        suspects=[step.id for step in suspected],
        reasons=reasons | dict.fromkeys(changes.restored, HOLDS_AGAIN),
        cuts={id: losses.cuts.get(id, []) for id in losses.edited},
        restored=changes.restored,
        more_suspects=planned.suspects.more,
        version=planned.head.version,
    )
