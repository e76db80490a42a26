"""show: one node with its neighbours."""

from functools import partial
from typing import Any

from msgspec.structs import asdict, fields

from provtrace.errors import UsageError
from provtrace.graph import calls
from provtrace.graph.lists import doubts_of, list_of
from provtrace.graph.neighbours import NEIGHBOURS
from provtrace.graph.plans import template_steps_of
from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference, resolve_one
from provtrace.graph.versions.nodes import as_it_stands
from provtrace.graph.versions.writes import is_version
from provtrace.questions.answers import Activity, Agent, Answer, Entity, Node, describe
from provtrace.questions.extent import Extent, front_of
from provtrace.questions.paged import Again, Nodes
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.terms import VERSIONED

_CALL_TREE_VISITS = 5000


class Call(Activity, kw_only=True, tag="activity"):
    """An activity in a call tree."""

    depth: int
    alias: str | None
    """The caller's name for this call."""


class TemplateStep(Answer):
    """A step of a template that an activity is a run of."""

    template: str
    step: str


class ShownEntity(Entity, kw_only=True, tag="entity"):
    """An entity with its neighbours."""

    generated_by: Nodes[Activity]
    was_derived_from: Nodes[Entity]
    was_attributed_to: Nodes[Agent]
    copy_candidates: Nodes[Entity]  # type: ignore[assignment]
    """The files that were made earlier with the same content."""
    inferred_copies: Nodes[Entity]
    was_setup_of: Nodes[Activity]
    was_used_by: Nodes[Activity]
    has_readers_of_all: bool = False
    """Whether those two lists cover all its versions, as they do unless one version was asked for."""
    remarks: list[str] = []

    def warnings(self) -> list[str]:
        return [text for text in super().warnings() if not text.startswith("not followed")]


class ShownActivity(Activity, kw_only=True, tag="activity"):
    """An activity with its neighbours."""

    used: Nodes[Entity]
    generated: Nodes[Entity]
    agents: Nodes[Agent]
    setups: Nodes[Entity]
    callers: Nodes[Activity]
    callees: Nodes[Activity]
    submitted_jobs: Nodes[Activity]
    """The scheduler's records of the job that it submitted."""
    submitted_by: Nodes[Activity]
    """Of such a record: the step that submitted the job."""
    call_tree: Nodes[Call]
    """Its callers and theirs, itself and all that it called, depth first. No limit cuts it."""
    template_steps: list[TemplateStep]
    remarks: list[str] = []


class ShownAgent(Agent, kw_only=True, tag="agent"):
    """An agent with its neighbours."""

    principals: Nodes[Agent]
    delegates: Nodes[Agent]
    activities: Nodes[Activity]
    entities: Nodes[Entity]
    remarks: list[str] = []


Shown = ShownEntity | ShownActivity | ShownAgent

_SHOWN: dict[Kind, type[Shown]] = {
    Kind.ENTITY: ShownEntity,
    Kind.ACTIVITY: ShownActivity,
    Kind.AGENT: ShownAgent,
}


@served()
def show(reading: Reading, reference: Reference, extent: Extent) -> Shown:
    node = resolve_one(reading, reference)
    shown, values = _SHOWN[node.kind], asdict(describe(as_it_stands(reading.graph, node)))
    for field in fields(shown):
        if field.required and field.name in NEIGHBOURS:
            values[field.name] = neighbours(reading, node.uid, field.name, extent)
    if isinstance(node, nodes.Activity):
        values |= {"call_tree": call_tree(reading, node), "template_steps": template_steps(reading, node)}
    elif values.get("version") and not is_version(node.uid):
        values["has_readers_of_all"] = True
    return shown(**values)


@served()
def more_neighbours(reading: Reading, uid: Uid, relation: str, extent: Extent, size: int) -> Nodes[Node]:
    if not hasattr(NEIGHBOURS.get(relation), "listed"):
        raise UsageError(f"There is no relation {relation!r:.60}.")
    return neighbours(reading, uid, relation, extent, size)


@served()
def whole_call_tree(reading: Reading, uid: Uid, size: int = 0) -> Nodes[Call]:
    """Its order depends on all of it, so `size` changes nothing."""
    tree = calls.call_tree(reading.graph, uid) if uid.startswith(Kind.ACTIVITY) else []
    return Nodes.of([Call(**asdict(describe(c.activity)), depth=c.depth, alias=c.alias) for c in tree])


def neighbours(
    reading: Reading, uid: Uid, relation: str, extent: Extent, size: int | None = None
) -> Nodes[Any]:
    again = Again(more_neighbours.__name__, {"uid": uid, "relation": relation, "extent": extent})
    asked = reading.graph, NEIGHBOURS[relation], uid
    found = front_of(reading, list_of(*asked), extent, again, size)
    return found.doubting(doubts_of(*asked)) if reading.graph.has_any(VERSIONED) else found


def call_tree(reading: Reading, activity: nodes.Activity) -> Nodes[Call]:
    """A large one is left until it is read."""
    tree = reading.graph.meter.attempt(_CALL_TREE_VISITS, partial(whole_call_tree, reading, activity.uid))
    return tree or Nodes([], [], None, again=Again(whole_call_tree.__name__, {"uid": activity.uid}))


def template_steps(reading: Reading, activity: nodes.Activity) -> list[TemplateStep]:
    return [TemplateStep(plan.id, step) for plan, step in template_steps_of(activity, reading.plans)]
