"""query, in SQL, SPARQL and Cypher. Each language's library is slow to import, so only one is."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec

from provtrace.disk import database_file
from provtrace.errors import UsageError
from provtrace.graph.reading import Reading
from provtrace.questions import display
from provtrace.questions.answers import Report
from provtrace.questions.served import served


class Rows(Report):
    """The answer to a query. Iterating gives each row as a dict."""

    columns: list[str]
    rows: list[list[Any]]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)

    def _repr_html_(self) -> str:
        return display.html(list(self))


@served()
def sql(reading: Reading, query: str) -> Rows:
    from provtrace.questions.sql import ask

    if (file := database_file(reading.settings.store_address)) is None:
        raise UsageError("--sql needs an SQLite store. `export --format dump` and `import` make one.")
    columns, rows = ask(file, query, reading.max_rows)
    return Rows(columns, msgspec.to_builtins([*map(list, rows)]))


@served()
def sparql(reading: Reading, query: str) -> Any:
    from provtrace.questions.sparql import ask
    from provtrace.writers import registry

    def turtle() -> str:
        registry.write("turtle", subject := registry.Subject(reading.graph), written := io.BytesIO())
        reading.remarks += subject.remarks
        return written.getvalue().decode()

    return ask(turtle, query, reading.max_rows)


@served("curate")  # Cypher can read files and URLs as the database, and call its procedures
def cypher(reading: Reading, query: str, variables: dict[str, Any]) -> Rows:
    if not hasattr(reading.store, "cypher"):
        raise UsageError("--cypher needs a Neo4j store.")
    return Rows(*reading.store.cypher(query, variables))
