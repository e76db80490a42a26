"""A lineage as PROV draws it: entities, activities and agents, and the relations among them."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from provtrace.errors import UsageError
from provtrace.graph.copies import originals
from provtrace.graph.relations import step_activity
from provtrace.graph.steps import load_steps
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid

COPY_OF = "inferredCopyOf"

Relation = tuple[Uid, str, Uid]


class Picture(NamedTuple):
    nodes: set[Uid]
    edges: set[Relation]
    steps: set[Uid]


def picture(graph: Graph, start: Collection[Uid], walks: Iterable[Walk], limit: int) -> Picture:
    nodes = set(start)
    steps = (~step_activity)(graph, Kind.ACTIVITY.among(nodes))
    for walk in walks:
        lineage = walk(graph, start)
        nodes |= lineage.entities
        steps |= lineage.steps
    if len(nodes) + len(steps) > limit:
        raise UsageError(
            f"This lineage has over {limit:,} entities and steps, too many to draw. Give a depth."
        )
    return picture_of(graph, nodes, steps)


def picture_of(graph: Graph, nodes: set[Uid], steps: Collection[Uid]) -> Picture:
    """Derivations that follow from a use and a generation are left implicit, so edges stay linear."""
    nodes = set(nodes)
    edges: set[Relation] = set()
    for each in load_steps(graph, steps):
        step, activity, chain = each.step, each.activity, each.agents
        nodes |= {activity.uid, *chain}
        edges.add((activity.uid, Label.ASSOCIATED_WITH, chain[0]))
        edges |= {(agent, Label.ACTED_FOR, principal) for agent, principal in pairwise(chain)}
        edges |= {(activity.uid, Label.USED, port.entity) for port in step.inputs}
        edges |= {(activity.uid, Label.RELIED_ON, port.entity) for port in step.setups}
        for port in step.outputs:
            edges.add((port.entity, Label.GENERATED_BY, activity.uid))
    derived = graph.edges(Kind.ENTITY.among(nodes), (Label.MADE_FROM,))
    edges |= {
        (entity, Label.DERIVED_FROM, source) for entity, sources in derived.items() for source in sources
    }
    for entity, authors in graph.edges(Kind.ENTITY.among(nodes), (Label.ATTRIBUTED_TO,)).items():
        nodes.update(authors)
        edges |= {(entity, Label.ATTRIBUTED_TO, author) for author in authors}
    edges |= {(copy, COPY_OF, file.uid) for copy, files in originals(graph, nodes).items() for file in files}
    return Picture(nodes, {edge for edge in edges if edge[0] in nodes and edge[2] in nodes}, set(steps))
