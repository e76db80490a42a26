"""Turns format 1's documents into records that give the same summaries, and masks their secrets on the way."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from provtrace.errors import BadMessage
from provtrace.readers.format_1.remainders import Old, Remainder, Remainders, bare, unwritten
from provtrace.readers.format_1.steps import StepReader
from provtrace.readers.prov.masking import masked_document
from provtrace.readers.prov.records import as_record
from provtrace.schema.envelope import Envelope
from provtrace.schema.facts import envelope_of, read_message
from provtrace.schema.fingerprints import QuickFingerprint
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.iris import SERVICE
from provtrace.schema.masking import Exempt, mask, mask_id
from provtrace.schema.masking.hints import may_hold_secret
from provtrace.schema.nodes import (
    Activity,
    Description,
    Entity,
    Node,
    Recall,
    Redactions,
    Rejected,
    Statement,
    Step,
    Tombstone,
    decode,
    distinct,
    encode,
)
from provtrace.schema.records import summaries_of
from provtrace.schema.rejection import rejection
from provtrace.schema.rewriting import new_uids, rewritten_description, with_rewritten_fields
from provtrace.settings import Settings
from provtrace.writers.prov import document_of

_STEPS_AT_ONCE = 1000


class _Header(msgspec.Struct):
    kind: str = msgspec.field(name="is")
    uid: Uid


class _OldRedactions(msgspec.Struct):
    fingerprints: set[QuickFingerprint]


class _Masker:
    def __init__(self, exempt: Exempt) -> None:
        self._exempt = exempt

    def id(self, text: str) -> str:
        return mask_id(text, self._exempt)

    def value(self, value: Any) -> Any:
        return mask(value, self._exempt)


class Conversion:
    """Reads all the documents into a scratch database first, since a step needs the summaries that it names."""

    def __init__(self, documents: Iterable[str], settings: Settings) -> None:
        self._settings, self._masker = settings, _Masker(settings.not_secret)
        self._db = db = sqlite3.connect("", check_same_thread=False)  # a private file that vanishes by itself
        db.execute("CREATE TABLE documents (kind TEXT, document TEXT)")
        db.execute("CREATE TABLE imported (iri TEXT, scenario TEXT, PRIMARY KEY (iri, scenario))")
        self._remainders = Remainders(db)
        self._moved: dict[Uid, Uid] = {}
        """The summaries whose ids held a credential."""
        self.total = 0
        """Roughly how many nodes it will give."""
        self.left_out = 0
        """Once it has given them all: how many summaries were of messages that the documents lack."""
        self.has_redactions = False
        for document in documents:
            kind = msgspec.json.decode(document, type=_Header).kind
            if kind in ("entity", "activity", "agent"):
                self._moved |= new_uids([bare(self._remainders.add(document))], self._masker)
            elif kind != "scenario":
                db.execute("INSERT INTO documents VALUES (?, ?)", [kind, document])
                self.total += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def nodes(self) -> Iterator[Node]:
        for (document,) in self._documents("kind = 'redactions'"):
            self.has_redactions = True
            quick = msgspec.json.decode(document, type=_OldRedactions).fingerprints
            yield Redactions(Kind.REDACTIONS.uid(), quick_fingerprints=quick)
        reader, steps = (
            StepReader(self._remainders, self._settings.timezone),
            self._documents("kind = 'step'"),
        )
        while rows := steps.fetchmany(_STEPS_AT_ONCE):
            for step in reader.convert([document for (document,) in rows]):
                yield from self._masked_step(step)
        for (document,) in self._documents("kind NOT IN ('redactions', 'step')"):
            yield self._other(decode(document))
        self.left_out = sum(map(_lacks_its_message, self._remainders))
        for remainder in self._remainders:
            yield from (rewritten_description(each, self._masker) for each in self._descriptions(remainder))

    def _documents(self, condition: str) -> sqlite3.Cursor:
        return self._db.execute(f"SELECT document FROM documents WHERE {condition}")

    def _masked_step(self, step: Step) -> list[Node]:
        """It keeps its uid. A tombstone at the uid that its message has today keeps a second copy out."""
        message = envelope_of(step).masked(self._settings.not_secret)
        if message == envelope_of(step) and step.summaries is None:
            return [step]
        if step.summaries is None:
            with suppress(BadMessage):
                masked = read_message(message, step.zone)[-1]
                return [replace(masked, uid=step.uid), Tombstone(masked.uid)]
        masked = with_rewritten_fields(step, summaries_of(step), self._masker)
        return [
            replace(
                masked,
                scenario=message.exchange,
                routing_key=message.routing_key,
                body=msgspec.Raw(message.body),
            )
        ]

    def _other(self, node: Node) -> Node:
        match node:
            case Statement():
                return self._statement(node)
            case Recall():
                targets = list(distinct(self._moved.get(uid, uid) for uid in node.targets))
                return replace(node, targets=targets, reason=self._masker.value(node.reason))
            case Rejected():
                masked = rejection(
                    Envelope(node.exchange, node.routing_key, node.body), node.reason, self._settings
                )
                return replace(masked, uid=node.uid, received=node.received)
        return node

    def _statement(self, old: Statement) -> Statement:
        """Its derivations were uids."""
        self._db.executemany(
            "INSERT OR IGNORE INTO imported VALUES (?, ?)", [(iri, old.scenario) for iri in old.about]
        )
        ends = self._remainders.load({uid for pair in old.derivations for uid in pair})
        ids = {uid: self._masker.id(end.whole.id) for uid, end in ends.items()}
        record = old.record
        if may_hold_secret(encode(record)):
            document = document_of(old)
            masked = masked_document(document, self._settings.not_secret)
            record = record if masked is document else as_record(masked)
        derivations = [(ids[effect], ids[cause]) for effect, cause in old.derivations]
        return Statement.of(
            self._masker.id(old.scenario), record, [*map(self._masker.id, old.about)], derivations
        )

    def _descriptions(self, remainder: Remainder) -> Iterator[Description]:
        rest, uid = remainder.rest, remainder.rest.uid
        if _lacks_its_message(remainder) and not remainder.is_mentioned:
            return
        if self.left_out and isinstance(rest, Activity):  # it may tell of an end whose outputs are missing
            return
        if isinstance(rest, Entity) and _lacks_its_message(remainder):
            rest = unwritten(rest)
        ends = self._remainders.load({end for _, _, end in remainder.links})
        links = [link for link in remainder.links if link[2] in ends]
        is_invented = uid == Kind.AGENT.uid(SERVICE)  # for imported activities that had no agent
        if (remainder.is_mentioned or is_invented) and rest == bare(rest) and not links:
            return
        summaries: list[Old] = [rest, *(bare(end.whole) for end in ends.values())]
        query = "SELECT scenario FROM imported WHERE iri = ?"
        scenarios = [scenario for (scenario,) in self._db.execute(query, [rest.value("iri")])]
        for scenario in scenarios:
            yield Description.of(summaries, links, scenario)
        if not scenarios:
            yield Description.of(summaries, links, subject=uid if remainder.is_mentioned else None)


def _lacks_its_message(remainder: Remainder) -> bool:
    """Format 1 dumped the summaries after the steps, so some could be newer than the last step."""
    summary = remainder.whole
    if isinstance(summary, Activity):
        return not remainder.is_mentioned and bool(summary.interval or summary.values or summary.status)
    return isinstance(summary, Entity) and summary.is_generated and not remainder.is_written
