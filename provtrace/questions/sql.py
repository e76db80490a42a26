"""Runs a read-only SQL query on an SQLite store, which it sees through views alone.

The store's own tables hold hashes of tokens and of redacted values, so a query must not read them. SQLite's
authorizer cannot ensure that: it is not asked about a join's USING columns, and a CTE can pose as a view. So
the store is attached under a name that no query can guess, and a view covers each table's bare name.
"""

import re
import secrets
import sqlite3
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

from provtrace.errors import ProvtraceError
from provtrace.questions.isolation import all_rows, isolated
from provtrace.schema.datasets import DELETED
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import encode
from provtrace.schema.terms import term
from provtrace.store.sqlite.compression import decompress
from provtrace.store.sqlite.tables import NUMBERS, listed

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
# These read a database by a name given as a value, or hold samples of its indexes.
_BACK_DOORS = re.compile(r"sqlite_(dbpage|stat)|dbstat", re.IGNORECASE)
_STORE = f"store_{secrets.token_hex(16)}"
"""The name that the store is attached under. Each query has a process of its own, and so a new one."""


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def _name(text: str) -> str:
    return '"' + text.replace('"', '""').replace("\0", "") + '"'


def _field(path: str) -> str:
    return f"json_extract(document, '$.{path}')"


def _time(path: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', {_field(path)} / 1e6, 'unixepoch')"


def _values(group: str) -> str:
    # Each is cut from its `[time,value]` as text: json_extract would turn true into 1, and `->` needs SQLite 3.38.
    value = "json(substr(substr(value, 1, length(value) - 1), instr(value, ',') + 1))"
    claims = f"json_each(document, '$.{group}') WHERE {value} != {_text(encode(DELETED))}"
    return f"(SELECT json_group_object(key, {value}) FROM {claims}) AS {group}"


def _documents(*terms: str) -> str:
    """A SELECT of the nodes that have any of these terms."""
    texts = ", ".join(map(_text, terms))
    return f"""SELECT uid, decompressed(document) AS document FROM {_STORE}.nodes WHERE key IN (
        SELECT node FROM {_STORE}.terms JOIN {_STORE}.postings ON term = id WHERE text IN ({texts}))"""


def _nodes(kind: Kind, values: str, *columns: str) -> str:
    named = [f"{_field(f'values.{key}[1]')} AS {key}" for key in values.split()]
    common = ["uid", f"{_field('id')} AS id", *named, *columns, _values("attributes")]
    return f"SELECT {', '.join(common)} FROM ({_documents(kind)})"


def _links(source: str, target: str, *labels: Label) -> str:
    """A view of edges as pairs of uids."""
    return f"""SELECT DISTINCT a.uid AS {source}, b.uid AS {target} FROM {_STORE}.edges
        JOIN {_STORE}.nodes AS a ON a.key = near JOIN {_STORE}.nodes AS b ON b.key = far
        WHERE label IN {listed(NUMBERS[label] for label in labels)}"""


_VIEWS = {
    "entities": _nodes(
        Kind.ENTITY, "name type uri checksum size", f"{_time('values.created[1]')} AS created"
    ),
    "agents": _nodes(Kind.AGENT, "name type uri"),
    "activities": _nodes(
        Kind.ACTIVITY,
        "name type",
        *(f"{_field(key)} AS {key}" for key in ("scenario", "service", "status")),
        f"{_time('start')} AS started",
        f"{_time('end')} AS ended",
        f"({_field('end')} - {_field('start')}) / 1e6 AS seconds",
        f"{_field('values.alias[1]')} AS alias",
        _values("parameters"),
        _values("results"),
    ),
    "used": _links("activity", "entity", Label.USED),
    "generated": _links("entity", "activity", Label.GENERATED_BY),
    "associated": _links("activity", "agent", Label.ASSOCIATED_WITH, Label.DONE_FOR),
    "calls": _links("callee", "caller", Label.CALLED_BY),
}
_COMMAND_COLUMNS = ("uid", "id", "scenario", "status", "started", "ended", "seconds", "alias")


def ask(database: Path, query: str, max_rows: int | None = None) -> tuple[list[str], list[Any]]:
    """The names of the columns, and the rows. An answer of more than `max_rows` is refused, and never cut."""
    if back_door := _BACK_DOORS.search(query):
        raise _refusal(f"{back_door[0]} may not be named")
    return isolated(_answer, database, query, max_rows)


def _answer(database: Path, query: str, max_rows: int | None) -> tuple[list[str], list[Any]]:
    with closing(sqlite3.connect(":memory:", uri=True)) as db:
        try:
            _attach(db, database)
            cursor = _execute(db, query)
            return [column[0] for column in cursor.description or ()], all_rows(cursor, max_rows)
        except (sqlite3.Error, ValueError) as error:
            raise _refusal(str(error)) from error


def _refusal(cause: str) -> ProvtraceError:
    views = f"one for each command, and {', '.join(_VIEWS)}"
    return ProvtraceError(f"SQL: {cause:.300}. Only SELECT is run, on these views: {views}.")


def _attach(db: sqlite3.Connection, database: Path) -> None:
    db.execute("PRAGMA temp_store = MEMORY")  # where a large sort is limited, as it would not be on disk
    db.execute(f"ATTACH ? AS {_STORE}", [f"{database.as_uri()}?mode=ro"])
    # A query reads a row's document once for each column.
    unpack = lru_cache(16)(lambda frame: decompress({"": frame})[""])
    db.create_function("decompressed", 1, unpack, deterministic=True)
    for name, select in _VIEWS.items():
        db.execute(f"CREATE TEMP VIEW {name} AS {select}")
    tables = f"SELECT name FROM {_STORE}.sqlite_master WHERE type != 'index' AND name NOT GLOB 'sqlite_*'"
    for (table,) in db.execute(tables).fetchall():
        if not _add_command_view(db, table):  # `main` is empty, so to use this view is an error
            db.execute(f"CREATE TEMP VIEW {_name(table)} AS SELECT * FROM main.{_name(table)}")
    for function in ("json_each", "json_tree"):  # their first use alters the schema, which is then denied
        db.execute(f"SELECT 1 FROM {function}('[]')")


def _execute(db: sqlite3.Connection, query: str) -> sqlite3.Cursor:
    """Start the query, and make the view of each command that it turns out to name."""
    while True:
        db.set_authorizer(_authorize)
        try:
            return db.execute(query)
        except sqlite3.OperationalError as error:
            db.set_authorizer(None)
            missing = re.fullmatch("no such table: (.*)", str(error), re.DOTALL)
            if not (missing and _add_command_view(db, missing[1])):
                raise


def _authorize(action: int, table: str | None, *_: object) -> int:
    is_schema = action == sqlite3.SQLITE_READ and (table or "").startswith("sqlite_")
    return sqlite3.SQLITE_OK if action in _READING and not is_schema else sqlite3.SQLITE_DENY


def _add_command_view(db: sqlite3.Connection, command: str) -> bool:
    """Make a view of the command's runs, with a column for each parameter and result, if it has any runs."""
    terms = (term(Kind.ACTIVITY, field, command) for field in ("name", "service"))
    uids = f"SELECT uid FROM ({_documents(*terms)})"
    if not db.execute(f"{uids} LIMIT 1").fetchone():
        return False
    runs = f"temp.activities WHERE uid IN ({uids})"
    columns = {name: name for name in _COMMAND_COLUMNS}
    for group in ("parameters", "results"):
        keys = db.execute(
            f"SELECT DISTINCT key FROM (SELECT {group} FROM {runs}), json_each({group}) ORDER BY key"
        )
        for (key,) in keys.fetchall():
            name = f"{group[:-1]}_{key}" if key.lower() in columns else key
            columns[name.lower()] = (
                f"(SELECT value FROM json_each({group}) WHERE key = {_text(key)}) AS {_name(name)}"
            )
    db.execute(f"CREATE TEMP VIEW {_name(command)} AS SELECT {', '.join(columns.values())} FROM {runs}")
    return True
