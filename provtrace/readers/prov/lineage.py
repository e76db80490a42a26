"""Builds the graph from PROV records. Every record is kept for export, and those about lineage also enter it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from prov import constants as prov
from prov.identifier import QualifiedName

from provtrace.errors import BadMessage
from provtrace.readers.prov.names import shown
from provtrace.readers.prov.records import Json, Record
from provtrace.readers.prov.stated import ELEMENTS, kinds_of_nodes, unreadable
from provtrace.readers.prov.values import plain_value
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source
from provtrace.schema.edges import Edge
from provtrace.schema.envelope import Envelope
from provtrace.schema.facts import described_in
from provtrace.schema.iris import SERVICE
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import Agent, Description, Entity, Statement, encode
from provtrace.schema.splitting import messages_for
from provtrace.writers.prov import OURS

_NAMING = re.compile(r"(^|[#/:])(label|name|title|basename)$")
_MAX_PRINCIPALS = 19


class Lineage:
    def __init__(self, records: list[Record], source: Source) -> None:
        self._records, self._file, self._settings = records, source.name, source.settings
        self._of_kind: dict[QualifiedName | None, list[Record]] = defaultdict(list)
        self._attributes: dict[str, dict[QualifiedName, set[Any]]] = defaultdict(lambda: defaultdict(set))
        for record in records:
            self._of_kind[record.kind].append(record)
            for key, value in record.attributes if record.kind in ELEMENTS else ():
                self._attributes[record.ends[0] or ""][key].add(value)
        self._kinds = kinds_of_nodes(
            ((record.ends[0] or "", kind) for kind in ELEMENTS for record in self._of_kind[kind]),
            ((record.kind, record.arguments.items()) for record in records if record.kind),
        )
        self._principals = dict(sorted(self._pairs(prov.PROV_DELEGATION)))
        self._used = {iri for _, iri in self._pairs(prov.PROV_USAGE)}
        self._has_history = {
            iri for iri, _ in self._pairs(prov.PROV_GENERATION) + self._pairs(prov.PROV_DERIVATION)
        }

    def items(self) -> Iterator[Item | LeftOut]:
        if informed := self._pairs(prov.PROV_COMMUNICATION):  # many tools mean by it only what ran before
            what = "wasInformedBy records, which are kept for export but not followed"
            yield LeftOut(what, f"{self._file}, {shown(informed[0][0])}", len(informed))
        authors = _grouped(self._pairs(prov.PROV_ATTRIBUTION))
        for iri in self._nodes(prov.PROV_ENTITY):
            described = self._described(iri) | {
                "wasAttributedTo": [self._agent(a) for a in authors.get(iri, ())]
            }
            yield from self._description(iri, {"describes": described}, Entity)
        for iri in self._nodes(prov.PROV_AGENT):
            yield from self._description(iri, {"agent": self._described(iri)}, Agent)
        for agent, principal in self._pairs(prov.PROV_DELEGATION):
            yield from self._description(
                agent, {"agent": {"id": self._id(agent), "actedOnBehalfOf": self._id(principal)}}
            )
        yield from self._activities()
        yield from map(self._statement, self._records)

    def _activities(self) -> Iterator[Envelope]:
        uses, makings = self._ports(prov.PROV_USAGE), self._ports(prov.PROV_GENERATION)
        self._add_derivations(uses, makings)
        associates, times = _grouped(self._pairs(prov.PROV_ASSOCIATION)), self._times()
        parents = {
            iri: starter
            for record in self._of_kind[prov.PROV_START]
            if (iri := record.ends[0])
            and self._is(prov.PROV_ACTIVITY, starter := record.arguments.get("starter", ""))
        }
        claimed_below = _claimed_below(makings, parents)
        for iri in self._nodes(prov.PROV_ACTIVITY):
            activity = self._described(iri) | {"id": iri, "service": SERVICE, "parent": parents.get(iri)}
            activity |= {key: min(times[iri, key], default=None) for key in ("startDate", "endDate")}
            agents = [self._agent(agent) for agent in associates.get(iri, ())]
            outputs = [port for port in makings.get(iri, ()) if (iri, port["id"]) not in claimed_below]
            for body in _steps(uses.get(iri), outputs, agents):
                whole = body | {"activity": activity}
                yield from messages_for(self._settings.scenario, SERVICE, "activity", whole, self._settings)

    def _times(self) -> dict[tuple[str | None, str], list[str]]:
        """Each activity's own start and end or, failing those, the times of the events that started and ended it."""
        times: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for key, own, event in (
            ("startDate", "startTime", prov.PROV_START),
            ("endDate", "endTime", prov.PROV_END),
        ):
            for kind, argument in (event, "time"), (prov.PROV_ACTIVITY, own):
                timed = (each for each in self._of_kind[kind] if argument in each.arguments)
                found = _grouped(
                    (each.ends[0] or "", plain_value(each.arguments[argument])) for each in timed
                )
                times |= {(iri, key): values for iri, values in found.items()}
        return times

    def _add_derivations(self, uses: dict[str, list[Json]], makings: dict[str, list[Json]]) -> None:
        """A derivation's activity used the source and generated the result, whether or not the file says so too.

        If derivations alone tell what it used, each such result derives from just its own sources.
        """
        derived = defaultdict(list)
        for record in self._of_kind[prov.PROV_DERIVATION]:
            if activity := record.arguments.get("activity"):
                derived[activity].append([self._id(end) if end else "" for end in record.ends])
        for activity, pairs in derived.items():
            used, made = ({port["id"] for port in ports[activity]} | {""} for ports in (uses, makings))
            is_told_apart = not uses[activity]
            uses[activity] += ({"id": id} for id in sorted({source for _, source in pairs} - used))
            for id, sources in _grouped(
                (result, source) for result, source in pairs if result not in made
            ).items():
                makings[activity].append(
                    {"id": id, "wasDerivedFrom": [*filter(None, sources)] * is_told_apart}
                )

    def _statement(self, record: Record) -> Facts:
        first, second = record.ends
        links = self._derivations(record, first, second) if first and second else []
        derivations = [(self._id(effect), self._id(cause)) for effect, cause in links]
        about = [iri for iri in record.ends if iri]
        statement = Statement.of(self._settings.scenario, record.document, about, derivations, record.triples)
        return Facts([statement], len(encode(statement)))

    def _derivations(self, record: Record, first: str, second: str) -> list[tuple[str, str]]:
        """The (effect, cause) links that a relation implies.

        A specialisation or membership points to whichever end has a history. That joins CWLProv's files at the
        entity for their content.
        """
        kind, made = record.kind, self._has_history
        if kind == prov.PROV_DERIVATION:  # a version that replaced another takes nothing from it
            return [] if False in record.values(OURS["appends"]) else [(first, second)]
        if kind == prov.PROV_INFLUENCE:
            return [(first, second)] if self._is(prov.PROV_ENTITY, first, second) else []
        if kind == prov.PROV_SPECIALIZATION and self._attributes[first].get(OURS["version"]):
            # A use of the entity itself is a use of any version.
            is_meant = self._attributes[first].get(OURS["standing"]) or second in self._used
            return [(second, first)] if is_meant else []
        if kind in (prov.PROV_SPECIALIZATION, prov.PROV_MEMBERSHIP):
            is_reversed = first in made and second not in made
            return [(second, first)] if is_reversed else [(first, second)]
        return []

    def _ports(self, kind: QualifiedName) -> dict[str, list[Json]]:
        ports = defaultdict(list)
        for record in self._of_kind[kind]:
            activity, entity, time = map(record.arguments.get, ("activity", "entity", "time"))
            if activity and entity:
                role = min((str(plain_value(role)) for role in record.values(prov.PROV_ROLE)), default=None)
                made = {"creationDate": plain_value(time)} if time and kind == prov.PROV_GENERATION else {}
                ports[activity].append({"id": self._id(entity), "role": role, **made})
        for found in ports.values():
            found.sort(key=encode)
        return ports

    def _description(self, iri: str, body: Json, kind: type[Entity | Agent] | None = None) -> Iterator[Item]:
        """With `kind`, the node also gets its IRI, so that an export writes its original records."""
        id = self._id(iri)
        marked = [kind(kind.kind.uid(id), id, {"iri": (None, iri)})] if kind else []
        summaries: list[Entity | Agent] = []
        links: list[Edge] = []
        try:
            summaries, links = described_in(body, self._settings)
        except BadMessage as error:
            yield unreadable(f"{self._file}, {iri:.200}", f"{error}. Its attributes are kept only for export")
        yield Facts([Description.of([*summaries, *marked], links, self._settings.scenario)])

    def _agent(self, iri: str) -> Json:
        chain: Json | None = None
        for each in reversed([iri, *islice(_ancestors(iri, self._principals, set()), _MAX_PRINCIPALS)]):
            chain = {"id": self._id(each), "actedOnBehalfOf": chain}
        return chain or {}

    def _described(self, iri: str) -> Json:
        stated = self._attributes[iri]
        told = {key: sorted(map(plain_value, values), key=str) for key, values in stated.items()}
        types = [str(name) for name in told.get(prov.PROV_TYPE, ()) if name is not None]
        standard = [name.removeprefix(prov.PROV.uri) for name in types if name.startswith(prov.PROV.uri)]
        naming = sorted(
            (key for key in told if _NAMING.search(key.localpart)),
            key=lambda key: (key != prov.PROV_LABEL, key.uri),
        )
        return {
            "id": self._id(iri),
            "name": next((str(name) for key in naming for name in told[key] if name is not None), None),
            "type": next(iter(standard + types), None),
            "attributes": {
                shown(key.uri): values[0] if len(values) == 1 else values for key, values in told.items()
            },
        }

    def _id(self, iri: str) -> str:
        """The node's id: its IRI or, in a document that provtrace exported, its original id or a version's ref."""
        if not iri.startswith(OURS.uri):
            return iri
        stated = self._attributes[iri]
        return "@".join(
            map(str, [min(stated.get(OURS["id"]) or [iri], key=str), *stated.get(OURS["version"], ())])
        )

    def _is(self, kind: QualifiedName, *iris: str) -> bool:
        return all(kind in self._kinds.get(iri, ()) for iri in iris)

    def _nodes(self, kind: QualifiedName) -> list[str]:
        return sorted(iri for iri, kinds in self._kinds.items() if kind in kinds)

    def _pairs(self, kind: QualifiedName) -> list[tuple[str, str]]:
        ends = (record.ends for record in self._of_kind[kind])
        return [(first, second) for first, second in ends if first and second]


