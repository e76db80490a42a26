"""The links that data flows along, between steps and versions. Every walk, path and recall follows these."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

from provtrace.graph import relations
from provtrace.graph.copies import copies, originals, same_sources
from provtrace.graph.runs import twins
from provtrace.graph.unidentified import possible_origins, possible_sightings
from provtrace.graph.versions.places import overwrites
from provtrace.graph.versions.readers import keepers_of, readers_of
from provtrace.graph.versions.rule import (
    NO_TIME,
    Links,
    Use,
    doubt_about,
    every_version,
    joined,
    kept_by,
    read_in,
    reads_of,
    standing,
    writes_of,
    written_by,
)
from provtrace.graph.versions.timeline import Timeline, timelines_of, versioned
from provtrace.graph.versions.writes import Write, is_version, name_of
from provtrace.graph.view import Graph
from provtrace.schema.edges import DEPENDENCE, Label, Labels
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Entity, Step
from provtrace.schema.terms import VERSIONED
from provtrace.schema.times import or_undated


@dataclass(frozen=True)
class Flow:
    labels: Labels = DEPENDENCE
    all_versions: bool = False
    """Take each id for one node, with the union of all its history."""
    lasting: bool = False
    """Take a write to keep the data, unless it says that it replaces it."""

    def tells_versions_apart(self, graph: Graph) -> bool:
        return not self.all_versions and graph.has_any(VERSIONED)

    def starts(self, graph: Graph, uids: Collection[Uid], downstream: bool) -> dict[Uid, Links]:
        """What each node stands for. An entity is its current version upstream, and all its versions downstream."""
        if self.all_versions:
            starts: dict[Uid, Links] = {uid: {name_of(uid): None} for uid in uids}
        elif downstream:
            timelines = timelines_of(graph, [uid for uid in uids if not is_version(uid)])
            starts = {uid: _whole(timelines[uid]) if uid in timelines else {uid: None} for uid in uids}
        else:
            starts = standing(graph, uids)
        if downstream and Label.NEEDED in self.labels:
            starts |= {
                uid: starts[uid] | dict.fromkeys(alike) for uid, alike in same_sources(graph, uids).items()
            }
        activities = Kind.ACTIVITY.among(uids)
        runs = {uid: [each.uid for each in run] for uid, run in self._twins(graph, activities).items()}
        steps = (~relations.step_activity).of_each(graph, activities.union(*runs.values()))
        for uid in activities:
            starts[uid] = {step: None for part in runs.get(uid, [uid]) for step in steps.get(part, ())}
        return starts

    def seeds(self, graph: Graph, start: Collection[Uid], downstream: bool) -> Links:
        """All that these stand for. A start that is itself in doubt is given as `Links`."""
        doubts = start if isinstance(start, dict) else {}
        starts = self.starts(graph, start, downstream)
        return joined(
            {seed: doubts.get(uid) or doubt for seed, doubt in starts[uid].items()} for uid in start
        )

    def links(self, graph: Graph, uids: Collection[Uid], downstream: bool) -> dict[Uid, Links]:
        """For each node, its causes or its effects."""
        is_exact = self.tells_versions_apart(graph)
        timelines = timelines_of(graph, uids) if is_exact else {}
        stored = graph.edges([uid for uid in uids if uid not in timelines], self.labels, downstream)
        links: dict[Uid, Links] = defaultdict(
            dict, {uid: dict.fromkeys(ends) for uid, ends in stored.items()}
        )
        if is_exact:
            (self._resolve_effects if downstream else self._resolve_causes)(graph, links)
            links |= (self._effects if downstream else self._causes)(graph, timelines)
        for uid, ends in self.inferred(graph, uids, downstream).items():
            links[uid] = joined([links[uid], ends])
        return links

    def inferred(self, graph: Graph, uids: Collection[Uid], downstream: bool) -> dict[Uid, Links]:
        """The links that are not stored: between copies, the parts of a run, and the names or files of a place."""
        links = self._copies(graph, uids) if downstream else self._originals(graph, uids)
        links |= {uid: {each.uid: None for each in run} for uid, run in self._twins(graph, uids).items()}
        if self.lasting:
            others = overwrites(graph, Kind.ENTITY.among(uids), later=downstream)
            versions = self.starts(graph, set(others.values()), downstream=True)
            links |= {
                uid: links.get(uid, {}) | {each: None for each in versions[other] if name_of(each) == other}
                for uid, other in others.items()
            }
        if self.all_versions:
            names = {uid: each.names for uid, each in timelines_of(graph, uids).items() if each.names[1:]}
            links |= {uid: links.get(uid, {}) | dict.fromkeys(others) for uid, others in names.items()}
        return links

    def paired_outputs(self, graph: Graph, steps: Collection[Uid]) -> Links:
        """The outputs of these steps that name their own sources, and so are not linked to the step."""
        outputs = graph.edges(steps, (Label.PAIRED_BY,), reverse=True)
        pairs = [(step, entity) for step, entities in outputs.items() for entity in entities]
        if self.all_versions:
            return {entity: None for _, entity in pairs}
        return joined(written_by(graph, pairs).values())

    def _twins(self, graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Activity]]:
        return twins(graph, Kind.ACTIVITY.among(uids)) if graph.has_any(VERSIONED) else {}

    def _resolve_causes(self, graph: Graph, links: dict[Uid, Links]) -> None:
        """Replace each stored edge to an entity that has versions with links to those that were read."""
        names = versioned(graph, set[Uid]().union(*links.values()))
        users = [uid for uid, ends in links.items() if not names.isdisjoint(ends)] if names else []
        pairing = graph.edges(Kind.ENTITY.among(users), (Label.PAIRED_BY,))
        reads = reads_of(graph, Kind.STEP.among(users).union(*pairing.values()))
        for uid in users:
            steps = [reads[step] for step in pairing.get(uid, [uid]) if step in reads]
            versions = ([read[end] for read in steps if end in read] or [{end: None}] for end in links[uid])
            links[uid] = joined(chain.from_iterable(versions))

    def _resolve_effects(self, graph: Graph, links: dict[Uid, Links]) -> None:
        """Likewise with links to those that were written."""
        names = versioned(graph, set[Uid]().union(*links.values()))
        makers = [uid for uid, ends in links.items() if not names.isdisjoint(ends)] if names else []
        written = written_by(
            graph, [(uid, end) for uid in Kind.STEP.among(makers) for end in names & links[uid].keys()]
        )
        readers = (~relations.step_needs).of_each(graph, Kind.ENTITY.among(makers))
        graph.derived(_pairings, Kind.STEP.among(set[Uid]().union(*readers.values())))  # fills the cache
        for uid in makers:
            if uid.startswith(Kind.STEP):
                links[uid] = joined(written.get((uid, end), {end: None}) for end in links[uid])
            else:
                steps: Links = dict.fromkeys(Kind.STEP.among(readers.get(uid, ())))
                links[uid] = self._paired_with(graph, [uid], steps) | {
                    end: None for end in links[uid] if end not in names
                }

    def _causes(self, graph: Graph, timelines: dict[Uid, Timeline]) -> dict[Uid, Links]:
        writes = writes_of(graph, timelines)
        ports = (each for _, write in writes.values() for each in write.ports)
        reads_of(graph, {step.uid for step, port in ports if port.derived_from})  # fills the cache
        links = {uid: self._causes_of_write(graph, *found) for uid, found in writes.items()}
        for uid, timeline in timelines.items():
            if not is_version(uid):
                links[uid] = dict.fromkeys(every_version(timeline), _any_version(timeline))
        return links

    def _causes_of_write(self, graph: Graph, timeline: Timeline, write: Write) -> Links:
        parts: list[Links] = []
        for step, port in () if write.is_found else write.ports:
            if not port.derived_from:
                parts.append({step.uid: None})
                continue
            read = reads_of(graph, [step.uid])[step.uid]
            setups = [each.entity for each in step.setups if Label.NEEDED in self.labels]
            parts += [read.get(source, {source: None}) for source in (*port.derived_from, *setups)]
        doubt = doubt_about(timeline, write)
        made_from = {uid: its or doubt for uid, its in joined(parts).items()}
        return joined([made_from, kept_by(timeline, write, self.lasting)])

    def _effects(self, graph: Graph, timelines: dict[Uid, Timeline]) -> dict[Uid, Links]:
        writes = writes_of(graph, timelines)
        wholes = {timeline: timeline.entity.uid for timeline in timelines.values()}
        readers = readers_of(graph, {*timelines, *wholes.values()})
        graph.derived(_pairings, set[Uid]().union(*readers.values()))  # fills the cache
        links = {}
        for uid, timeline in timelines.items():
            steps, whole = readers[uid], wholes[timeline]
            if Label.NEEDED not in self.labels:
                inputs = relations.step_inputs.of_each(graph, steps)
                steps = {
                    step: steps[step] for step in inputs if not set(timeline.names).isdisjoint(inputs[step])
                }
            keepers = keepers_of(timeline, uid, writes[uid][1] if uid in writes else None, self.lasting)
            is_meant_by_any = is_version(uid) and (readers[whole] or timeline.undated)
            through_any: Links = {whole: _any_version(timeline)} if is_meant_by_any else {}
            links[uid] = joined(
                [steps, self._paired_with(graph, timeline.names, steps), keepers, through_any]
            )
        return links

    def _paired_with(self, graph: Graph, names: Collection[Uid], readers: Links) -> Links:
        """The outputs of these steps that name an entity as their source, or that need it as a setup."""
        pairings, pairs = graph.derived(_pairings, readers), list[tuple[Uid, Uid]]()
        for step, (by_source, setups) in pairings.items():
            is_setup = Label.NEEDED in self.labels and not setups.isdisjoint(names)
            sources = by_source.keys() if is_setup else by_source.keys() & names
            pairs += {(step, output) for source in sources for output in by_source[source]}
        written = written_by(graph, pairs)
        return joined(
            {uid: readers[step] or doubt for uid, doubt in written[step, output].items()}
            for step, output in pairs
        )

    def _originals(self, graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
        """The files that these are copies of, and those that they may be."""
        found = possible_origins(graph, uids)
        for uid, files in originals(graph, uids).items():
            found[uid] = found.get(uid, {}) | {file.uid: None for file in files}
        made = set[Uid]().union(*found.values())
        timelines = timelines_of(graph, made) if self.tells_versions_apart(graph) else {}
        links = {}
        for uid, copy in graph.load(found, Entity).items():
            seen = or_undated(copy.seen)
            use = Use(seen, seen, (copy.content,) if copy.content else ())
            links[uid] = joined(
                {version: doubt or own for version, own in read_in(timelines[file], use).items()}
                if file in timelines
                else {file: doubt}
                for file, doubt in found[uid].items()
            )
        return links

    def _copies(self, graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
        links: dict[Uid, Links] = defaultdict(dict)
        found = copies(graph, {*map(name_of, uids)}) | possible_sightings(graph, uids)
        found.update(
            *(map(_whole, timelines_of(graph, found).values()) if self.tells_versions_apart(graph) else ())
        )
        for copy, files in self._originals(graph, found).items():
            for uid, doubt in files.items():
                if uid in uids:
                    links[uid][copy] = doubt
        return dict(links)


def _whole(timeline: Timeline) -> Links:
    return dict.fromkeys([*timeline.names, *every_version(timeline)])


def _any_version(timeline: Timeline) -> str:
    return NO_TIME.format(timeline.entity.id)


def _pairings(graph: Graph, uids: Collection[Uid]) -> dict[Uid, tuple[dict[Uid, set[Uid]], set[Uid]]]:
    """For each step, its paired outputs by their sources, and its setups."""
    pairings: dict[Uid, tuple[dict[Uid, set[Uid]], set[Uid]]] = {uid: ({}, set()) for uid in uids}
    for step in graph.load(uids, Step).values():
        by_source, setups = pairings[step.uid]
        setups.update(port.entity for port in step.setups)
        for port in step.outputs:
            for source in port.derived_from:
                by_source.setdefault(source, set()).add(port.entity)
    return pairings
