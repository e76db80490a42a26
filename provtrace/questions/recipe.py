"""recipe: the steps that reproduce a result."""

from collections.abc import Collection, Iterator
from itertools import groupby
from typing import Any

from provtrace.graph.order import in_order
from provtrace.graph.origins import Origins
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, Reference, resolve_one
from provtrace.graph.steps import RecordedStep
from provtrace.graph.view import CachedGraph
from provtrace.questions.answers import Activity, Answer, Entity, Report, describe
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Uid


class RecipeStep(Answer):
    """A step, with the inputs and outputs that matter to the result."""

    activity: Activity
    code: str | None
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    inputs: list[Entity]
    setups: list[Entity]
    outputs: list[Entity]
    message: str
    """The uid of the message that recorded it."""


class Copy(Answer):
    """A file that is inferred to be a copy of another."""

    copy: Entity
    original: Entity


class Recipe(Report):
    """What it takes to make a result again."""

    result: Entity
    sources: list[Entity]
    """The data that no recorded step made."""
    steps: list[RecipeStep]
    """In an order in which they can run."""
    copies: list[Copy]
    regenerated: list[Entity]
    """Data that other steps generated too. The generation that came last before its use was taken."""

    def by_level(self) -> list[tuple[int, RecipeStep]]:
        """Each step with its distance from the sources. Steps at one level could run side by side."""
        originals = {copy.copy.uid: copy.original.uid for copy in self.copies}
        made_at: dict[Uid, int] = {}
        levelled = []
        for step in self.steps:
            needed = (originals.get(entity.uid, entity.uid) for entity in (*step.inputs, *step.setups))
            level = 1 + max((made_at.get(uid, 0) for uid in needed), default=0)
            made_at |= {entity.uid: level for entity in step.outputs}
            levelled.append((level, step))
        return sorted(levelled, key=lambda each: (each[0], each[1].activity.step_name))

    def stages(self) -> list[list[RecipeStep]]:
        """The steps, with neighbours that differ only in their files grouped together."""
        ordered = (step for _, step in self.by_level())
        return [
            [*alike] for _, alike in groupby(ordered, lambda s: (s.activity.step_name, s.code, s.parameters))
        ]


@served()
def recipe(reading: Reading, result: Reference, whole_steps: bool = False) -> Recipe:
    """With `whole_steps`, a paired output needs all of its step's inputs, as the step's command does."""
    return _History(reading.graph, resolve_one(reading, result, ENTITY).uid, whole_steps).recipe()


class _History:
    def __init__(self, graph: CachedGraph, result: Uid, whole_steps: bool) -> None:
        self._graph, self._result, self._whole_steps = graph, result, whole_steps
        self._origins = Origins(graph, [result])
        self._steps: dict[Uid, RecordedStep] = {}
        self._used: dict[Uid, dict[Uid, bool]] = {}  # for each step, its entities, and which are setups
        self._made: dict[Uid, set[Uid]] = {}
        self._needs: dict[Uid, set[Uid]] = {}
        self._sources: set[Uid] = set()
        self._regenerated: set[Uid] = set()
        self._in_full: set[Uid] = set()  # the steps all of whose inputs have been traced
        self._copies: dict[Uid, Uid] = {}

    def recipe(self) -> Recipe:
        uses: list[tuple[Uid, RecordedStep | None]] = [(self._result, None)]
        while uses:
            uses += self._trace(*uses.pop())
        steps = self._steps
        order = in_order(self._needs, lambda uid: (steps[uid].began or 0, steps[uid].activity.step_name))
        return Recipe(
            self._entities([self._result])[0],
            self._entities(self._sources),
            [self._step(uid) for uid in order],
            [Copy(*(self._entities([uid])[0] for uid in pair)) for pair in sorted(self._copies.items())],
            self._entities(self._regenerated),
        )

    def _trace(self, entity: Uid, user: RecordedStep | None) -> Iterator[tuple[Uid, RecordedStep | None]]:
        """Note where one use of an entity got it from, and yield the uses that are then to be traced."""
        if not (makers := self._origins.makers(entity, user)):
            if original := self._origins.original(entity):
                self._copies[entity] = original
                yield original, user
            else:
                self._sources.add(entity)
            return
        known = {maker.step.uid for maker in (*makers, user) if maker}
        if any(other.step.uid not in known for other in self._origins.generations(entity)):
            self._regenerated.add(entity)
        maker, uid = makers[0], makers[0].step.uid
        if user:
            self._needs[user.step.uid].add(uid)
        self._steps[uid] = maker
        self._needs.setdefault(uid, set())
        made, used = self._made.setdefault(uid, set()), self._used.setdefault(uid, {})
        if entity not in made:
            made.add(entity)
            for source, is_setup in (each for part in makers for each in self._sources_of(entity, part.step)):
                if source not in used:
                    used[source] = is_setup
                    yield source, maker

    def _sources_of(self, entity: Uid, step: nodes.Step) -> Iterator[tuple[Uid, bool]]:
        if self._whole_steps or entity not in self._origins.pairs(step):
            if step.uid in self._in_full:
                return
            self._in_full.add(step.uid)
        yield from self._origins.sources(step, None if self._whole_steps else entity)

    def _step(self, uid: Uid) -> RecipeStep:
        step, used = self._steps[uid], self._used[uid]
        return RecipeStep(
            describe(step.activity),
            step.code,
            step.values("parameters"),
            step.values("attributes"),
            self._entities([entity for entity, is_setup in used.items() if not is_setup]),
            self._entities([entity for entity, is_setup in used.items() if is_setup]),
            self._entities(
                [port.entity for port in step.step.outputs] if self._whole_steps else self._made[uid]
            ),
            uid,
        )

    def _entities(self, uids: Collection[Uid]) -> list[Entity]:
        entities = self._graph.load(uids, nodes.Entity).values()
        return sorted((describe(entity) for entity in entities), key=lambda entity: entity.id)
