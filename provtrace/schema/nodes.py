"""The nodes of the graph, as stores keep them.

A node's edges and search terms are pure functions of the node, so merging nodes is all there is to
merging graphs.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from provtrace.schema.access import Role
from provtrace.schema.edges import Edge, Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.plans import Outline
from provtrace.schema.terms import FILES, content_term, interval_term, term, value_terms
from provtrace.schema.times import Time

Status = Literal["running", "succeeded", "failed"]

_NOTHING = f"sha256:{sha256().hexdigest()}"

Claim = tuple[Time | None, Any]
"""A value, behind the time of the message that stated it."""
Claims = dict[str, Claim]
Uids = tuple[Uid, ...]
"""A set, in order. A tuple costs a fraction of a `set`, and nothing when it is empty."""


def distinct(uids: Iterable[Uid]) -> Uids:
    return tuple(sorted(set(uids)))


def unstamped(claims: Claims) -> dict[str, Any]:
    return {key: value for key, (_, value) in sorted(claims.items())}


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, tag=str.lower, tag_field="is"):
    uid: Uid

    def edges(self) -> list[Edge]:
        return []

    def terms(self) -> list[str]:
        return [self.uid[:3]]


class Described(Node, frozen=True):
    """An entity, an activity or an agent: the summary of all that messages said of it."""

    kind: ClassVar[Kind]
    searched: ClassVar[tuple[str, ...]] = ("name", "type")

    id: str
    values: Claims = {}
    attributes: Claims = {}

    def value(self, key: str) -> Any:
        claim = self.values.get(key)
        return claim[1] if claim else None

    def terms(self) -> list[str]:
        terms = [*super().terms(), term(self.kind, "id", self.id)]
        for key in self.searched:
            if key in self.values:
                terms.append(term(self.kind, key, self.values[key][1]))
        return terms


class Entity(Described, frozen=True):
    kind = Kind.ENTITY
    searched = ("name", "type", "uri")

    authors: Uids = ()
    seen: Time | None = None
    """When it was first mentioned."""
    made: Time | None = None
    """When it was first generated."""
    last_seen: Time | None = None
    """When it was last known to be at its URI. That tells which version of a file is the latest."""

    @property
    def is_generated(self) -> bool:
        return "generator" in self.values

    @property
    def content(self) -> str:
        """The checksum of a file that has something in it. Empty for anything else."""
        checksum = (self.value("checksum") or "").lower()
        return checksum if self.value("uri") and self.value("size") != 0 and checksum != _NOTHING else ""

    def recency(self) -> tuple[Time, bool, str]:
        """Orders the versions at one URI. An edit in place reads one and makes the next at the same time."""
        return self.last_seen or 0, self.made == self.last_seen, self.id

    def edges(self) -> list[Edge]:
        return [(self.uid, Label.ATTRIBUTED_TO, author) for author in self.authors]

    def terms(self) -> list[str]:
        terms = super().terms()
        if self.attributes:
            terms += value_terms(self.kind, "attributes", unstamped(self.attributes))
        if created := self.values.get("created"):
            terms.append(interval_term(self.kind, created[1], created[1]))
        if "checksum" in self.values and self.content:
            terms += FILES, content_term(self.content, self.is_generated)
        return terms


class Agent(Described, frozen=True):
    kind = Kind.AGENT

    principals: Uids = ()

    def edges(self) -> list[Edge]:
        return [(self.uid, Label.ACTED_FOR, principal) for principal in self.principals]


class Activity(Described, frozen=True, kw_only=True):
    kind = Kind.ACTIVITY

    scenario: str
    service: str
    start: Time | None = None
    end: Time | None = None
    status: Status | None = None
    parameters: Claims = {}
    results: Claims = {}
    agents: Uids = ()
    delegations: Claims = {}
    """For each agent, those that it acted for here, nearest first."""
    callers: Uids = ()
    aliases: Claims = {}
    """For each caller, its name for the call."""

    def edges(self) -> list[Edge]:
        edges = [(self.uid, Label.ASSOCIATED_WITH, agent) for agent in self.agents]
        for caller in self.callers:
            edges.append((self.uid, Label.CALLED_BY, caller))
        return edges

    @property
    def step_name(self) -> str:
        """What it is one run of."""
        return self.value("type") or self.service

    @property
    def interval(self) -> tuple[Time, Time | None] | None:
        """It has no end while the activity is running."""
        start, end = self.start, self.end
        if end is None:
            return None if start is None else (start, None if self.status == "running" else start)
        return (end, end) if start is None else (start, end) if start <= end else (end, start)

    def terms(self) -> list[str]:
        kind, terms = self.kind, super().terms()
        terms += term(kind, "scenario", self.scenario), term(kind, "service", self.service)
        if "agent" in self.values:  # otherwise its one agent is its service
            terms += [term(kind, "agent", agent) for agent in self.agents]
        if self.status:
            terms.append(term(kind, "status", self.status))
        if interval := self.interval:
            terms.append(interval_term(kind, *interval))
        return terms


class Port(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An entity's place among a step's inputs or outputs."""

    entity: Uid
    role: str | None = None
    derived_from: Uids = ()


