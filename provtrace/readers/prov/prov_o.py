"""Lists the PROV records that RDF states. Each triple goes with one of them, or else is kept by itself."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from prov import constants as prov
from prov.identifier import QualifiedName

from provtrace.readers.prov import triples as rdf
from provtrace.readers.prov.names import (
    BUILT_IN,
    UNBOUND,
    Name,
    as_term,
    is_absolute,
    name_in,
    name_of,
    prov_name,
    shown,
)
from provtrace.readers.prov.stated import (
    ELEMENTS,
    KIND_AT,
    RELATIONS,
    Found,
    Stated,
    Text,
    arguments_of,
    kinds_of_nodes,
)
from provtrace.readers.prov.terms import NIL, TYPE, Lists, Literal, Term, Triple, is_blank
from provtrace.readers.prov.values import native
from provtrace.readers.prov.vocabulary import (
    LABEL,
    PARTS,
    QUALIFIED,
    SUBJECT_KINDS,
    TYPES,
    Meaning,
    Vocabulary,
)
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source

_LINKS = {*RELATIONS, *QUALIFIED}
_ATTRIBUTES = {TYPE: "type", LABEL: "label", "atLocation": "location", "hadRole": "role"}
_NEED_BOTH_ENDS = prov.PROV_MEMBERSHIP, prov.PROV_SPECIALIZATION, prov.PROV_ALTERNATE
_MAX_DEPTH = 10

T = TypeVar("T")


class _Claim(NamedTuple):
    """What a triple says of a node, with an inverse property turned round."""

    key: str
    """A term of PROV-O, or else the predicate's IRI."""
    value: Term
    triple: Triple


class _Relation(NamedTuple):
    type: QualifiedName
    node: str | None
    """The node of a qualified relation."""
    arguments: list[tuple[str, str]]
    attributes: list[_Claim]
    triples: list[Triple]


def stated_in(source: Source, syntax: str) -> Iterator[Found]:
    parsed = rdf.parse(source, syntax)
    yield from parsed.faults
    if syntax == "JSON-LD" and (
        keys := [each.predicate for each in parsed.triples if each.predicate.startswith(UNBOUND.uri)]
    ):
        what = "the meanings of keys that no @context defines, whose values are kept as attributes"
        yield LeftOut(what, f"{source.name}, {shown(keys[0]):.60}", len(keys))
    yield from _Dataset(parsed, source.name).stated()


