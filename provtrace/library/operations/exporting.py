"""export: everything, a scenario or a lineage, in any installed format."""

from provtrace.errors import UnknownName, UsageError
from provtrace.graph import extract
from provtrace.graph.reading import Reading
from provtrace.graph.references import ENTITY_OR_ACTIVITY, Reference, resolve, resolve_one
from provtrace.graph.unwatched import remarks_on_runs, remarks_on_walk
from provtrace.questions.portrait import View, other_versions, picture_for
from provtrace.questions.served import served
from provtrace.questions.walks import walk_for
from provtrace.schema.identity import Kind
from provtrace.schema.redaction import REDACTIONS
from provtrace.writers import registry
from provtrace.writers.writer import Subject


@served()
def export(
    reading: Reading,
    format: str,
    start: Reference | None,
    scenario: str | None,
    downstream: bool,
    depth: int | None,
    all_versions: bool,
) -> None:
    graph = reading.graph
    if start:
        uids = resolve(reading, start, ENTITY_OR_ACTIVITY, downstream or all_versions).links
        walk = walk_for(downstream, depth, all_versions)
        subject = Subject(
            graph, uids, f"The provenance of {start.text}", lambda: extract.of_lineage(graph, uids, walk)
        )
        reading.remarks += remarks_on_walk(graph, lambda: walk(graph, uids, including=True))
    elif scenario:
        subject = Subject(
            graph, (), f"The provenance of {scenario}", lambda: extract.of_scenario(graph, scenario)
        )
        if not (subject.extract.activities or subject.extract.statements):
            raise UnknownName(f"There is no scenario named {scenario!r}.", scenario, [Kind.SCENARIO])
        reading.remarks += remarks_on_runs(graph, lambda: subject.extract.activities)
    else:
        subject = Subject(graph)
        reading.remarks += remarks_on_runs(graph, None)
    _write(reading, format, subject)


@served(limited=False)
def dump(reading: Reading) -> None:
    _write(reading, "dump", Subject(reading.graph))


@served()
def export_picture(reading: Reading, format: str, reference: Reference, view: View) -> None:
    """Just the nodes and steps that the explorer draws."""
    node = resolve_one(reading, reference)
    also = [] if view.one_version else other_versions(reading, node, view)
    if not (whole := picture_for(reading, node, also, view)).is_whole:
        raise UsageError("This lineage is too large to download here. Use provtrace export.")
    _write(
        reading,
        format,
        Subject(reading.graph, select=lambda: extract.of_nodes(reading.graph, whole.nodes | whole.steps)),
    )


def _write(reading: Reading, format: str, subject: Subject) -> None:
    if format == "dump" and reading.store.load([REDACTIONS]):
        # It has their hashes, from which a weak password can be guessed.
        reading.caller.require("curate", "A dump of a store with redactions")
    registry.write(format, subject, reading.output)
    reading.remarks += subject.remarks
