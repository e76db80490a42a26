"""The layout of pictures."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest

from provtrace.demo import campaign
from provtrace.writers.layout import Box, lay_out
from tests.graphs import record


def random_graph(seed, size, arrows):
    """It has cycles, loops, repeated arrows and unconnected parts."""
    pick = random.Random(seed).randrange
    boxes = [Box(64 + pick(200), (32, 44)[pick(2)]) for _ in range(size)]
    return boxes, [(pick(size), pick(size)) for _ in range(arrows)]


def gap(centre, box, point):
    """How far a point is outside a box. It is negative within."""
    return max(abs(point[0] - centre[0]) - box.width / 2, abs(point[1] - centre[1]) - box.height / 2)


@pytest.mark.parametrize(
    ("size", "arrows"), [(0, 0), (1, 2), (5, 12), (30, 20), (40, 60), (120, 0), (120, 400)]
)
def test_boxes_keep_apart_and_arrows_join_them(size, arrows):
    for seed in range(1 if size > 100 else 10):
        boxes, pairs = random_graph(seed, size, arrows)
        layout = lay_out(boxes, pairs, margin=10)
        placed = list(zip(layout.centres, boxes, strict=True))
        for (centre, box), (other, its) in combinations(placed, 2):
            assert gap(centre, Box(box.width + its.width, box.height + its.height), other) > 0
        for (source, target), route in zip(pairs, layout.routes, strict=True):
            assert abs(gap(*placed[source], route[0])) < 1
            assert abs(gap(*placed[target], route[-1])) < 1
        points = [*layout.centres, *(point for route in layout.routes for point in route)]
        assert all(0 < x < layout.width and 0 < y < layout.height for x, y in points)


def test_a_source_is_above_what_came_from_it():
    (_, result), (_, source) = lay_out([Box(64, 32)] * 2, [(0, 1)], margin=0).centres
    assert source < result


def test_threads_get_the_same_layout():
    graphs = [random_graph(seed, 30, 45) for seed in range(4)] * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda graph: lay_out(*graph, 0), graphs)) == [lay_out(*g, 0) for g in graphs]


def test_every_process_draws_the_same_picture(provtrace, sqlite):
    record(sqlite, *campaign())
    assert len({provtrace("export", "b346/pion-4.h5", "--format", "svg").stdout for _ in range(3)}) == 1
