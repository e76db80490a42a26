"""template infer: sums up many runs as a template."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from provtrace.graph.order import in_order
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.graph.view import CachedGraph
from provtrace.questions.served import served
from provtrace.questions.templates.profiles import profiles_of
from provtrace.schema.identity import Uid
from provtrace.schema.plans import Outline, PlanStep


@dataclass
class _Seen:
    count: int = 0
    is_typed: bool = False
    after: Counter[str] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    parameters: Counter[str] = field(default_factory=Counter)
    outputs: set[str] = field(default_factory=set)


@served()
def infer_template(reading: Reading, name: str, selection: Selection) -> dict[str, Any]:
    criteria = criteria_for(reading, selection)
    return infer(reading.graph, criteria(reading.graph).activities, criteria.scenario).as_document(name)


def infer(graph: CachedGraph, activities: Collection[Uid], scenario: str | None = None) -> Outline:
    """One step for each type of activity, or each service where there is no type."""
    steps: dict[str, _Seen] = defaultdict(_Seen)
    for profile in profiles_of(graph, activities):
        seen = steps[name := profile.activity.step_name]
        seen.count += 1
        seen.is_typed |= bool(profile.activity.value("type"))
        seen.after.update({maker.step_name for maker in profile.after} - {name})
        seen.inputs.update(profile.inputs)
        seen.parameters.update(profile.parameters)
        seen.outputs |= profile.outputs

    def planned(name: str, seen: _Seen) -> PlanStep:
        after = Counter({other: count for other, count in seen.after.items() if other in steps})
        groups = after, seen.inputs, seen.parameters
        return PlanStep(
            type=name if seen.is_typed else None,
            service=None if seen.is_typed else name,
            after=sorted(after),
            inputs=sorted(seen.inputs),
            outputs=sorted(seen.outputs),
            parameters=sorted(seen.parameters),
            optional=sorted(
                {item for group in groups for item, count in group.items() if count < seen.count}
            ),
            count=seen.count,
        )

    order = in_order({name: seen.after for name, seen in steps.items()}, str)
    scenario = None if "*" in (scenario or "") else scenario
    return Outline("template", [(name, planned(name, steps[name])) for name in order], scenario=scenario)
