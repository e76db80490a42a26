"""Links runs to templates and workflows. This is done on reading, so either may arrive first."""

from collections.abc import Collection, Iterator

from provtrace.errors import UnknownName
from provtrace.graph.order import in_order
from provtrace.graph.selection import Criteria
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Plan
from provtrace.schema.terms import Span


def all_plans(graph: Graph) -> list[Plan]:
    return sorted(graph.scan(Span.of(Kind.PLAN), Plan), key=lambda plan: plan.id)


def plan_named(graph: Graph, name: str) -> Plan:
    if not (found := graph.load([uid := Kind.PLAN.uid(name)], Plan)):
        problem = f"There is no template or workflow named {name!r:.200}."
        raise UnknownName(problem, name, [Kind.PLAN], "See: provtrace template")
    return found[uid]


def steps_in_order(plan: Plan) -> list[str]:
    names = [name for name, _ in plan.outline.steps]
    return in_order({name: plan.outline.before(name) for name in names}, names.index)


def is_run_of(activity: Activity, plan: Plan, name: str) -> bool:
    """Whether its type and service are the step's. An activity with no type is matched by service alone."""
    step, type = plan.outline.step(name), activity.value("type")
    if plan.outline.scenario not in (None, activity.scenario):
        return False
    if not (step.type or step.service):
        return name in (type, activity.service)
    return step.service in (None, activity.service) and (
        step.type in (None, type) or (not type and bool(step.service))
    )


def refinements(among: list[Plan], workflow: Plan, name: str) -> list[tuple[Plan, str]]:
    templates = [plan for plan in among if plan.outline.refines == workflow.id]
    return [
        (plan, own) for plan in templates for own, step in plan.outline.steps if (step.refines or own) == name
    ]


def runs_of(graph: Graph, plan: Plan, name: str) -> set[Uid]:
    """The activities of a template's step, or of all the template steps that refine a workflow's."""
    if plan.outline.layer == "workflow":
        return set().union(
            *(runs_of(graph, *refined) for refined in refinements(all_plans(graph), plan, name))
        )
    step, scenario = plan.outline.step(name), plan.outline.scenario
    if step.service:
        searches = [Criteria(service=step.service, scenario=scenario)]
    else:
        searches = [Criteria(type=step.type or name, scenario=scenario)]
        searches += [] if step.type else [Criteria(service=name, scenario=scenario)]
    found = graph.load(set().union(*(search(graph).activities for search in searches)), Activity)
    return {uid for uid, activity in found.items() if is_run_of(activity, plan, name)}


def template_steps_of(activity: Activity, among: list[Plan]) -> list[tuple[Plan, str]]:
    templates = (plan for plan in among if plan.outline.layer == "template")
    return [
        (plan, name)
        for plan in templates
        for name, _ in plan.outline.steps
        if is_run_of(activity, plan, name)
    ]


def steps_depending_on(graph: Graph, parameters: Collection[str]) -> Iterator[tuple[Plan, str]]:
    """The template steps that take any of these parameters, and the steps after them."""
    for plan in all_plans(graph) if parameters else ():
        touched: set[str] = set()
        for name in steps_in_order(plan) if plan.outline.layer == "template" else ():
            step = plan.outline.step(name)
            if set(parameters) & set(step.parameters) or touched & plan.outline.before(name):
                touched.add(name)
                yield plan, name
