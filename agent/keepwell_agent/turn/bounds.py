"""When a turn has gone on for too long: the warning, the stop, and the reason given for it."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from keepwell_agent import prompts
from keepwell_agent.state import StopReason
from keepwell_agent.window import Limits, calls_of

STEPS_AHEAD = 10
FAILURES_AHEAD = 3
"""The model is warned so many rounds before a bound, or fewer if the bound is low."""


def reached(messages: Sequence[AnyMessage], steps: int, limits: Limits) -> StopReason | None:
    """The bound that a turn has reached after so many `steps`, if any."""
    if failed_rounds(messages) >= limits.failures:
        return "failures"
    return "steps" if steps >= limits.steps else None


def warning(messages: Sequence[AnyMessage], steps: int, limits: Limits) -> str | None:
    """What the model is told after this round, if that has brought it to a bound, or near one."""
    if reached(messages, steps, limits):
        return prompts.STOP
    left = limits.steps - steps
    if left == min(STEPS_AHEAD, max(1, limits.steps // 4)):
        return prompts.STEPS_LEFT.format(count=left)
    failed = failed_rounds(messages)
    left = limits.failures - failed
    if failed and left == min(FAILURES_AHEAD, max(1, limits.failures // 3)):
        return prompts.FAILURES_LEFT.format(count=left)
    return None


def stopped(reply: AIMessage) -> AIMessage:
    """What becomes of a reply that calls tools although it was told to stop. Its words stay."""
    return AIMessage("\n\n".join(filter(None, [reply.text.strip(), prompts.STOPPED])))


def failed_rounds(messages: Sequence[AnyMessage]) -> int:
    """How many of the latest rounds of tool calls had nothing but errors."""
    rounds = 0
    for message in reversed(messages):
        if calls_of(message):
            rounds += 1
        elif not (isinstance(message, ToolMessage) and message.status == "error"):
            break
    return rounds
