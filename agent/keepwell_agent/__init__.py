"""The parts of the agent: its state, context, nodes, tools and window."""

from typing import TYPE_CHECKING, Any

from keepwell_agent.clients import client_tools
from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.judge import Claim, Judge, model_judge
from keepwell_agent.nodes import Nodes
from keepwell_agent.state import InputState, State
from keepwell_agent.tools import memory_tools
from keepwell_agent.turn.ownership import admit
from keepwell_agent.window import Limits

if TYPE_CHECKING:
    from keepwell_agent.local.chat import LocalChat

__all__ = [
    "Claim",
    "Context",
    "InputState",
    "Judge",
    "Limits",
    "LocalChat",
    "Nodes",
    "RefusedError",
    "State",
    "admit",
    "client_tools",
    "memory_tools",
    "model_judge",
]


def __getattr__(name: str) -> Any:
    """The local model is imported when it is asked for, so that a fork can delete its folder."""
    if name != "LocalChat":
        raise AttributeError(name)
    from keepwell_agent.local.chat import LocalChat

    return LocalChat
