"""The runs that read affected data and made nothing, such as tests. Each is done when its like has read clean data."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import takewhile

from provtrace.graph.calls import callees
from provtrace.graph.flow import Flow
from provtrace.graph.steps import load_steps
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.versions.periods import periods_of
from provtrace.graph.versions.places import succession
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Status


class Checks:
    def __init__(self, graph: Graph, touched: Lineage, subgraph: Subgraph, replaced: dict[Uid, Uid]) -> None:
        """`replaced` has the affected versions that no longer stand, each with what stands in its place."""
        self._graph, self._touched = graph, touched
        steps = load_steps(graph, touched.steps)
        makers = {each.activity.uid for each in steps if each.step.outputs}
        makers |= callees.of_each(graph, touched.activities - makers).keys()  # their calls did the work
        idle = [each for each in steps if each.activity.uid not in makers]
        periods, repeat = periods_of(graph, [each.step.uid for each in idle]), cache(self._repeat)
        repeats: dict[Uid, list[Uid | None]] = defaultdict(list)
        for step, activity, _ in idle:
            for read in Kind.ENTITY.among(subgraph.causes(step.uid)):
                now = replaced.get(read)
                repeats[activity.uid].append(
                    now and repeat(now, activity.step_name, periods[step.uid].status)
                )
        done = {uid for uid, own in repeats.items() if all(own)}
        self.unrepeated = {each.step.uid for each in idle if each.activity.uid not in done}
        """Their steps."""
        self.repeats = {uid for own in repeats.values() for uid in own if uid}
        """The activities that have read the clean data."""

    def _repeat(self, standing: Uid, kind: str, status: Status) -> Uid | None:
        """It must have succeeded, unless the check failed on the affected data too."""
        endings: list[Status] = ["succeeded", "failed"] if status == "failed" else ["succeeded"]
        readers = (
            each for some in self._clean(standing) for each in self._graph.derived(_readers, some).values()
        )
        return next((each[kind, end] for each in readers for end in endings if (kind, end) in each), None)

    def _clean(self, standing: Uid) -> Iterator[list[Uid]]:
        """The versions since the last affected one, with those first that usually settle it."""
        yield [standing]
        newest_first = reversed(succession(self._graph, name_of(standing)))
        clean = [*takewhile(lambda uid: uid not in self._touched.passed, newest_first)]
        yield clean[-1:]
        yield clean


def _readers(graph: Graph, versions: Collection[Uid]) -> dict[Uid, dict[tuple[str, Status], Uid]]:
    """For each, an activity of each kind and ending that is certain to have read it."""
    links = Flow().links(graph, versions, downstream=True)
    sure = {
        uid: sorted(Kind.STEP.among(far for far, doubt in links[uid].items() if not doubt)) for uid in links
    }
    periods = periods_of(graph, set[Uid]().union(*sure.values()))
    runs = {each.step.uid: each.activity for each in load_steps(graph, periods)}
    return {
        uid: {(runs[step].step_name, periods[step].status): runs[step].uid for step in sure.get(uid, ())}
        for uid in versions
    }
