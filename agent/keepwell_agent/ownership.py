"""A thread belongs to the user who began it."""

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_SEND
from langgraph.runtime import get_runtime

from keepwell_agent import marks
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.state import replace_messages
from keepwell_memory.messages import parse


def user_of(context: Any, signed_in: Any, default_user: str | None) -> str:
    user = (signed_in and signed_in.identity) or Context.of(context).user_id or default_user
    if not user:
        raise RefusedError('This run has no user. Pass context={"user_id": ...}.')
    return str(user)


def check(user: str, state: Mapping[str, Any]) -> None:
    owners = {state.get("owner"), *(marks.read(m).get("user") for m in state.get("messages", []))}
    if owners - {user, None, ""}:
        raise RefusedError("This thread belongs to another user.")


def current_user(state: Mapping[str, Any], default_user: str | None) -> str:
    """The user of the run in progress, if the thread is theirs."""
    runtime: Any = get_runtime()
    user = user_of(runtime.context, runtime.server_info and runtime.server_info.user, default_user)
    check(user, state)
    return user


def marked(messages: list[AnyMessage], user: str, config: RunnableConfig) -> list[AnyMessage]:
    """With the user's new messages marked as theirs."""
    remember = Context.of(get_runtime().context).remember
    # A parent graph with no `admit` of its own keeps the input of a run that failed or was
    # refused. That shows as an unmarked message with no reply, and it could be anyone's.
    nested = "|" in config.get("configurable", {}).get("checkpoint_ns", "")
    result = []
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if isinstance(message, HumanMessage) and "user" not in marks.read(message):
            stray = nested and isinstance(following, HumanMessage)
            message = marks.add(message, user=user, remember=remember and not stray)
        result.append(message)
    return result


def admit(then: str, *, default_user: str | None = None) -> Callable[..., str]:
    """An edge from START to the node `then`. What it refuses is not streamed, nor kept."""

    def admit(state: Any, config: RunnableConfig) -> str:
        if not get_runtime():  # `update_state` follows edges, outside any run.
            return then
        user = current_user(state, default_user)
        if not any(message.type != "system" for message in state["messages"]):
            raise RefusedError("The run has no message.")
        messages = marked(state["messages"], user, config)
        for old, new in zip(state["messages"], messages, strict=True):
            if new is not old and (marks.read(new)["remember"] or new is messages[-1]):
                parse(new, None)
        # Saved with the input itself: a node could fail or be cancelled before it made the claim.
        claim = [("messages", replace_messages(messages)), ("owner", user)]
        config["configurable"][CONFIG_KEY_SEND](claim if "owner" in state else claim[:1])
        return then

    return admit
