"""Conversations' titles and digests: those that a person or an import gives, and a model's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from keepwell_memory.credentials import mask
from keepwell_memory.errors import NotFoundError
from keepwell_memory.ledger.transaction import UserTransaction
from keepwell_memory.records import CUT, Digest, Message, Title, validation
from keepwell_memory.views.user_store import UserStore

_PLACEHOLDERS = ("", "new chat", "new conversation", "untitled")


def save_imported(store: UserStore, titles: Mapping[str, str]) -> None:
    """Stores titles by thread. One that has had something forgotten gets none, which might tell."""
    given = []
    for thread, text in titles.items():
        if (line := _one_line(text)).lower() not in _PLACEHOLDERS:
            id = store.ledger.keyring.digest(f"title {thread}").hex()
            given.append(Title(id=id, thread=thread, text=line))
    if not given:
        return
    admitted = store.screen.admit(given)
    with store.write(admitted) as transaction:
        threads = {title.thread for title in given}
        threads -= {title.thread for title in transaction.find(Title, threads)}
        threads -= {m.thread for m in transaction.find(Message, threads) if CUT in m.text}
        gone = {mark for each in transaction.forgotten() for mark in (each.id, each.thread)}
        new = (title for title in admitted.records if title.thread in threads)
        transaction.put([t for t in new if gone.isdisjoint({t.id, transaction.digest(t.thread)})])


def rename(store: UserStore, thread: str, text: str) -> None:
    line = validation.text(_one_line(text), "A title")
    with store.write() as transaction:
        if not transaction.find(Message, [thread]):
            raise NotFoundError(f"There is no conversation with the id {thread!r}.")
        old = next(iter(transaction.find(Title, [thread])), Title(thread=thread, text=""))
        transaction.put([replace(old, text=line, derived=False)])


def save_digests(transaction: UserTransaction, digests: Sequence[Digest]) -> None:
    """Stores each digest under the id of the one before, so forgetting knows who was shown that."""
    stored = transaction.find(Digest, (digest.slot for digest in digests))
    for new in digests:
        same = (old for old in stored if (old.thread, old.project) == (new.thread, new.project))
        old = next(same, new)
        transaction.put([replace(new, id=old.id, at=max(old.at, new.at))])


def save_written(transaction: UserTransaction, titles: Mapping[str, str], *, anew: bool) -> None:
    """Stores a model's titles, where a thread has none. Digesting it `anew` ends the wait."""
    stored = {title.thread: title for title in transaction.find(Title, titles)}
    for thread, text in titles.items():
        old = stored.get(thread) or Title(thread=thread, text="", derived=True)
        new = replace(old, text=old.text or text, outdated=old.outdated and not anew)
        if new.text or new.outdated:
            transaction.put([new] if new != old else [])
        elif thread in stored:
            transaction.destroy([old])


def outdate(transaction: UserTransaction, threads: Collection[str], *, destroy: bool) -> None:
    """Withdraws what a model wrote of threads that have changed. Upkeep writes it anew."""
    digests = transaction.find(Digest, map(Digest.slot_of, threads))
    titles = {title.thread: title for title in transaction.find(Title, threads)}
    written = {digest.thread for digest in digests}
    written |= {title.thread for title in titles.values() if title.derived}
    for thread in written:
        old = titles.get(thread) or Title(thread=thread, text="", derived=True)
        transaction.put([replace(old, text="" if old.derived else old.text, outdated=True)])
    if destroy:
        transaction.destroy(digests)
    else:
        transaction.put([replace(digest, aside=True) for digest in digests], embed=False)


def _one_line(title: str) -> str:
    """A title, cut to length. It is masked first, or half of a credential might stay."""
    return mask(" ".join(title[: validation.MAX_TEXT].split()))[: validation.MAX_NAME]
