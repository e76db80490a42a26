"""show: one node with its neighbours."""

from msgspec.structs import asdict, fields

from provtrace.graph import calls
from provtrace.graph.neighbours import NEIGHBOURS
from provtrace.graph.plans import template_steps_of
from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference, resolve_one
from provtrace.questions.answers import Activity, Agent, Answer, Entity, describe
from provtrace.questions.paged import Nodes, by_id
from provtrace.questions.served import served
from provtrace.schema import nodes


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
    remarks: list[str] = []

    def warnings(self) -> list[str]:
        return super(Entity, self).warnings()


class ShownActivity(Activity, kw_only=True, tag="activity"):
    """An activity with its neighbours."""

    used: Nodes[Entity]
    generated: Nodes[Entity]
    agents: Nodes[Agent]
    setups: Nodes[Entity]
    call_tree: list[Call]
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

_SHOWN: dict[type, type[Shown]] = {
    nodes.Entity: ShownEntity,
    nodes.Activity: ShownActivity,
    nodes.Agent: ShownAgent,
}


@served()
def show(reading: Reading, reference: Reference) -> Shown:
    node = resolve_one(reading, reference)
    shown, values = _SHOWN[type(node)], asdict(describe(node))
    for field in fields(shown):
        if field.required and field.name in NEIGHBOURS:
            values[field.name] = by_id(reading, NEIGHBOURS[field.name](reading.graph, [node.uid]))
    if isinstance(node, nodes.Activity):
        values |= {"call_tree": call_tree(reading, node), "template_steps": template_steps(reading, node)}
    return shown(**values)


def call_tree(reading: Reading, activity: nodes.Activity) -> list[Call]:
    tree = calls.call_tree(reading.graph, activity.uid)
    return [Call(**asdict(describe(call.activity)), depth=call.depth, alias=call.alias) for call in tree]


def template_steps(reading: Reading, activity: nodes.Activity) -> list[TemplateStep]:
    return [TemplateStep(plan.id, step) for plan, step in template_steps_of(activity, reading.plans)]
