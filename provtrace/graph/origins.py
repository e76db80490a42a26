"""Tells which generation of an entity each step read, so that a result has one history."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator

from provtrace.graph import relations
from provtrace.graph.copies import originals
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.view import CachedGraph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Entity, Step, Uids


class Origins:
    """Answers for one node at a time, so it first fetches all that is upstream of `start`, in a few calls."""

    def __init__(self, graph: CachedGraph, start: Collection[Uid]) -> None:
        self._graph = graph
        self._generations: dict[Uid, list[RecordedStep]] = {}
        self._pairs: dict[Uid, dict[Uid, Uids]] = {}
        lineage = Walk(downstream=False)(graph, start, including=True)
        self.entities = lineage.entities
        """All that is upstream of the start."""
        relations.generations(graph, lineage.entities)
        graph.load(lineage.entities, Entity)
        self.activities = {step.activity.uid for step in load_steps(graph, lineage.steps)}
        graph.follow(self.activities, Label.FED_BY)

    def generations(self, entity: Uid) -> list[RecordedStep]:
        """The steps that generated it, oldest first."""
        if entity not in self._generations:
            steps = load_steps(self._graph, relations.generations(self._graph, [entity]))
            self._generations[entity] = sorted(steps, key=lambda g: (_time(g), g.step.activity, g.step.uid))
        return self._generations[entity]

    def makers(self, entity: Uid, user: RecordedStep | None) -> list[RecordedStep]:
        """The latest generation that is not later than the use, or else the earliest. Never the user itself.

        An output with more sources than one message may name is repeated in several, which follow the first.
        """
        generations = self.generations(entity)
        end = bisect_right(
            generations, math.inf if user is None or user.began is None else user.began, key=_time
        )
        candidates = [*reversed(generations[max(0, end - 2) : end]), *generations[end : end + 2]]
        maker = next((g for g in candidates if user is None or g.step is not user.step), None)
        if maker is None:
            return []
        if entity not in self.pairs(maker.step):
            return [maker]
        first, last = (find(generations, _time(maker), key=_time) for find in (bisect_left, bisect_right))
        same = (
            g for g in generations[first:last] if g is not maker and g.step.activity == maker.step.activity
        )
        return [maker, *(g for g in same if entity in self.pairs(g.step))]

    def original(self, entity: Uid) -> Uid | None:
        """The file that it is an inferred copy of."""
        files = originals(self._graph, [entity]).get(entity)
        return max(files, key=lambda file: (file.made or 0, file.uid)).uid if files else None

    def pairs(self, step: Step) -> dict[Uid, Uids]:
        """The outputs that name their own sources, with those sources."""
        if step.uid not in self._pairs:
            self._pairs[step.uid] = {
                port.entity: port.derived_from for port in step.outputs if port.derived_from
            }
        return self._pairs[step.uid]

    def sources(self, step: Step, output: Uid | None = None) -> Iterator[tuple[Uid, bool]]:
        """What one output needed or, with none given, the step's whole command. A setup is marked True."""
        if output and output in self.pairs(step):
            yield from ((port.entity, True) for port in step.setups)
            yield from ((source, False) for source in self.pairs(step)[output])
            return
        is_part_of_its_activity = not step.inputs or (output is None and self.pairs(step))
        feeding = self._graph.follow([step.activity], Label.FED_BY) if is_part_of_its_activity else ()
        for part in (step, *self._graph.load(feeding, Step).values()):
            yield from ((port.entity, True) for port in part.setups)
            yield from ((port.entity, False) for port in part.inputs)


def _time(generation: RecordedStep) -> float:
    return -math.inf if generation.step.time is None else generation.step.time
