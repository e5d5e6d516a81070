"""Where entities go in a picture: dependants on the left, what they need on the right."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import fmean

import networkx as nx

from keepwell_memory import Relation

MOST_EDGES = 80
BOX_WIDTH = 160
BOX_HEIGHT = 30
COLUMN = 230
ROW = 44
LANE = 12

Point = tuple[float, float]


@dataclass(frozen=True)
class Picture:
    boxes: dict[str, Point]
    arrows: list[tuple[Relation, str]]
    """Each relation that is drawn, with its SVG path."""
    width: int
    height: int
    left_out: int
    box: tuple[int, int] = (BOX_WIDTH, BOX_HEIGHT)


def lay_out(edges: Sequence[Relation]) -> Picture:
    drawn = edges[:MOST_EDGES]
    graph: nx.DiGraph[str] = nx.DiGraph((edge.subject, edge.object) for edge in drawn)
    acyclic = nx.condensation(graph)  # The entities of a cycle share a column.
    columns: list[list[Hashable]] = [
        [*sorted(name for part in generation for name in acyclic.nodes[part]["members"])]
        for generation in nx.topological_generations(acyclic)
    ]
    depth = {name: n for n, column in enumerate(columns) for name in column}
    # An arrow gets a lane in each column that it crosses, or it would seem to leave a box there.
    routes: dict[tuple[str, str], list[Hashable]] = {}
    for start, end in graph.edges:
        lanes = [(end, n) for n in range(depth[start] + 1, depth[end])]
        routes[start, end] = [start, *lanes, end]
        for lane in lanes:
            crossed = columns[lane[1]]
            if lane not in crossed:
                crossed.append(lane)
    at, height = _place(columns, list(routes.values()))
    arrows = []
    for edge in drawn:
        stops = routes[edge.subject, edge.object]
        arrows.append((edge, _path([at[stop] for stop in stops])))
    return Picture(
        boxes={name: (at[name][0], at[name][1] - BOX_HEIGHT / 2) for name in graph},
        arrows=arrows,
        width=len(columns) * COLUMN - 30,
        height=height,
        left_out=len(edges) - len(drawn),
    )


def _place(
    columns: list[list[Hashable]], routes: list[list[Hashable]]
) -> tuple[dict[Hashable, Point], int]:
    """The middle of each box's or lane's left side, and the picture's height."""

    def size(stop: Hashable) -> int:
        return ROW if isinstance(stop, str) else LANE

    height = max((sum(map(size, column)) for column in columns), default=0)
    at: dict[Hashable, Point] = {}
    steps: nx.DiGraph[Hashable] = nx.DiGraph(step for route in routes for step in pairwise(route))

    def level(stop: Hashable) -> float:
        """The mean height of a stop's dependants. Level with them, few arrows cross."""
        heights = [at[dependant][1] for dependant in steps.pred[stop] if dependant in at]
        return fmean(heights) if heights else 0

    for n, column in enumerate(columns):
        column.sort(key=level)
        stretch = height / sum(map(size, column))
        for stop, bottom in zip(column, accumulate(map(size, column)), strict=True):
            at[stop] = n * COLUMN + 2, round((bottom - size(stop) / 2) * stretch)
    return at, height


def _path(stops: list[Point]) -> str:
    """An SVG path that curves from each stop to the next."""
    parts = []
    for (left, y1), (right, y2) in pairwise(stops):
        x1 = left + BOX_WIDTH
        if right > left:
            x2, lead = right, -35
        else:  # Within a column, the arrow loops back to the right side.
            x2, lead = x1, 35
        parts.append(f"{x1},{y1} C{x1 + 35},{y1} {x2 + lead},{y2} {x2},{y2}")
    return "M" + " L".join(parts)
