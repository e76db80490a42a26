"""Places boxes in layers and routes arrows between them, with graphlay. It sees sizes, and no text."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import graphlay

Point = tuple[float, float]

_OPTIONS = {
    "direction": "topbottom",
    "spacing": {
        "layer_gap": 30,
        "node_gap": 16,
        "dummy_gap": 12,
        "port_gap": 10,
        "stub": 8,
        "isolated_gap": 16,
    },
    "routing": {"style": "diagonal"},
    "effort": "fast",  # more removes few crossings, and takes five times as long on a dense graph
}


class Box(NamedTuple):
    width: float
    height: float


class Layout(NamedTuple):
    width: float
    height: float
    centres: list[Point]
    """Of each box, in the order given. The origin is at the top left."""
    routes: list[list[Point]]
    """The corners of each arrow, from its source's border to its target's."""


def lay_out(
    boxes: Sequence[Box], arrows: Sequence[tuple[int, int]], margin: float, slack: Collection[int] = ()
) -> Layout:
    """Arrows are pairs of indexes into `boxes`, and point upwards unless they close a cycle.

    Where not all can be short, those whose own indexes are in `slack` give way.
    """
    graph = graphlay.Graph()
    for box in boxes:
        graph.node(width=box.width, height=box.height)
    for n, (source, target) in enumerate(arrows):
        graph.edge(target, source, weight=0.5 if n in slack else 1)  # graphlay's edges point down
    placed = graphlay.layout(graph, options=_OPTIONS)
    low, high = placed.bounds["min"], placed.bounds["max"]

    def point(at: dict[str, float]) -> Point:
        return round(at["x"] - low["x"] + margin, 1), round(at["y"] - low["y"] + margin, 1)

    width, height = point(high)
    return Layout(
        width + margin,
        height + margin,
        [point(node["center"]) for node in placed.nodes],
        [[*map(point, reversed(edge["points"]))] for edge in placed.edges],
    )
