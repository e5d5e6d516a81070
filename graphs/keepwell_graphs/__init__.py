"""The wired graphs, and the ways in: an app, the server and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keepwell_graphs.api import build_api
    from keepwell_graphs.graph import build_graph
    from keepwell_graphs.store import KeepwellStore
    from keepwell_graphs.upkeep import build_upkeep, start_upkeep

__all__ = ["KeepwellStore", "build_api", "build_graph", "build_upkeep", "start_upkeep"]


def __getattr__(name: str) -> Any:
    """LangGraph takes a second to import, and most commands do without it."""
    if name not in __all__:
        raise AttributeError(name)
    module = "store" if name == "KeepwellStore" else name.partition("_")[2]
    return getattr(import_module(f"{__name__}.{module}"), name)
