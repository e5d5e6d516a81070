"""The shared copies of lessons that forgetting touches. They are listed, and go if ticked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.forgetting.steps import Listing, Step
from keepwell_memory.records import Lesson
from keepwell_memory.text.strings import quote
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.writes import sharing


def steps(
    store: UserStore, touched: Iterable[object], listing: Listing | None = None
) -> list[Step]:
    """A suspect for each copy of the lessons among some items, ticked if it is in the `listing`."""
    found = {}
    for lesson in (item for item in touched if isinstance(item, Lesson)):
        for scope, copy in sharing.copies(store, lesson).items():
            reason = f"It is a lesson's copy, which was shared with {quote(scope)}."
            found[copy.id] = Step(copy.id, "suspect", reason, ticked=False, scope=scope)
    ticked = listing.ticked if listing else ()
    return [replace(step, ticked=id in ticked) for id, step in found.items()]


def added(receipt: Receipt, copies: Sequence[Step]) -> Receipt:
    """A receipt with the ticked copies as gone, and the others as its first suspects."""
    if ticked := [step.id for step in copies if step.ticked]:
        receipt = replace(receipt, gone=receipt.gone | {"copy": ticked})
    return receipt.with_suspects({step.id: step.reason for step in copies if not step.ticked})


def withdraw(store: UserStore, copies: Iterable[Step]) -> None:
    """Destroys the copies that are ticked."""
    for step in copies:
        if step.ticked and step.scope:
            sharing.destroy(store.of(step.scope), step.id)
