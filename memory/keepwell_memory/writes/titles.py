"""Storing the titles that a person or an import gives to conversations."""

from collections.abc import Mapping
from dataclasses import replace

from keepwell_memory import validation
from keepwell_memory.errors import InvalidInputError, NotFoundError
from keepwell_memory.records import CUT, Message, Title
from keepwell_memory.views.user_store import UserStore

_PLACEHOLDERS = ("", "new chat", "new conversation", "untitled")


def save(store: UserStore, titles: Mapping[str, str]) -> None:
    """By thread. One in which something was forgotten gets none, which might give that away."""
    lines = {thread: " ".join(title.split()) for thread, title in titles.items()}
    if not (named := {t: line for t, line in lines.items() if line.lower() not in _PLACEHOLDERS}):
        return
    given = [
        Title(
            id=store.ledger.keyring.digest(f"title {name}").hex(), thread=name, text=_masked(text)
        )
        for name, text in named.items()
    ]
    given = store.screen.items(given)
    with store.write() as transaction:
        titled = {title.thread for title in transaction.find(Title, named)}
        cut = {m.thread for m in transaction.find(Message, named.keys() - titled) if CUT in m.text}
        gone = {mark for each in transaction.forgotten() for mark in (each.id, each.thread)}
        new = (title for title in given if title.thread not in titled | cut)
        transaction.put([t for t in new if gone.isdisjoint({t.id, transaction.digest(t.thread)})])


def rename(store: UserStore, thread: str, text: str) -> None:
    title = Title(thread=thread, text=_masked(" ".join(text.split())))
    if not (allowed := store.screen.items([title])):
        raise InvalidInputError("This app doesn't store such a title.")
    with store.write() as transaction:
        if not transaction.find(Message, [thread]):
            raise NotFoundError(f"There is no conversation with the id {thread!r}.")
        old = next(iter(transaction.find(Title, [thread])), title)
        transaction.put([replace(old, text=allowed[0].text, derived=False)])


def _masked(title: str) -> str:
    return validation.content(title[: validation.MAX_TEXT], "A title")[: validation.MAX_NAME]
