"""PROV's relations in both directions, each as a `Question`."""

from collections.abc import Collection
from dataclasses import dataclass

from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described


@dataclass(frozen=True)
class Hop:
    labels: tuple[Label, ...]
    reverse: bool = False

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        return graph.follow(uids, *self.labels, reverse=self.reverse)


@dataclass(frozen=True)
class Route:
    """Hops taken one after another. `~route` is the way back."""

    hops: tuple[Hop, ...]

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        for hop in self.hops:
            uids = hop(graph, uids)
        return set(uids)

    def __add__(self, other: "Route") -> "Route":
        return Route(self.hops + other.hops)

    def __invert__(self) -> "Route":
        return Route(tuple(Hop(hop.labels, not hop.reverse) for hop in reversed(self.hops)))


def along(*labels: Label) -> Route:
    return Route((Hop(labels),))


@dataclass(frozen=True)
class Latest:
    """The node that a summary names under a key."""

    key: str

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        return {node.value(self.key) for node in graph.load(uids, Described).values()} - {None}


generations = along(Label.WRITTEN_BY, Label.PAIRED_BY)
step_inputs = along(Label.READ)
step_setups = along(Label.NEEDED)
step_activity = along(Label.PART_OF)

generators = along(Label.GENERATED_BY)
used = along(Label.USED)
setups = along(Label.RELIED_ON)
callers = along(Label.CALLED_BY)
associates = along(Label.ASSOCIATED_WITH, Label.DONE_FOR)
authors = along(Label.ATTRIBUTED_TO)
principals = along(Label.ACTED_FOR)

latest_generator = Latest("generator")
latest_principal = Latest("principal")
