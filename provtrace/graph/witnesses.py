"""Finds the old activities that alone tell something of an entity or agent that a pruning keeps.

A file's checksum or author may be known only from a step that merely read it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from provtrace.chunks import chunks
from provtrace.graph.copies import with_content
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Agent, Described, Entity, Step, encode
from provtrace.schema.records import summaries_of
from provtrace.schema.terms import term

_AT_ONCE = 1000

Fact = tuple[str, str, str]
"""Its group, its name and its value."""


class Witnesses:
    def __init__(self, graph: Graph, old: Collection[Uid]) -> None:
        self._graph, self._heard = graph, set[Uid]()
        self._witnesses: dict[Uid, dict[Fact, Uid]] = defaultdict(dict)
        for steps in self._steps_of(old):
            told = [(step, uid, facts) for step in steps for uid, facts in _told_by(step)]
            standing = self._standing({uid for _, uid, _ in told})
            for step, uid, facts in told:
                for fact in facts:
                    if fact[0] == "links" or fact in standing.get(uid, ()):
                        self._witnesses[uid].setdefault(fact, step.activity)

    def needed_for(self, kept: set[Uid]) -> set[Uid]:
        """One old activity for each fact of a kept node that no kept activity tells."""
        unheard = Kind.ACTIVITY.among(kept) - self._heard
        self._heard |= unheard
        for steps in self._steps_of(unheard) if self._witnesses else ():
            for step in steps:
                if any(
                    self._witnesses.get(end) for source, _, target in step.edges() for end in (source, target)
                ):
                    for uid, facts in _told_by(step):
                        for fact in facts:
                            self._witnesses.get(uid, {}).pop(fact, None)
        return {
            each for uid in kept & self._witnesses.keys() for each in self._witnesses[uid].values()
        } - kept

    def _steps_of(self, activities: Collection[Uid]) -> Iterator[Collection[Step]]:
        uids = sorted(self._graph.follow(activities, Label.PART_OF, reverse=True))
        return (self._graph.load(some, Step).values() for some in chunks(uids, _AT_ONCE))

    def _standing(self, uids: set[Uid]) -> dict[Uid, set[Fact]]:
        """The stored facts. A file's first sighting counts if it may be a copy, and its last if it has versions."""
        nodes = self._graph.load(uids, Described)
        sources = [
            node
            for node in nodes.values()
            if isinstance(node, Entity) and node.content and not node.is_generated
        ]
        made = with_content(self._graph, {file.content for file in sources}, generated=True)
        timed = {(file.uid, "seen") for file in sources if made.get(file.content)}
        timed |= {(uid, "last_seen") for versions in rewritten(self._graph, uids) for uid in versions}
        return {
            uid: {fact for fact in _facts(node) if fact[0] != "times" or (uid, fact[1]) in timed}
            for uid, node in nodes.items()
        }


def rewritten(graph: Graph, uids: Collection[Uid]) -> Iterator[list[Uid]]:
    """The versions at each URI that one of these entities shares with another."""
    for some in chunks(list(Kind.ENTITY.among(uids)), _AT_ONCE):
        uris = {uri for entity in graph.load(some, Entity).values() if (uri := entity.value("uri"))}
        at_each = graph.having([term(Kind.ENTITY, "uri", uri) for uri in uris])
        yield from (versions for versions in at_each.values() if len(versions) > 1)


def _told_by(step: Step) -> Iterator[tuple[Uid, set[Fact]]]:
    for summary in summaries_of(step):
        if isinstance(summary, Entity | Agent):
            yield summary.uid, _facts(summary)
    for source, label, target in step.links:
        yield source, {("links", label, target)}


def _facts(node: Described) -> set[Fact]:
    times = {("times", name, encode(getattr(node, name, None))) for name in ("seen", "last_seen")}
    groups = {"values": node.values, "attributes": node.attributes}
    return times | {
        (group, name, encode(value))
        for group, claims in groups.items()
        for name, (_, value) in claims.items()
        if (group, name) != ("values", "principal")  # each step says whom its own agent acted for
    }
