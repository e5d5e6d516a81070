"""Keeping a thread valid when a run is cancelled or a model's tool calls are broken."""

from collections.abc import Callable, Container, Sequence
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from keepwell_agent import prompts
from keepwell_agent.models.capacity import is_cut_off
from keepwell_agent.window import calls_of, question_at, reply_at

OURS = "keepwell"
"""The artifact of a result that a memory tool gave."""

Finished = Callable[[AnyMessage, ToolCall], ToolMessage | None]
"""For a reply and one of its calls, the result, if that has come."""


def pair_calls(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Each call is followed by its result, and no result is without its call."""
    paired: list[AnyMessage] = []
    for position, message in enumerate(messages):
        if not isinstance(message, ToolMessage):
            paired.append(message)
        if calls_of(message):
            results = _results(messages, position)
            paired += results.values()
            lacking = [call for call in calls_of(message) if call["id"] not in results]
            paired += [_failure(call, prompts.NO_RESULT) for call in lacking]
    return paired


def with_finished_results(messages: Sequence[AnyMessage], finished: Finished) -> list[AnyMessage]:
    """The messages, with the results put back that an earlier run got and never saved.

    A run saves none of a round's results if it is cancelled, or hands off, before all have come.
    """
    restored: list[AnyMessage] = []
    question = question_at(messages)
    for position, message in enumerate(messages):
        restored.append(message)
        if calls_of(message) and position < question:
            results = _results(messages, position)
            lacking = [call for call in calls_of(message) if call["id"] not in results]
            restored += filter(None, (finished(message, call) for call in lacking))
    return restored


def _results(messages: Sequence[AnyMessage], reply: int) -> dict[str | None, ToolMessage]:
    """By the id of each call of the reply at a position, its result. Those come before the next."""
    asked = {call["id"] for call in calls_of(messages[reply])}
    results: dict[str | None, ToolMessage] = {}
    for position in range(reply + 1, len(messages)):
        message = messages[position]
        if isinstance(message, AIMessage):
            break
        if isinstance(message, ToolMessage) and message.tool_call_id in asked:
            results.setdefault(message.tool_call_id, message)
    return results


def without_made_up_results(
    messages: Sequence[AnyMessage], memory_tools: Container[str]
) -> list[AnyMessage]:
    """A chat UI may answer a call that awaits confirmation with "Successfully handled"."""
    last_reply = reply_at(messages)
    if last_reply is None:
        return list(messages)
    calls = calls_of(messages[last_reply])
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


def _failure(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")
