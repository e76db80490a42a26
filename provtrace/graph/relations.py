"""PROV's relations in both directions, each as a `Question`."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from provtrace.graph.lists import NodeList
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Described
from provtrace.store import Ends, Index

_TO_AGENTS = (Label.ASSOCIATED_WITH, Label.DONE_FOR, Label.ATTRIBUTED_TO, Label.ACTED_FOR)


@dataclass(frozen=True)
class Hop:
    """Along edges with any of some labels. `~hop` is the way back."""

    labels: tuple[Label, ...]
    reverse: bool = False

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        return graph.follow(uids, *self.labels, reverse=self.reverse)

    def __invert__(self) -> "Hop":
        return Hop(self.labels, not self.reverse)

    def of_each(self, graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Uid]]:
        return graph.edges(uids, self.labels, self.reverse)

    def indexes(self, uid: Uid) -> list[Index]:
        return [Ends(uid, label, self.reverse) for label in self.labels]

    def listed(self, graph: Graph, uid: Uid) -> NodeList:
        """Agents have no time, and no index has them by id."""
        leads_to_agents = self.labels[0] in ((Label.ACTED_FOR,) if self.reverse else _TO_AGENTS)
        return NodeList(graph, partial(self, graph, [uid]), () if leads_to_agents else self.indexes(uid))


def along(*labels: Label) -> Hop:
    return Hop(labels)


@dataclass(frozen=True)
class Latest:
    """The node that a summary names under a key, unless it has been removed."""

    key: str

    def __call__(self, graph: Graph, uids: Collection[Uid]) -> set[Uid]:
        named = {node.value(self.key) for node in graph.load(uids, Described).values()} - {None}
        return set(graph.load(named, Described))


generations = along(Label.WRITTEN_BY, Label.PAIRED_BY)
step_inputs = along(Label.READ)
step_setups = along(Label.NEEDED)
step_needs = along(Label.READ, Label.NEEDED)
step_activity = along(Label.PART_OF)

generators = along(Label.GENERATED_BY)
used = along(Label.USED)
setups = along(Label.RELIED_ON)
needs = along(Label.USED, Label.RELIED_ON)
callers = along(Label.CALLED_BY)
associates = along(Label.ASSOCIATED_WITH, Label.DONE_FOR)
authors = along(Label.ATTRIBUTED_TO)
principals = along(Label.ACTED_FOR)

latest_generator = Latest("generator")
latest_principal = Latest("principal")
