"""The nodes of the graph, as stores keep them.

Records are what was reported. Entities, activities, agents and scenarios are summaries of the records that
mention them, and can be built again from those. A node's edges, terms and time follow from the node alone.
"""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

import msgspec

from provtrace.schema.access import Role
from provtrace.schema.datasets import DELETED
from provtrace.schema.edges import Edge, Label, derivations
from provtrace.schema.fingerprints import Fingerprint, QuickFingerprint
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.iris import SERVICE, local_name
from provtrace.schema.plans import Outline
from provtrace.schema.terms import (
    FILES,
    UNFINISHED,
    VERSIONED,
    content_term,
    duration_term,
    term,
    value_terms,
)
from provtrace.schema.times import UNDATED, Time, now, or_undated
from provtrace.schema.words import as_typed, searchable_words, word_term

Status = Literal["running", "succeeded", "failed"]

_NOTHING = f"sha256:{sha256().hexdigest()}"

Claim = tuple[Time | None, Any]
"""A pair: the time of the message that stated a value, and the value."""
Claims = dict[str, Claim]
Uids = tuple[Uid, ...]
"""A set of uids, as a sorted tuple, which takes far less memory than a `set`."""


def distinct(uids: Iterable[Uid]) -> Uids:
    return tuple(sorted(set(uids)))


def unstamped(claims: Claims) -> dict[str, Any]:
    """The values of the claims, without their times, and without those that were deleted."""
    return {key: value for key, (_, value) in sorted(claims.items()) if value != DELETED}


def call_term(caller: Uid, callee: Uid) -> str:
    """The term of the steps that give this call an alias."""
    return term(Kind.STEP, "call", caller + callee)


def pin_term(entity: Uid, pin: str) -> str:
    """The term of the steps that read or write an entity, and say this of its version."""
    return term(Kind.STEP, "pin", Kind.ENTITY.uid(entity, pin))


def stand_in(service: str) -> Uid | None:
    """The agent of a step that names none."""
    return None if service == SERVICE else Kind.AGENT.uid(service)


def _derived(effect: Uid, cause: Uid) -> list[Edge]:
    return [(effect, Label.MADE_FROM, cause), *derivations([effect], [cause])]


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, tag=str.lower, tag_field="is"):
    uid: Uid

    def edges(self) -> list[Edge]:
        """The edges to store for this node."""
        return []

    def terms(self) -> list[str]:
        """The search terms to index this node under. The first is its kind."""
        return [self.uid[:3]]

    def listed_at(self) -> Time:
        """The time by which lists order it."""
        return UNDATED


class Named(Node, frozen=True):
    """A node that `search` finds."""

    kind: ClassVar[Kind]

    id: str

    def names(self) -> list[str]:
        """What it is called."""
        return [self.id]

    def details(self) -> list[str]:
        """The other texts by whose words it is found."""
        return []

    def words(self) -> set[str]:
        return searchable_words(" ".join(self.names() + self.details()))

    def terms(self) -> list[str]:
        kind = self.kind
        return [self.uid[:3], *[word_term(kind, word) for word in self.words()]]


class Summary(Named, frozen=True):
    """The merge of what every record says of one thing. Sets that grow with the history are edges, not fields."""


class Scenario(Summary, frozen=True):
    kind = Kind.SCENARIO

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(Kind.SCENARIO.uid(name), name)


class Described(Summary, frozen=True):
    """An entity, activity or agent."""

    searched: ClassVar[tuple[str, ...]] = ("name", "type")

    values: Claims = {}
    attributes: Claims = {}

    def value(self, key: str) -> Any:
        claim = self.values.get(key)
        return claim[1] if claim else None

    def names(self) -> list[str]:
        names, uri = [as_typed(self.id)], self.value("uri")
        if uri and not self.id.startswith(uri):
            names.append(as_typed(uri))
        return [*names, name] if (name := self.value("name")) else names

    def details(self) -> list[str]:
        return [self.value("type") or ""]

    def terms(self) -> list[str]:
        terms = [*super().terms(), term(self.kind, "id", self.id)]
        for key in self.searched:
            if key in self.values:
                terms.append(term(self.kind, key, self.values[key][1]))
        if name := local_name(self.id):
            terms.append(term(self.kind, "local", name))
        return terms


