"""A thread belongs to the user who began it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.constants import START
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Send

from keepwell_agent import marks
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_memory import check_message, validation


def user_of(context: Context, signed_in: Any, default_user: str | None) -> str:
    if not (user := (signed_in and signed_in.identity) or context.user_id or default_user):
        raise RefusedError('This run has no user. Pass context={"user_id": ...}.')
    return str(user)


def owners(state: Mapping[str, Any]) -> set[str]:
    marked = (marks.read(message).get("user") for message in state.get("messages", []))
    return set(filter(None, (state.get("owner"), *marked)))


def check(user: str, state: Mapping[str, Any]) -> None:
    if owners(state) - {user}:
        raise RefusedError("This thread belongs to another user.")


def current_user(
    runtime: Runtime[Any], context: Context, state: Mapping[str, Any], default_user: str | None
) -> str:
    """The user of the run in progress, if the thread is theirs."""
    user = user_of(context, runtime.server_info and runtime.server_info.user, default_user)
    check(user, state)
    return user


def is_subgraph(runtime: Runtime[Any]) -> bool:
    return bool(runtime.execution_info and "|" in runtime.execution_info.checkpoint_ns)


def mark_owner(
    messages: Sequence[AnyMessage], user: str, remember: bool, *, in_subgraph: bool = False
) -> list[AnyMessage]:
    """With the user's new messages marked as theirs."""
    result = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        if isinstance(message, HumanMessage) and "user" not in marks.read(message):
            # A parent graph with no `admit` of its own keeps the input of a run that failed or
            # was refused. That shows as an unmarked message with no reply, and could be anyone's.
            is_stray = in_subgraph and isinstance(following, HumanMessage)
            message = marks.add(message, user=user, remember=remember and not is_stray)
        result.append(message)
    return result


def admit(then: str, *, default_user: str | None = None) -> Callable[..., Any]:
    """An edge from START. What it refuses is not streamed, nor kept.

    Args:
        then: The node that an admitted run goes to.
        default_user: For a run that names none.
    """

    def admit(state: Any) -> Any:
        if not (runtime := get_runtime()):  # `update_state` follows edges, outside any run.
            return then
        context, nested = Context.of(runtime.context), is_subgraph(runtime)
        user = current_user(runtime, context, state, default_user)
        messages = mark_owner(state["messages"], user, context.remember, in_subgraph=nested)
        _check_input(messages)
        validation.metadata(context.metadata)
        new = [m for m, was in zip(messages, state["messages"], strict=True) if m is not was]
        if new and not nested and runtime.execution_info and runtime.execution_info.thread_id:
            # The marks go in as input: a node could fail before it had saved whose thread this is.
            return Send(START, {"messages": new})
        return then

    return admit


def _check_input(messages: Sequence[AnyMessage]) -> None:
    if all(message.type == "system" for message in messages):
        raise RefusedError("The run has no message.")
    for message in messages:
        mark = marks.read(message)
        is_new = message.type == "human" and "stamp" not in mark
        if is_new and (mark.get("remember") or message is messages[-1]):
            check_message(message)