class _Dataset:
    def __init__(self, parsed: rdf.Parsed, file: str) -> None:
        self._file, self._root, self._prefixes = file, parsed.root, parsed.prefixes
        self._prefix_of = {iri: prefix for prefix, iri in (*parsed.prefixes.items(), *BUILT_IN.items())}
        self._vocabulary, self._lists = Vocabulary(parsed.triples), Lists(parsed.triples)
        self._unplaced = dict.fromkeys(parsed.triples)
        self._opened: set[Term] = set()
        self._claims: dict[str, list[_Claim]] = defaultdict(list)
        for triple in parsed.triples:
            self._add_claims(triple)
        self._relations = self._all_relations()
        self._kinds = self._all_kinds()
        self._parts: set[Term] = {node for node in self._claims if is_blank(node) and node not in self._kinds}
        """The blank nodes that are only part of a value or of a relation."""
        self._unvisited = set(self._parts)

    def stated(self) -> Iterator[Stated]:
        referred = {value for each in self._relations for _, value in each.arguments}
        for type, node, arguments, claims, triples in self._relations:
            attributes = [(prov_name(key), self._name(value)) for key, value in arguments]
            attributes += self._attributes(claims, type)
            is_anonymous = node in self._parts and node not in referred
            yield self._stated(type, None if is_anonymous else node, attributes, triples)
        for node, kinds in self._kinds.items():
            for claims in _by(lambda claim: claim.triple.graph, self._claims.get(node, ())):
                if own := [claim for claim in claims if claim.key not in _LINKS]:
                    attributes = self._attributes(own, *ELEMENTS) + self._agent_types(node)
                    for kind in sorted(kinds, key=str):
                        yield self._stated(kind, node, attributes, [claim.triple for claim in own])
        for triples in _by(lambda triple: triple.subject, self._unplaced):
            if (rest := self._stated(None, triples[0].subject, [], triples)).triples:
                yield rest

    def _add_claims(self, triple: Triple) -> None:
        subject, predicate, value, _ = triple
        for term, is_inverse in self._vocabulary.meanings(predicate) or [Meaning(predicate)]:
            if is_inverse:
                for node in self._nodes(value):
                    self._claims[node].append(_Claim(term, subject, triple))
            elif term in _LINKS or term in PARTS:
                self._claims[subject] += (_Claim(term, node, triple) for node in self._nodes(value))
            else:
                self._claims[subject].append(_Claim(term, value, triple))

    def _nodes(self, term: Term) -> Iterator[str]:
        """The nodes that a relation points to. People also write a list of them, or a name as a string."""
        for each in (cell.object for cell in self._lists.cells(term)) if term in self._lists else [term]:
            if isinstance(each, str):
                yield each
            elif isinstance(each, Literal) and each.value:
                name = name_in(each.value, self._prefixes if ":" in each.value else {})
                yield name.iri if is_absolute(name.namespace) else self._root + name.iri

    def _all_relations(self) -> list[_Relation]:
        """A relation that is there in several forms, such as plain, inverse and qualified, becomes one record."""
        claims = [(node, claim) for node, own in self._claims.items() for claim in own if claim.key in _LINKS]
        links = [(node, claim) for node, claim in claims if claim.key in QUALIFIED]
        links += self._backward_links({claim.value for _, claim in links})
        relations = [self._qualified(node, claim) for node, claim in links]
        relations = [
            each for each in relations if len(each.arguments) > 1 or each.type not in _NEED_BOTH_ENDS
        ]
        by_ends = {
            (type, each.triples[0].graph, *each.arguments[:2]): each
            for each in relations
            for type in (each.type, prov.PROV_BASE_CLS[each.type])
        }
        for node, (key, value, triple) in claims:
            if type := RELATIONS.get(key):
                ends = list(zip(arguments_of(type), (node, str(value)), strict=False))
                if (identity := (type, triple.graph, *ends)) not in by_ends:
                    by_ends[identity] = _Relation(type, None, ends, [], [])
                    relations.append(by_ends[identity])
                by_ends[identity].triples.append(triple)
        return relations

    def _backward_links(self, linked: set[Term]) -> Iterator[tuple[str, _Claim]]:
        """Some write a relation as PROV-JSON does: nothing points to its node, which names both ends itself."""
        for node, claims in self._claims.items():
            for type in self._types(node) if node not in linked else ():
                if (key := f"qualified{type.localpart}") in QUALIFIED:
                    subjects = (claim for claim in claims if claim.key == arguments_of(type)[0])
                    yield from ((str(each.value), _Claim(key, node, each.triple)) for each in subjects)

    def _qualified(self, subject: str, link: _Claim) -> _Relation:
        node, type = str(link.value), QUALIFIED[link.key]
        for narrower in self._types(node):
            base = prov.PROV_BASE_CLS[narrower]
            if base not in (*ELEMENTS, prov.PROV_INFLUENCE) and type in (prov.PROV_INFLUENCE, base):
                type = narrower
        expected, claims = arguments_of(type), self._claims.get(node, [])
        arguments, attributes = [(expected[0], subject)], []
        for claim in claims:
            if claim.key in PARTS and (argument := _argument_for(claim.key, expected)):
                arguments.append((argument, str(claim.value)))
            elif claim.key not in _LINKS:
                attributes.append(claim)
        arguments.sort(key=lambda argument: expected.index(argument[0]))
        return _Relation(
            type, node, arguments, attributes, [link.triple, *(claim.triple for claim in claims)]
        )

    def _all_kinds(self) -> dict[str, set[QualifiedName]]:
        """A node whose class is unknown gets the kind that its relations imply, or that others of its class have."""
        declared = [(node, prov.PROV_BASE_CLS[type]) for node in self._claims for type in self._types(node)]
        typed = {node for node, _ in declared} | {each.node for each in self._relations}
        implied = [
            (node, SUBJECT_KINDS[claim.key])
            for node, claims in self._claims.items()
            for claim in claims
            if claim.key in SUBJECT_KINDS and node not in typed
        ]
        kinds = kinds_of_nodes(
            (pair for pair in declared if pair[1] in ELEMENTS),
            ((prov.PROV_BASE_CLS[each.type], each.arguments) for each in self._relations),
        )
        for node, kind in implied:
            kinds.setdefault(node, {kind})
        members = [
            (node, name)
            for node in self._claims
            for name in self._classes(node)
            if not name.startswith("http://www.w3.org/2002/07/owl#")
        ]
        of_class: dict[str, set[QualifiedName]] = defaultdict(set)
        for node, name in members:
            of_class[name] |= kinds.get(node, set())
        for node, name in members:
            if node not in typed and len(of_class[name]) == 1:
                kinds.setdefault(node, of_class[name])
        return kinds

    def _classes(self, node: str) -> list[str]:
        return [
            value for key, value, _ in self._claims.get(node, ()) if key == TYPE and isinstance(value, str)
        ]

    def _types(self, node: str) -> list[QualifiedName]:
        meanings = (meaning for name in self._classes(node) for meaning in self._vocabulary.meanings(name))
        return [TYPES[term] for term, _ in meanings if term in TYPES]

    def _agent_types(self, node: str) -> list[tuple[Name, Any]]:
        """`who` tells people from programs by these, which a subclass only implies."""
        types = (type for type in self._types(node) if type != prov.PROV_AGENT == prov.PROV_BASE_CLS[type])
        return [(prov_name("type"), prov_name(type.localpart)) for type in types]

    def _attributes(self, claims: list[_Claim], *implicit: QualifiedName) -> list[tuple[Name, Any]]:
        """`implicit` are the classes that the kind of record says already."""
        said = {each.uri for type in implicit for each in (type, prov.PROV_BASE_CLS[type])}
        return [
            (self._key(key), self._value(value, key == TYPE))
            for key, value, _ in claims
            if not (key == TYPE and value in said)
        ]

    def _key(self, key: str) -> Name:
        key = _ATTRIBUTES.get(key, key)
        return self._name(key, is_term=True) if is_absolute(key) else prov_name(key)

    def _value(self, term: Term, is_term: bool) -> Any:
        if isinstance(term, Literal):
            datatype = self._name(term.datatype, is_term=True) if term.datatype else None
            return Text(term.value, datatype, term.language and term.language.partition("--")[0])
        if isinstance(term, str) and term not in self._parts and term not in self._lists:
            return self._name(term, is_term)
        return self._nested(term, 0)

    def _nested(self, term: Term, depth: int) -> Any:
        """A list, or a blank node that only groups values, as JSON. One that is met again is just named."""
        if isinstance(term, Literal):
            return native(term.value, term.datatype)
        if isinstance(term, Triple):
            return [self._nested(part, _MAX_DEPTH) for part in term[:3] if part]
        if term == NIL:
            return []
        if term not in self._parts or term in self._opened or depth >= _MAX_DEPTH:
            return self._name(term).iri
        self._opened.add(term)
        if term in self._lists:
            return [self._nested(cell.object, depth + 1) for cell in self._lists.cells(term)]
        groups = _by(lambda claim: claim.key, self._claims[term])
        values = {
            shown(as_term(self._key(own[0].key)).uri): [self._nested(each.value, depth + 1) for each in own]
            for own in groups
        }
        return {key: own[0] if len(own) == 1 else own for key, own in values.items()}

    def _name(self, node: str, is_term: bool = False) -> Name:
        return name_of(self._root + node if is_blank(node) else node, self._prefix_of, is_term)

    def _stated(
        self,
        type: QualifiedName | None,
        node: str | None,
        attributes: list[tuple[Name, Any]],
        triples: list[Triple],
    ) -> Stated:
        graph, place = triples[0].graph, f"{self._file}, {self._name(triples[0].subject).iri:.200}"
        id, bundle = (self._name(each) if each else None for each in (node, graph))
        return Stated(type, id, attributes, self._prefixes, bundle, place, self._placed(triples))

    def _placed(self, triples: list[Triple]) -> list[list[Any]]:
        """Those of the triples that no other record has, with those of the blank nodes that are part of them."""
        placed, pending = [], list(triples)
        for triple in pending:
            if triple in self._unplaced:
                del self._unplaced[triple]
                placed.append(triple.stored())
                if (part := triple.object) in self._unvisited:
                    self._unvisited.remove(part)
                    pending += (claim.triple for claim in self._claims[str(part)])
        return placed


def _argument_for(part: str, expected: list[str]) -> str | None:
    """Which of a relation's arguments, other than its subject, a property such as `hadActivity` gives."""
    if part == "influencer" or expected[1] == "influencer":
        return expected[1]
    meant = part.removeprefix("had").lower()
    kind = KIND_AT[meant] if meant in ("entity", "activity", "agent") else meant
    return next((name for name in expected[1:] if kind in (name, KIND_AT.get(name))), None)


def _by(key: Callable[[T], Hashable], items: Iterable[T]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
