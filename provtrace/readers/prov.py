"""Recognises W3C PROV in each of its syntaxes."""

import re
from collections.abc import Iterator

from provtrace.readers.reader import Reader
from provtrace.readers.source import Source
from provtrace.schema.items import Item

_JSON_KEYS = {"prefix", "entity", "activity", "agent", "bundle"}
_OPENINGS = {
    "xml": re.compile(rb"<(\?xml|!|[\w:]+\s)"),
    "provn": re.compile(rb"(\s|//.*+|/\*(?s:.*?)\*/)*+document\s"),
    "rdf": re.compile(rb"(\s|#.*+)*+(@prefix|@base|(?i:prefix\s|base\s)|<\w+:|_:)"),
}


def _syntax(source: Source) -> str | None:
    if _JSON_KEYS & source.json_keys:
        return "json"
    return next((syntax for syntax, opening in _OPENINGS.items() if opening.match(source.document)), None)


def _likelihood(source: Source) -> float:
    """Other formats have keys such as `agent` too, so PROV-JSON is the last guess."""
    return {None: 0, "json": 0.1}.get(_syntax(source), 1.0)


def _read(source: Source) -> Iterator[Item]:
    from provtrace.readers import prov_records  # the `prov` library is slow to import

    return prov_records.read(source.document, _syntax(source) or "json", source.name, source.settings)


READER = Reader("W3C PROV", _read, guesses=_likelihood)
