"""SPARQL over the PROV-O view, in memory: nothing can be written, and nothing is fetched."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
import pyoxigraph as ox

from provtrace.errors import ProvtraceError
from provtrace.questions.sparql_trial import syntax_error

_OURS = "urn:provtrace:"
_PREFIXES = {
    "prov": "http://www.w3.org/ns/prov#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "pt": _OURS,
    **{name: f"{_OURS}{name}:" for name in ("parameter", "result", "attribute")},
}
# `prov` writes a relation that has a time or a role in its qualified form alone.
_SHORT_FORMS = {
    "used": "qualifiedUsage/prov:entity",
    "wasGeneratedBy": "qualifiedGeneration/prov:activity",
    "wasDerivedFrom": "qualifiedDerivation/prov:entity",
    "wasAssociatedWith": "qualifiedAssociation/prov:agent",
    "actedOnBehalfOf": "qualifiedDelegation/prov:agent",
}


def ask(turtle: Callable[[], str], query: str) -> Any:
    """The standard JSON results or, for CONSTRUCT and DESCRIBE, a list of triples."""
    _check(query)
    store = ox.Store()
    store.extend(ox.Quad(*quad.triple) for quad in ox.parse(turtle(), ox.RdfFormat.TRIG, lenient=True))
    for short, qualified in _SHORT_FORMS.items():
        store.update(
            f"INSERT {{ ?a prov:{short} ?b }} WHERE {{ ?a prov:{qualified} ?b }}", prefixes=_PREFIXES
        )
    try:
        results = store.query(query, prefixes=_PREFIXES)
        if isinstance(results, ox.QueryTriples):
            return [[str(term) for term in triple] for triple in results]
        return msgspec.json.decode(results.serialize(format=ox.QueryResultsFormat.JSON) or b"")
    except (SyntaxError, RuntimeError) as error:
        raise ProvtraceError(f"Not a SPARQL query: {error!s:.300}") from error


def _check(query: str) -> None:
    """With SERVICE misspelled, a query still parses unless the word was the keyword."""
    unescaped = re.sub(r"\\(?:u00|U000000)([4-7][0-9A-Fa-f])", lambda match: chr(int(match[1], 16)), query)
    if error := syntax_error(re.sub(r"(?i)(s)ervice", r"\1ervize", unescaped), _PREFIXES):
        rule = "Only queries are run, and none with SERVICE, which would use the network"
        raise ProvtraceError(f"{rule}: {error:.300}")
