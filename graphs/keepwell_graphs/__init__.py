"""The wired graphs, and the ways in: an app, the server and the command line."""

from keepwell_graphs.graph import build_graph

__all__ = ["build_graph"]
