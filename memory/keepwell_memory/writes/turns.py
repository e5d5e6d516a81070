"""Which message answers which. A turn is a user's message, with its replies and tool results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from keepwell_memory.records import ROOT_PREFIX, SUBAGENT_PREFIX, Message
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE


def replies(thread: Sequence[Message]) -> dict[str, list[Message]]:
    """By the id of each user's message, its replies. One with no parent follows the one before."""
    turn_of: dict[str | None, str | None] = {}
    found = defaultdict(list)
    latest = None
    results = {message.id: message for message in thread if message.role == "tool"}
    for message in thread:
        if message.role == "user":
            turn_of[message.id] = turn_of[SUBAGENT_PREFIX + message.id] = message.id
            latest = latest if message.aside else message.id
        elif message.role in ("assistant", "tool"):
            # Parallel results are stored as they arrive, and linked in the order of their calls.
            first = message
            for _ in results:
                if first.parent in turn_of or first.parent not in results:
                    break
                first = results[first.parent]
            is_linked = not first.follows.startswith(ROOT_PREFIX)
            turn = turn_of[message.id] = turn_of.get(first.parent) if is_linked else latest
            if turn:
                found[turn].append(message)
    return found


def question(view: SearchView, message: Message) -> Message | None:
    """What a message answered: for a reply the user's message, and for the user's a question."""
    row = view["previous"][view.rows[message.id]]
    if message.role == "user":
        means_little_alone = len(message.text) < 25
        is_asked = row != NONE and (view["asks"][row] or means_little_alone)
        row = row if is_asked and view["assistant"][row] else NONE
    else:
        while row != NONE and view["reply"][row]:
            row = view["previous"][row]
    found = view.items[row] if row != NONE else None
    return found if isinstance(found, Message) and found.role != "system" else None


def surviving_parent(
    message: Message, gone: Mapping[str, Message], question: str | None
) -> str | None:
    """A message's parent or, if that goes, the nearest place before it that doesn't.

    A reply never passes its `question`, though that goes. It would seem to answer the one before.
    """
    parent = message.parent or question
    for _ in gone:
        if not parent or parent not in gone or parent == question:
            break
        parent = gone[parent].follows
    return parent