class Entity(Described, frozen=True):
    kind = Kind.ENTITY
    searched = ("name", "type", "uri")

    seen: Time | None = None
    """When it was first mentioned."""
    made: Time | None = None
    """When it was first generated."""
    last_seen: Time | None = None
    """When it was last known to be at its URI. That tells which version of a file is the latest."""
    has_versions: bool = False
    """Whether its id may stand for different data at different times. Only then do times decide what was read."""

    @property
    def is_generated(self) -> bool:
        return "generator" in self.values

    @property
    def has_undated_write(self) -> bool:
        """Such a write leaves a checksum of its inputs, since nothing else would tell two of one activity apart."""
        return "inputs" in self.values

    @property
    def content(self) -> str:
        """The checksum, if this is a file that is not empty, and otherwise "". Copies are matched by it."""
        checksum = (self.value("checksum") or "").lower()
        return checksum if self.value("uri") and self.value("size") != 0 and checksum != _NOTHING else ""

    @property
    def file_name(self) -> str:
        """The last part of its id, in lower case."""
        return as_typed(self.id).rstrip("/").rpartition("/")[2].casefold()

    def reference(self) -> dict[str, Any]:
        """How a message names it."""
        described = {key: self.value(key) for key in ("uri", "name", "size", "checksum")}
        return {"id": self.id, **{key: value for key, value in described.items() if value is not None}}

    def recency(self) -> tuple[Time, bool, str]:
        """A sort key that puts the latest version at a URI last.

        An edit in place reads one version and writes the next at the same time. The written one is later.
        """
        return self.last_seen or 0, self.made == self.last_seen, self.id

    def listed_at(self) -> Time:
        created: Claim | None = self.values.get("created")
        return or_undated(created[1] if created else self.seen)

    def terms(self) -> list[str]:
        terms = super().terms()
        if (last := self.file_name) not in (self.id, self.value("name")):
            terms.append(term(self.kind, "last", last))
        if self.attributes:
            terms += value_terms(self.kind, "attributes", unstamped(self.attributes))
        if self.has_versions:
            terms.append(VERSIONED)
        if "checksum" in self.values and self.content:
            terms += FILES, content_term(self.content, self.is_generated)
        return terms


class Agent(Described, frozen=True):
    kind = Kind.AGENT


class Activity(Described, frozen=True, kw_only=True):
    kind = Kind.ACTIVITY

    scenario: str
    service: str
    start: Time | None = None
    end: Time | None = None
    status: Status | None = None
    parameters: Claims = {}
    results: Claims = {}
    lone_inputs: Uids = ()
    """The inputs of its input-only steps, up to one more than `MAX_PAIRS`."""
    lone_outputs: Uids = ()
    """Likewise the outputs of its output-only steps, which derive from those."""

    def edges(self) -> list[Edge]:
        return derivations(self.lone_outputs, self.lone_inputs) if self.lone_outputs else []

    def listed_at(self) -> Time:
        return interval[0] if (interval := self.interval) else UNDATED

    def details(self) -> list[str]:
        _, command = self.attributes.get("command", (None, ""))
        return [self.step_name, " ".join(map(str, command)) if isinstance(command, list) else str(command)]

    @property
    def step_name(self) -> str:
        """The name of the workflow step that this is a run of: its type, or else its service."""
        return self.value("type") or self.service

    @property
    def interval(self) -> tuple[Time, Time | None] | None:
        """The start and end, or None if neither is known. The end is None while it is running."""
        start, end = self.start, self.end
        if end is None:
            return None if start is None else (start, None if self.status == "running" else start)
        return (end, end) if start is None else (start, end) if start <= end else (end, start)

    def terms(self) -> list[str]:
        kind, terms = self.kind, super().terms()
        terms += term(kind, "scenario", self.scenario), term(kind, "service", self.service)
        if self.status:
            terms.append(term(kind, "status", self.status))
        if interval := self.interval:
            terms.append(duration_term(*interval))
        return terms


