"""Takes the likeliest version for each use, so that a result has one history."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from provtrace.graph import relations
from provtrace.graph.copies import originals
from provtrace.graph.flow import Flow
from provtrace.graph.runs import members, twins
from provtrace.graph.steps import RecordedStep, load_steps
from provtrace.graph.versions.rule import NO_TIME, Links, kept_by, last_but, reads_of, writes_of, written_by
from provtrace.graph.versions.timeline import timelines_of
from provtrace.graph.versions.writes import is_version, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Walk
from provtrace.schema.edges import Label
from provtrace.schema.files import CODE_ROLE
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Entity, Step, Uids


class Source(NamedTuple):
    uid: Uid
    is_setup: bool = False
    others: Links = {}
    """The versions that may have been read instead, or as well."""
    is_code: bool = False


class Origins:
    """Answers for one node at a time, so it first fetches all that is upstream of `start`, in a few calls."""

    def __init__(self, graph: Graph, start: Collection[Uid]) -> None:
        self._graph = graph
        self._generations: dict[Uid, list[RecordedStep]] = {}
        self._any: dict[Uid, Links] = {}
        self._pairs: dict[Uid, dict[Uid, Uids]] = {}
        lineage = Walk(downstream=False)(graph, start, including=True)
        self.entities = {uid for uid in lineage.passed if uid.startswith(Entity.kind)}
        """All that is upstream of the start."""
        self.uncertain_runs = {
            uid: doubt for uid, doubt in lineage.doubts.items() if uid.startswith(Activity.kind)
        }
        relations.generations(graph, self.entities)
        graph.load(self.entities, Entity)
        self.activities = {step.activity.uid for step in load_steps(graph, lineage.steps)}
        graph.follow(self.activities, Label.FED_BY)
        reads_of(graph, lineage.steps)
        twins(graph, self.activities)

    def makers(self, entity: Uid, user: RecordedStep | None = None) -> list[RecordedStep]:
        """The steps of the run that wrote it, the last first. Never the user itself."""
        if entity not in self._generations:
            steps = load_steps(self._graph, relations.generations(self._graph, [entity]))
            self._generations[entity] = sorted(steps, key=_finality, reverse=True)
        steps = [each for each in self._generations[entity] if user is None or each.step is not user.step]
        return steps if is_version(entity) else [each for each in steps if each.activity is steps[0].activity]

    def original(self, entity: Uid) -> Source | None:
        """The file that it is an inferred copy of."""
        if not (files := originals(self._graph, [entity]).get(entity)):
            return None
        file = max(files, key=lambda file: (file.made or 0, file.uid)).uid
        links = Flow().inferred(self._graph, [entity], downstream=False)[entity]
        return self.likeliest({uid: doubt for uid, doubt in links.items() if name_of(uid) == file})

    def outputs(self, step: Step) -> list[Uid]:
        written = written_by(self._graph, [(step.uid, port.entity) for port in step.outputs])
        return [next(iter(links), entity) for (_, entity), links in written.items()]

    def pairs(self, step: Step) -> dict[Uid, Uids]:
        """The outputs that name their own sources, with those sources."""
        if step.uid not in self._pairs:
            self._pairs[step.uid] = {
                port.entity: port.derived_from for port in step.outputs if port.derived_from
            }
        return self._pairs[step.uid]

    def sources(self, step: Step, output: Uid | None = None) -> Iterator[Source]:
        """What one output needed or, with none given, the step's whole command."""
        if output and (name := name_of(output)) in self.pairs(step):
            yield from self._read(step, self.pairs(step)[name])
            return
        is_part_of_its_activity = not step.inputs or (output is None and self.pairs(step))
        run = members(self._graph, [step.activity])
        feeding = self._graph.follow(run, Label.FED_BY) if is_part_of_its_activity else ()
        if output is None and "launcher" in step.attributes:  # the command starts all of its ranks
            feeding = self._graph.follow(run, Label.PART_OF, reverse=True)
        for part in (step, *self._graph.load(sorted(feeding), Step).values()):
            yield from self._read(part, [port.entity for port in part.inputs])

    def kept(self, version: Uid) -> list[Source]:
        """What it was appended to."""
        links = [kept_by(*found) for found in writes_of(self._graph, [version]).values()]
        return [self.likeliest(each, writer_of(version)) for each in links if each]

    def likeliest(self, links: Links, user: Uid | None = None) -> Source:
        (uid, _), *others = links.items()
        timeline = None if is_version(uid) else timelines_of(self._graph, [uid]).get(uid)
        if timeline and (guess := last_but(timeline, user)):
            if uid not in self._any:
                self._any[uid] = dict.fromkeys(
                    (w.uid for w in timeline.writes), NO_TIME.format(timeline.entity.id)
                )
            return Source(guess, False, self._any[uid])
        return Source(uid, False, dict(others))

    def _read(self, step: Step, inputs: Collection[Uid]) -> Iterator[Source]:
        reads = reads_of(self._graph, [step.uid])[step.uid]
        code = {port.entity for port in step.setups if port.role == CODE_ROLE}
        for entities, is_setup in ([port.entity for port in step.setups], True), (inputs, False):
            for uid in entities:
                source = self.likeliest(reads[uid], step.uid) if uid in reads else Source(uid)
                yield source._replace(is_setup=is_setup, is_code=uid in code)


def _finality(each: RecordedStep) -> tuple[int, bool, Uid, bool, Uid]:
    """A message with no attributes, such as one that tells of an append, only adds to the one that closes the run."""
    step = each.step
    return step.listed_at(), step.status != "running", step.activity, bool(step.attributes), step.uid
