"""retract and prune, and the list of all removals. Through a server, each change needs the role `curate`."""

from collections.abc import Sequence
from datetime import datetime

from provtrace.chunks import chunks
from provtrace.errors import NotFound, UnknownName, UsageError
from provtrace.graph import exact, retraction
from provtrace.graph.chronology import Order, by_time
from provtrace.graph.flow import Flow
from provtrace.graph.lookup import lookup
from provtrace.graph.pruning import prunable
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import standing
from provtrace.graph.references import Effort, Reference
from provtrace.graph.versions.nodes import VersionedGraph
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.ingest import removal
from provtrace.ingest.writer import remove
from provtrace.questions.answers import Answer, Report, describe, label_of
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid, is_uid
from provtrace.schema.iris import SERVICE
from provtrace.schema.masking import mask, mask_id
from provtrace.schema.terms import Span
from provtrace.schema.times import iso, moment, time_given_as
from provtrace.wording import counted

_SHOWN = 20


class Removal(Answer):
    """The lasting record of a retraction, a pruning or a redaction."""

    uid: str
    action: str
    subject: str
    by: str
    time: datetime | None
    reason: str | None
    records: int
    is_finished: bool
    readmitted: datetime | None = None
    readmitted_by: str | None = None


class RemovedMessage(Answer):
    """A message, by the uid with which it can be retracted alone."""

    uid: str
    time: datetime | None
    activity: str
    status: str | None
    inputs: list[str]
    outputs: list[str]


class Removed(Report):
    """What a retraction or a pruning removes."""

    subject: str
    messages: int
    activities: int
    """How many activities those messages are of."""
    other_records: int
    """PROV records, descriptions, templates and rejected messages."""
    first_messages: list[RemovedMessage]
    removal: Removal | None = None
    """None in a dry run, or if there was nothing to remove."""
    receipts: int = 0
    """Those in this machine's spool. A dry run counts all old ones for a pruning, and none for a retraction."""


@served()
def removals(reading: Reading, order: Order) -> list[Removal]:
    found = reading.graph.scan(Span.of(Kind.REMOVAL), nodes.Removal)
    return [describe_removal(each) for each in by_time(found, order)]


@served("curate")
def retract(
    reading: Reading,
    target: Reference | None,
    scenario: str | None,
    reason: str | None,
    person: str,
    dry_run: bool,
) -> Removed:
    graph = Graph(reading.store)
    if target is not None:
        subject, uids = _selected(reading, graph, target)
    elif scenario:
        subject, uids = (
            f"the scenario {mask_id(scenario)!r}",
            retraction.of_scenario(graph, mask_id(scenario)),
        )
    else:
        raise UsageError("Name a message, an activity or an imported file, or else give a scenario.")
    if not (uids or any(each.subject == subject for each in removal.unfinished(reading.store))):
        raise NotFound(f"Nothing is recorded of {subject:.200}. Earlier retractions: provtrace removals")
    removed = _preview(graph, subject, uids)
    _warn_of_dependants(reading, VersionedGraph(reading.store), Kind.STEP.among(uids))
    if not dry_run:
        removed.removal = _carry_out(
            reading, nodes.Removal.new("retract", subject, *signed(reading, person, reason)), uids
        )
    return removed


@served("curate")
def prune(reading: Reading, before: str, reason: str | None, person: str, dry_run: bool) -> Removed:
    graph, time = VersionedGraph(reading.store), time_given_as("before", before, reading.settings.zone)
    # An imported PROV document has records with no time, which would go on telling of a pruned activity.
    steps, spared = prunable(graph, time, lasting_service=SERVICE)
    removed = _preview(graph, f"the history before {iso(time)}", steps)
    if spared:
        reading.remarks.append(
            f"Spared: {counted(spared, 'old activity')} that kept results or recalls rest on."
        )
    if not dry_run and (steps or removal.unfinished(reading.store)):
        entry = nodes.Removal.new("prune", removed.subject, *signed(reading, person, reason))
        removed.removal = _carry_out(reading, entry, steps)
        notes, pruned = graph.scan(Span.of(Kind.IMPORT), nodes.Import, 20), set(steps)
        emptied = [
            n.uid for n in notes if not (pruned.isdisjoint(n.records) or reading.store.load(n.records))
        ]
        for some in chunks(emptied, 100):
            remove(reading.store, some)
    return removed


@served("curate")
def readmit(reading: Reading, uid: str, person: str) -> int:
    found = reading.graph.load(Kind.REMOVAL.among([uid] * is_uid(uid)), nodes.Removal)
    if not any(each.action == "retract" for each in found.values()):
        raise NotFound(f"No retraction has the uid {uid!r:.60}. See: provtrace removals")
    return removal.readmit(reading.store, uid, reading.caller.name_or(person))


@served("curate")
def recorded_ids(reading: Reading, ids: list[str]) -> list[str]:
    stored = reading.store.load([*map(Kind.ENTITY.uid, ids)])
    return [id for id in ids if Kind.ENTITY.uid(id) in stored]


