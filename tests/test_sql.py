"""`query --sql`."""

import json

import pytest

from provtrace.errors import ProvtraceError
from provtrace.questions import sql
from tests.graphs import message, record


def test_sql_has_a_view_for_each_command(provtrace, sqlite):
    for n, alias in enumerate(["fast", "slow"]):
        stated = {
            "parameters": {"id": n, 'a "b"': "x'"},
            "results": {"inside": 10 + n},
            "parent": "top",
            "alias": alias,
        }
        record(sqlite, message(f"render.{n}", input="scene", output=n, activity=stated))

    def rows(query):
        return [list(row.values()) for row in provtrace.json("query", "--sql", query)]

    assert rows("SELECT sum(inside) FROM render") == [[21]]
    assert rows('''SELECT parameter_id, "a ""b""" FROM render WHERE alias = 'slow' ''') == [[1, "x'"]]
    assert rows("SELECT e.id, count(*) FROM used JOIN entities AS e ON e.uid = entity GROUP BY 1") == [
        ["scene", 2]
    ]
    assert rows(
        "SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM generated), count(*) FROM agents"
    ) == [[2, 2, 1]]
    for refused in [
        "DELETE FROM nodes",
        "ATTACH 'x.db' AS x",
        "PRAGMA user_version = 9",
        "VACUUM INTO 'x'",
        "SELECT * FROM no",
    ]:
        assert "Only SELECT" in provtrace("query", "--sql", refused, status=1).stderr


def test_values_keep_their_types(provtrace, sqlite):
    parameters = {"on": True, "none": [None], "x": 0.1 + 0.2, "text": "[a, b]", "deep": {"a": [1, 2]}}
    record(sqlite, message(activity={"parameters": parameters}))
    (row,) = provtrace.json("query", "--sql", "SELECT parameters FROM activities")
    assert json.loads(row["parameters"]) == parameters


@pytest.mark.parametrize(
    "query",
    [
        "SELECT document FROM nodes",
        "SELECT count(*) FROM terms",
        "SELECT * FROM main.uids",
        "SELECT * FROM temp.edges",
        "WITH entities AS (SELECT * FROM nodes) SELECT * FROM entities",
        "SELECT 1 FROM (SELECT 'x' AS document) NATURAL JOIN nodes",
        "SELECT * FROM sqlite_temp_master",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM DbStat",
    ],
)
def test_the_stores_own_tables_cannot_be_read(sqlite, query):
    record(sqlite, message(output="x"))
    with pytest.raises(ProvtraceError, match="on these views"):
        sql.ask(sqlite.path, query)


def test_a_command_may_have_the_name_of_one_of_the_stores_tables(sqlite):
    record(sqlite, message("nodes.1", activity={"results": {"n": 3}}), message("other.1"))
    assert sql.ask(sqlite.path, "SELECT id, n FROM nodes") == (["id", "n"], [("1", 3)])
