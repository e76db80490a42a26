"""Makes masked PROV records of what a file states, whatever its syntax."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from itertools import product
from math import prod
from typing import Any, NamedTuple

import msgspec
from prov import constants as prov
from prov.identifier import QualifiedName
from prov.model import Literal, ProvDocument, ProvException, parse_xsd_datetime

from provtrace.readers.prov.masking import masked_document
from provtrace.readers.prov.names import JSON, UNBOUND, Name, Scope, as_term, digest, name_in
from provtrace.readers.prov.stated import ELEMENTS, RELATIONS, Stated, Text, arguments_of, unreadable
from provtrace.readers.reader import LeftOut
from provtrace.schema.envelope import Unreadable
from provtrace.schema.masking import Exempt
from provtrace.schema.nodes import encode
from provtrace.schema.times import parse_time

Json = dict[str, Any]

_SYNONYMS = {"startedAtTime": "startTime", "endedAtTime": "endTime", "atTime": "time"}
_TERM_VALUED = prov.PROV_TYPE, prov.PROV_ROLE
_ANYWHERE = *_TERM_VALUED, prov.PROV_LABEL, prov.PROV_LOCATION, prov.PROV_VALUE
_LINKS = {keyword.lower() for keyword in RELATIONS}
_MAX_COMBINATIONS = 100
# As in mail and from `date`. The library would take any other word for a zone, and ignore it.
_WORDY_TIME = re.compile(r".*\d:\d\d( ([+-]\d{4}|GMT|UTC|[ECMP][SD]T))?( \d{4})?")


class Record(NamedTuple):
    kind: QualifiedName | None
    """None for triples that say nothing in PROV's terms."""
    ends: tuple[str | None, str | None]
    """The IRIs of a relation's subject and object, or an element's own IRI and None."""
    arguments: dict[str, Any]
    """IRIs and times, by names such as `usedEntity`."""
    attributes: list[tuple[QualifiedName, Any]]
    document: Json
    """The record as a PROV-JSON document of its own."""
    triples: list[list[Any]] | None

    def values(self, key: QualifiedName) -> list[Any]:
        return [value for name, value in self.attributes if name == key]


Built = Record | LeftOut | Unreadable


def records_of(stated: list[Stated], exempt: Exempt) -> list[Built]:
    """The ids of local names hold a digest of the masked records, so neither layout nor secrets decide them."""

    def built(scope: Scope) -> list[Built]:
        with warnings.catch_warnings(action="ignore"):
            return [item for each in stated for item in _Builder(each, scope, exempt).items()]

    draft = built(scope := Scope(""))
    if not scope.is_used:
        return draft
    return built(Scope(digest(sorted(encode(each.document) for each in draft if isinstance(each, Record)))))


