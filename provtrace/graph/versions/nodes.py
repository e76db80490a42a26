"""A graph in which each version of an entity is a node, although no store holds it."""

from collections.abc import Collection, Iterator
from typing import Any, TypeVar, cast

from msgspec.structs import asdict

from provtrace.graph import relations
from provtrace.graph.amended import AmendedGraph
from provtrace.graph.steps import said_by
from provtrace.graph.versions.rule import current, current_in, standing_in, writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import BEFORE, Write, name_of, writer_of
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label, Labels
from provtrace.schema.identity import Kind, Uid, is_uid
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Claim, Claims, Entity, Node, Status, pin_term
from provtrace.schema.times import UNDATED, Time, or_undated

N = TypeVar("N", bound=Node)

_OF_ONE_WRITE = ("checksum", "size", "created", "generator")


class Version(Entity, frozen=True, kw_only=True):
    """An entity as one write left it, or as it was before the record."""

    label: str
    """Tells it from the entity's other versions."""
    is_current: bool
    status: Status = "succeeded"
    """Of the write. Anything else makes it an attempt."""

    def listed_at(self) -> Time:
        return or_undated(self.seen)

    @property
    def shown_uid(self) -> Uid:
        """Users know the current version by the entity's own uid."""
        return name_of(self.uid) if self.is_current else self.uid


class VersionedGraph(AmendedGraph):
    def load(self, uids: Collection[Uid], kind: type[N]) -> dict[Uid, N]:
        if not (versions := [uid for uid in uids if "@" in uid]):
            return super().load(uids, kind)
        found: dict[Uid, Any] = super().load([uid for uid in uids if "@" not in uid], kind)
        found |= self.derived(_versions, versions)
        return {uid: node for uid in uids if (node := found.get(uid))}

    def stream(self, uids: Collection[Uid], kind: type[N]) -> Iterator[N]:
        """This serves to sort and count, so a version comes with its time, but with its entity's values."""
        versions = {uid for uid in uids if "@" in uid}
        writes, entities = writes_of(self, versions), self.load({*map(name_of, versions)}, Entity)
        for uid, (_, write) in writes.items():
            entity, time = entities[name_of(uid)], None if write.end == UNDATED else write.end
            yield cast(N, Version(uid, entity.id, entity.values, seen=time, label="", is_current=False))
        yield from self.load(versions - writes.keys(), kind).values()
        yield from super().stream(set(uids) - versions if versions else uids, kind)

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        """A version has the edges to its makers and its authors. graph/flow.py has those that may be uncertain."""
        if not (versions := [uid for uid in uids if "@" in uid]):
            return super().edges(uids, labels, reverse)
        edges = super().edges([uid for uid in uids if "@" not in uid], labels, reverse)
        if reverse:
            return edges
        stated = {uid: _edges_of(write, labels) for uid, (_, write) in writes_of(self, versions).items()}
        if Label.ATTRIBUTED_TO in labels:
            authors = super().edges({*map(name_of, versions)}, (Label.ATTRIBUTED_TO,))
            stated = {uid: stated.get(uid) or authors.get(name_of(uid), []) for uid in versions}
        return edges | {uid: ends for uid, ends in stated.items() if ends}


def version_labelled(graph: Graph, entity: Uid, label: str) -> Uid | None:
    """The version with this label, or that this step wrote, or whose writer stated this `version`."""
    timeline = timelines_of(graph, [entity]).get(entity)
    if timeline and label == BEFORE:
        return timeline.before if timeline.is_written else None
    names = timeline.names if timeline else (entity,)
    if is_uid(label):
        steps = Kind.STEP.among([label])
    else:
        writers = relations.generations(graph, names)
        writers |= {writer_of(each.uid) for each in timeline.writes} if timeline and not writers else set()
        stating = graph.having([pin_term(name, f"version:{label}") for name in names]).values()
        if timeline is None or not timeline.is_written:  # it has just one
            return entity if stating or label.lower() in map(_label, writers) else None
        steps = {step for step in writers if _label(step) == label.lower()} or writers & set().union(*stating)
    if timeline is None:
        return None if steps.isdisjoint(relations.generations(graph, names)) else entity
    writes = [write for write in map(timeline.write_by, steps) if write]
    return max(writes, key=lambda write: (write.is_version, write.order)).uid if writes else None


