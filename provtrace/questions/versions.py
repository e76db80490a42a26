"""versions: each state that an entity or a path has had, who wrote and read it, and what changed."""

from collections.abc import Iterator
from typing import Any

from provtrace.graph import exact, relations
from provtrace.graph.history import history
from provtrace.graph.lists import COUNTED
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY, Reference, resolve_one
from provtrace.graph.versions.nodes import as_stated
from provtrace.graph.versions.places import at_place_of, left_by_failures
from provtrace.graph.versions.rule import writes_of
from provtrace.graph.versions.timeline import Timeline, timelines_of
from provtrace.graph.versions.writes import BEFORE, Write, name_of
from provtrace.graph.view import Graph
from provtrace.questions.answers import Activity, Answer, Entity, Report, describe
from provtrace.questions.extent import Extent
from provtrace.questions.labels import in_words
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.facets import column_types, lifecycle_change
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import unstamped
from provtrace.schema.terms import flattened


class Change(Answer):
    """One way in which a version differs from the one before it."""

    name: str
    """`checksum`, `size`, an attribute's dotted name, or `column NAME` for a column's type."""
    before: Any
    after: Any

    @property
    def line(self) -> str:
        """In words. Of a list, only the items that went or came."""
        before, after = self.before, self.after
        if isinstance(before, list) and isinstance(after, list):
            gone, new = (
                [each for each in before if each not in after],
                [each for each in after if each not in before],
            )
            if gone or new:
                told = (
                    f"{verb} {in_words(items)}" for verb, items in (("lost", gone), ("gained", new)) if items
                )
                return f"{self.name} {', and '.join(told)}"
        return f"{self.name}: {in_words(before)} → {in_words(after)}"


class VersionReport(Answer):
    """One version, or an attempt at one."""

    entity: Entity
    activity: Activity | None
    """The run that wrote it. None if it is from before the record."""
    how: str
    """`replaced`, `appended`, `updated`, `dropped`, `failed`, `unfinished`, `found`, or else `written`."""
    readers: int
    """How many runs read it, or may have."""
    changes: list[Change]


class Versions(Report):
    """An entity's history."""

    versions: list[VersionReport]
    other_names: list[str] = []
    """The ids under which the same data is known too."""


@served()
def versions(reading: Reading, reference: Reference, extent: Extent) -> Versions:
    graph, named = reading.graph, resolve_one(reading, reference, ENTITY)
    latest = extent.limit + 1 if extent.limit and extent.order == "newest" else None
    at_place = at_place_of(graph, name_of(named.uid))
    uids = history(graph, at_place, latest)
    timelines, writes = timelines_of(graph, at_place), writes_of(graph, uids)
    earlier, last = dict[Uid, Uid | None](), None
    for uid in uids:
        earlier[uid], last = last, last if uid in writes and not writes[uid][1].is_version else uid
    shown = extent.cut(reading, uids[::-1] if extent.order == "newest" else uids)
    loaded = graph.load({*shown, *filter(None, map(earlier.get, shown))}, nodes.Entity)
    makers = graph.load(relations.latest_generator(graph, shown), nodes.Activity)
    if shown[1:]:
        exact.readers(graph, shown)  # fills the cache
    failed = left_by_failures(graph, shown)

    def told(uid: Uid) -> nodes.Entity:
        """What its writer said, and nothing that a reader added."""
        return as_stated(graph, writes[uid][1]) if uid in writes else loaded[uid]

    def report(uid: Uid) -> VersionReport:
        maker, before = makers.get(loaded[uid].value("generator")), earlier[uid]
        how = "failed" if uid in failed else "written" if maker else "found"
        if how == "written" and uid in writes:
            how = _how(told(uid), *writes[uid])
        changes = _changes(told(before), told(uid)) if before and not before.endswith(BEFORE) else ()
        readers = _readers(graph, uid, extent)
        return VersionReport(
            describe(loaded[uid]), describe(maker) if maker else None, how, readers, [*changes]
        )

    others = {name for each in timelines.values() for name in each.names} - {*at_place}
    return Versions(
        [*map(report, shown)], sorted(each.id for each in graph.load(others, nodes.Entity).values())
    )


def _readers(graph: Graph, uid: Uid, extent: Extent) -> int:
    """At a glance the count is rough, if the store's own lists serve."""
    lists = (relation.listed(graph, uid) for relation in (exact.users, exact.setup_users))
    if extent.glance and any(each.is_indexed and each.known_length(COUNTED) is None for each in lists):
        return COUNTED + 1
    return len(exact.readers(graph, [uid]))


def _how(told: nodes.Entity, timeline: Timeline, write: Write) -> str:
    if not write.is_version:
        return "unfinished"
    if write.drops:
        return "dropped"
    if write.appends is None or lifecycle_change(unstamped(told.attributes)) == "ALTER":
        return "updated" if timeline.keeps(write) else "written"
    return "appended" if write.appends else "replaced"


def _changes(before: nodes.Entity, after: nodes.Entity) -> Iterator[Change]:
    """What the later one does not mention, such as a facet that is not repeated, has not changed."""
    old, new = (
        unstamped(each.attributes) | {key: each.value(key) for key in ("checksum", "size")}
        for each in (before, after)
    )
    told = {key for key in new if new[key] is not None} | (old.keys() & after.attributes.keys())
    was, now = (_named({key: each[key] for key in told if key in each}) for each in (old, new))
    for name in sorted(was.keys() | now.keys(), key=lambda name: (not name.startswith("column "), name)):
        if was.get(name) != now.get(name):
            yield Change(name, was.get(name), now.get(name))


def _named(values: dict[str, Any]) -> dict[str, Any]:
    columns = {f"column {name}": type for name, type in column_types(values).items()}
    others = flattened(values, whole_lists=True)
    return columns | {name: value for name, value in others if not (columns and name == "schema.fields")}
