"""A scenario's page: its layers, and a timeline."""

from collections import Counter, defaultdict
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import Response

from provtrace.errors import ProvtraceError
from provtrace.explorer.visit import Visit
from provtrace.graph import latest as overview
from provtrace.graph import plans as layers
from provtrace.questions import sketch as folding
from provtrace.questions.templates.infer import infer
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Activity
from provtrace.schema.plans import Outline
from provtrace.schema.terms import Span
from provtrace.schema.times import Time
from provtrace.writers import drawing

_ACTIVITIES = 4000
_LANES = 30


class Layer(NamedTuple):
    name: str
    outline: Outline
    drawing: Markup
    remarks: list[str]


class Bar(NamedTuple):
    activity: Activity
    left: float
    width: float
    """Both as percentages."""


def scenario(visit: Visit) -> Response:
    name = visit.text("id")
    if not (total := visit.graph.store.count(Span.of(Kind.ACTIVITY, "scenario", name))):
        raise ProvtraceError(f"No activity is recorded in the scenario {name!r:.200}.")
    activities = overview.latest_activities(visit.graph, _ACTIVITIES, "scenario", name)
    timed = [(activity, interval) for activity in reversed(activities) if (interval := activity.interval)]
    begin = min((start for _, (start, _) in timed), default=0)
    end = max((stop or start for _, (start, stop) in timed), default=0)
    lanes = _lanes(timed, begin, end)
    return visit.page(
        "scenario",
        activities,
        name=name,
        total=total,
        activities=activities,
        layers=_layers(visit, activities),
        lanes=[*lanes.items()][:_LANES],
        hidden_lanes=max(0, len(lanes) - _LANES),
        untimed=len(activities) - len(timed),
        begin=begin,
        end=end,
    )


def _layers(visit: Visit, activities: list[Activity]) -> list[Layer]:
    """The templates that these are runs of, under their workflows, or else one that is inferred."""
    plans = {plan.id: plan for plan in visit.reading.plans}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for activity in activities:
        for plan, step in layers.template_steps_of(activity, visit.reading.plans):
            if plan.outline.refines in plans:
                counts[plan.outline.refines][plan.outline.step(step).refines or step] += 1
            counts[plan.id][step] += 1
    outlines = {name: plans[name].outline for name in counts}
    if not outlines:
        outlines[""] = infer(visit.graph, [activity.uid for activity in activities])
        counts[""] = Counter({name: step.count or 0 for name, step in outlines[""].steps})
    sketches = {name: folding.sketch_of_plan(outline, counts[name]) for name, outline in outlines.items()}
    return [Layer(name, outlines[name], drawing.inline(s), s.remarks) for name, s in sketches.items()]


def _lanes(
    timed: list[tuple[Activity, tuple[Time, Time | None]]], begin: Time, end: Time
) -> dict[str, list[Bar]]:
    lanes, scale = defaultdict(list), 99.6 / max(end - begin, 1)
    for activity, (start, stop) in timed:
        width = max(0.4, ((end if stop is None else stop) - start) * scale)
        lanes[activity.step_name].append(Bar(activity, round((start - begin) * scale, 2), round(width, 2)))
    return lanes
