"""Q5: the one history of a result, and so the recipe for making it again."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

from provtrace.graph import relations
from provtrace.graph.copies import originals
from provtrace.graph.order import in_order
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.view import CachedGraph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Entity, Step, Uids
from provtrace.schema.times import Time


@dataclass
class RecipeStep:
    """A step, with the inputs and outputs that matter to the result."""

    activity: Activity
    code: str | None
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    inputs: list[Entity]
    setups: list[Entity]
    outputs: list[Entity]


@dataclass
class Copy:
    """A file that is inferred to be a copy of another."""

    copy: Entity
    original: Entity


@dataclass
class Recipe:
    """What it takes to make a result again."""

    result: Entity
    sources: list[Entity]
    """The data that no recorded step made."""
    steps: list[RecipeStep]
    """In an order in which they can run."""
    copies: list[Copy]
    regenerated: list[Entity]
    """Data that other steps generated too. The generation that came last before its use was taken."""


def recipe(graph: CachedGraph, result: Uid, whole_steps: bool = False) -> Recipe:
    """With `whole_steps`, a paired output needs all of its step's inputs, as the step's command does."""
    return _History(graph, whole_steps).of(result)


def by_level(whole: Recipe) -> list[tuple[int, RecipeStep]]:
    """Each step behind its distance from the sources. Steps at one level could run side by side."""
    originals = {copy.copy.uid: copy.original.uid for copy in whole.copies}
    made_at: dict[Uid, int] = {}
    levelled = []
    for step in whole.steps:
        needed = (originals.get(entity.uid, entity.uid) for entity in (*step.inputs, *step.setups))
        level = 1 + max((made_at.get(uid, 0) for uid in needed), default=0)
        made_at |= {entity.uid: level for entity in step.outputs}
        levelled.append((level, step))
    return sorted(levelled, key=lambda each: (each[0], each[1].activity.step_name))


def stages(whole: Recipe) -> list[list[RecipeStep]]:
    """Neighbouring steps that differ only in their files, together."""
    ordered = (step for _, step in by_level(whole))
    return [
        list(alike) for _, alike in groupby(ordered, lambda s: (s.activity.step_name, s.code, s.parameters))
    ]


class _History:
    def __init__(self, graph: CachedGraph, whole_steps: bool) -> None:
        self._graph, self._whole_steps = graph, whole_steps
        self._taken: dict[Uid, RecordedStep] = {}
        self._used: dict[Uid, dict[Uid, bool]] = {}  # for each step, its entities, and which are setups
        self._made: dict[Uid, set[Uid]] = {}
        self._needs: dict[Uid, set[Uid]] = {}
        self._sources: set[Uid] = set()
        self._regenerated: set[Uid] = set()
        self._pairs: dict[Uid, dict[Uid, Uids]] = {}
        self._in_full: set[Uid] = set()  # the steps all of whose inputs have been taken
        self._copies: dict[Uid, Uid] = {}

    def of(self, result: Uid) -> Recipe:
        self._read_ahead(result)
        uses: list[tuple[Uid, RecordedStep | None]] = [(result, None)]
        while uses:
            uses += self._trace(*uses.pop())
        order = in_order(
            self._needs, lambda uid: (self._taken[uid].began or 0, self._taken[uid].activity.step_name)
        )
        return Recipe(
            self._entities([result])[0],
            self._entities(self._sources),
            [self._step(uid) for uid in order],
            [Copy(*(self._entities([uid])[0] for uid in pair)) for pair in sorted(self._copies.items())],
            self._entities(self._regenerated),
        )

    def _read_ahead(self, result: Uid) -> None:
        """Tracing goes a node at a time, so all that it may need is fetched in a few calls first."""
        graph = self._graph
        lineage = Walk(downstream=False)(graph, [result], including=True)
        relations.generations(graph, lineage.entities)
        graph.load(lineage.entities, Entity)
        graph.follow({step.activity.uid for step in load_steps(graph, lineage.steps)}, Label.FED_BY)

    def _trace(self, entity: Uid, user: RecordedStep | None) -> Iterator[tuple[Uid, RecordedStep | None]]:
        """Settles where one use of an entity got it from, and yields the further uses that this brings."""
        generations = [
            g
            for g in load_steps(self._graph, relations.generations(self._graph, [entity]))
            if not user or g.step is not user.step
        ]
        if not generations:
            if files := originals(self._graph, [entity]).get(entity):
                self._copies[entity] = max(files, key=lambda file: (file.made or 0, file.uid)).uid
                yield self._copies[entity], user
            else:
                self._sources.add(entity)
            return
        maker = _generation_at(generations, user.began if user else None)
        parts = [g for g in generations if g is maker or self._are_one_pairing(entity, g, maker)]
        if len(generations) > len(parts):
            self._regenerated.add(entity)
        uid = maker.step.uid
        if user:
            self._needs[user.step.uid].add(uid)
        self._taken[uid] = maker
        self._needs.setdefault(uid, set())
        made, used = self._made.setdefault(uid, set()), self._used.setdefault(uid, {})
        if entity not in made:
            made.add(entity)
            for source, is_setup in chain.from_iterable(self._sources_of(entity, part) for part in parts):
                if source not in used:
                    used[source] = is_setup
                    yield source, maker

    def _are_one_pairing(self, entity: Uid, a: RecordedStep, b: RecordedStep) -> bool:
        """An output with more sources than one message may name is repeated in several."""
        is_one_moment = (a.step.activity, a.step.time) == (b.step.activity, b.step.time)
        return is_one_moment and entity in self._pairs_of(a.step) and entity in self._pairs_of(b.step)

    def _pairs_of(self, step: Step) -> dict[Uid, Uids]:
        if step.uid not in self._pairs:
            self._pairs[step.uid] = {
                port.entity: port.derived_from for port in step.outputs if port.derived_from
            }
        return self._pairs[step.uid]

    def _sources_of(self, entity: Uid, maker: RecordedStep) -> Iterator[tuple[Uid, bool]]:
        step = maker.step
        named = None if self._whole_steps else self._pairs_of(step).get(entity)
        if named:
            yield from ((port.entity, True) for port in step.setups)
            yield from ((source, False) for source in named)
        elif step.uid not in self._in_full:
            self._in_full.add(step.uid)
            is_part = not step.inputs or (self._whole_steps and self._pairs_of(step))
            feeding = self._graph.follow([step.activity], Label.FED_BY) if is_part else ()
            for part in (step, *self._graph.load(feeding, Step).values()):
                yield from ((port.entity, True) for port in part.setups)
                yield from ((port.entity, False) for port in part.inputs)

    def _step(self, uid: Uid) -> RecipeStep:
        step, used = self._taken[uid], self._used[uid]
        return RecipeStep(
            step.activity,
            step.code,
            step.values("parameters"),
            step.values("attributes"),
            self._entities([entity for entity, is_setup in used.items() if not is_setup]),
            self._entities([entity for entity, is_setup in used.items() if is_setup]),
            self._entities(
                [port.entity for port in step.step.outputs] if self._whole_steps else self._made[uid]
            ),
        )

    def _entities(self, uids: Collection[Uid]) -> list[Entity]:
        return sorted(self._graph.load(uids, Entity).values(), key=lambda entity: entity.id)


def _generation_at(generations: list[RecordedStep], use: Time | None) -> RecordedStep:
    """The latest that is not later than the use, or else the earliest."""
    ordered = sorted(
        generations, key=lambda g: (g.step.time is not None, g.step.time, g.step.activity, g.step.uid)
    )
    in_time = [g for g in ordered if use is None or g.step.time is None or g.step.time <= use]
    return in_time[-1] if in_time else ordered[0]
