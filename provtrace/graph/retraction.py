"""Selects the records that a retraction removes."""

from collections import Counter
from typing import NamedTuple

from provtrace.errors import Ambiguous
from provtrace.graph import runs
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Activity, Import, ImportedFile, Rejected, Statement
from provtrace.schema.terms import Span
from provtrace.store import ALL, Ends

_LISTED = 10


class FileRecords(NamedTuple):
    file: ImportedFile
    records: list[Uid]
    """Those that no other file holds, and last the notes of this one's import."""
    shared: Counter[str]
    """For each other file, by its URI, how many of this one's records it holds."""


def of_activity(graph: Graph, activity: Activity) -> list[Uid]:
    """Its messages and its twins', and any imported PROV records that speak of it."""
    lists = [Ends(uid, Label.PART_OF, reverse=True) for uid in runs.members(graph, [activity.uid])]
    steps = [hit.uid for hit in graph.hits(lists, ALL)]
    statements = graph.scan(Span.of(Kind.STATEMENT, "scenario", activity.scenario), Statement)
    return steps + [each.uid for each in statements if activity.id in each.about]


def of_scenario(graph: Graph, name: str) -> list[Uid]:
    """An activity's messages stand together, so that most activities go in one transaction."""
    activities = [hit.uid for hit in graph.hits([Span.of(Kind.ACTIVITY, "scenario", name)], ALL)]
    steps = graph.edges(activities, (Label.PART_OF,), reverse=True)
    others = graph.within(Span.of(kind, "scenario", name) for kind in (Kind.STATEMENT, Kind.DESCRIPTION))
    rejected = graph.scan(Span.of(Kind.REJECTED), Rejected, page=20)
    return [
        *(step for activity in activities for step in steps.get(activity, ())),
        *sorted(others),
        *(each.uid for each in rejected if each.exchange == name),
    ]


def of_file(graph: Graph, uri: str, tag: str | None, scenario: str | None) -> FileRecords | None:
    """The import of a file with this content or, failing that, from this path. None if there was neither."""
    spans = [Span.of(Kind.IMPORT, "tag", tag)] if tag else []
    for span in (*spans, Span.of(Kind.IMPORT, "uri", uri)):
        if notes := [note for note in graph.scan(span, Import, 20) if scenario in (None, note.file.scenario)]:
            break
    else:
        return None
    if len(files := {(note.file.tag, note.file.scenario): note.file for note in notes}) > 1:
        choices = sorted(f"{file.uri}?{file.tag} into {file.scenario!r}" for file in files.values())
        raise Ambiguous(
            f"There were {len(files)} such imports: {'; '.join(choices[:_LISTED])}. "
            "Give one's whole name in place of the path, or its scenario."
        )
    own, shared = {note.uid for note in notes}, Counter[str]()
    records, spared = dict.fromkeys(uid for note in notes for uid in note.records), set[Uid]()
    is_later = False
    for other in graph.scan(Span.of(Kind.IMPORT), Import, 20):
        is_later |= other.uid in own
        both = records.keys() & other.records
        both -= set() if is_later else Kind.PLAN.among(both)  # this file has replaced an earlier template
        if both and other.uid not in own:
            shared[other.file.uri] += len(both)
            spared |= both
    return FileRecords(
        notes[0].file, [*(uid for uid in reversed(records) if uid not in spared), *own], shared
    )
