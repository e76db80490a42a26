"""A lineage as PROV draws it: entities, activities and agents, and the relations among them."""

from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from provtrace.errors import UsageError
from provtrace.graph.ports import copies_among, with_versions
from provtrace.graph.relations import along, associates, step_activity
from provtrace.graph.steps import load_steps
from provtrace.graph.versions.rule import Doubt, Links, joined, kept_by, standing, writes_of
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import DEPENDENCE, Label
from provtrace.schema.identity import Kind, Uid

COPY_OF = "inferredCopyOf"
MAY_HAVE_USED = "mayHaveUsed"
REVISION_OF = "wasRevisionOf"

_HUB = 2000
_AROUND = {
    Kind.ENTITY: {
        False: [along(Label.GENERATED_BY)],
        True: [~along(Label.USED), ~along(Label.RELIED_ON)],
    },
    Kind.ACTIVITY: {
        False: [along(Label.USED), along(Label.RELIED_ON)],
        True: [~along(Label.GENERATED_BY)],
    },
    Kind.AGENT: {
        False: [along(Label.ACTED_FOR)],
        True: [~associates, ~along(Label.ATTRIBUTED_TO)],
    },
}
"""The relations that lead from each kind of node, upstream and downstream."""

Relation = tuple[Uid, str, Uid]


class Picture(NamedTuple):
    nodes: set[Uid]
    edges: set[Relation]
    steps: set[Uid]
    is_whole: bool = True
    doubts: Mapping[Uid, Doubt] = {}


class TooLarge(UsageError):
    """A lineage with more nodes than may be drawn."""


def picture(graph: Graph, start: Uid, walks: list[Walk], limit: int, also: Collection[Uid] = ()) -> Picture:
    """An entity is drawn as its current version, unless the picture is of all that has come of it."""
    if not (walks[0].flow.all_versions or all(walk.downstream for walk in walks)):
        starts = standing(graph, [start])[start]
    else:
        starts = {name_of(start) if walks[0].flow.all_versions else start: None, **dict.fromkeys(also)}
    nodes, steps, doubts = set(starts), set[Uid](), list[Links]()
    for walk in walks:
        lineage = walk(graph, starts, including=True)
        nodes |= lineage.entities - (lineage.seeds.keys() - starts.keys())
        steps |= lineage.steps
        doubts.append({uid: lineage.doubts.get(uid) for uid in lineage.entities | lineage.activities})
    if len(nodes) + len(steps) > limit:
        raise TooLarge(
            f"This lineage has over {limit:,} entities and steps, too many to draw. Give a smaller depth, or list it."
        )
    return picture_of(graph, nodes, steps)._replace(doubts=joined(doubts))


def is_hub(graph: Graph, uid: Uid, directions: Iterable[bool]) -> bool:
    """Whether it has thousands of neighbours or of steps."""
    hops = [~step_activity, *(hop for way in directions for hop in _AROUND[Kind(uid[:3])][way])]
    return any(graph.store.count(index, _HUB + 1) > _HUB for hop in hops for index in hop.indexes(uid))


def may_exceed(graph: Graph, uids: Collection[Uid], directions: Iterable[bool], limit: int) -> bool:
    """Whether their lineage has so many nodes, going by the engine's quick walk through every version."""
    start = {*uids, *(~step_activity)(graph, Kind.ACTIVITY.among(uids))}
    return sum(len(graph.store.reach(start, DEPENDENCE, way, limit)) for way in directions) >= limit


def neighbourhood(graph: Graph, uid: Uid, directions: Iterable[bool], limit: int) -> Picture:
    """The node with the latest so many of each kind of neighbour."""
    edges, is_whole = set[Relation](), True
    for hop in (hop for way in directions for hop in _AROUND[Kind(uid[:3])][way]):
        hits, label = graph.hits(hop.indexes(uid), limit + 1), hop.labels[0]
        is_whole &= len(hits) <= limit
        edges |= {(hit.uid, label, uid) if hop.reverse else (uid, label, hit.uid) for hit in hits[:limit]}
    return Picture({uid, *(end for edge in edges for end in edge[::2])}, edges, set(), is_whole)


def picture_of(graph: Graph, nodes: set[Uid], steps: Collection[Uid]) -> Picture:
    """Derivations that follow from a use and a generation are left implicit, so edges stay linear."""
    nodes = set(nodes)
    edges: set[Relation] = set()
    for each in with_versions(graph, load_steps(graph, steps), nodes):
        step, activity, chain = each.step, each.activity, each.agents
        nodes |= {activity.uid, *chain}
        edges |= {(activity.uid, Label.ASSOCIATED_WITH, agent) for agent in chain[:1]}
        edges |= {(agent, Label.ACTED_FOR, principal) for agent, principal in pairwise(chain)}
        for label, ports in (Label.USED, step.inputs), (Label.RELIED_ON, step.setups):
            edges |= {
                (activity.uid, MAY_HAVE_USED if getattr(p, "doubt", None) else label, p.entity) for p in ports
            }
        for port in step.outputs:
            edges.add((port.entity, Label.GENERATED_BY, activity.uid))
            edges |= {(port.entity, Label.DERIVED_FROM, source) for source in port.derived_from}
    derived = graph.edges(Kind.ENTITY.among(nodes), (Label.MADE_FROM,))
    edges |= {
        (entity, Label.DERIVED_FROM, source) for entity, sources in derived.items() for source in sources
    }
    for uid, found in writes_of(graph, nodes).items():
        edges |= {(uid, REVISION_OF, earlier) for earlier in kept_by(*found)}
    for entity, authors in graph.edges(Kind.ENTITY.among(nodes), (Label.ATTRIBUTED_TO,)).items():
        nodes.update(authors)
        edges |= {(entity, Label.ATTRIBUTED_TO, author) for author in authors}
    edges |= {(copy, COPY_OF, original) for copy, original, _ in copies_among(graph, nodes)}
    return Picture(nodes, {edge for edge in edges if edge[0] in nodes and edge[2] in nodes}, set(steps))
