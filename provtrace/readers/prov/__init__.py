"""Recognises W3C PROV in each of its syntaxes.

Each syntax has a module that lists what a file states. `records` makes PROV records of that, and `lineage` the graph.
"""

import re
from collections.abc import Iterator

from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.schema.items import Item

_KEYWORD = r"entity|activity|agent|used|was[A-Z]\w+|actedOnBehalfOf|\w+Of|had[A-Z]\w+"
_JSON_KEY = re.compile(f"prefix|bundle|{_KEYWORD}")
_JSON_LD_KEYS = {"@context", "@graph", "@id"}
_JSON_LD_LIST = re.compile(rb'\[\s*\{[^{}]{0,1000}?"@(context|graph|id|type)"\s*:')
_BROKEN_JSON = re.compile(rb'"prefix"\s*:\s*\{|"prov:\w+"\s*:')
_XML_ROOT = re.compile(
    rb"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^\[>]|\[.*?\])*+>)*+<(?:[\w.-]+:)?([\w.-]+)"
)
_OPENINGS = {
    "XML": re.compile(rb"<(\?xml|!|[\w:.-]+\s+[\w:.-]+\s*=)"),
    "PROV-N": re.compile(
        rb"(\s|(//|#)[^\r\n]*+|/\*(?s:.*?)\*/)*+"
        rb"((startD|d)ocument\s|prefix\s+[\w.-]+\s*<|default\s*<|bundle\s+\w+:|(%b)\s*\()" % _KEYWORD.encode()
    ),
    "Turtle": re.compile(
        rb"(\s|#[^\r\n]*+)*+(@prefix|@base|(?i:prefix\s|base\s*<|graph\s*<)|<\w+:|_:|<[^\s<>]*>\s+(a\s|<\w+://))"
    ),
}
_SUFFIXES = {".provn": "PROV-N"} | dict.fromkeys([".ttl", ".trig", ".nt", ".nq"], "Turtle")


def _syntax(source: Source) -> str | None:
    text = source.document
    if _JSON_LD_KEYS & source.json_keys or _JSON_LD_LIST.match(text):
        return "JSON-LD"
    if _is_prov_json(source):
        return "PROV-JSON"
    syntax = next((name for name, opening in _OPENINGS.items() if opening.match(text)), None)
    if syntax != "XML":
        return syntax or _SUFFIXES.get(source.suffix)
    is_document = (root := _XML_ROOT.match(text)) and root[1] == b"document"
    return "RDF/XML" if not is_document and b"/22-rdf-syntax-ns#" in text else "PROV-XML"


def _is_prov_json(source: Source) -> bool:
    """Messages have keys such as `agent` too, so one such key is not enough."""
    if source.json_error:  # such as a NaN, or a missing end
        return source.document.startswith(b"{") and bool(_BROKEN_JSON.search(source.document, 0, 10_000))
    known = set(filter(_JSON_KEY.fullmatch, source.json_keys))
    return bool(known) and (known == source.json_keys or "prefix" in known or b'"prov:' in source.document)


def _likelihood(source: Source) -> float:
    return {None: 0, "PROV-JSON": 0.1, "JSON-LD": 0.1}.get(_syntax(source), 1.0)


def _read(source: Source) -> Iterator[Item | LeftOut]:
    from provtrace.readers.prov import reading  # the `prov` library is slow to import

    return reading.read(source, _syntax(source) or "PROV-JSON")


READER = Reader("W3C PROV", _read, guesses=_likelihood)
