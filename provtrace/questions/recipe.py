"""recipe: the steps that reproduce a result."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Any, cast

from msgspec.structs import replace

from provtrace.errors import NotFound
from provtrace.graph.chronology import by_time
from provtrace.graph.flow import Flow
from provtrace.graph.order import in_order
from provtrace.graph.origins import Origins, Source
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, ENTITY_OR_ACTIVITY, Reference, resolve
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.unwatched import remarks_on_runs
from provtrace.graph.versions.rule import Links, first, standing
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.questions.answers import Activity, Answer, Entity, Report, describe, doubted
from provtrace.questions.environment import summary
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.commands import command_line
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.wording import some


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
    code_files: list[Entity] = []
    """The user's own programs, scripts and modules. They are not among `setups`."""

    @property
    def needs(self) -> list[Entity]:
        return [*self.code_files, *self.setups, *self.inputs]

    @property
    def command(self) -> str | None:
        """What it ran, as a shell would take it."""
        return command_line(self.attributes)

    @property
    def environment(self) -> dict[str, str]:
        """What it ran on, in a few words for each of the interpreter, packages, modules, container and ranks."""
        return summary(self.attributes)


class Copy(Answer):
    """A file that is inferred to be a copy of another."""

    copy: Entity
    original: Entity


class Recipe(Report):
    """What it takes to make a result again."""

    result: Entity | None
    """None in the recipe of a run."""
    sources: list[Entity]
    """The data that no recorded step made."""
    steps: list[RecipeStep]
    """In an order in which they can run."""
    copies: list[Copy]
    regenerated: list[Entity]
    """The data in it that has other versions too."""
    uncertain: list[Entity] = []
    """The versions that may have been read instead of those in it, or as well."""
    uncertain_runs: list[Activity] = []
    """The runs behind those."""
    run: Activity | None = None

    @property
    def subject(self) -> Entity | Activity:
        return cast(Entity | Activity, self.result or self.run)

    def by_level(self) -> list[tuple[int, RecipeStep]]:
        """Each step with its distance from the sources. Steps at one level could run side by side."""
        originals = {copy.copy.uid: copy.original.uid for copy in self.copies}
        made_at: dict[Uid, int] = {}
        levelled = []
        for step in self.steps:
            needed = (originals.get(entity.uid, entity.uid) for entity in step.needs)
            level = 1 + max((made_at.get(uid, 0) for uid in needed), default=0)
            made_at |= {entity.uid: level for entity in step.outputs}
            levelled.append((level, step))
        return sorted(levelled, key=lambda each: (each[0], each[1].activity.step_name))

    def stages(self) -> list[list[RecipeStep]]:
        """The steps, with neighbours that differ only in their files grouped together."""
        ordered = (step for _, step in self.by_level())
        return [
            [*alike]
            for _, alike in groupby(
                ordered, lambda s: (s.activity.step_name, s.code, s.parameters, s.environment)
            )
        ]


@served()
def recipe(reading: Reading, result: Reference, whole_steps: bool = False) -> Recipe:
    """With `whole_steps`, a step needs all that its command does: all its inputs, and those of what it calls."""
    start = _start(reading, result)
    answer = _History(reading.graph, start, whole_steps).recipe()
    nodes_in_doubt: list[Entity | Activity] = [*answer.uncertain, *answer.uncertain_runs]
    if doubts := sorted({doubt for node in nodes_in_doubt if (doubt := node.uncertain)}):
        reading.remarks.append(f"This is the likeliest history, but {some(doubts)}.")
    runs = [*(step.activity for step in answer.steps), *answer.uncertain_runs]
    reading.remarks += remarks_on_runs(reading.graph, lambda: [run.uid for run in runs])
    return answer


def runs_its_callees(attributes: dict[str, Any]) -> bool:
    """Whether a step's command does the work of those that it called. A submission only asks for it."""
    return "command" in attributes and "submitted" not in attributes


def _start(reading: Reading, reference: Reference) -> Links:
    """An entity goes before an activity with its id. A folder stands for itself, and not for its files."""
    try:
        start = resolve(reading, replace(reference, scenario=None, service=None), ENTITY)
    except NotFound:
        start = resolve(reading, reference, ENTITY_OR_ACTIVITY)
    if start.doubts or start.callees:
        return start.links
    node = min(reading.graph.load(start.uids, nodes.Described).values(), key=lambda node: node.id)
    return standing(reading.graph, [node.uid])[node.uid]


_Use = tuple[Source, RecordedStep | None]


