"""Tells which runs are superseded by later ones."""

import re
from collections.abc import Sequence

from provtrace.graph.order import in_order
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.questions.table.currency import Currency
from provtrace.questions.table.runs import Run, cells_of
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid

_LOG = re.compile(r"(?i)(?<![a-z])logs?(?![a-z])[^/]*(/[^/]*)?$|\.err$|slurm-[^/]*\.out$")


def superseded_among(graph: Graph, runs: Sequence[Run], currency: Currency) -> set[Run]:
    """`runs` are oldest first, and include the runs that they called."""
    succeeded = {run.task: run for run in runs if run.status == "succeeded"}
    found = {run for run in runs if _outputs_are_replaced(run, currency) or _was_retried(run, succeeded)}
    callees: dict[Uid, list[Run]] = {run.activity.uid: [] for run in runs}
    callers = graph.edges(callees, (Label.CALLED_BY,))
    for run in runs:
        for caller in callees.keys() & callers.get(run.activity.uid, ()):
            callees[caller].append(run)
    drivers = {run.activity.uid: run for run in runs if not run.outputs and callees[run.activity.uid]}
    for uid in in_order({uid: [each.activity.uid for each in callees[uid]] for uid in drivers}, str):
        if found.issuperset(callees[uid]):
            found.add(drivers[uid])
    return found


def replaced_outputs(run: Run, currency: Currency) -> set[Uid]:
    """A run does not replace its own, as the ranks of one job or a start and an end message would."""
    own = {each.step.uid for each in run.steps}
    writes = {name_of(uid): uid for each in run.steps for uid in currency.origins.outputs(each.step)}
    replaced = (entity for entity, version in writes.items() if currency.is_replaced(version))
    return {
        uid for uid in replaced if (last := currency.last_writer(uid)) is None or last.step.uid not in own
    }


def _outputs_are_replaced(run: Run, currency: Currency) -> bool:
    """All of them or, if each run keeps a log of its own, all the others by a rerun with the same parameters."""
    replaced = {uid for uid in replaced_outputs(run, currency) if not _may_be_elsewhere(uid, run, currency)}
    if not replaced or replaced == run.outputs:
        return bool(replaced)
    data = {uid for uid in run.outputs if not _LOG.search(currency.name(uid))}
    writers = (currency.last_writer(uid) for uid in data)
    return (
        bool(data)
        and data <= replaced
        and all(
            each
            and (each.activity.step_name, cells_of(each.values("parameters")))
            == (run.activity.step_name, run.parameters)
            for each in writers
        )
    )


def _may_be_elsewhere(output: Uid, run: Run, currency: Currency) -> bool:
    """A file's id has no host. If another person wrote the path on another host, it may be another disk."""
    mine, theirs = run.steps[-1], currency.last_writer(output)
    if theirs is None or not currency.name(output).startswith("file:///"):
        return False
    hosts = (each.values("attributes", ["host"]).get("host") for each in (mine, theirs))
    return mine.agents[1:2] != theirs.agents[1:2] and len({*map(str, hosts)}) > 1


def _was_retried(run: Run, succeeded: dict[str, Run]) -> bool:
    """Whether it left nothing and did not succeed, and the same task has succeeded since."""
    if run.outputs or run.status not in ("failed", "running") or (retry := succeeded.get(run.task)) is None:
        return False
    return (
        run.times[0] is not None
        and retry.times[0] is not None
        and retry.times[0] > (run.times[1] or run.times[0])
    )