def as_it_stands(graph: Graph, node: N) -> N:
    """For an entity that has versions, the current one, unless that goes by another name."""
    version = current(graph, [node.uid])[node.uid]
    return graph.load([version], type(node)).get(version, node) if name_of(version) == node.uid else node


def as_stated(graph: Graph, write: Write) -> Entity:
    """What the messages of one write say of the entity, and nothing else."""
    said, name = said_by(graph, [step.uid for step, _ in write.ports]).values(), name_of(write.uid)
    return cast(Entity, merge_all(each[name] for each in said if name in each)[name])


def _label(writer: Uid) -> str:
    return writer.removeprefix(Kind.STEP)[:8]


def _edges_of(write: Write, labels: Labels) -> list[Uid]:
    ends = []
    for step, port in () if write.is_found else write.ports:
        stated = [(Label.PAIRED_BY if port.derived_from else Label.WRITTEN_BY, step.uid)]
        stated.append((Label.GENERATED_BY, step.activity))
        if Label.ATTRIBUTED_TO in labels:
            stated += [(label, end) for source, label, end in step.links if source == port.entity]
        ends += [end for label, end in stated if label in labels]
    return [*dict.fromkeys(ends)]


def _versions(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Version | None]:
    timelines, writes = timelines_of(graph, uids), writes_of(graph, uids)
    entities = graph.load({*map(name_of, timelines)}, Entity)
    versions: dict[Uid, Version | None] = dict.fromkeys(uids)
    for uid, timeline in timelines.items():
        if uid in writes:
            versions[uid] = _as_written(graph, uid, entities[name_of(uid)], *writes[uid])
        elif uid == timeline.before:
            versions[uid] = _from_before(timeline)
    return versions


def _as_written(graph: Graph, uid: Uid, entity: Entity, timeline: Timeline, write: Write) -> Version:
    """The entity keeps only the latest of each value, so it may take the write's own messages to tell this one's."""
    is_current, end = current_in(timeline) == write.uid, None if write.end == UNDATED else write.end
    values, attributes = entity.values, entity.attributes
    if not timeline.names_content:
        values = {
            key: claim for key, claim in values.items() if key not in _OF_ONE_WRITE or _is_of(write, claim)
        }
        attributes = {
            key: claim for key, claim in attributes.items() if key != "version" or _is_of(write, claim)
        }
        is_latest = is_current and len(standing_in(timeline)) == 1
        if not (is_latest and (values, attributes) == (entity.values, entity.attributes)):
            own = as_stated(graph, write)
            attributes = (
                own.attributes | attributes
                if is_latest
                else _known_by(attributes, write.end) | own.attributes
            )
            values = {key: claim for key, claim in values.items() if key not in _OF_ONE_WRITE} | own.values
    if not write.is_found:
        values = values | {"generator": (end, write.ports[-1][0].activity)}
    if timeline.names_content and not is_current and end is not None:
        values["created"] = end, end
    fields: dict[str, Any] = asdict(entity) | {"uid": uid, "values": values, "attributes": attributes}
    fields |= {"seen": end, "made": None if write.is_found else end, "label": _label(writer_of(write.uid))}
    return Version(**fields, is_current=is_current, status=write.status)


def _is_of(write: Write, claim: Claim) -> bool:
    """One that was made at another time tells of another version, or of the one that a reader named."""
    return write.start != UNDATED and any(claim[0] == step.time for step, _ in write.ports)


def _from_before(timeline: Timeline) -> Version:
    entity, uid = timeline.entity, timeline.before
    values = {key: claim for key, claim in entity.values.items() if key not in _OF_ONE_WRITE}
    attributes = _known_by(entity.attributes, or_undated(entity.made) - 1)
    seen = entity.seen if or_undated(entity.seen) < or_undated(entity.made) else None
    return Version(
        uid, entity.id, values, attributes, seen, label=BEFORE, is_current=current_in(timeline) == uid
    )


def _known_by(claims: Claims, moment: Time) -> Claims:
    return {key: claim for key, claim in claims.items() if claim[0] is not None and claim[0] <= moment}
