"""Changes to what is stored. Through a server, each needs the role `curate`."""

from msgspec.structs import replace

from provtrace.errors import NotFound, UsageError
from provtrace.graph.code_files import CodeFiles
from provtrace.graph.conditions import Condition
from provtrace.graph.reading import Reading
from provtrace.graph.recalls.marks import standing
from provtrace.graph.recalls.targets import up_to_now
from provtrace.graph.references import ENTITY_OR_ACTIVITY, Reference, resolve
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.starts import selected_steps
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.ingest import recalls, writer
from provtrace.ingest.messages import retry
from provtrace.questions.answers import Recall, Report, describe_recall
from provtrace.questions.recalls import RecallReport, report_on
from provtrace.questions.rejected import Rejection, chosen, rejection_of
from provtrace.questions.served import served
from provtrace.questions.walks import Journey, walk_for
from provtrace.schema.identity import Kind, is_uid
from provtrace.schema.masking import mask
from provtrace.schema.times import Time, iso


class Retried(Report):
    """What became of rejected messages that were read again."""

    stored: int
    still_rejected: list[Rejection]


class Listening(Report):
    """Whether a scenario is being collected."""

    state: str
    """`listening`, or `missing` or `deleted` while it waits for the exchange."""
    cause: str | None
    """How messages could still be lost."""


@served("curate")
def invalidate(
    reading: Reading,
    target: Reference | None,
    selection: Selection,
    column: str | None,
    is_lasting: bool,
    reason: str,
    person: str,
) -> RecallReport:
    if not reason.strip():
        raise UsageError("A recall needs a reason.")
    journey = Journey.of(reading, walk_for(True, None, False, column), [target] if target else [], selection)
    targets = {uid for start in journey.starts for uid in start.uids}
    recall = recalls.new_recall(
        targets, mask(reason, reading.settings.not_secret), reading.caller.name_or(person)
    )
    if criteria := journey.criteria:
        if (masked := mask(selection, reading.settings.not_secret)) != selection:
            reading.remarks.append(
                "Secrets are not stored, so this recalls the steps with any secret in that place."
            )
        if not selected_steps(reading.graph, Criteria.parse(reading.settings.zone, masked), targets):
            reading.remarks.append(
                "No recorded step meets this selection. The recall covers any that comes later."
            )
        times = {
            key: [iso(time) or ""]
            for key in ("since", "until")
            if (time := getattr(criteria, key)) is not None
        }
        if "code" in masked:
            times["code"] = [_code_so_far(reading.graph, text, recall.time) for text in masked["code"]]
        recall = replace(recall, selection=masked | times)
    else:
        recall = up_to_now(reading.graph, recall)
    recall = replace(recall, is_lasting=is_lasting, column=column)
    report = report_on(reading, recall)  # first, so that a failure here leaves no recall behind
    writer.write(reading.store, [recall], reading.settings)
    return report


def _code_so_far(graph: Graph, text: str, now: Time) -> str:
    """A file stands for its versions so far, so that a run with the repaired code is clean."""
    condition = Condition.on_code(text)
    if condition.until is not None or not (files := CodeFiles(graph, condition).files):
        return text
    return f"{text}@{iso(max(now, *(file.seen or 0 for file in files)))}"


@served("curate")
def withdraw(reading: Reading, target: Reference, person: str) -> list[Recall]:
    is_recall = is_uid(target.text) and target.text.startswith(Kind.RECALL)
    named = (
        {target.text}
        if is_recall
        else {*resolve(reading, target, ENTITY_OR_ACTIVITY, every_version=True).uids}
    )
    if not (
        own := [
            recall
            for recall in standing(reading.graph)
            if named & {recall.uid, *recall.targets, *map(name_of, recall.targets)}
        ]
    ):
        raise NotFound(f"{target.text} has no recall of its own. `provtrace invalidate` lists them.")
    return [
        *map(
            describe_recall,
            recalls.withdraw(reading.store, own, reading.caller.name_or(person), reading.settings),
        )
    ]


@served("curate")
def retry_rejected(reading: Reading, uids: list[str] | None) -> Retried:
    outcome = Retried(0, [])
    for message in chosen(reading.graph, uids):
        if again := retry(reading.store, message, reading.settings):
            outcome.still_rejected.append(rejection_of(again))
        else:
            outcome.stored += 1
    return outcome


@served("curate")
def drop_rejected(reading: Reading, uids: list[str] | None) -> int:
    writer.remove(reading.store, dropped := {message.uid for message in chosen(reading.graph, uids)})
    return len(dropped)


@served("curate")
def listen(reading: Reading, scenario: str) -> Listening:
    from provtrace.collector.scenarios import subscribe  # it loads the broker's libraries

    found = subscribe(reading.store, reading.settings, scenario)
    return Listening(found.state, found.cause)


@served("curate")
def stop_listening(reading: Reading, scenario: str) -> None:
    from provtrace.collector.scenarios import unsubscribe

    unsubscribe(reading.store, reading.settings, scenario)
