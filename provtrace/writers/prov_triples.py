"""Writes imported triples as they came: as Turtle or, with named graphs, as TriG."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from provtrace.schema.nodes import Statement

_NOT_IN_IRI = re.compile(r'[\x00-\x20<>"{}|^`\\]')
_BLANK = re.compile(r"_:[A-Za-z0-9][\w-]*", re.ASCII)
_PLAIN_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_ABBREVIABLE = re.compile(r"(.*[#/])([A-Za-z][\w-]*+)", re.ASCII)
_LANGUAGE = re.compile("[A-Za-z]+(--?[A-Za-z0-9]+)*")
_USUAL_PREFIXES = {
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


def as_turtle(statements: Sequence[Statement]) -> str:
    """The text may follow other Turtle. Raises `ValueError` if a triple is malformed."""
    declared = {
        prefix: namespace
        for statement in statements
        for prefix, namespace in statement.record.get("prefix", {}).items()
        if _PLAIN_NAME.fullmatch(prefix)
    }
    spelling = _Spelling(declared | _USUAL_PREFIXES)
    graphs: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for statement in statements:
        for triple in statement.triples or ():
            subject, predicate, value, graph = map(spelling.term, triple)
            graphs[graph][subject].add(f"{predicate} {value}")
    parts = [
        f"@prefix {prefix}: {_iri(namespace)} .\n" for prefix, namespace in sorted(spelling.used.items())
    ]
    for graph, subjects in sorted(graphs.items()):
        body = "".join(
            f"\n{subject} " + " ;\n    ".join(sorted(said)) + " .\n"
            for subject, said in sorted(subjects.items())
        )
        parts.append(f"\n{graph} {{{body}}}\n" if graph else body)
    return "".join(parts)


class _Spelling:
    def __init__(self, prefixes: dict[str, str]) -> None:
        self._prefixes = {namespace: prefix for prefix, namespace in prefixes.items()}
        self.used: dict[str, str] = {}

    def term(self, term: Any) -> str:
        match term:
            case None:
                return ""
            case [subject, predicate, value]:
                return f"<<( {self.term(subject)} {self.term(predicate)} {self.term(value)} )>>"
            case {"$": str(text), "lang": language} if _LANGUAGE.fullmatch(language):
                return f"{_quoted(text)}@{language}"
            case {"$": str(text), "type": str(datatype)}:
                return f"{_quoted(text)}^^{self.term(datatype)}"
            case {"$": str(text)}:
                return _quoted(text)
            case str():
                return term if _BLANK.fullmatch(term) else self._abbreviated(term)
        raise ValueError(f"{term!r:.60} is not a term of RDF")

    def _abbreviated(self, iri: str) -> str:
        if (parts := _ABBREVIABLE.fullmatch(iri)) and (prefix := self._prefixes.get(parts[1])):
            self.used[prefix] = parts[1]
            return f"{prefix}:{parts[2]}"
        return _iri(iri)


def _iri(iri: str) -> str:
    return f"<{_NOT_IN_IRI.sub(lambda found: quote(found[0]), iri)}>"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # each escape of JSON's is one of Turtle's too
