"""RDF's triples. A node is an IRI or, if it starts with `_:`, a blank node."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from provtrace.readers.prov.names import RDF

FIRST, REST, NIL, TYPE = (RDF[name].uri for name in ("first", "rest", "nil", "type"))


class Literal(NamedTuple):
    value: str
    datatype: str | None = None
    language: str | None = None


class Triple(NamedTuple):
    subject: str
    predicate: str
    object: "Term"
    graph: str | None = None

    def renamed(self, rename: Callable[[str], str]) -> "Triple":
        value = self.object
        if isinstance(value, Literal):
            value = value._replace(datatype=value.datatype and rename(value.datatype))
        else:
            value = rename(value) if isinstance(value, str) else value.renamed(rename)
        return Triple(rename(self.subject), rename(self.predicate), value, self.graph and rename(self.graph))

    def stored(self) -> list[Any]:
        """As a `Statement` keeps it."""
        value: Any = self.object
        if isinstance(value, Literal):
            value = {
                key: part for key, part in zip(("$", "type", "lang"), value, strict=True) if part is not None
            }
        elif isinstance(value, Triple):
            value = value.stored()[:3]
        return [self.subject, self.predicate, value, self.graph]


Term = str | Literal | Triple


def is_blank(term: Term) -> bool:
    return isinstance(term, str) and term.startswith("_:")


class Lists:
    """The lists among some triples."""

    def __init__(self, triples: Iterable[Triple]) -> None:
        self._firsts: dict[Term, Triple] = {}
        self._rests: dict[Term, Term] = {}
        for triple in triples:
            if triple.predicate == FIRST:
                self._firsts[triple.subject] = triple
            elif triple.predicate == REST:
                self._rests[triple.subject] = triple.object

    def __contains__(self, term: Term) -> bool:
        return term == NIL or term in self._firsts

    def cells(self, head: Term) -> Iterator[Triple]:
        """The triple that holds each member, in order."""
        seen = set()
        while head in self._firsts and head not in seen:
            seen.add(head)
            yield self._firsts[head]
            head = self._rests.get(head, NIL)
