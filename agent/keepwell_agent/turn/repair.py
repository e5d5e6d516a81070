"""Keeping a thread valid when a run is cancelled or a model's tool calls are broken."""

from collections.abc import Container, Sequence
from typing import cast
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from keepwell_agent import prompts
from keepwell_agent.models.capacity import is_cut_off

OURS = "keepwell"
"""The artifact of a result that a memory tool gave."""


def pair_calls(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Each call is followed by its result, and no result is without its call."""
    paired: list[AnyMessage] = []
    waiting: dict[str | None, ToolCall] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            if waiting.pop(message.tool_call_id, None):
                paired.append(message)
            continue
        paired += [_failure(call, prompts.NO_RESULT) for call in waiting.values()]
        paired.append(message)
        waiting = {c["id"]: c for c in message.tool_calls} if isinstance(message, AIMessage) else {}
    return paired + [_failure(call, prompts.NO_RESULT) for call in waiting.values()]


def without_made_up_results(
    messages: Sequence[AnyMessage], memory_tools: Container[str]
) -> list[AnyMessage]:
    """A chat UI may answer a call that awaits confirmation with "Successfully handled"."""
    last_reply = max((n for n, m in enumerate(messages) if isinstance(m, AIMessage)), default=None)
    if last_reply is None:
        return list(messages)
    calls = cast(AIMessage, messages[last_reply]).tool_calls
    ours = {call["id"]: call for call in calls if call["name"] in memory_tools}
    result = list(messages)
    for n, message in enumerate(messages[last_reply:], last_reply):
        if isinstance(message, ToolMessage) and (call := ours.get(message.tool_call_id)):
            is_genuine = message.artifact == OURS or message.status == "error"
            if not (is_genuine or message.content == prompts.FORGOTTEN):
                result[n] = _failure(call, prompts.NOT_RUN).model_copy(update={"id": message.id})
    return result


def check_tool_calls(reply: AIMessage) -> list[AnyMessage]:
    """The reply, and if its calls must not be run, results that tell the model why."""
    broken = is_cut_off(reply) or bool(reply.invalid_tool_calls)
    # Broken arguments aren't sent back: some servers refuse a history that has them.
    calls = [
        *reply.tool_calls,
        *(
            ToolCall(name=call["name"] or "unnamed", args={}, id=call["id"], type="tool_call")
            for call in reply.invalid_tool_calls
        ),
    ]
    seen = set()
    for call in calls:
        if not call["id"] or call["id"] in seen:
            call["id"] = uuid4().hex
        seen.add(call["id"])
    checked = reply.model_copy(update={"tool_calls": calls, "invalid_tool_calls": []})
    return [checked, *(_failure(call, prompts.BAD_CALL) for call in calls if broken)]


def with_own_id(reply: AIMessage, earlier: Sequence[AnyMessage]) -> AIMessage:
    """Some servers give every reply one id, and then each would replace the one before."""
    is_taken = any(message.id == reply.id for message in earlier)
    return reply.model_copy(update={"id": None}) if is_taken else reply


def failed_rounds(messages: Sequence[AnyMessage]) -> int:
    """How many of the latest rounds of tool calls had nothing but errors."""
    rounds = 0
    for message in reversed(messages):
        if isinstance(message, AIMessage) and message.tool_calls:
            rounds += 1
        elif not (isinstance(message, ToolMessage) and message.status == "error"):
            break
    return rounds


def _failure(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")
