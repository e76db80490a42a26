"""Places runs and versions along a line of time. Positions are percentages of its width."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from provtrace.questions.answers import Activity, Entity

_THINNEST = 0.4


class Bar(NamedTuple):
    node: Activity | Entity
    left: float
    width: float


class Timeline(NamedTuple):
    lanes: dict[str, list[Bar]]
    begin: datetime
    end: datetime


def lanes_for(activities: Sequence[Activity]) -> Timeline | None:
    """A lane for each kind of step. Runs with no time are left out."""
    return _placed(
        [(run, sorted(filter(None, (run.start_date, run.end_date)))) for run in reversed(activities)]
    )


def marks_for(versions: Sequence[Entity]) -> Timeline | None:
    return _placed([(each, [each.time] if each.time else []) for each in reversed(versions)])


def _placed(nodes: Sequence[tuple[Activity | Entity, list[datetime]]]) -> Timeline | None:
    if not (timed := [(node, times) for node, times in nodes if times]):
        return None
    begin, end = min(times[0] for _, times in timed), max(times[-1] for _, times in timed)

    def share(span: timedelta) -> float:
        return round((100 - _THINNEST) * (span / max(end - begin, timedelta.resolution)), 2)

    lanes = defaultdict(list)
    for node, times in timed:
        is_open = isinstance(node, Activity) and node.status == "running" and not node.end_date
        width = max(_THINNEST, share((end if is_open else times[-1]) - times[0]))
        lanes[getattr(node, "step_name", "")].append(Bar(node, share(times[0] - begin), width))
    return Timeline(lanes, begin, end)