class _Builder:
    def __init__(self, stated: Stated, scope: Scope, exempt: Exempt) -> None:
        self._stated, self._scope, self._exempt = stated, scope, exempt
        self._arguments: dict[QualifiedName, list[Any]] = defaultdict(list)
        self._attributes: list[tuple[QualifiedName, Any]] = []
        self._notes: list[LeftOut | Unreadable] = []

    def items(self) -> list[Built]:
        stated, records = self._stated, []
        try:
            records = list(self._records(stated.type)) if stated.type else []
        except (ProvException, ValueError, OverflowError, RecursionError) as error:
            self._notes = [unreadable(stated.place, error)]
        if stated.triples and not records:
            about = self._scope.node(stated.id).uri if stated.id else None
            records = [Record(None, (about, None), {}, [], {}, stated.triples)]
        return [*records, *self._notes]

    def _records(self, type: QualifiedName) -> Iterator[Record]:
        """One for each value of an argument that has several, as when an activity `used` a list."""
        kind, expected = prov.PROV_BASE_CLS[type], arguments_of(type)
        self._sort_attributes(expected)
        if type != kind:
            self._attributes.append((prov.PROV_TYPE, type))
        if kind not in (*ELEMENTS, prov.PROV_START, prov.PROV_END):
            self._check_ends(expected)
        if any(key.namespace == prov.PROV and key.localpart.lower() in _LINKS for key, _ in self._attributes):
            what = "links that are misspelled or written as attributes, and kept only as attributes"
            self._notes.append(LeftOut(what, self._stated.place))
        choices = [
            [(key, value) for value in dict.fromkeys(values)] for key, values in self._arguments.items()
        ]
        if prod(map(len, choices)) > max([_MAX_COMBINATIONS, *map(len, choices)]):
            raise ValueError("several of its arguments are long lists. Write a record for each combination")
        triples = self._stated.triples
        for arguments in product(*choices):
            yield self._record(kind, [*arguments, *self._attributes], triples)
            triples = triples and []

    def _sort_attributes(self, expected: list[str]) -> None:
        proper = {name.iri for name, _ in self._stated.attributes}
        for name, value in self._stated.attributes:
            key, meant = as_term(name), _SYNONYMS.get(name.local, name.local)
            is_loose = name.namespace == prov.PROV.uri or not name.prefix
            if is_loose and meant in expected and prov.PROV[meant].uri not in proper:
                key = prov.PROV[meant]
            if key not in prov.PROV_ATTRIBUTES:
                self._attributes.append((key, self._value(key, value)))
            elif (given := value.value if isinstance(value, Text) else value) not in (None, "", "-", []):
                self._add_argument(key, given)

    def _add_argument(self, key: QualifiedName, value: Any) -> None:
        if key in prov.PROV_ATTRIBUTE_LITERALS:
            try:
                moment = _time(value)
            except ValueError:
                self._attributes.append((UNBOUND[key.localpart], self._value(key, value)))
                what = "times that are unclear, and kept only as text (write them as 2026-03-01T12:00:00Z)"
                self._notes.append(LeftOut(what, self._stated.place))
            else:
                self._arguments[key].append(moment)
        elif isinstance(value, Name):
            self._arguments[key].append(self._scope.node(value))
        elif type(value) in (str, int):
            self._add_argument(key, name_in(str(value), self._stated.prefixes))
        else:
            raise ValueError(f"its {key} is not a name")

    def _check_ends(self, expected: list[str]) -> None:
        """PROV lets a relation lack an end. But beside an unknown argument, that is a link that would be lost."""
        lacking = [end for end in expected[:2] if prov.PROV[end] not in self._arguments]
        known = {*_ANYWHERE, *(prov.PROV[name] for name in expected)}
        keys = (*self._arguments, *(key for key, _ in self._attributes))
        strays = [key for key in keys if key.namespace == prov.PROV and key not in known]
        if lacking and strays:
            raise ValueError(f"it has {strays[0]}, but no prov:{lacking[0]}")

    def _value(self, key: QualifiedName, value: Any) -> Any:
        if isinstance(value, Name):
            return as_term(value) if key in _TERM_VALUED else self._scope.node(value)
        if isinstance(value, Text):
            datatype = as_term(value.datatype) if value.datatype else None
            if datatype in (prov.XSD_QNAME, prov.PROV_QUALIFIEDNAME):
                return self._value(key, name_in(value.value.strip(), self._stated.prefixes))
            return (
                Literal(value.value, langtag=value.language)
                if value.language
                else Literal(value.value, datatype)
            )
        return (
            value
            if isinstance(value, str | int | float)
            else Literal(json.dumps(value, ensure_ascii=False), JSON)
        )

    def _record(
        self,
        kind: QualifiedName,
        attributes: list[tuple[QualifiedName, Any]],
        triples: list[list[Any]] | None,
    ) -> Record:
        stated, alone = self._stated, ProvDocument()
        holder = alone.bundle(self._scope.node(stated.bundle)) if stated.bundle else alone
        holder.new_record(kind, self._scope.node(stated.id) if stated.id else None, attributes)
        alone = masked_document(alone, self._exempt)
        (record,) = next(iter(alone.bundles), alone).get_records()
        arguments = {
            key.localpart: getattr(value, "uri", value) for key, value in record.formal_attributes if value
        }
        first, second = (record.identifier, None) if record.is_element() else record.args[:2]
        ends = first.uri if first else None, second.uri if second else None
        return Record(kind, ends, arguments, list(record.extra_attributes), as_record(alone), triples)


def _time(value: Any) -> datetime:
    if isinstance(value, str):
        is_wordy = re.search("[A-Z][a-z]{2}", value) and _WORDY_TIME.fullmatch(value)
        moment = parsedate_to_datetime(value) if is_wordy else parse_xsd_datetime(value)
        value = moment.isoformat() if moment else value
    return parse_time(value)


def as_record(document: ProvDocument) -> Json:
    record: Json = _sorted(msgspec.json.decode(document.serialize(format="json") or ""))
    return record


def _sorted(value: Any) -> Any:
    """Sort all lists, which are sets in PROV-JSON, so that equal records have equal text."""
    if isinstance(value, dict):
        return {key: _sorted(item) for key, item in value.items()}
    return sorted(map(_sorted, value), key=encode) if isinstance(value, list) else value
