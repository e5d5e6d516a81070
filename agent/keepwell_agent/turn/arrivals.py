"""A tool's result as it arrives: it gets an id of ours, and is kept if its round may not end."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AnyMessage, ToolCall, ToolMessage
from langgraph.types import Command

from keepwell_agent import window
from keepwell_memory.records import new_id


def at_risk(outcome: Any, call: ToolCall, messages: Sequence[AnyMessage]) -> ToolMessage | None:
    """The result in what a tool returned, if the next node may never see it.

    That is so if its round has other calls, or the tool has returned a `Command`. Any result gets
    its id here, so that the window and the ledger have the same one, whatever the tool chose.
    """
    result = _result_in(outcome, call)
    if not result:
        return None
    result.id = new_id()
    reply = messages[window.reply_at(messages) or 0]
    return result if result is not outcome or len(window.calls_of(reply)) > 1 else None


def _result_in(outcome: Any, call: ToolCall) -> ToolMessage | None:
    for each in outcome if isinstance(outcome, list) else [outcome]:
        update = each.update if isinstance(each, Command) else each
        given = update.get("messages") if isinstance(update, dict) else update
        for message in reversed(given) if isinstance(given, list) else [given]:
            if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
                return message
    return None
