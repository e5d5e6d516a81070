"""What stands for the messages that have left a window: a summary, a log and a list of names.

The log has the user's requests, the agent's own words, and a stub for each call. It is made
without a model. Only when it outgrows its share is it folded into the summary.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from keepwell_agent import marks
from keepwell_agent.marks import Line
from keepwell_agent.window import calls, names
from keepwell_agent.window.excerpts import shorten
from keepwell_agent.window.limits import Limits
from keepwell_agent.window.messages import as_text, calls_of, is_question
from keepwell_memory.records import short_id
from keepwell_memory.text import count_tokens, excerpt, label, quote, text_of

LOG_SHARE = 0.24
NAMES_SHARE = 0.2
REQUESTS_SHARE = 0.1
"""Of a window's tokens. The latest requests stay in the log when the rest is summarised."""
WORDS_TOKENS = 300
"""For the agent's own words in one reply."""
CALL_TOKENS = 400
ENDING = 40
FAILURE = 200
"""The characters that a stub shows of the end of a result, and of an error."""


@dataclass(frozen=True)
class Earlier:
    """All that a prompt has of the conversation before its window."""

    summary: str = ""
    log: Sequence[Line] = ()
    """What came after the summary, in order."""
    names: str = ""
    """The paths, ids and identifiers that the log lacks, the most used and the latest first."""
    uses: Mapping[str, float] = field(default_factory=dict)
    """How much each name has been used, also those for which `names` has no room."""

    @classmethod
    def on(cls, message: AnyMessage) -> Self:
        """What the first message of a window carries."""
        mark = marks.read(message)
        return cls(mark.get("summary", ""), **mark.get("earlier", {}))

    def put_on(self, message: AnyMessage) -> AnyMessage:
        earlier = marks.Earlier(log=list(self.log), names=self.names, uses=dict(self.uses))
        return marks.add(message, summary=self.summary, earlier=earlier)

    def has(self, message: AnyMessage) -> bool:
        """Whether a question is in the log, as it is if its turn was cut in the middle."""
        return any(line["id"] == message.id for line in self.log)

    def lines(self, limits: Limits) -> list[str]:
        """The log's lines: all of them, unless a summary has failed or the model has shrunk."""
        return [line["text"] for line in _latest(self.log, limits.tokens * LOG_SHARE)]

    def portions(self, tokens: int) -> list[list[str]]:
        """All of the log's lines, in portions of up to so many tokens."""
        portions = []
        left = list(self.log)
        while left:
            last = _latest(left, tokens) or left[-1:]
            portions.append([line["text"] for line in last])
            del left[-len(last) :]
        return portions[::-1]

    def names_within(self, limits: Limits) -> str:
        return self.names if count_tokens(self.names) <= limits.tokens * NAMES_SHARE else ""

    def room_beside(self, limits: Limits) -> Limits:
        """The limits for the window's own messages."""
        used = count_tokens("\n".join([*self.lines(limits), self.names_within(limits)]))
        return replace(limits, tokens=limits.tokens - used)

    def is_overgrown(self, limits: Limits) -> bool:
        return len(self.lines(limits)) < len(self.log)

    def after(
        self, leaving: Sequence[AnyMessage], stored: Mapping[str, str], limits: Limits
    ) -> "Earlier":
        """With these messages in the log, and their names counted."""
        new = [message for message in leaving if not (is_question(message) and self.has(message))]
        log = [*self.log, *_lines(new, stored, limits)]
        return replace(self, log=log, uses=names.counted(new, self.uses))

    def summarised(self, summary: str, limits: Limits) -> "Earlier":
        """With a summary in place of the log. The latest requests stay, so the task does."""
        requests = [line for line in self.log if line["is_request"]]
        log = _latest(requests, limits.tokens * REQUESTS_SHARE)
        return replace(self, summary=summary, log=log)

    def with_names(self, window: Sequence[AnyMessage], limits: Limits) -> "Earlier":
        """With a list of the names that neither the log nor the `window` shows."""
        known = "\n".join([*self.lines(limits), as_text(shorten(window, limits))])
        return replace(self, names=names.listed(self.uses, known, limits.tokens * NAMES_SHARE))


def _latest(lines: Sequence[Line], tokens: float) -> list[Line]:
    """As many of the last lines as fit."""
    for position in reversed(range(len(lines))):
        tokens -= lines[position]["tokens"]
        if tokens < 0:
            return list(lines[position + 1 :])
    return list(lines)


def _lines(
    messages: Sequence[AnyMessage], stored: Mapping[str, str], limits: Limits
) -> Iterator[Line]:
    asked: dict[str | None, str] = {}
    for message in messages:
        for call in calls_of(message):
            asked[call["id"]] = _call(call, stored.get(calls.id_of(message, call)))
        id = stored.get(str(message.id))
        is_request = is_question(message)
        if isinstance(message, ToolMessage):
            text = f"- {asked.get(message.tool_call_id, 'a call')} {_outcome(message, id)}"
        elif is_request:
            text = _words("user", message, id, int(limits.tokens * REQUESTS_SHARE * 0.7))
        else:
            speaker = "you" if isinstance(message, AIMessage) else "the app"
            text = _words(speaker, message, id, WORDS_TOKENS)
        if text:
            tokens = count_tokens(text) + 1
            is_whole = text.endswith(quote(text_of(message.content).strip()))
            yield Line(
                id=str(message.id),
                text=text,
                tokens=tokens,
                is_request=is_request,
                is_whole=is_whole,
            )


def _words(speaker: str, message: AnyMessage, id: str | None, tokens: int) -> str:
    whole = text_of(message.content).strip()
    shown = excerpt(whole, tokens)
    return whole and f"- {speaker}{_opener(id) if shown != whole else ''}: {quote(shown)}"


def _call(call: ToolCall, id: str | None) -> str:
    """A call in a line: whole, unless it is long. Then its id opens the rest."""
    given = []
    for position, (name, text) in enumerate(calls.arguments(call).items()):
        if len(text) > calls.longest(position):
            text = text[: 2 * ENDING if position == 0 else 0] + "…"
        given.append(f"{label(name)}={quote(text)}")
    return f"{label(call['name'])}({excerpt(', '.join(given), CALL_TOKENS)}){_opener(id)}"


def _outcome(result: ToolMessage, id: str | None) -> str:
    """How a call ended. Many failures aren't flagged, so the end of every result is shown."""
    text = text_of(result.content).strip()
    verb, most = ("failed with", FAILURE) if result.status == "error" else ("gave", ENDING)
    if len(text) <= most:
        return f"{verb} {quote(text)}{_opener(id)}"
    start = text[: most - ENDING]
    return f"{verb} {len(text):,} characters{_opener(id)}: {quote(f'{start}…{text[-ENDING:]}')}"


def _opener(id: str | None) -> str:
    return f" [id {label(short_id(id))}]" if id else ""
