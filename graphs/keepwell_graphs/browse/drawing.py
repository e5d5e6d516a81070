"""Where entities go in a picture: dependants on the left, what they need on the right."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx

from keepwell_memory import Relation

MOST_EDGES = 80
BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW = 160, 30, 230, 44


@dataclass(frozen=True)
class Picture:
    boxes: dict[str, tuple[float, float]]
    arrows: list[tuple[Relation, str]]
    """Each with its SVG path."""
    width: int
    height: int
    left_out: int
    box: tuple[int, int] = (BOX_WIDTH, BOX_HEIGHT)


def lay_out(edges: Sequence[Relation]) -> Picture:
    drawn = edges[:MOST_EDGES]
    graph: nx.DiGraph[str] = nx.DiGraph((edge.subject, edge.object) for edge in drawn)
    acyclic = nx.condensation(graph)  # The entities of a cycle share a column.
    columns = [
        sorted(name for part in generation for name in acyclic.nodes[part]["members"])
        for generation in nx.topological_generations(acyclic)
    ]
    rows, boxes = max(map(len, columns), default=0), dict[str, tuple[float, float]]()
    for n, column in enumerate(columns):
        # Level with its dependants, so that few arrows cross.
        above = {name: [boxes[d][1] for d in graph.pred[name] if d in boxes] for name in column}
        column.sort(key=lambda name: sum(above[name]) / (len(above[name]) or 1))
        for row, name in enumerate(column):
            boxes[name] = n * COLUMN + 2, (row + 0.5) * rows / len(column) * ROW - BOX_HEIGHT / 2
    arrows = [(edge, _curve(boxes[edge.subject], boxes[edge.object])) for edge in drawn]
    return Picture(boxes, arrows, len(columns) * COLUMN - 30, rows * ROW, len(edges) - len(drawn))


def _curve(start: tuple[float, float], end: tuple[float, float]) -> str:
    x1, y1, y2 = start[0] + BOX_WIDTH, start[1] + BOX_HEIGHT / 2, end[1] + BOX_HEIGHT / 2
    x2, lead = (end[0], -35) if end[0] > start[0] else (x1, 35)
    return f"M{x1},{y1:.0f} C{x1 + 35},{y1:.0f} {x2 + lead},{y2:.0f} {x2},{y2:.0f}"