class Port(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A step's reference to one of its inputs, outputs or setups."""

    entity: Uid
    role: str | None = None
    derived_from: Uids = ()
    pins: tuple[str, ...] = ()
    """What it says of the version, each as `KIND:VALUE`: `version:12`, `sha256:9f2c`."""
    appends: bool | None = None
    """Whether a write keeps what was there. None if the message does not say."""
    drops: bool = False
    """Whether a write leaves nothing there."""
    truncates: bool = False
    """Whether it first takes out all the rows."""


class Record(Node, frozen=True):
    """Something that was reported. It never changes, and it states the edges among the summaries that it mentions."""


class Step(Record, frozen=True):
    """One message, kept whole. It preserves the values that later messages replace in the summaries."""

    activity: Uid
    scenario: str
    routing_key: str
    body: msgspec.Raw
    time: Time | None = None
    status: Status | None = None
    inputs: list[Port] = []
    outputs: list[Port] = []
    agents: list[Uid] = []
    """The agent that the message names, then the chain of those that it acted for."""
    parameters: dict[str, Any] = {}
    setups: list[Port] = []
    attributes: dict[str, Any] = {}
    results: dict[str, Any] = {}
    start: Time | None = None
    """When the step began, if that differs from `time`."""
    code: str | None = None
    """The name of the software agent, such as "openQCD 2.4", which usually includes the version."""
    service: Uid | None = None
    """The agent that stands in if the message names none."""
    caller: Uid | None = None
    alias: str | None = None
    """The caller's name for this call."""
    links: list[Edge] = []
    """What it says of its entities' other names and authors, and of those that the authors acted for."""
    mentions: Uids = ()
    """Those names and agents, and the entities that it only describes."""
    zone: str | None = None
    """The zone that its times without one were read in, unless that was UTC."""
    summaries: "list[Entity | Activity | Agent | Scenario] | None" = None
    """What it says of each, if that cannot be read from the body. A redaction may leave it so."""
    end: Time | None = None
    """When the step ended, if that differs from `time`."""

    @property
    def interval(self) -> tuple[Time, Time]:
        """Its start and end, going by this message alone."""
        time = or_undated(self.time)
        start, end = time if self.start is None else self.start, time if self.end is None else self.end
        return (start, end) if start <= end else (end, start)

    def listed_at(self) -> Time:
        """A time at which it was running, even if the message was stamped later."""
        start, end = self.interval
        return max(start, min(or_undated(self.time), end))

    def terms(self) -> list[str]:
        """Index the values here, because the activity keeps only the latest of each."""
        terms = super().terms()
        for group in ("parameters", "attributes", "results"):
            if values := getattr(self, group):
                terms += value_terms(Kind.STEP, group, values)
        for port in (*self.inputs, *self.setups, *self.outputs):
            for pin in port.pins:
                terms.append(pin_term(port.entity, pin))
        if self.alias and self.caller:
            terms.append(call_term(self.caller, self.activity))
        return terms + value_terms(Kind.STEP, "attributes", {"code.name": self.code}) if self.code else terms

    def edges(self) -> list[Edge]:
        edges = [(self.uid, Label.PART_OF, self.activity), *self._data_edges(), *self.links]
        if self.service:
            edges.append((self.activity, Label.ASSOCIATED_WITH, self.service))
        if self.agents:
            edges.append((self.activity, Label.ASSOCIATED_WITH, self.agents[0]))
            for agent, principal in pairwise(self.agents):
                edges += (self.activity, Label.DONE_FOR, principal), (agent, Label.ACTED_FOR, principal)
        if self.caller:
            edges += (self.activity, Label.CALLED_BY, self.caller), (self.uid, Label.MENTIONS, self.caller)
        for mentioned in self.mentions:
            edges.append((self.uid, Label.MENTIONS, mentioned))
        return edges

    def _data_edges(self) -> list[Edge]:
        step, activity, edges = self.uid, self.activity, list[Edge]()
        inputs, paired, unpaired = [port.entity for port in self.inputs], [], []
        for input in inputs:
            edges += (step, Label.READ, input), (activity, Label.USED, input)
        for port in self.outputs:
            edges.append((output := port.entity, Label.GENERATED_BY, activity))
            if port.derived_from:
                paired.append(output)
                edges.append((output, Label.PAIRED_BY, step))
                edges += [edge for source in port.derived_from for edge in _derived(output, source)]
            else:
                unpaired.append(output)
                edges.append((output, Label.WRITTEN_BY, step))
        for setup in self.setups:
            edges.append((activity, Label.RELIED_ON, setup.entity))
            edges += [(user, Label.NEEDED, setup.entity) for user in (step, *paired)]
        if self.outputs and not inputs:
            edges.append((step, Label.DREW_ON, activity))
        if (inputs or self.setups) and not self.outputs:
            edges.append((activity, Label.FED_BY, step))
        return edges + derivations(unpaired, inputs)


class Statement(Record, frozen=True):
    """An imported PROV record, kept whole so that it can be exported as it came."""

    scenario: str
    record: dict[str, Any]
    """A PROV-JSON document with just that record. It is empty for triples that say nothing in PROV's terms."""
    about: list[str]
    """The IRIs of its subject and, for a relation, its object."""
    derivations: list[tuple[str, str]] = []
    """The ids of an effect and its cause."""
    triples: list[list[Any]] | None = None
    """If it came as RDF: subjects, predicates, objects and graphs. Literals are spelled as in PROV-JSON."""

    @classmethod
    def of(
        cls,
        scenario: str,
        record: dict[str, Any],
        about: list[str],
        derivations: list[tuple[str, str]],
        triples: list[list[Any]] | None = None,
    ) -> Self:
        uids = [[*map(Kind.ENTITY.uid, pair)] for pair in derivations]
        identity = encode([record, uids] if triples is None else [record, uids, triples])
        return cls(Kind.STATEMENT.uid(scenario, identity), scenario, record, about, derivations, triples)

    def edges(self) -> list[Edge]:
        edges: list[Edge] = []
        for effect, cause in (map(Kind.ENTITY.uid, pair) for pair in self.derivations):
            edges += _derived(effect, cause)
            edges += (self.uid, Label.MENTIONS, effect), (self.uid, Label.MENTIONS, cause)
        return edges

    def terms(self) -> list[str]:
        kind = Kind.STATEMENT
        return [
            kind,
            term(kind, "scenario", self.scenario),
            *(term(kind, "about", iri) for iri in self.about[:1]),
        ]


class Description(Record, frozen=True):
    """What is known of entities or agents apart from any step: from PROV, a data set's event or a registry."""

    summaries: list[Entity | Activity | Agent]
    links: list[Edge] = []
    """Their other names, authors and principals."""
    scenario: str | None = None
    subject: Uid | None = None
    """If this is set, the description lasts only as long as another record mentions that node."""

    @classmethod
    def of(
        cls,
        summaries: Iterable[Entity | Activity | Agent],
        links: Iterable[Edge] = (),
        scenario: str | None = None,
        subject: Uid | None = None,
    ) -> Self:
        fields = sorted(summaries, key=encode), sorted(set(links)), scenario, subject
        return cls(Kind.DESCRIPTION.uid(encode(fields)), *fields)

    def edges(self) -> list[Edge]:
        return [*self.links, *((self.uid, Label.MENTIONS, summary.uid) for summary in self.summaries)]

    def terms(self) -> list[str]:
        return super().terms() + (
            [term(Kind.DESCRIPTION, "scenario", self.scenario)] if self.scenario else []
        )


class Tombstone(Node, frozen=True):
    """Has the uid of a record that was retracted, and keeps that record out if it is delivered again."""

    removal: Uid | None = None
    """None if the record is still there, under the uid that an earlier format gave it."""

    def terms(self) -> list[str]:
        return [Kind.TOMBSTONE, term(Kind.TOMBSTONE, "removal", self.removal or "")]


class ImportedFile(msgspec.Struct, frozen=True):
    uri: str
    tag: str
    """What tells its versions apart, such as `sha256=...`."""
    scenario: str
    """Where its records went, unless they named an exchange."""


class Import(Node, frozen=True):
    """What one batch of an imported file held, so that the file can be retracted."""

    file: ImportedFile
    records: tuple[Uid, ...]
    """In the file's order, in which those that mention the same nodes stand close together."""

    @classmethod
    def of(cls, file: ImportedFile, records: Iterable[Uid]) -> Self:
        ordered = tuple(dict.fromkeys(records))
        return cls(Kind.IMPORT.uid(encode(file), *ordered), file, ordered)

    def following(self, moved: Mapping[Uid, Uid]) -> Self:
        """The same, after some of its records have been given new uids."""
        return self.of(self.file, (moved.get(uid, uid) for uid in self.records))

    def terms(self) -> list[str]:
        kind = Kind.IMPORT
        return [kind, term(kind, "uri", self.file.uri), term(kind, "tag", self.file.tag)]


class Removal(Node, frozen=True):
    """Says who retracted, pruned or redacted what, and when."""

    action: Literal["retract", "prune", "redact"]
    subject: str
    by: str
    time: Time
    reason: str | None = None
    records: int = 0
    """How many it has removed or replaced."""
    is_finished: bool = False
    readmitted: Time | None = None
    """When its tombstones were removed."""
    readmitted_by: str | None = None

    @classmethod
    def new(
        cls, action: Literal["retract", "prune", "redact"], subject: str, by: str, reason: str | None
    ) -> Self:
        time = now()
        return cls(Kind.REMOVAL.uid(str(time), action, by), action, subject, by, time, reason)

    def listed_at(self) -> Time:
        return self.time

    def terms(self) -> list[str]:
        return [Kind.REMOVAL] if self.is_finished else [Kind.REMOVAL, UNFINISHED]


class Plan(Named, frozen=True):
    """A workflow or template."""

    kind = Kind.PLAN

    outline: Outline
    time: Time
    """When it was imported. The latest import wins."""

    def details(self) -> list[str]:
        return [self.outline.description or "", *(name for name, _ in self.outline.steps)]


class Recall(Node, frozen=True):
    """Marks some entities or activities as bad, and so everything downstream of them."""

    targets: list[Uid]
    reason: str
    by: str
    time: Time
    withdrawn: Time | None = None
    withdrawn_by: str | None = None
    selection: dict[str, list[str]] = {}
    """Criteria for the steps that are bad. If there are targets too, it is only those steps that read them."""
    column: str | None = None
    """If this is set, only that column of the targets is bad."""
    is_lasting: bool = False
    """Whether a rewrite that does not say that it replaces the data is taken to keep it."""
    until: dict[Uid, Time] = {}
    """For an entity among the targets, when it had last been written or, as a source, read. By default, `time`."""
    undated: list[Uid] = []
    """The steps without a time that had written those entities."""
    pins: dict[Uid, tuple[str, ...]] = {}
    """For a source's version among the targets, what its readers call it. Its uid changes with its first reader."""

    def listed_at(self) -> Time:
        return self.time


class Redactions(Node, frozen=True):
    """The fingerprints of all redacted values. A store has one such node, and every write checks against it."""

    fingerprints: dict[str, Fingerprint] = {}
    """By their salts."""
    quick_fingerprints: set[QuickFingerprint] = set()


class Subscription(Node, frozen=True):
    """An exchange added by `provtrace listen`, which collectors bind besides those in their settings."""

    exchange: str


class Rejected(Node, frozen=True):
    """A message that could not enter the graph."""

    exchange: str
    routing_key: str
    body: bytes
    reason: str
    received: Time

    def listed_at(self) -> Time:
        return self.received


class Note(Node, frozen=True):
    """State that the service keeps across restarts. It has no search terms, so no search or dump includes it."""

    def terms(self) -> list[str]:
        return []


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """Whether an exchange or a pattern is being collected."""

    state: Literal["listening", "missing", "deleted", "refused"]
    cause: str | None = None
    """Why it is refused or, if it is not, how messages could still be lost."""


class Coverage(Note, frozen=True):
    """Which exchanges one queue on the broker collects from."""

    since: Time = 0
    """When the queue was created. Notes on an earlier queue of that name no longer apply."""
    standings: dict[str, Standing] = {}
    missed: dict[str, Time] = {}
    """For each exchange that was bound late, the time before which its messages may have been lost."""

    @classmethod
    def blank(cls, queue: str, since: Time = 0) -> Self:
        return cls(Kind.COVERAGE.uid(queue), since)


class Suspects(Note, frozen=True):
    """Messages that may be crashing the collector. For each digest: the unfinished attempts, and any known cause."""

    attempts: dict[str, tuple[int, str]] = {}


class Rebuilding(Note, frozen=True):
    """Which removal may change the store, and the summaries that still hold something of removed records."""

    removal: Uid | None = None
    stale: Uids = ()


class NamedToken(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    roles: tuple[Role, ...]
    digest: str
    """A hash of the secret."""
    made: Time
    revoked: Time | None = None


class NamedTokens(Note, frozen=True):
    """Every token that was ever made for this store's servers."""

    tokens: tuple[NamedToken, ...] = ()


_ENCODER = msgspec.json.Encoder(order="deterministic")
_DECODER = msgspec.json.Decoder(
    Entity
    | Activity
    | Agent
    | Step
    | Scenario
    | Statement
    | Description
    | Tombstone
    | Import
    | Removal
    | Plan
    | Recall
    | Redactions
    | Subscription
    | Rejected
    | Coverage
    | Suspects
    | Rebuilding
    | NamedTokens
)


def encode(value: object) -> str:
    """Canonical JSON: equal nodes give equal text."""
    return _ENCODER.encode(value).decode()


def is_tombstone(document: str) -> bool:
    return document.startswith('{"is":"tombstone"')


def decode(document: str) -> Node:
    node: Node = _DECODER.decode(document)
    return node
