"""Runs a SPARQL query on the PROV-O view, in memory. It can write nothing, and fetch nothing."""

from collections.abc import Callable
from typing import Any

from provtrace.extras import require
from provtrace.questions.isolation import isolated

_TOO_COMPLEX = (
    "The SPARQL query is nested too deeply, or has too long a chain of patterns or operators. "
    "Simplify it: VALUES and IN take long lists."
)


def ask(turtle: Callable[[], str], query: str, max_rows: int | None = None) -> Any:
    """The standard JSON results or, for CONSTRUCT and DESCRIBE, a list of triples.

    `turtle` gives the graph, and is called only for a valid query. An answer of more than `max_rows` is
    refused, and never cut.
    """
    require("pyoxigraph", "sparql")
    require("rdflib", "sparql")
    from provtrace.questions import sparql_engine

    isolated(sparql_engine.check, query, if_it_crashes=_TOO_COMPLEX)
    return isolated(sparql_engine.answer, turtle(), query, max_rows)