class Step(Node, frozen=True):
    """One message. It is kept whole, so nothing that a summary supersedes is lost."""

    activity: Uid
    routing_key: str
    body: msgspec.Raw
    time: Time | None = None
    status: Status | None = None
    inputs: list[Port] = []
    outputs: list[Port] = []
    agents: list[Uid] = []
    """The stated agent, then those that it acted for."""
    parameters: dict[str, Any] = {}
    setups: list[Port] = []
    attributes: dict[str, Any] = {}
    results: dict[str, Any] = {}
    start: Time | None = None
    """Only if it is before `time`."""
    code: str | None = None
    """The name that it gave its agent, which for a program tells the version."""

    def terms(self) -> list[str]:
        """Values are indexed here, and not on the activity, whose summary has only the latest."""
        terms = super().terms()
        for group in ("parameters", "attributes", "results"):
            if values := getattr(self, group):
                terms += value_terms(Kind.STEP, group, values)
        return terms + value_terms(Kind.STEP, "attributes", {"code.name": self.code}) if self.code else terms

    def edges(self) -> list[Edge]:
        edges = [(self.uid, Label.PART_OF, self.activity)]
        edges += [(self.uid, Label.USED, port.entity) for port in self.inputs]
        paired = []
        for port in self.outputs:
            if port.derived_from:
                paired.append(port.entity)
                edges.append((port.entity, Label.PAIRED_BY, self.uid))
                edges += [(port.entity, Label.DERIVED_FROM, source) for source in port.derived_from]
            else:
                edges.append((port.entity, Label.GENERATED_BY, self.uid))
        for setup in self.setups:
            edges += [(user, Label.RELIED_ON, setup.entity) for user in (self.uid, *paired)]
        if self.outputs and not self.inputs:
            edges.append((self.uid, Label.DREW_ON, self.activity))
        if (self.inputs or self.setups) and not self.outputs:
            edges.append((self.activity, Label.FED_BY, self.uid))
        return edges


class Scenario(Node, frozen=True):
    id: str


class Statement(Node, frozen=True):
    """An imported PROV record, kept whole so that it can be exported as it came."""

    scenario: str
    record: dict[str, Any]
    """A PROV-JSON document with just that record."""
    about: list[str]
    """The IRIs of its subject and, for a relation, its object."""
    derivations: list[tuple[Uid, Uid]] = []

    def edges(self) -> list[Edge]:
        return [(effect, Label.DERIVED_FROM, cause) for effect, cause in self.derivations]

    def terms(self) -> list[str]:
        kind = Kind.STATEMENT
        return [
            kind,
            term(kind, "scenario", self.scenario),
            *(term(kind, "about", iri) for iri in self.about[:1]),
        ]


class Plan(Node, frozen=True):
    id: str
    outline: Outline
    time: Time
    """When it was imported. The latest version stands."""


class Recall(Node, frozen=True):
    """Says that some entities or activities are bad, and with them everything downstream."""

    targets: list[Uid]
    reason: str
    by: str
    time: Time
    withdrawn: Time | None = None


class Fingerprint(NamedTuple):
    length: int
    total: int
    salt: str
    digest: str


class Redactions(Node, frozen=True):
    """There is one of these, and every write consults it."""

    fingerprints: set[Fingerprint]


class Subscription(Node, frozen=True):
    """An exchange that collectors keep bound, besides those in their settings."""

    exchange: str


class Rejected(Node, frozen=True):
    """A message that could not enter the graph."""

    exchange: str
    routing_key: str
    body: bytes
    reason: str
    received: Time


class Note(Node, frozen=True):
    """What the service remembers across restarts. It is no part of the graph, so no search or dump finds it."""

    def terms(self) -> list[str]:
        return []


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """Whether an exchange or a pattern is being collected."""

    state: Literal["listening", "missing", "deleted", "refused"]
    cause: str | None = None
    """Why it is refused, or else how messages could still be lost."""


class Coverage(Note, frozen=True):
    """What one queue on the broker collects."""

    since: Time = 0
    """When the queue was made. What was known of an earlier one no longer holds."""
    standings: dict[str, Standing] = {}
    missed: dict[str, Time] = {}
    """Exchanges whose messages from before this time may have gone elsewhere."""

    @classmethod
    def blank(cls, queue: str, since: Time = 0) -> Self:
        return cls(Kind.COVERAGE.uid(queue), since)


class Suspects(Note, frozen=True):
    """For the digest of each message, how many attempts to store it were never finished, and why if known."""

    attempts: dict[str, tuple[int, str]] = {}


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
    | Plan
    | Recall
    | Redactions
    | Subscription
    | Rejected
    | Coverage
    | Suspects
    | NamedTokens
)


def encode(value: object) -> str:
    """Canonical JSON: equal nodes give equal text."""
    return _ENCODER.encode(value).decode()


def decode(document: str) -> Node:
    node: Node = _DECODER.decode(document)
    return node
