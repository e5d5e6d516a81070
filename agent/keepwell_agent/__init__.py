"""The parts of the agent: its state, context, nodes, tools and window."""

from keepwell_agent.context import Context
from keepwell_agent.errors import RefusedError
from keepwell_agent.local.chat import LocalChat
from keepwell_agent.nodes import Nodes
from keepwell_agent.state import InputState, State
from keepwell_agent.tools import memory_tools
from keepwell_agent.turn.ownership import admit
from keepwell_agent.window import Limits

__all__ = [
    "Context",
    "InputState",
    "Limits",
    "LocalChat",
    "Nodes",
    "RefusedError",
    "State",
    "admit",
    "memory_tools",
]