def _steps(inputs: list[Json] | None, outputs: list[Json], agents: list[Json]) -> Iterator[Json]:
    """A message names one agent, so each gets its own, on a step that lineage passes through."""
    paired = [port for port in outputs if port.get("wasDerivedFrom")]
    unpaired = [port for port in outputs if not port.get("wasDerivedFrom")]
    sources = sorted({id for port in paired for id in port["wasDerivedFrom"]})
    for place, agent in enumerate(agents or [None]):
        if unpaired or not paired:
            yield {"inputs": inputs or None, "agent": agent}
        if unpaired and not (place and inputs):
            yield {"outputs": unpaired, "agent": agent}
        if paired:
            yield {"inputs": sources if unpaired else inputs, "outputs": paired, "agent": agent}


def _claimed_below(makings: Mapping[str, list[Json]], parents: Mapping[str, str]) -> set[tuple[str, str]]:
    """A workflow also claims to generate its steps' outputs. Drop that, or they would derive from all its inputs."""
    claimed = set()
    for id, makers in _grouped((port["id"], iri) for iri, ports in makings.items() for port in ports).items():
        seen: set[str] = set()
        above = {each for iri in makers if len(makers) > 1 for each in _ancestors(iri, parents, seen)}
        if not above.issuperset(makers):  # in a circle of starts, none is below the others
            claimed |= {(iri, id) for iri in above.intersection(makers)}
    return claimed


def _ancestors(iri: str, parents: Mapping[str, str], seen: set[str]) -> Iterator[str]:
    """Those that are not yet in `seen`, nearest first."""
    node = iri
    while (node := parents.get(node, iri)) != iri and node not in seen:
        seen.add(node)
        yield node


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in sorted(set(pairs)):
        groups[key].append(value)
    return groups
