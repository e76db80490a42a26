"""Read-only SQL on the embedded store, through views. A command's view is made when a query names it."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from provtrace.errors import ProvtraceError
from provtrace.schema.edges import Label
from provtrace.schema.identity import Kind
from provtrace.schema.terms import term

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def _field(path: str) -> str:
    return f"json_extract(document, '$.{path}')"


def _time(path: str) -> str:
    return f"strftime('%Y-%m-%dT%H:%M:%fZ', {_field(path)} / 1e6, 'unixepoch')"


def _values(group: str) -> str:
    # Each is cut from its `[time,value]` as text: json_extract would turn true into 1, and `->` needs SQLite 3.38.
    value = "json(substr(substr(value, 1, length(value) - 1), instr(value, ',') + 1))"
    return f"(SELECT json_group_object(key, {value}) FROM json_each(document, '$.{group}')) AS {group}"


def _nodes(kind: Kind, values: str, *columns: str) -> str:
    named = [f"{_field(f'values.{key}[1]')} AS {key}" for key in values.split()]
    common = ["uid", f"{_field('id')} AS id", *named, *columns, _values("attributes")]
    return f"SELECT {', '.join(common)} FROM nodes WHERE uid BETWEEN '{kind}' AND '{kind}~'"


def _links(source: str, target: str, *labels: Label, through_step: str = "") -> str:
    """Edges as pairs of uids. One end may be a step, which then stands for its activity."""
    ends = {"source": "edges.source", "target": "edges.target"}
    step = f"JOIN edges AS part ON part.source = edges.{through_step} AND part.label = '{Label.PART_OF}'"
    ends |= {through_step: "part.target"} if through_step else {}
    return f"""SELECT DISTINCT a.uid AS {source}, b.uid AS {target} FROM edges {step if through_step else ""}
        JOIN nodes AS a ON a.key = {ends["source"]} JOIN nodes AS b ON b.key = {ends["target"]}
        WHERE edges.label IN ({",".join(f"'{label}'" for label in labels)})"""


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
        "(SELECT min(json_extract(value, '$[1]')) FROM json_each(document, '$.aliases')) AS alias",
        _values("parameters"),
        _values("results"),
    ),
    "used": _links("activity", "entity", Label.USED, through_step="source"),
    "generated": _links("entity", "activity", Label.GENERATED_BY, Label.PAIRED_BY, through_step="target"),
    "associated": _links("activity", "agent", Label.ASSOCIATED_WITH),
    "calls": _links("callee", "caller", Label.CALLED_BY),
}
_COMMAND_COLUMNS = ("uid", "id", "scenario", "status", "started", "ended", "seconds", "alias")


def ask(database: Path, query: str) -> tuple[list[str], list[Any]]:
    """The names of the columns, and the rows."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
        for name, select in _VIEWS.items():
            db.execute(f"CREATE TEMP VIEW {name} AS {select}")
        for function in ("json_each", "json_tree"):  # their first use alters the schema, which is then denied
            db.execute(f"SELECT 1 FROM {function}('[]')")
        while True:
            db.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
            )
            try:
                cursor = db.execute(query)
                return [column[0] for column in cursor.description or ()], cursor.fetchall()
            except (sqlite3.Error, ValueError) as error:
                db.set_authorizer(None)
                missing = re.fullmatch("no such table: (.*)", str(error), re.DOTALL)
                if not (missing and _add_command_view(db, missing[1])):
                    views = f"one for each command, and {', '.join(_VIEWS)}"
                    raise ProvtraceError(
                        f"SQL: {error}. Only SELECT is run, on these views: {views}."
                    ) from error


def _add_command_view(db: sqlite3.Connection, command: str) -> bool:
    terms = ", ".join(_text(term(Kind.ACTIVITY, field, command)) for field in ("name", "service"))
    runs = f"activities WHERE uid IN (SELECT uid FROM terms JOIN nodes USING (key) WHERE term IN ({terms}))"
    if not db.execute(f"SELECT 1 FROM {runs} LIMIT 1").fetchone():
        return False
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


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def _name(text: str) -> str:
    return '"' + text.replace('"', '""').replace("\0", "") + '"'
