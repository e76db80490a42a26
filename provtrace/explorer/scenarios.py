"""A scenario's page: its layers, and a timeline."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from starlette.responses import Response

from provtrace.explorer.visit import Visit
from provtrace.questions.answers import Activity
from provtrace.writers import drawing

_LANES = 30


class Bar(NamedTuple):
    activity: Activity
    left: float
    width: float
    """Both as percentages."""


def scenario(visit: Visit) -> Response:
    summary = visit.library.scenario(name := visit.text("id"))
    timed = [(activity, times) for activity in reversed(summary.activities) if (times := _times(activity))]
    begin = min((times[0] for _, times in timed), default=None)
    end = max((times[-1] for _, times in timed), default=None)
    lanes = _lanes(timed, begin, end) if begin and end else {}
    return visit.page(
        "scenario",
        name=name,
        total=summary.total,
        activities=summary.activities,
        layers=[(layer, drawing.inline(layer.sketch)) for layer in summary.layers],
        lanes=[*lanes.items()][:_LANES],
        hidden_lanes=max(0, len(lanes) - _LANES),
        untimed=len(summary.activities) - len(timed),
        begin=begin,
        end=end,
    )


def _times(activity: Activity) -> list[datetime]:
    return sorted(filter(None, (activity.start_date, activity.end_date)))


def _lanes(
    timed: list[tuple[Activity, list[datetime]]], begin: datetime, end: datetime
) -> dict[str, list[Bar]]:
    lanes, whole = defaultdict(list), max(end - begin, timedelta.resolution)
    for activity, times in timed:
        stop = end if activity.status == "running" and not activity.end_date else times[-1]
        left, width = 99.6 * ((times[0] - begin) / whole), max(0.4, 99.6 * ((stop - times[0]) / whole))
        lanes[activity.step_name].append(Bar(activity, round(left, 2), round(width, 2)))
    return lanes
