"""Keeping a thread valid when a run is cancelled or a model's tool calls are broken."""

from collections.abc import Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from keepwell_agent import prompts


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


def vet(reply: AIMessage) -> list[AnyMessage]:
    """The reply, and if its calls must not be run, results that tell the model why."""
    # Streaming closes cut-off arguments into valid JSON, so only the reason for ending shows it.
    keys = ("finish_reason", "stop_reason", "done_reason", "status")
    reasons = {str(reply.response_metadata.get(key)).lower() for key in keys}
    cut_off = reasons & {"length", "max_tokens", "incomplete", "content_filter"}
    broken = bool(cut_off or reply.invalid_tool_calls)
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
    vetted = reply.model_copy(update={"tool_calls": calls, "invalid_tool_calls": []})
    return [vetted, *(_failure(call, prompts.BAD_CALL) for call in calls if broken)]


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
