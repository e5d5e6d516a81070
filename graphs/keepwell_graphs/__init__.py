"""The wired graphs, and the ways in: an app, the server and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from keepwell_graphs.graph import build_graph

__all__ = ["build_graph"]


def __getattr__(name: str) -> Any:
    """LangGraph takes a second to import, and most commands do without it."""
    if name not in __all__:
        raise AttributeError(name)
    from keepwell_graphs.graph import build_graph

    return build_graph