def signed(reading: Reading, person: str, reason: str | None) -> tuple[str, str | None]:
    return reading.caller.name_or(person), mask(reason, reading.settings.not_secret)


def describe_removal(each: nodes.Removal) -> Removal:
    told = each.uid, each.action, each.subject, each.by, moment(each.time), each.reason, each.records
    return Removal(*told, each.is_finished, moment(each.readmitted), each.readmitted_by)


def _selected(reading: Reading, graph: Graph, target: Reference) -> tuple[str, list[Uid]]:
    text = target.text
    if is_uid(text) and text.startswith(Kind.STEP):
        steps = graph.load([text], nodes.Node).values()
        return f"the message {text}", [step.uid for step in steps if isinstance(step, nodes.Step)]
    if isinstance(
        node := lookup(graph, text, [Kind.ACTIVITY], target.scenario, target.service), nodes.Activity
    ):
        return (
            f"the activity {node.id!r} of {node.service!r} in {node.scenario!r} ({node.uid})",
            retraction.of_activity(graph, node),
        )
    if file := _file(graph, target):
        for uri, count in file.shared.most_common(_SHOWN):
            reading.remarks.append(
                f"Spared: {counted(count, 'record')} that the import of {label_of(uri)} has too."
            )
        for plan in graph.load(Kind.PLAN.among(file.records), nodes.Plan).values():
            reading.remarks.append(
                f"The template {plan.id!r:.100} goes. To have an earlier one, import its file again."
            )
        return f"the file {file.file.uri}?{file.file.tag}", file.records
    names = [repr(mask_id(text)), f"({text})", f" {target.sighting and target.sighting.uri}?"]
    # A retraction may have been killed after its last record had gone.
    for attempt in removal.unfinished(reading.store):
        if attempt.subject.endswith(f" {text}") or any(name in attempt.subject for name in names):
            return attempt.subject, []
    problem = (
        f"No message, activity or imported file is named {mask_id(text)!r:.200}. For data, retract the activity "
        "that `provtrace show` names. For a scenario, pass --scenario. A file that was imported in format 1 "
        "is not known by its name."
    )
    raise UnknownName(problem, text, [Kind.ACTIVITY])


def _file(graph: Graph, target: Reference) -> retraction.FileRecords | None:
    if target.text.startswith("file:///") and "?" in target.text:
        uri, _, tag = target.text.partition("?")
        found = retraction.of_file(graph, uri, tag, target.scenario)
        return found if found and found.file.tag == tag else None
    if (seen := target.sighting) is None:
        return None
    seen.require(Effort.VERSION)
    return retraction.of_file(
        graph, seen.uri, seen.checksum and seen.checksum.replace(":", "="), target.scenario
    )


def _preview(graph: Graph, subject: str, uids: Sequence[Uid]) -> Removed:
    activities = graph.edges(Kind.STEP.among(uids), (Label.PART_OF,))  # a tombstone has none
    others = graph.store.load([uid for uid in uids if not uid.startswith((Kind.STEP, Kind.IMPORT))])
    shown = graph.load([uid for uid in uids if uid in activities][:_SHOWN], nodes.Step).values()
    named = {
        uid
        for step in shown
        for uid in (step.activity, *(port.entity for port in step.inputs + step.outputs))
    }
    labels = {uid: describe(node).label for uid, node in graph.load(named, nodes.Described).items()}

    def listed(step: nodes.Step) -> RemovedMessage:
        ports = ([labels[port.entity] for port in ports] for ports in (step.inputs, step.outputs))
        return RemovedMessage(step.uid, moment(step.time), labels[step.activity], step.status, *ports)

    return Removed(
        subject,
        len(activities),
        len({activity for (activity,) in activities.values()}),
        sum(not nodes.is_tombstone(document) for document in others.values()),
        [listed(step) for step in by_time(shown)],
    )


def _warn_of_dependants(reading: Reading, graph: Graph, steps: set[Uid]) -> None:
    outputs = graph.follow(steps, Label.WRITTEN_BY, Label.PAIRED_BY, reverse=True)
    effects = Flow().links(graph, exact.step_outputs(graph, steps), downstream=True).values()
    if readers := Kind.STEP.among(set[Uid]().union(*effects)) - steps:
        activities = counted(len(graph.follow(readers, Label.PART_OF)), "other activity")
        reading.remarks.append(f"{activities} used what these made, and will lose that part of the lineage.")
    involved = outputs | graph.follow(steps, Label.READ, Label.NEEDED, Label.PART_OF)
    for recall in standing(graph):
        if not involved.isdisjoint(map(name_of, recall.targets)):
            reading.remarks.append(f"The recall {recall.reason!r:.100} will no longer reach through these.")


def _carry_out(reading: Reading, entry: nodes.Removal, uids: Sequence[Uid]) -> Removal:
    remover = removal.Remover(reading.store, entry)
    remover.remove(uids)
    return describe_removal(remover.finish())
