"""A thread belongs to the user who began it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.runnables import ensure_config
from langgraph.constants import START
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Send

from keepwell_agent import marks
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_memory import Watch, check_message, validation

TAKEN = "This thread belongs to another user."


def user_of(context: Context, signed_in: Any, default_user: str | None) -> str:
    if not (user := (signed_in and signed_in.identity) or context.user_id or default_user):
        raise RefusedError('This run has no user. Pass context={"user_id": ...}.')
    return str(user)


def owner(state: Mapping[str, Any]) -> str | None:
    """A subgraph gets back only the messages, so they carry it too. None if there is none yet."""
    marked = (marks.read(message).get("user") for message in state.get("messages", []))
    return state.get("owner") or next(filter(None, marked), None)


def check(user: str, state: Mapping[str, Any]) -> None:
    marked = (marks.read(message).get("user") for message in state.get("messages", []))
    if not {owner(state), *marked} <= {user, None}:
        raise RefusedError(TAKEN)


def admitted(
    runtime: Runtime[Any], state: Mapping[str, Any], default_user: str | None, is_start: bool
) -> tuple[str, list[AnyMessage]]:
    """The user of the run in progress, if the thread is theirs, and its messages marked so.

    Only a run's input is the user's words. Past its start, a `HumanMessage` that the run didn't
    begin with was added by a tool, a middleware or a node.
    """
    context = Context.of(runtime.context)
    steps = _outer_steps(runtime)
    user = user_of(context, runtime.server_info and runtime.server_info.user, default_user)
    check(user, state)
    # A run that a tool has begun is a sub-agent's.
    delegated = context.delegated or Watch.is_open() or any(s.startswith("tools:") for s in steps)
    began_with = None if is_start else state.get("input_ids")
    messages = state["messages"]
    result = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        # A parent graph with no `admit` of its own keeps the input of a run that failed or was
        # refused. That shows as an unmarked message with no reply, and could be anyone's.
        is_stray = bool(steps) and isinstance(following, HumanMessage) and began_with is None
        is_input = began_with is None or message.id in began_with or "given" in marks.read(message)
        if _is_unmarked(message) and not is_input:
            message = marks.add(message, added=True)
        result.append(marked(message, user, context.remember and not is_stray, delegated))
    return user, result


def marked(message: AnyMessage, user: str, remember: bool, delegated: bool = False) -> AnyMessage:
    """As this user's, if it is a new message on their side."""
    if not _is_unmarked(message):
        return message
    message = marks.add(message, user=user, remember=remember, at=time.time())
    return marks.add(message, delegated=True) if delegated else message


def _is_unmarked(message: AnyMessage) -> bool:
    return isinstance(message, HumanMessage) and "user" not in marks.read(message)


def is_in_a_tool() -> bool:
    """For a graph that is about to run."""
    return ensure_config().get("metadata", {}).get("langgraph_node") == "tools"


def _outer_steps(runtime: Runtime[Any]) -> list[str]:
    return runtime.execution_info.checkpoint_ns.split("|")[:-1] if runtime.execution_info else []


def admit(then: str, *, default_user: str | None = None) -> Callable[..., Any]:
    """An edge from START. What it refuses is not streamed, nor kept.

    Args:
        then: The node that an admitted run goes to.
        default_user: For a run that names none.
    """

    def admit(state: Any) -> Any:
        if not (runtime := get_runtime()):  # `update_state` follows edges, outside any run.
            return then
        _, messages = admitted(runtime, state, default_user, is_start=True)
        _check_input(messages)
        validation.metadata(Context.of(runtime.context).metadata)
        new = [m for m, was in zip(messages, state["messages"], strict=True) if m is not was]
        run = runtime.execution_info
        if new and run and run.thread_id and not _outer_steps(runtime):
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
