"""Where a full window is cut, and what stands for the messages that leave it.

Between cuts a prompt only grows, so a provider's cache has nearly all of it. A cut changes the
prompt's start, so it is made seldom, and deep.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from keepwell_agent import marks
from keepwell_agent.window.earlier import Earlier
from keepwell_agent.window.limits import Limits
from keepwell_agent.window.messages import is_question, question_at, size
from keepwell_memory.text import count_tokens, text_of

TALK_STAYS = 0.5
"""The share of a window's limits that stays after a cut, if it is all talk."""
WORK_STAYS = 0.35
"""The share of its tokens that stays if it has tools' results, which age faster."""


class Cut(NamedTuple):
    leaving: list[AnyMessage]
    staying: list[AnyMessage]
    earlier: Earlier
    """What stands for all that has left, with these messages in its log."""
    is_all_talk: bool
    """The window has no tool's result, so stubs would shorten nothing."""

    def needs_summary(self, limits: Limits) -> bool:
        return self.is_all_talk or self.earlier.is_overgrown(limits)

    def with_summary(self, summary: str, limits: Limits) -> "Cut":
        if self.is_all_talk:
            return self._replace(earlier=Earlier(summary))
        earlier = self.earlier.summarised(summary, limits)
        return self._replace(earlier=earlier.with_names(self.staying, limits))


def cut(
    messages: Sequence[AnyMessage], earlier: Earlier, limits: Limits, stored: Mapping[str, str]
) -> Cut | None:
    """The cut that a window needs, if it is full.

    Args:
        messages: The window.
        earlier: What stands for the messages that have left it so far.
        limits: The model's.
        stored: For each of its messages and calls that the ledger has, the id there.
    """
    leaving, staying = _split_deep(messages, earlier, limits)
    if not leaving:
        return None
    # A question that stays while its first steps leave is logged too, so that the log is in order.
    last = max(position for position, m in enumerate(messages) if m is leaving[-1])
    earlier = earlier.after(messages[: last + 1], stored, limits).with_names(staying, limits)
    # Old questions kept their notes only for the cache's sake.
    staying = [marks.without(m, "notes", "notes_tokens") if is_question(m) else m for m in staying]
    return Cut(leaving, staying, earlier, _is_all_talk(messages))


def staying(messages: Sequence[AnyMessage], earlier: Earlier, limits: Limits) -> list[AnyMessage]:
    """The messages that the next prompt will have: all, unless the window is to be cut."""
    return _split_deep(messages, earlier, limits)[1]


def _split_deep(
    messages: Sequence[AnyMessage], earlier: Earlier, limits: Limits
) -> tuple[list[AnyMessage], list[AnyMessage]]:
    share = TALK_STAYS if _is_all_talk(messages) else WORK_STAYS
    return split(messages, earlier.room_beside(limits), share)


def _is_all_talk(messages: Sequence[AnyMessage]) -> bool:
    return not any(isinstance(message, ToolMessage) for message in messages)


def is_full(messages: Sequence[AnyMessage], limits: Limits) -> bool:
    return not _Sizes(messages, limits).fit(start=0, share=1)


def split(
    messages: Sequence[AnyMessage], limits: Limits, share: float = 1
) -> tuple[list[AnyMessage], list[AnyMessage]]:
    """The messages that leave, and those that stay. All stay unless the window is full.

    Then the latest stay, as many as fit in `share` of the limits. The question always does.
    """
    sizes = _Sizes(messages, limits)
    start = 0
    if not sizes.fit(start, share=1):
        for start in _places_to_cut(messages):
            if sizes.fit(start, share):
                break
    pinned = sizes.pinned(start)
    leaving = [message for n, message in enumerate(messages[:start]) if n not in pinned]
    return leaving, [*(messages[n] for n in pinned), *messages[start:]]


def _places_to_cut(messages: Sequence[AnyMessage]) -> list[int]:
    """Before a question or, in the latest turn, a reply. So a call keeps its results."""
    question = question_at(messages)
    turns = [n for n in range(question + 1) if is_question(messages[n])]
    steps = [n for n in range(question + 1, len(messages)) if isinstance(messages[n], AIMessage)]
    return turns + steps


class _Sizes:
    """How large the rest of a window is, from each of its messages on."""

    def __init__(self, messages: Sequence[AnyMessage], limits: Limits) -> None:
        self._messages, self._limits = messages, limits
        self._question = question_at(messages)
        self._tokens = [size(message, limits.result) for message in messages]
        for position, message in enumerate(messages):
            if position != self._question:  # The latest question's notes have room of their own.
                self._tokens[position] += marks.read(message).get("notes_tokens", 0)
        self._tokens_from = _sums_from(self._tokens)
        self._talk_from = _sums_from([_talk(message) for message in messages])

    def pinned(self, start: int) -> list[int]:
        """The question's position, if it lies before `start` and so stays by itself."""
        is_passed = self._question < start
        is_there = is_passed and isinstance(self._messages[self._question], HumanMessage)
        return [self._question] if is_there else []

    def fit(self, start: int, share: float) -> bool:
        """Whether the question and the messages from `start` fit in a share of the limits."""
        limits = self._limits
        pinned = self.pinned(start)
        tokens = self._tokens_from[start] + sum(self._tokens[n] for n in pinned)
        if tokens > limits.tokens * share:
            return False
        working = min(limits.working, len(self._messages) - max(start, self._question + 1))
        count = len(self._messages) - start + len(pinned) - working
        share = max(share, TALK_STAYS)
        return count <= limits.messages * share or self._talk_from[start] < limits.talk * share


def _talk(message: AnyMessage) -> int:
    return 0 if isinstance(message, ToolMessage) else count_tokens(text_of(message.content))


def _sums_from(numbers: list[int]) -> list[int]:
    """For each position, and for the end, the sum of the numbers from there on."""
    return list(accumulate(reversed(numbers), initial=0))[::-1]
