"""redact: take a value out of everything stored."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import asdict

from provtrace.disk import database_file
from provtrace.errors import ProvtraceError
from provtrace.graph.reading import Reading
from provtrace.ingest.redact import Redaction
from provtrace.library.operations.removing import signed
from provtrace.questions.answers import Answer, Report
from provtrace.questions.served import served
from provtrace.schema import nodes
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import encode
from provtrace.schema.records import summaries_of
from provtrace.schema.rewriting import new_uids
from provtrace.schema.terms import Span
from provtrace.store.sqlite.format_1 import kept_copies

_USERS_FIELDS = {
    *("scenario", "routing_key", "body", "parameters", "attributes", "results", "code", "alias"),
    *("summaries", "record", "exchange", "reason", "id", "outline", "by", "withdrawn_by", "subject", "file"),
}


class Place(Answer):
    """A field of one kind of record, and how many of those hold the value there."""

    kind: str
    field: str
    count: int


class Redacted(Report):
    """Where a value was found."""

    records: int
    places: list[Place]
    pseudonym: str | None = None
    """What stands for the value in ids, if any had it. A dry run has none."""


@served("curate")
def redact(reading: Reading, value: str, reason: str | None, person: str, dry_run: bool) -> Redacted:
    redaction = Redaction(reading.store, reading.settings, value)
    records, places, renamed = 0, Counter[tuple[str, str]](), set[Uid]()
    for node, scrubbed in redaction.find():
        _check_prov(node, scrubbed)
        fields = (name for name in asdict(node) if name in _USERS_FIELDS)
        changed = (name for name in fields if encode(getattr(node, name)) != encode(getattr(scrubbed, name)))
        places.update((type(node).__name__.lower(), name) for name in changed)
        renamed |= new_uids(summaries_of(node), redaction.redactor).keys()
        records += 1
    places.update((Kind(uid[:3]).name.lower(), "id") for uid in renamed)
    reading.remarks += _what_it_leaves(reading, value)
    answer = Redacted(records, [Place(*place, count) for place, count in sorted(places.items())])
    if not dry_run:
        pseudonym = redaction.secret.pseudonym
        has_sieve = redaction.apply(nodes.Removal.new("redact", pseudonym, *signed(reading, person, reason)))
        if has_sieve and not redaction.secret.is_word:
            reading.remarks.append(
                "Much else appears where the value did, so the store keeps a quick test for it. "
                "A weak password could be guessed from that."
            )
        answer.pseudonym = pseudonym if renamed else None
    return answer


def _check_prov(node: nodes.Node, scrubbed: nodes.Node) -> None:
    if not (isinstance(node, nodes.Statement) and isinstance(scrubbed, nodes.Statement)):
        return
    if node.record and node.about != scrubbed.about and node.record == scrubbed.record:
        raise ProvtraceError(
            "Imported PROV spells that name as a prefix and a local part, so nothing was redacted. "
            "Redact the local part: what follows the last / or #."
        )


def _what_it_leaves(reading: Reading, value: str) -> Iterator[str]:
    for agent in reading.graph.load([Kind.AGENT.uid(value)], nodes.Agent).values():
        told = [key for key in ("name", "uri") if agent.value(key) not in (None, value)] + sorted(
            agent.attributes
        )
        if told:
            yield f"That agent also has: {', '.join(told)}. Redact each value that identifies them too."
    for each in reading.graph.scan(Span.of(Kind.SUBSCRIPTION), nodes.Subscription):
        if value in each.exchange:
            yield "An exchange that is being collected has it in its name. See: provtrace listen --stop"
    file = database_file(reading.settings.store_address)
    for copy in kept_copies(file) if file else ():
        yield f"The copy from before the upgrade may hold the value too. Delete {copy}."