class _History:
    def __init__(self, graph: Graph, start: Links, whole_steps: bool) -> None:
        self._graph, self._whole_steps, self._origins = graph, whole_steps, Origins(graph, start)
        self._runs = Kind.ACTIVITY.among(start)
        self._start = Source(first(start)) if self._runs else self._origins.likeliest(start)
        self._steps: dict[Uid, RecordedStep] = {}
        self._used: dict[Uid, dict[Uid, Source]] = {}
        self._made: dict[Uid, set[Uid]] = {}
        self._needs: dict[Uid, set[Uid]] = {}
        self._sources: set[Uid] = set()
        self._in_full: set[Uid] = set()  # the steps all of whose inputs have been traced
        self._called: set[Uid] = set()  # the runs whose callees have been added
        self._launches: dict[Uid, RecordedStep] = {}
        self._copies: dict[Uid, Uid] = {}
        self._others: Links = {}

    def recipe(self) -> Recipe:
        start, is_run = self._start, bool(self._runs)
        uses: list[_Use] = [use for run in sorted(self._runs) for use in self._uses_of_run(run)]
        uses += [] if is_run else [(start, None)]
        while uses or (self._whole_steps and (uses := [*self._uses_of_callees()])):
            uses += self._trace(*uses.pop())
        steps, taken = self._steps, self._sources.union(*self._made.values(), *self._used.values())
        order = in_order(self._needs, lambda uid: (steps[uid].began or 0, steps[uid].activity.step_name))
        rewritten = [
            uid
            for uid, each in timelines_of(self._graph, taken).items()
            if is_version(uid) and not each.only_write
        ]
        doubts = self._origins.uncertain_runs
        others = doubts.keys() - {each.activity.uid for each in steps.values()}
        return Recipe(
            None if is_run else self._entities([start.uid])[0],
            self._entities(self._sources),
            [self._step(uid) for uid in order],
            [Copy(*(self._entities([uid])[0] for uid in pair)) for pair in sorted(self._copies.items())],
            self._entities(rewritten),
            [doubted(each, self._others) for each in self._entities(self._others.keys() - taken)],
            [
                doubted(describe(each), doubts)
                for each in by_time(self._graph.load(others, nodes.Activity).values())
            ],
            describe(self._graph.load([start.uid], nodes.Activity)[start.uid]) if is_run else None,
        )

    def _uses_of_run(self, activity: Uid) -> Iterator[_Use]:
        """What it wrote or, if that is nothing, what it read."""
        steps = load_steps(
            self._graph, sorted(Flow().starts(self._graph, [activity], downstream=False)[activity])
        )
        if outputs := {uid for each in steps for uid in self._origins.outputs(each.step)}:
            yield from ((Source(uid), None) for uid in sorted(outputs))
        elif steps:
            last = max(steps, key=lambda each: each.step.listed_at())
            self._add(last, None)
            yield from self._uses(
                last, (source for each in steps for source in self._origins.sources(each.step))
            )

    def _uses_of_callees(self) -> Iterator[_Use]:
        """Of the runs that the commands so far start, whether or not the result came from them."""
        steps = self._steps.values()
        callers = {each.activity.uid for each in steps if runs_its_callees(each.values("attributes"))}
        called = self._graph.reach(callers - self._called, (Label.CALLED_BY,), reverse=True) - self._called
        self._called |= callers | called
        for run in sorted(called - {each.activity.uid for each in steps}):
            yield from self._uses_of_run(run)

    def _trace(self, source: Source, user: RecordedStep | None) -> Iterator[_Use]:
        """Note where one use of an entity got it from, and yield the uses that are then to be traced."""
        entity = source.uid
        self._others |= source.others
        if not (makers := self._origins.makers(entity, user)):
            if original := self._origins.original(entity):
                self._copies[entity] = original.uid
                yield original, user
            else:
                self._sources.add(entity)
            return
        self._add(maker := self._for_all_ranks(makers[0]), user)
        if entity not in (made := self._made[maker.step.uid]):
            made.add(entity)
            yield from self._uses(
                maker, (each for part in makers for each in self._sources_of(entity, part.step))
            )
            yield from self._uses(maker, self._origins.kept(entity))

    def _for_all_ranks(self, maker: RecordedStep) -> RecordedStep:
        """Each rank of a launch reports its own outputs, but they are one run."""
        if "ranks" not in maker.activity.attributes:
            return maker
        return self._launches.setdefault(maker.activity.uid, maker)

    def _add(self, maker: RecordedStep, user: RecordedStep | None) -> None:
        uid = maker.step.uid
        if user:
            self._needs[user.step.uid].add(uid)
        if uid not in self._steps:
            self._steps[uid], self._needs[uid], self._made[uid], self._used[uid] = maker, set(), set(), {}

    def _uses(self, user: RecordedStep, sources: Iterable[Source]) -> Iterator[_Use]:
        used = self._used[user.step.uid]
        for source in sources:
            if source.uid not in used:
                used[source.uid] = source
                yield source, user

    def _sources_of(self, entity: Uid, step: nodes.Step) -> Iterator[Source]:
        if self._whole_steps or name_of(entity) not in self._origins.pairs(step):
            if step.uid in self._in_full:
                return
            self._in_full.add(step.uid)
        yield from self._origins.sources(step, None if self._whole_steps else entity)

    def _step(self, uid: Uid) -> RecipeStep:
        step, used = self._steps[uid], self._used[uid]
        return RecipeStep(
            doubted(describe(step.activity), self._origins.uncertain_runs),
            step.code,
            step.values("parameters"),
            step.values("attributes"),
            self._entities([each.uid for each in used.values() if not each.is_setup]),
            self._entities([each.uid for each in used.values() if each.is_setup and not each.is_code]),
            self._entities(
                self._made[uid].union(self._origins.outputs(step.step) if self._whole_steps else ())
            ),
            uid,
            self._entities([each.uid for each in used.values() if each.is_code]),
        )

    def _entities(self, uids: Collection[Uid]) -> list[Entity]:
        entities = self._graph.load(uids, nodes.Entity).values()
        return [
            *map(describe, sorted(entities, key=lambda entity: (entity.id, entity.listed_at(), entity.uid)))
        ]
