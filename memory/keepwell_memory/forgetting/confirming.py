"""The library's `forget`, which answers the checklist itself."""

from dataclasses import replace

from keepwell_memory.forgetting import running
from keepwell_memory.forgetting.checklist import Checklist, Handle
from keepwell_memory.forgetting.receipts import Receipt
from keepwell_memory.forgetting.requests import Request
from keepwell_memory.forgetting.steps import Listing, Step
from keepwell_memory.forgetting.suspects import NOT_LISTED
from keepwell_memory.records import Text


def forget(user: Handle, request: Request, *, dry_run: bool, confirmed: Receipt | None) -> Receipt:
    """Carries out a request. What a `confirmed` dry run doesn't list is spared, as a suspect."""
    if not confirmed:
        return running.run(user._store, Listing(request), dry_run=dry_run).receipt
    spared: list[str] = []
    while True:
        checklist = Checklist(replace(request, keep=(*request.keep, *spared))).planned(user)
        if unlisted := _unlisted(user, checklist, confirmed):
            spared += unlisted
            continue
        outcome = running.run(user._store, checklist, dry_run=dry_run)
        if dry_run or outcome.done:
            return outcome.receipt.with_suspects(dict.fromkeys(spared, NOT_LISTED))


def _unlisted(user: Handle, checklist: Checklist, confirmed: Receipt) -> list[str]:
    """What a list takes beyond a dry run, but for what has since been made of that."""
    whole = {*confirmed.ids, *checklist.request.ids}
    beyond = [s.id for s in checklist.steps if s.ticked and not _is_listed(s, whole, confirmed)]
    with user._store.read_unchecked() as transaction:
        new = transaction.get(transaction.written_since(confirmed.version, beyond))
    return [id for id in beyond if id not in new or isinstance(new[id], Text)]


def _is_listed(step: Step, whole: set[str], confirmed: Receipt) -> bool:
    if step.id in whole:
        return True
    cuts = {tuple(span) for span in confirmed.cuts.get(step.id, ())}
    return step.fate == "edited" and step.id in confirmed.edited and cuts.issuperset(step.cuts)
