"""Notes kept on a user's message, in metadata that no provider is sent.

As a subgraph, the agent gets nothing back from its last run but the messages. So they carry what
it must know: whose they are, whether they may be remembered, and what has been summarised.
Besides, PostgreSQL's checkpointer would keep a summary in a field of its own unencrypted.
"""

from typing import TypedDict, Unpack, cast

from langchain_core.messages import AnyMessage


class Marks(TypedDict, total=False):
    user: str
    remember: bool
    """For this message and the replies to it."""
    at: float
    """When the turn began, so that it expires though the ledger has nothing of it."""
    expired_before: float
    """The thread's, when the copies of expired text were last taken out of its window."""
    delegated: bool
    """Another agent wrote it, so it isn't the user's own words."""
    summary: str
    """Of all that came before it."""
    stamp: str
    """The thread's stamp when this turn was last checked for forgotten text."""
    trimmed: str
    """The ledger's id of the last message that was trimmed from after it, or from its place."""


def read(message: AnyMessage) -> Marks:
    return cast(Marks, message.response_metadata.get("keepwell", {}))


def add(message: AnyMessage, **marks: Unpack[Marks]) -> AnyMessage:
    return _with(message, {**read(message), **marks})


def without_summary(message: AnyMessage) -> AnyMessage:
    others = {name: value for name, value in read(message).items() if name != "summary"}
    return _with(message, others) if read(message) else message


def _with(message: AnyMessage, marks: object) -> AnyMessage:
    metadata = {**message.response_metadata, "keepwell": marks}
    return message.model_copy(update={"response_metadata": metadata})
