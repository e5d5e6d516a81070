"""What stands for the messages that have left a window: a summary, a log and a list of names.

The log has the user's requests, the agent's own words, and a stub for each call. It is made
without a model. Only when it outgrows its share is it folded into the summary.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from keepwell_agent import marks
from keepwell_agent.marks import Line
from keepwell_agent.window import calls
from keepwell_agent.window.limits import Limits
from keepwell_agent.window.messages import calls_of, is_question
from keepwell_memory.records import short_id
from keepwell_memory.text import count_tokens, excerpt, identifiers, label, quote, text_of

LOG_SHARE = 0.3
NAMES_SHARE = 0.1
REQUESTS_SHARE = 0.1
"""Of a window's tokens. The latest requests stay in the log when the rest is summarised."""
WORDS_TOKENS = 300
"""For the agent's own words in one reply."""
ENDING = 60
FAILURE = 240
"""The characters that a stub shows of the end of a result, and of an error."""

IN_A_RESULT = 0.25
"""How much a name counts if it only came in a result. One that was said or used counts 1."""
FADING = 0.9
"""What is left of a name's count after each cut."""
MOST_COUNTED = 1_000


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

    @property
    def requests(self) -> list[str]:
        return [line["text"] for line in self.log if line["is_request"]]

    def has(self, message: AnyMessage) -> bool:
        """Whether a question is in the log, as it is if its turn was cut in the middle."""
        return any(line["id"] == message.id for line in self.log)

    def lines(self, limits: Limits) -> list[str]:
        """The log's lines: all of them, unless a summary has failed or the model has shrunk."""
        return [line["text"] for line in _latest(self.log, limits.tokens * LOG_SHARE)]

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
        uses = Counter({name: count * FADING for name, count in self.uses.items()})
        for position, message in enumerate(new):
            # Of names that are used as often, the latest come first.
            lateness = 1 + (1 - FADING) * position / len(new)
            weight = lateness * (IN_A_RESULT if isinstance(message, ToolMessage) else 1)
            uses.update(dict.fromkeys(_names_in(message), weight))
        counted = {name: round(count, 3) for name, count in uses.most_common(MOST_COUNTED)}
        log = [*self.log, *_lines(new, stored, limits)]
        return replace(self, log=log, uses=counted)._with_names(limits)

    def summarised(self, summary: str, limits: Limits) -> "Earlier":
        """With a summary in place of the log. The latest requests stay, so the task does."""
        requests = [line for line in self.log if line["is_request"]]
        log = _latest(requests, limits.tokens * REQUESTS_SHARE)
        return replace(self, summary=summary, log=log)._with_names(limits)

    def _with_names(self, limits: Limits) -> "Earlier":
        log, names = "\n".join(self.lines(limits)), ""
        room = limits.tokens * NAMES_SHARE
        for name in self.uses:
            if name not in names and name not in log:
                room -= count_tokens(f"{name} ")
                if room < 0:
                    break
                names += f"{name} "
        return replace(self, names=names.strip())


def _latest(lines: Sequence[Line], tokens: float) -> list[Line]:
    """As many of the last lines as fit."""
    for position in reversed(range(len(lines))):
        tokens -= lines[position]["tokens"]
        if tokens < 0:
            return list(lines[position + 1 :])
    return list(lines)


def _names_in(message: AnyMessage) -> list[str]:
    texts = [text_of(message.content), *map(calls.written, calls_of(message))]
    return identifiers("\n".join(texts))


def _lines(
    messages: Sequence[AnyMessage], stored: Mapping[str, str], limits: Limits
) -> Iterator[Line]:
    asked: dict[str | None, str] = {}
    for message in messages:
        for call in calls_of(message):
            asked[call["id"]] = _call(call, stored.get(calls.id_of(message, call)))
        id, is_request = stored.get(str(message.id)), is_question(message)
        if isinstance(message, ToolMessage):
            text = f"- {asked.get(message.tool_call_id, 'a call')} {_outcome(message, id)}"
        elif is_request:
            text = _words("user", message, id, int(limits.tokens * REQUESTS_SHARE * 0.7))
        else:
            speaker = "you" if isinstance(message, AIMessage) else "the app"
            text = _words(speaker, message, id, WORDS_TOKENS)
        if text:
            own_id = str(message.id) if is_request else ""
            yield Line(text=text, tokens=count_tokens(text) + 1, is_request=is_request, id=own_id)


def _words(speaker: str, message: AnyMessage, id: str | None, tokens: int) -> str:
    whole = text_of(message.content).strip()
    shown = excerpt(whole, tokens)
    return whole and f"- {speaker}{_opener(id) if shown != whole else ''}: {quote(shown)}"


def _call(call: ToolCall, id: str | None) -> str:
    """A call in a line: whole if it is short, and otherwise the start of each argument."""
    given = []
    for name, text in calls.arguments(call).items():
        is_whole = len(text) <= calls.LONG_ARGUMENT
        given.append(f"{label(name)}={quote(text if is_whole else text[:ENDING] + '…')}")
    return f"{label(call['name'])}({excerpt(', '.join(given), calls.LONG_CALL)}){_opener(id)}"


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
