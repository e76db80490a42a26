"""Exports W3C PROV. Records that were imported as PROV are written as they came."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from msgspec.structs import replace
from prov.constants import PROV
from prov.identifier import Namespace, QualifiedName
from prov.model import ProvDocument, ProvRecord

from provtrace import turn
from provtrace.extras import require
from provtrace.graph import plans
from provtrace.graph.calls import aliases_of, callers, calls_among
from provtrace.graph.extract import Extract
from provtrace.graph.ports import copies_among
from provtrace.graph.steps import RecordedStep
from provtrace.graph.versions.nodes import Version
from provtrace.graph.versions.rule import joined, kept_by, standing, succeeded_by, writes_of
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.iris import SERVICE
from provtrace.schema.nodes import Activity, Described, Plan, Port, Statement, encode, unstamped
from provtrace.schema.terms import flattened
from provtrace.schema.times import moment
from provtrace.wording import counted
from provtrace.writers.prov_triples import as_turtle

OURS = Namespace("pt", "urn:provtrace:")
SYNTAXES = {"prov-json": "json", "prov-n": "provn", "prov-xml": "xml", "turtle": "rdf"}

_EXTRAS = {"xml": ("lxml", "prov-xml"), "rdf": ("rdflib", "turtle")}
_GROUPS = {
    group: Namespace(group[:-1], f"urn:provtrace:{group[:-1]}:")
    for group in ("parameters", "results", "attributes")
}
_AGENT_TYPES = ("Person", "Organization", "SoftwareAgent")
_MAX_DERIVATIONS_PER_STEP = 100
_MAX_NAME = 1000
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def require_syntax(syntax: str) -> None:
    """Raise `MissingExtra` if the `prov` library lacks what it needs for one of its syntaxes."""
    if syntax in _EXTRAS:
        require(*_EXTRAS[syntax])


def write(graph: Graph, part: Extract, format: str, remark: Callable[[str], object] = lambda _: None) -> str:
    """The extract as a PROV document, in one of the formats in `SYNTAXES`."""
    require_syntax(SYNTAXES[format])
    statements = sorted(part.statements, key=lambda statement: statement.uid)
    is_rdf = format == "turtle"
    records = [each for each in statements if not is_rdf or each.triples is None]
    if format == "prov-xml":
        records = [replace(each, record=_fit_for_xml(each.record)) for each in records]
    exported = _Export(graph, part._replace(statements=records), needs_subjects=is_rdf)
    if foreign := sum(len(each.triples or ()) for each in records if not each.record):
        remark(
            f"Left out: {counted(foreign, 'imported triple')} outside PROV's terms, which only `turtle` can hold."
        )
    if exported.left_out:
        remark(
            f"Left out: {counted(exported.left_out, 'imported relation')} with no subject, which RDF cannot express."
        )
    document = exported.document
    options = {"rdf_format": "trig" if document.has_bundles() else "turtle"} if is_rdf else {}
    with warnings.catch_warnings(action="ignore"):
        text = document.serialize(format=SYNTAXES[format], **options) or ""
    return text + as_turtle(statements) if is_rdf else text


def document_of(statement: Statement) -> ProvDocument:
    return ProvDocument.deserialize(content=encode(statement.record), format="json")


def _lacks_subject(record: ProvRecord) -> bool:
    return record.is_relation() and record.formal_attributes[0][1] is None


class _Export:
    def __init__(self, graph: Graph, part: Extract, needs_subjects: bool) -> None:
        self.document, self._part, self.left_out = ProvDocument(), part, 0
        self._nodes: dict[Uid, Described] = {**part.entities, **part.activities, **part.agents}
        self._said: set[tuple[object, ...]] = set()
        self._plans = plans.all_plans(graph)
        self._callers = callers.of_each(graph, part.activities)
        self._aliases = aliases_of(graph, calls_among(graph, part.activities))
        self._standing = joined(standing(graph, {*map(name_of, part.entities)}).values())
        self._principals = graph.edges(part.agents, (Label.ACTED_FOR,))
        self._authors = graph.edges(part.entities, (Label.ATTRIBUTED_TO,))
        for statement in part.statements:
            imported = document_of(statement)
            if needs_subjects and any(map(_lacks_subject, imported.flattened().get_records())):
                self.left_out += 1
            else:
                self.document.update(imported)
        for node in self._nodes.values():
            if not _is_imported(node):
                self._element(node)
        for step in part.steps:
            if step.activity.service != SERVICE:
                self._step(step)
        for copy, original, doubt in copies_among(graph, part.entities):
            extra = {PROV["type"]: OURS["InferredCopy"]} | ({OURS["uncertain"]: doubt} if doubt else {})
            self._relate("wasDerivedFrom", copy, original, extra=extra)
        self._versions(graph)

    def _versions(self, graph: Graph) -> None:
        for uid in filter(is_version, self._part.entities):
            self.document.specializationOf(self._name(uid), self._name(name_of(uid)))
        for uid, (timeline, write) in writes_of(graph, self._part.entities).items():
            kept = kept_by(timeline, write)
            for earlier, doubt in (kept or succeeded_by(timeline, write)).items():
                facts = {"appends": bool(kept), "uncertain": doubt}
                self._relate("wasRevisionOf", uid, earlier, extra=dict(_attributes(OURS, facts)))

    def _element(self, node: Described) -> None:
        name, type = self._name(node.uid), node.value("type")
        facts = {key: node.value(key) for key in ("checksum", "size")} | {"id": node.id}
        if isinstance(node, Version):
            facts |= {"version": node.label, "current": node.is_current or None}
            facts["standing"] = node.uid in self._standing or None
            facts["attempt"] = None if node.status == "succeeded" else node.status
        values = [*_attributes(OURS, facts), *_attributes(_GROUPS["attributes"], unstamped(node.attributes))]
        values += _attributes(PROV, {"label": node.value("name"), "location": node.value("uri")})
        values += [(PROV["type"], PROV[type])] if type in _AGENT_TYPES else _attributes(PROV, {"type": type})
        if isinstance(node, Activity):
            values += _attributes(
                OURS, {key: getattr(node, key) for key in ("scenario", "service", "status")}
            )
            for group in ("parameters", "results"):
                values += _attributes(_GROUPS[group], unstamped(getattr(node, group)))
            self.document.activity(name, moment(node.start), moment(node.end), values)
            for caller in sorted(self._nodes.keys() & self._callers.get(node.uid, ())):
                alias = dict(_attributes(OURS, {"alias": self._aliases.get((caller, node.uid))}))
                self.document.wasStartedBy(
                    name, None, self._name(caller), moment(node.start), other_attributes=alias
                )
        elif node.uid in self._part.agents:
            self.document.agent(name, values)
            for principal in sorted(self._principals.get(node.uid, ())):
                self._relate("actedOnBehalfOf", node.uid, principal)
        else:
            self.document.entity(name, values)
            for author in sorted(self._authors.get(node.uid, ())):
                self._relate("wasAttributedTo", node.uid, author)

    def _step(self, taken: RecordedStep) -> None:
        step, activity = taken.step, taken.activity.uid
        for port in step.inputs:
            self._relate("used", activity, port.entity, extra=_facts_of(port))
        for port in step.setups:
            self._relate("used", activity, port.entity, extra=_facts_of(port) | {PROV["type"]: OURS["Setup"]})
        doubts = {port.entity: _doubt_of(port) for port in step.inputs}
        is_small = len(step.inputs) * len(step.outputs) <= _MAX_DERIVATIONS_PER_STEP
        for port in step.outputs:
            self._relate("wasGeneratedBy", port.entity, activity, moment(step.time), extra=_facts_of(port))
            for source in port.derived_from or [used.entity for used in step.inputs if is_small]:
                self._relate("wasDerivedFrom", port.entity, source, extra=doubts.get(source, {}))
        linked = plans.template_steps_of(taken.activity, self._plans)
        for planned in linked:
            self._relate("wasAssociatedWith", activity, taken.agents[0], self._plan(*planned))
        if not linked:
            self._relate("wasAssociatedWith", activity, taken.agents[0])
        for agent, principal in pairwise(taken.agents):
            self._relate("actedOnBehalfOf", agent, principal, self._name(activity))

    def _plan(self, plan: Plan, step: str) -> QualifiedName:
        name = OURS[Kind.PLAN.uid(plan.id, step)]
        if self._is_new(name):
            planned = plan.outline.step(step)
            facts = {"template": plan.id, "workflow": plan.outline.refines, "refines": planned.refines}
            self.document.entity(
                name,
                [
                    (PROV["type"], PROV["Plan"]),
                    *_attributes(PROV, {"label": step}),
                    *_attributes(OURS, facts),
                ],
            )
        return name

    def _relate(
        self, relation: str, first: Uid, second: Uid, *more: object, extra: Mapping[Any, Any] = {}
    ) -> None:
        """Add a relation once, if both its ends are in the export."""
        if (
            first in self._nodes
            and second in self._nodes
            and self._is_new(relation, first, second, *more, *extra.items())
        ):
            getattr(self.document, relation)(
                self._name(first), self._name(second), *more, other_attributes=dict(extra)
            )

    def _is_new(self, *record: object) -> bool:
        turn.check()
        is_new = record not in self._said
        self._said.add(record)
        return is_new

    def _name(self, uid: Uid) -> QualifiedName:
        node = self._nodes[uid]
        if not _is_imported(node):
            return OURS[uid.replace("@", ".")]
        head, tail = re.fullmatch(r"(.*?)(\w*)", node.value("iri") or node.id, re.DOTALL).groups()  # type: ignore[union-attr]
        return self.document.add_namespace("imported", head)[tail]


def _facts_of(port: Port) -> dict[QualifiedName, Any]:
    return dict(_attributes(PROV, {"role": port.role})) | _doubt_of(port)


def _doubt_of(port: Port) -> dict[QualifiedName, Any]:
    return dict(_attributes(OURS, {"uncertain": getattr(port, "doubt", None)}))


def _is_imported(node: Described) -> bool:
    return bool(node.value("iri")) or (isinstance(node, Activity) and node.service == SERVICE)


def _attributes(namespace: Namespace, values: Mapping[str, Any]) -> Iterator[tuple[QualifiedName, Any]]:
    """Turn values into PROV attributes, with names and text escaped enough for the strictest syntax."""
    for key, value in flattened(values, whole_lists=True):
        local = (
            re.sub(
                r"^[^A-Za-z]|[^A-Za-z0-9_.-]|\.$", lambda match: f"_x{ord(match[0]):04X}_", key[:_MAX_NAME]
            )
            or "_"
        )
        if isinstance(value, list | dict):
            value = encode(value)
        if value is not None:
            yield namespace[local], _fit_for_xml(value)


def _fit_for_xml(value: Any) -> Any:
    """Spell out the control characters that XML cannot hold, anywhere in a JSON value."""
    if isinstance(value, dict):
        return {key: _fit_for_xml(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_fit_for_xml, value)]
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], value) if isinstance(value, str) else value
