"""Parses RDF in any syntax into masked triples, whose blank nodes and relative IRIs belong to their file alone."""

import re
from typing import Any, NamedTuple
from xml.parsers import expat

import pyoxigraph as ox
from prov.constants import XSD_STRING

from provtrace.errors import BadFile
from provtrace.readers.prov.json_ld import self_contained
from provtrace.readers.prov.names import UNBOUND, Prefixes, digest, is_absolute
from provtrace.readers.prov.stated import unreadable
from provtrace.readers.prov.terms import Literal, Term, Triple
from provtrace.readers.prov.triple_masking import masked_triples
from provtrace.readers.source import Source
from provtrace.schema.envelope import Unreadable
from provtrace.schema.iris import local_root

_BASE = local_root("0")
"""Stands for the file's own root, until its content is known."""
_PLAIN_ENTITY = re.compile(rb"""<!ENTITY\s+[\w.-]+\s+("[^"&]{0,200}"|'[^'&]{0,200}')""")
_NODE_ID = re.compile(rb"""(?<=:nodeID=["'])[^"']*+""")
_RESUMABLE = ox.RdfFormat.TRIG, ox.RdfFormat.N_QUADS
_DEEP_QUOTING = re.compile(rb"(<<\((?:[^<)]|<(?!<\()|\)(?!>>))*+){50}")
"""Triples within triples, which would overflow the parser's stack."""


class Parsed(NamedTuple):
    triples: list[Triple]
    prefixes: Prefixes
    faults: list[Unreadable]
    root: str = _BASE


def parse(source: Source, syntax: str) -> Parsed:
    """The names of blank nodes hold a digest of the masked triples, so neither layout nor secrets decide them."""
    parsed = _parsed(source, syntax)
    triples = masked_triples(list(dict.fromkeys(parsed.triples)), source.settings.not_secret)
    scope = digest(sorted(map(repr, triples)))
    root = local_root(scope)

    def scoped(name: str) -> str:
        if name.startswith("_:"):
            return f"_:b{name[2:]}-{scope}"
        return root + name.removeprefix(_BASE) if name.startswith(_BASE) else name

    prefixes = {prefix: scoped(namespace) for prefix, namespace in parsed.prefixes.items()}
    return Parsed([triple.renamed(scoped) for triple in triples], prefixes, parsed.faults, root)


def _parsed(source: Source, syntax: str) -> Parsed:
    text = source.document
    if syntax == "JSON-LD":
        return _read(self_contained(source), ox.RdfFormat.JSON_LD, source.name)
    if syntax == "RDF/XML":
        if text.count(b"<!ENTITY") != len(_PLAIN_ENTITY.findall(text)):
            raise BadFile(
                f"{source.name} declares XML entities that are long, nested or external. Write them out."
            )
        expat.ParserCreate().Parse(text, True)  # the RDF parser would not notice that the file is cut short
        # DataONE writes URNs as node ids, which the parser refuses.
        text = _NODE_ID.sub(lambda id: b"n" + id[0].hex().encode(), text)
        return _read(text, ox.RdfFormat.RDF_XML, source.name)
    if _DEEP_QUOTING.search(text):
        raise RecursionError
    turtle = _read(text, ox.RdfFormat.TRIG, source.name)  # TriG includes Turtle and N-Triples
    if not turtle.faults or turtle.prefixes:
        return turtle
    return max(turtle, _read(text, ox.RdfFormat.N_QUADS, source.name), key=lambda each: len(each.triples))


def _read(text: bytes, format: ox.RdfFormat, file: str) -> Parsed:
    parser = ox.parse(text, format, base_iri=_BASE, lenient=True)
    blanks: dict[str, str] = {}
    triples, errors = [], dict[int, str]()
    while True:
        try:
            quad = next(parser)
        except StopIteration:
            break
        except SyntaxError as error:
            if format not in _RESUMABLE:
                raise
            errors.setdefault(error.lineno or 1, error.msg)
        else:
            graph = None if isinstance(quad.graph_name, ox.DefaultGraph) else _name(quad.graph_name, blanks)
            triples.append(_triple(quad, blanks)._replace(graph=graph))
    rest = "line" if format == ox.RdfFormat.N_QUADS else "statement, up to the next full stop,"
    faults = [
        unreadable(
            f"{file}:{line}",
            f"{message.partition(': ')[2] or message:.200}. The rest of the {rest} is not read",
        )
        for line, message in errors.items()
    ]
    return Parsed(triples, parser.prefixes, faults)


def _triple(triple: Any, blanks: dict[str, str]) -> Triple:
    predicate = triple.predicate.value  # in JSON-LD, it may be a key that no context defines
    return Triple(
        _name(triple.subject, blanks),
        predicate if is_absolute(predicate) else UNBOUND.uri + predicate,
        _term(triple.object, blanks),
    )


def _term(term: Any, blanks: dict[str, str]) -> Term:
    if isinstance(term, ox.Triple):
        return _triple(term, blanks)
    if not isinstance(term, ox.Literal):
        return _name(term, blanks)
    if term.language:
        return Literal(
            term.value, None, f"{term.language}--{term.direction}" if term.direction else term.language
        )
    return Literal(
        term.value, None if term.datatype.value == XSD_STRING.uri else _name(term.datatype, blanks)
    )


def _name(node: Any, blanks: dict[str, str]) -> str:
    """Blank nodes are numbered as they come, since the parser names them at random."""
    if isinstance(node, ox.BlankNode):
        return blanks.setdefault(node.value, f"_:{len(blanks)}")
    iri: str = node.value
    return iri if is_absolute(iri) else _BASE + iri
