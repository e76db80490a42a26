"""The calls to Oxigraph. Each is made in a process of its own, because a query can crash it."""

import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import pyoxigraph as ox

from provtrace.errors import ProvtraceError
from provtrace.questions.isolation import all_rows

_TRIAL_STACK_BYTES = 2**20
_TRIAL_PROCESSOR_SECONDS = 2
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


def check(query: str) -> None:
    """Try the query on an empty store, and refuse it if it is no query or uses SERVICE.

    The engine recurses without limit, and takes exponential time to plan some queries. The trial has a small
    stack and little time, so that such a query ends this process at once.
    """
    # With SERVICE misspelled, the query still parses unless the word was the keyword.
    unescaped = re.sub(r"\\(?:u00|U000000)([4-7][0-9A-Fa-f])", lambda match: chr(int(match[1], 16)), query)
    harmless = re.sub(r"(?i)(s)ervice", r"\1ervize", unescaped)

    def trial() -> None:
        ox.Store().query(harmless, prefixes=_PREFIXES)

    signal.setitimer(signal.ITIMER_PROF, _TRIAL_PROCESSOR_SECONDS)
    threading.stack_size(_TRIAL_STACK_BYTES)
    try:
        ThreadPoolExecutor().submit(trial).result()
    except (SyntaxError, RuntimeError, ValueError) as error:
        rule = "Only queries are run, and none with SERVICE, which would use the network"
        raise ProvtraceError(f"{rule}: {error!s:.300}") from error


def answer(turtle: str, query: str, max_rows: int | None) -> Any:
    """Load the graph, and run a query that has passed `check`."""
    store = ox.Store()
    store.extend(ox.Quad(*quad.triple) for quad in ox.parse(turtle, ox.RdfFormat.TRIG, lenient=True))
    for short, qualified in _SHORT_FORMS.items():
        store.update(
            f"INSERT {{ ?a prov:{short} ?b }} WHERE {{ ?a prov:{qualified} ?b }}", prefixes=_PREFIXES
        )
    try:
        results = store.query(query, prefixes=_PREFIXES)
        if isinstance(results, ox.QueryTriples):
            return all_rows(([str(term) for term in triple] for triple in results), max_rows)
        if max_rows is not None and isinstance(results, ox.QuerySolutions):
            all_rows((None for _ in results), max_rows)  # count first, since `serialize` cannot stop early
            results = store.query(query, prefixes=_PREFIXES)
            assert isinstance(results, ox.QuerySolutions)
        return msgspec.json.decode(results.serialize(format=ox.QueryResultsFormat.JSON) or b"")
    except (SyntaxError, RuntimeError) as error:
        raise ProvtraceError(f"Not a SPARQL query: {error!s:.300}") from error
