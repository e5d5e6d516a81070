"""Marks kept on a message, in metadata that no provider is sent.

As a subgraph, the agent gets nothing back from its last run but the messages. So they carry what
it must know: whose they are, whether they may be remembered, and what has left the window.
Besides, PostgreSQL's checkpointer would keep a summary in a field of its own unencrypted.
"""

from collections.abc import Iterable
from typing import TypedDict, TypeVar, Unpack, cast

from langchain_core.messages import BaseMessage

from keepwell_memory import Clip

M = TypeVar("M", bound=BaseMessage)


class Line(TypedDict):
    """A line of the log of what has left a window."""

    id: str
    """Of the message that it stands for."""
    text: str
    tokens: int
    is_request: bool
    is_whole: bool
    """The line has all of its message, so that needn't be recalled."""


class Earlier(TypedDict, total=False):
    """The fields of `window.Earlier`, but for its summary."""

    log: list[Line]
    names: str
    uses: dict[str, float]


class Marks(TypedDict, total=False):
    # On a `HumanMessage`
    user: str
    remember: bool
    """For this message and the replies to it."""
    at: float
    """When the turn began, so that it expires though the ledger has nothing of it."""
    expired_before: float
    """The thread's, when the copies of expired text were last taken out of its window."""
    delegated: bool
    """Another agent wrote it, so it isn't the user's own words."""
    added: bool
    """A tool or a middleware added it in mid-turn, so it isn't the user's own words."""
    given: bool
    """The caller added it to a run that was waiting, so it is input."""
    stamp: str
    """The thread's stamp when this turn was last checked for forgotten text."""

    # On the first message of a window
    summary: str
    """Of all that came before the log."""
    earlier: Earlier
    trimmed: str
    """The ledger's id of the last message that was trimmed from after it, or from its place."""

    # On a question or a result, so that each prompt shows it as the one before did
    notes: list[Clip]
    """What was recalled for it."""
    notes_tokens: int
    parts: list[list[int]]
    """Where each part of a long result begins and ends that is shown."""
    warning: str
    """What the model was told with this result of a bound on the turn."""


COPIES = ("summary", "earlier", "notes", "notes_tokens", "parts")
"""The marks that copy some text or point into it. They are void when anything is forgotten."""


def read(message: BaseMessage) -> Marks:
    return cast(Marks, message.response_metadata.get("keepwell", {}))


def notes(messages: Iterable[BaseMessage]) -> list[Clip]:
    """All that was recalled for some messages, and stays in the prompt with them."""
    return [clip for message in messages for clip in read(message).get("notes", ())]


def add(message: M, **marks: Unpack[Marks]) -> M:
    return _with(message, {**read(message), **marks})


def without(message: M, *names: str) -> M:
    others = {name: value for name, value in read(message).items() if name not in names}
    return message if len(others) == len(read(message)) else _with(message, others)


def without_copies(message: M) -> M:
    return without(message, *COPIES)


def _with(message: M, marks: object) -> M:
    metadata = {**message.response_metadata, "keepwell": marks}
    return message.model_copy(update={"response_metadata": metadata})
