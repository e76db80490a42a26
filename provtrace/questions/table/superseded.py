"""Tells which runs are superseded, because later ones have replaced what they wrote."""

from collections.abc import Sequence

from provtrace.graph import relations
from provtrace.graph.origins import Origins
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.view import Graph
from provtrace.questions.table.runs import Run
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, encode
from provtrace.schema.terms import term


class Replacements:
    def __init__(self, graph: Graph, origins: Origins, runs: Sequence[Run]) -> None:
        self._graph, self._origins = graph, origins
        outputs = graph.load({uid for run in runs for uid in run.outputs}, Entity)
        places = {uid: term(Kind.ENTITY, "uri", uri) for uid, e in outputs.items() if (uri := e.value("uri"))}
        at_place = graph.having(set(places.values()))
        versions = graph.load({uid for uids in at_place.values() for uid in uids}, Entity)
        latest = {
            place: max(map(versions.__getitem__, uids), key=Entity.recency)
            for place, uids in at_place.items()
        }
        self._current = {uid: latest[places[uid]].uid if uid in places else uid for uid in outputs}
        """For each output, the version that is now in its place."""
        for uid, current in self._current.items():
            if (
                current != uid and versions[current].last_seen == outputs[uid].last_seen
            ):  # the record cannot tell
                self._current[uid] = (
                    current if versions[current].recency()[1] > outputs[uid].recency()[1] else uid
                )
        load_steps(graph, relations.generations(graph, {*self._current.values()}))  # fills the cache

    def is_superseded(self, run: Run) -> bool:
        """Whether all of its outputs are replaced, or some of them by the same task run again.

        So a log that every run overwrites hides no run, and one that each run keeps does not hide a rerun.
        """
        replaced = self.replaced_outputs(run)
        if not replaced or replaced == run.outputs:
            return bool(replaced)
        last = next(each for each in reversed(run.steps) if each.step.outputs)
        writers = {each.step.uid: each for uid in replaced if (each := self._last_writer(self._current[uid]))}
        return bool(run.parameters) and self._task(last) in map(self._task, writers.values())

    def replaced_outputs(self, run: Run) -> set[Uid]:
        own = {each.step.uid for each in run.steps}
        written = {port.entity: each.step.time for each in run.steps for port in each.step.outputs}

        def is_rewritten(uid: Uid) -> bool:
            writer, time = self._last_writer(uid), written[uid]
            if writer is None or writer.step.uid in own or time is None:
                return False
            return writer.step.time is not None and writer.step.time > time

        return {uid for uid in written if self._current[uid] != uid or is_rewritten(uid)}

    def _last_writer(self, entity: Uid) -> RecordedStep | None:
        """A write that failed replaces nothing."""
        return next(
            (g for g in reversed(self._origins.generations(entity)) if g.step.status != "failed"), None
        )

    def _task(self, each: RecordedStep) -> str:
        """What it was asked to do: its kind, command and parameters, and the places of its inputs."""
        inputs = self._graph.load(
            [uid for uid, is_setup in self._origins.sources(each.step) if not is_setup], Entity
        )
        places = sorted({entity.value("uri") or entity.id for entity in inputs.values()})
        command = each.values("attributes").get("command")
        return encode([each.activity.step_name, command, each.values("parameters"), places])
