"""Carrying out a cut: what leaves the window is in the ledger first, and keeps its place there."""

from langchain_core.messages import AnyMessage

from keepwell_agent import marks, window
from keepwell_agent.turn.recording import as_said
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import Cut
from keepwell_memory import Message


def needed_cut(turn: Turn) -> Cut | None:
    """The cut that the turn's window needs, if it is full."""
    limits = turn.setup.limits
    if not window.is_full(turn.messages, turn.earlier.room_beside(limits)):
        return None
    turn.record_new_messages()
    return window.cut(turn.messages, turn.earlier, limits, _stored_ids(turn))


def trim(turn: Turn, cut: Cut, summary: str | None) -> None:
    """Leaves the turn with the messages that stay. Talk that got no summary all stays."""
    if summary:
        cut = cut.with_summary(summary, turn.setup.limits)
    elif cut.is_all_talk:
        return
    first, *rest = cut.staying
    if last := _last_trimmed(turn, cut, first):
        first = marks.add(first, trimmed=last)
    turn.messages = [cut.earlier.put_on(first), *rest]


def _last_trimmed(turn: Turn, cut: Cut, first: AnyMessage) -> str | None:
    """The ledger's id of the message that the rest of the window follows, if `first` doesn't show.

    So the window keeps its place in the ledger's tree, also if it has no recorded message left.
    """
    stored = _stored_ids(turn)
    order = [message.id for message in turn.messages]
    start = order.index(first.id) if first.id in stored else 0
    for message in reversed(cut.leaving):
        last = marks.read(message).get("trimmed") or stored.get(str(message.id))
        if last and order.index(message.id) >= start:
            return last
    return None


def _stored_ids(turn: Turn) -> dict[str, str]:
    found = turn.thread.find(as_said(turn.messages))
    return {id: stored.id for id, stored in found.items() if isinstance(stored, Message)}
