"""Storing the titles that conversations come with."""

from collections.abc import Mapping

from keepwell_memory import validation
from keepwell_memory.records import CUT, Message, Title
from keepwell_memory.views.user_store import UserStore

_PLACEHOLDERS = ("", "new chat", "new conversation", "untitled")


def save(store: UserStore, titles: Mapping[str, str]) -> None:
    """By thread. One in which something was forgotten gets none, which might give that away."""
    lines = {thread: " ".join(title.split()) for thread, title in titles.items()}
    if not (named := {t: line for t, line in lines.items() if line.lower() not in _PLACEHOLDERS}):
        return
    with store.write() as transaction:
        untitled = named.keys() - {title.thread for title in transaction.find(Title, named)}
        cut = {m.thread for m in transaction.find(Message, untitled) if CUT in m.text}
        thinned = {item.thread for item in transaction.forgotten()}
        transaction.put(
            [
                Title(thread=thread, text=_masked(named[thread]))
                for thread in sorted(untitled - cut)
                if transaction.digest(thread) not in thinned
            ]
        )


def _masked(title: str) -> str:
    return validation.content(title[: validation.MAX_TEXT], "A title")[: validation.MAX_NAME]
