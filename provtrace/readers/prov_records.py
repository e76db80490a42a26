"""Imports a W3C PROV document. Every record is kept for export, and those about lineage also enter the graph."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from prov import constants as prov
from prov.identifier import Identifier, Namespace, QualifiedName
from prov.model import Literal, ProvBundle, ProvDocument, ProvRecord

from provtrace.errors import BadFile, BadMessage
from provtrace.readers.prov_masking import masked_document
from provtrace.schema.envelope import Envelope
from provtrace.schema.facts import described_in
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import Agent, Description, Entity, Statement, encode
from provtrace.schema.splitting import messages_for
from provtrace.schema.values import plain
from provtrace.settings import Settings
from provtrace.writers.prov import OURS, SERVICE, require_syntax

Json = dict[str, Any]

MAX_BYTES = 64 * 2**20
_XSD_WITHOUT_HASH = re.compile(rb"\b(prefix\s+xsd\s+<http://www\.w3\.org/2001/XMLSchema)>")


def read(text: bytes, syntax: str, name: str, settings: Settings) -> Iterator[Item]:
    """Parse, mask and convert the document. Nothing is yielded unless all of it can be read."""
    try:
        document = masked_document(_parse(text, syntax, name), settings.not_secret)
        yield from list(_Import(document, settings).items())
    except BadMessage as error:
        raise BadFile(f"{name}: {error}.") from error


def _parse(text: bytes, syntax: str, name: str) -> ProvDocument:
    require_syntax(syntax)
    if len(text) > MAX_BYTES:
        raise BadFile(f"{name}: a PROV document may have {MAX_BYTES >> 20} MiB. Split it.")
    if syntax == "xml" and b"<!ENTITY" in text:
        raise BadFile(f"{name} declares XML entities, which are not read. Write them out.")
    if syntax == "provn":  # some widely used files misspell this namespace, and `prov` refuses them
        text = _XSD_WITHOUT_HASH.sub(rb"\1#>", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            options = {"rdf_format": "trig"} if syntax == "rdf" else {}  # TriG is Turtle, with bundles
            document = ProvDocument.deserialize(io.BytesIO(text), format=syntax, **options)
    except Exception as error:
        raise BadFile(f"{name} is not valid PROV: {' '.join(str(error).split()):.300}") from error
    if not (document.get_records() or document.has_bundles()):
        raise BadFile(f"{name} holds no PROV records.")
    return document


class _Import:
    def __init__(self, document: ProvDocument, settings: Settings) -> None:
        self._settings = settings
        self._records = [
            (bundle, record) for bundle in (document, *document.bundles) for record in bundle.get_records()
        ]
        self._of_type: dict[QualifiedName, list[ProvRecord]] = defaultdict(list)
        self._attributes: dict[str, dict[QualifiedName, set[Any]]] = defaultdict(lambda: defaultdict(set))
        for _, record in self._records:
            self._of_type[record.get_type()].append(record)
            for key, value in record.attributes if record.is_element() else ():
                self._attributes[_ends(record)[0] or ""][key].add(value)
        self._entities = self._iris(prov.PROV_ENTITY) | {
            iri
            for kind, places in _ENTITY_PLACES.items()
            for record in self._of_type[kind]
            for place in places
            if (iri := _ends(record)[place])
        }
        self._principals = dict(sorted(self._pairs(prov.PROV_DELEGATION)))
        self._used = {iri for _, iri in self._pairs(prov.PROV_USAGE)}
        self._has_history = {
            iri for iri, _ in self._pairs(prov.PROV_GENERATION) + self._pairs(prov.PROV_DERIVATION)
        }

    def items(self) -> Iterator[Item]:
        authors = _grouped(self._pairs(prov.PROV_ATTRIBUTION))
        for iri in sorted(self._entities):
            described = self._described(iri) | {
                "wasAttributedTo": [self._agent(a) for a in authors.get(iri, ())]
            }
            yield self._description({"describes": described}, self._marked(Entity, iri))
        named = self._pairs(prov.PROV_ATTRIBUTION) + self._pairs(prov.PROV_ASSOCIATION)
        delegations = self._pairs(prov.PROV_DELEGATION)
        for iri in sorted(self._iris(prov.PROV_AGENT).union((agent for _, agent in named), *delegations)):
            yield self._description({"agent": self._described(iri)}, self._marked(Agent, iri))
        for agent, principal in delegations:
            yield self._description(
                {"agent": {"id": self._id(agent), "actedOnBehalfOf": self._id(principal)}}
            )
        yield from self._activities()
        for bundle, record in self._records:
            yield self._statement(bundle, record)

    def _activities(self) -> Iterator[Envelope]:
        activities = self._iris(prov.PROV_ACTIVITY)
        uses, makings = self._ports(prov.PROV_USAGE, 0), self._ports(prov.PROV_GENERATION, 1)
        associates = _grouped(self._pairs(prov.PROV_ASSOCIATION))
        activities |= {*uses, *makings, *associates}
        starts, ends = (
            {_ends(r)[0]: r.args for r in self._of_type[kind]} for kind in (prov.PROV_START, prov.PROV_END)
        )
        parents = {iri: args[2].uri for iri, args in starts.items() if args[2] and args[2].uri in activities}

        # A workflow also claims to generate its steps' outputs. Drop that, or they would derive from all its inputs.
        claimed_below = set()
        for iri, ports in makings.items():
            for above in _ancestors(iri, parents):
                claimed_below |= {(above, port["id"]) for port in ports}

        for iri in sorted(activities):
            activity = self._described(iri) | {"id": iri, "service": SERVICE, "parent": parents.get(iri)}
            for key, formal, events in (
                ("startDate", prov.PROV_ATTR_STARTTIME, starts),
                ("endDate", prov.PROV_ATTR_ENDTIME, ends),
            ):
                times = self._attributes[iri].get(formal) or events.get(iri, ())[3:]
                activity[key] = min(map(_value, filter(None, times)), default=None)
            agents = [self._agent(agent) for agent in associates.get(iri, ())]
            outputs = [port for port in makings.get(iri, ()) if (iri, port["id"]) not in claimed_below]
            bodies = [{"inputs": uses.get(iri), "agent": agent or None} for agent in agents or [{}]]
            for body in bodies + ([{"outputs": outputs, "agent": bodies[0]["agent"]}] if outputs else []):
                whole = body | {"activity": activity}
                yield from messages_for(self._settings.scenario, SERVICE, "activity", whole, self._settings)

    def _statement(self, bundle: ProvBundle, record: ProvRecord) -> Facts:
        """Keep one record as a PROV-JSON document of its own."""
        alone = ProvDocument()
        holder = alone.bundle(_prefixed(bundle.identifier)) if bundle.identifier else alone
        attributes = [(_prefixed(key), _prefixed(value)) for key, value in record.attributes]
        holder.new_record(record.get_type(), _prefixed(record.identifier), attributes)
        first, second = _ends(record)
        links = self._derivations(record, first, second) if first and second else []
        derivations = [(self._id(effect), self._id(cause)) for effect, cause in links]
        about = [iri for iri in (first, second) if iri]
        return Facts([Statement.of(self._settings.scenario, as_record(alone), about, derivations)])

    def _derivations(self, record: ProvRecord, first: str, second: str) -> list[tuple[str, str]]:
        """The (effect, cause) links that a relation implies.

        A specialisation or membership points to whichever end has a history. That joins CWLProv's files at the
        entity for their content.
        """
        kind, made = record.get_type(), self._has_history
        if kind == prov.PROV_DERIVATION:  # a version that replaced another takes nothing from it
            return [] if False in record.get_attribute(OURS["appends"]) else [(first, second)]
        if kind == prov.PROV_SPECIALIZATION and self._attributes[first].get(OURS["version"]):
            is_meant = (
                self._attributes[first].get(OURS["standing"]) or second in self._used
            )  # a use of any version
            return [(second, first)] if is_meant else []
        if kind in (prov.PROV_SPECIALIZATION, prov.PROV_MEMBERSHIP):
            is_reversed = first in made and second not in made
            return [(second, first)] if is_reversed else [(first, second)]
        return []

    def _ports(self, kind: QualifiedName, activity_place: int) -> dict[str, list[Json]]:
        ports = defaultdict(list)
        for record in self._of_type[kind]:
            activity, entity = _ends(record)[activity_place], _ends(record)[1 - activity_place]
            if activity and entity:
                role = min((str(_value(role)) for role in record.get_attribute(prov.PROV_ROLE)), default=None)
                time = {"creationDate": _value(record.args[2])} if activity_place and record.args[2] else {}
                ports[activity].append({"id": self._id(entity), "role": role, **time})
        return {activity: sorted(found, key=encode) for activity, found in ports.items()}

    def _description(self, body: Json, *more: Entity | Agent) -> Facts:
        summaries, links = described_in(body, self._settings)
        return Facts([Description.of([*summaries, *more], links, self._settings.scenario)])

    def _marked(self, kind: type[Entity | Agent], iri: str) -> Entity | Agent:
        """The node with its IRI, so that an export writes its original records."""
        return kind(kind.kind.uid(self._id(iri)), self._id(iri), {"iri": (None, iri)})

    def _agent(self, iri: str) -> Json:
        chain: Json | None = None
        for each in reversed([iri, *_ancestors(iri, self._principals)][:20]):
            chain = {"id": self._id(each), "actedOnBehalfOf": chain}
        return chain or {}

    def _described(self, iri: str) -> Json:
        formal = prov.PROV_ATTR_STARTTIME, prov.PROV_ATTR_ENDTIME
        told = {
            key.uri: sorted(map(_value, values), key=str)
            for key, values in self._attributes[iri].items()
            if key not in formal
        }
        types = [str(name) for name in told.get(prov.PROV_TYPE.uri, ())]
        standard = [name.removeprefix(prov.PROV.uri) for name in types if name.startswith(prov.PROV.uri)]
        names = told.get(prov.PROV_LABEL.uri) or told.get("https://w3id.org/cwl/prov#basename") or ()
        return {
            "id": self._id(iri),
            "name": next(map(str, names), None),
            "type": next(iter(standard + types), None),
            "attributes": {key: values[0] if len(values) == 1 else values for key, values in told.items()},
        }

    def _id(self, iri: str) -> str:
        """The node's id: its IRI or, in a document that provtrace exported, its original id or a version's ref."""
        if not iri.startswith(OURS.uri):
            return iri
        stated = self._attributes[iri]
        return "@".join(
            map(str, [min(stated.get(OURS["id"]) or [iri], key=str), *stated.get(OURS["version"], ())])
        )

    def _iris(self, kind: QualifiedName) -> set[str]:
        return {iri for record in self._of_type[kind] if (iri := _ends(record)[0])}

    def _pairs(self, kind: QualifiedName) -> list[tuple[str, str]]:
        return [(first, second) for first, second in map(_ends, self._of_type[kind]) if first and second]


_ENTITY_PLACES = {
    prov.PROV_USAGE: [1],
    **dict.fromkeys([prov.PROV_GENERATION, prov.PROV_ATTRIBUTION, prov.PROV_INVALIDATION], (0,)),
    **dict.fromkeys(
        [prov.PROV_DERIVATION, prov.PROV_SPECIALIZATION, prov.PROV_MEMBERSHIP, prov.PROV_ALTERNATE], (0, 1)
    ),
}


def _ends(record: ProvRecord) -> tuple[str | None, str | None]:
    """The IRIs of a relation's subject and object, or an element's own IRI and None."""
    first, second = (record.identifier, None) if record.is_element() else record.args[:2]
    return (first.uri if first else None), (second.uri if second else None)


def _prefixed(value: Any) -> Any:
    """Give the default namespace a prefix, since an export joins documents that each may have their own."""
    if isinstance(value, Literal) and value.datatype:
        return Literal(value.value, _prefixed(value.datatype), value.langtag)
    if isinstance(value, QualifiedName) and not value.namespace.prefix:
        return Namespace("ns", value.namespace.uri)[value.localpart]
    return value


def _value(value: object) -> Any:
    if isinstance(value, Literal):
        return value.value
    return value.uri if isinstance(value, Identifier) else plain(value)


def _ancestors(iri: str, parents: dict[Any, str]) -> list[str]:
    found: dict[str, None] = {}
    while (parent := parents.get(next(reversed(found), iri))) and parent != iri and parent not in found:
        found[parent] = None
    return list(found)


def _grouped(pairs: list[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in sorted(set(pairs)):
        groups[key].append(value)
    return groups


def as_record(document: ProvDocument) -> Json:
    record: Json = _sorted(msgspec.json.decode(document.serialize(format="json") or ""))
    return record


def _sorted(value: Any) -> Any:
    """Sort all lists, which are sets in PROV-JSON, so that equal records have equal text."""
    if isinstance(value, dict):
        return {key: _sorted(item) for key, item in value.items()}
    return sorted(map(_sorted, value), key=encode) if isinstance(value, list) else value
