"""Notes kept on a user's message, in metadata that no provider is sent.

As a subgraph, the agent gets nothing back from its last run but the messages. So they carry what
it must know: whose they are, whether they may be remembered, and what has been summarised.
"""

from typing import TypedDict, Unpack, cast

from langchain_core.messages import AnyMessage


class Marks(TypedDict, total=False):
    user: str
    remember: bool
    """For this message and the replies to it."""
    summary: str
    """Of all that came before it."""


def read(message: AnyMessage) -> Marks:
    return cast(Marks, message.response_metadata.get("keepwell", {}))


def add(message: AnyMessage, **marks: Unpack[Marks]) -> AnyMessage:
    metadata = {**message.response_metadata, "keepwell": {**read(message), **marks}}
    return message.model_copy(update={"response_metadata": metadata})
