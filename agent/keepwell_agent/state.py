"""What a thread keeps between steps."""

from typing import Annotated, Any, Literal, get_type_hints

from langchain_core.messages import AnyMessage, RemoveMessage
from langgraph.channels import UntrackedValue
from langgraph.graph import add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from typing_extensions import TypedDict  # Studio's schemas need this one on Python 3.11.

from keepwell_memory import Clip

StopReason = Literal["answered", "steps", "failures"]
Update = dict[str, Any]
"""What a node returns."""


def _first(old: str, new: str) -> str:
    return old or new


class InputState(TypedDict):
    """All that a caller can set. The summary and the log are marks on the first of the messages."""

    messages: Annotated[list[AnyMessage], add_messages]


class State(InputState, total=False):
    owner: Annotated[str, _first]
    """The user who began the thread."""
    recalled: list[Clip]
    """For this turn: ids, not text."""
    steps: int
    """Model calls so far in this turn."""
    input_ids: list[str]
    """Of the `HumanMessage`s that this turn began with. Any other isn't the user's."""
    stop_reason: StopReason | None
    """Why the turn ended: "answered", or the bound that it reached. None until then."""
    structured_response: Annotated[Any, UntrackedValue]
    """With a `response_format`. No checkpoint has it, so forgetting needn't reach it."""


def input_of(schema: type[State]) -> Any:
    """What a caller can set: the messages, and the keys that a subclass of `State` adds."""
    if schema is State:
        return InputState
    internal = State.__annotations__.keys() - InputState.__annotations__.keys()
    hints = get_type_hints(schema, include_extras=True)
    keys = {name: hint for name, hint in hints.items() if name not in internal}
    return TypedDict("InputState", keys, total=False)  # type: ignore[operator]


def replace_messages(messages: list[AnyMessage]) -> list[Any]:
    """The update that leaves just these messages."""
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]
