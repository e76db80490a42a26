"""What a record says of each entity, activity, agent and scenario that it mentions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from provtrace.schema.facts import envelope_of, read_message
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Description, Entity, Node, Scenario, Statement, Step, Summary


def summaries_of(node: Node) -> Sequence[Summary]:
    """A summary is the merge of these, over all the records in a store. Other nodes give none."""
    match node:
        case Step() if node.summaries is None:
            return cast(list[Summary], read_message(envelope_of(node), node.zone)[:-1])
        case Step():
            return node.summaries or ()
        case Statement():
            ends = (Entity(Kind.ENTITY.uid(id), id) for pair in node.derivations for id in pair)
            return [Scenario.named(node.scenario), *ends]
        case Description():
            return [*node.summaries, *([Scenario.named(node.scenario)] if node.scenario else [])]
    return ()


def with_summaries(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from summaries_of(node)
        yield node
