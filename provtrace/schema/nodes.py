"""The nodes of the graph, as stores keep them.

A node's edges and search terms are computed from the node alone, so to merge nodes is to merge graphs.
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
"""A pair: the time of the message that stated a value, and the value."""
Claims = dict[str, Claim]
Uids = tuple[Uid, ...]
"""A set of uids, as a sorted tuple, which takes far less memory than a `set`."""


def distinct(uids: Iterable[Uid]) -> Uids:
    return tuple(sorted(set(uids)))


def unstamped(claims: Claims) -> dict[str, Any]:
    """The values of the claims, without their times."""
    return {key: value for key, (_, value) in sorted(claims.items())}


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, tag=str.lower, tag_field="is"):
    uid: Uid

    def edges(self) -> list[Edge]:
        """The edges to store for this node."""
        return []

    def terms(self) -> list[str]:
        """The search terms to index this node under. The first is its kind."""
        return [self.uid[:3]]


class Described(Node, frozen=True):
    """An entity, activity or agent: the merged summary of every message that mentions it."""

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
        """The checksum, if this is a file that is not empty, and otherwise "". Copies are matched by it."""
        checksum = (self.value("checksum") or "").lower()
        return checksum if self.value("uri") and self.value("size") != 0 and checksum != _NOTHING else ""

    def recency(self) -> tuple[Time, bool, str]:
        """A sort key that puts the latest version at a URI last.

        An edit in place reads one version and writes the next at the same time. The written one is later.
        """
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
    """For each agent, the chain of those that it acted for in this activity, nearest first."""
    callers: Uids = ()
    aliases: Claims = {}
    """For each caller, the name that it gave this call."""

    def edges(self) -> list[Edge]:
        edges = [(self.uid, Label.ASSOCIATED_WITH, agent) for agent in self.agents]
        for caller in self.callers:
            edges.append((self.uid, Label.CALLED_BY, caller))
        return edges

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
        if "agent" in self.values:  # otherwise its one agent is its service
            terms += [term(kind, "agent", agent) for agent in self.agents]
        if self.status:
            terms.append(term(kind, "status", self.status))
        if interval := self.interval:
            terms.append(interval_term(kind, *interval))
        return terms


class Port(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A step's reference to one of its inputs, outputs or setups."""

    entity: Uid
    role: str | None = None
    derived_from: Uids = ()


class Step(Node, frozen=True):
    """One message, kept whole. It preserves the values that later messages replace in the summaries."""

    activity: Uid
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

    def terms(self) -> list[str]:
        """Index the values here, because the activity keeps only the latest of each."""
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
    """A workflow or template."""

    id: str
    outline: Outline
    time: Time
    """When it was imported. The latest import wins."""


class Recall(Node, frozen=True):
    """Marks some entities or activities as bad, and so everything downstream of them."""

    targets: list[Uid]
    reason: str
    by: str
    time: Time
    withdrawn: Time | None = None
    withdrawn_by: str | None = None


class Fingerprint(NamedTuple):
    """Identifies a redacted text without holding it: its length, the sum of its bytes, and a salted hash."""

    length: int
    total: int
    salt: str
    digest: str


class Redactions(Node, frozen=True):
    """The fingerprints of all redacted values. A store has one such node, and every write checks against it."""

    fingerprints: set[Fingerprint]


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
