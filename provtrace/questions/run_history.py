"""The latest runs of a job or a scenario as a table, a page at a time."""

from collections import Counter

from provtrace.graph import relations
from provtrace.graph.latest import latest_activities
from provtrace.graph.paging import Window, page_of
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.selection_checks import criteria_for
from provtrace.questions.answers import Activity, Answer, describe
from provtrace.questions.scenario import no_scenario
from provtrace.questions.served import served
from provtrace.questions.table import Table, table_of
from provtrace.schema import nodes
from provtrace.schema.identity import Kind

_SAMPLED = 2000


class RunHistory(Answer):
    activities: list[Activity]
    table: Table
    """Of those activities, with the runs that have been superseded."""
    cursor: str | None


@served()
def run_history(reading: Reading, selection: Selection, size: int, after: str | None) -> RunHistory:
    graph, found = reading.graph, criteria_for(reading, selection)(reading.graph)
    page = page_of(found.listed(Kind.ACTIVITY), Window.of(size, after, "newest"))
    table = table_of(reading, (~relations.step_activity)(graph, page.places), Criteria(), superseded=True)
    return RunHistory(
        [*map(describe, graph.load(page.places, nodes.Activity).values())], table, page.next_cursor
    )


@served()
def recent_steps(reading: Reading, scenario: str) -> list[tuple[str, str]]:
    """The kinds of step among a scenario's latest activities, each as `type` or `service` and its name.

    Those that report results come first, and then those with parameters.
    """
    weights = Counter[tuple[str, str]]()
    for run in latest_activities(reading.graph, _SAMPLED, "scenario", scenario):
        step = "type" if run.value("type") else "service", run.step_name
        weights[step] = max(weights[step], 2 * bool(run.results) + bool(run.parameters))
    if not weights:
        raise no_scenario(scenario)
    return [step for step, _ in weights.most_common()]
