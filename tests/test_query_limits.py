"""SQL and SPARQL as a shared server runs them: within a turn, and with a limit on rows."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from provtrace.errors import Abandoned, ProvtraceError, StoreUnavailable, UsageError
from provtrace.questions import isolation, sparql, sql
from provtrace.turn import Turn, lanes
from tests.servers import eventually

COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)"
ENDLESS = f"{COUNTING} SELECT max(n) FROM c"
TURTLE = "".join(f"<urn:{n}> <urn:p> {n} ." for n in range(1000))
DOUBLING = " ".join(f"BIND(CONCAT(?v{n}, ?v{n}, ?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(20))


@pytest.fixture
def ask(sqlite):
    def ask(query, max_rows=None):
        if "?" in query:
            return sparql.ask(lambda: TURTLE, query, max_rows)
        return sql.ask(sqlite.path, query, max_rows)

    return ask


def served(work, seconds=600):
    return Turn(seconds, lanes()).run(work)


def queries_of(pid):
    """The processes that run queries for a process."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [child for task in tasks for child in (task / "children").read_text().split() if is_query(child)]


def is_query(pid):
    try:
        return isolation.__name__ in Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    "query",
    [
        ENDLESS,
        "SELECT instr(hex(zeroblob(20000000)), hex(zeroblob(10000000)) || 'x')",  # one step for SQLite
        "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }",
    ],
)
def test_a_query_ends_with_its_turn(ask, query):
    with pytest.raises(Abandoned, match="max_query_seconds"):
        served(lambda: ask(query), seconds=1.5)
    assert not queries_of(os.getpid())


@pytest.mark.parametrize(
    "query",
    [
        f"{COUNTING} SELECT n FROM c",
        "SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }",
        "CONSTRUCT { ?a ?b ?c } { ?a ?b ?c }",
    ],
)
def test_too_many_rows_are_refused_and_never_cut(ask, query):
    with pytest.raises(UsageError, match="more than 5 rows"):
        ask(query, max_rows=5)
    assert ask(f"{query} LIMIT 5", max_rows=5) == ask(f"{query} LIMIT 5")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT zeroblob(900000000), zeroblob(900000000)", "too much memory"),
        ("SELECT zeroblob(40000000)", "larger than 32 MiB"),
        (
            f"SELECT ?v20 {{ ?v0 ?p 1 BIND(STR(?v0) AS ?w) {DOUBLING.replace('?v0', '?w')} }}",
            "too much memory",
        ),
    ],
    ids=["row", "answer", "sparql"],
)
def test_a_served_query_cannot_fill_the_memory(ask, query, reason):
    with pytest.raises(ProvtraceError, match=reason):
        served(lambda: ask(query))


def test_outside_a_server_an_answer_has_no_limit(ask):
    assert len(ask("SELECT zeroblob(40000000)")[1][0][0]) == 40_000_000


def test_a_server_runs_few_queries_at_once(ask):
    shared = lanes()
    turns = [Turn(600, shared) for _ in range(isolation.MAX_AT_ONCE)]
    with ThreadPoolExecutor() as pool:
        try:
            for turn in turns:
                pool.submit(turn.run, lambda: ask(ENDLESS))
            eventually(lambda: len(queries_of(os.getpid())) == len(turns))
            with pytest.raises(StoreUnavailable, match="Try again"):
                served(lambda: ask("SELECT 1"))
        finally:
            for turn in turns:
                turn.end()
    assert served(lambda: ask("SELECT 1 AS n")) == (["n"], [(1,)])


def test_a_query_does_not_outlive_a_killed_caller(provtrace, sqlite):
    caller = provtrace.start("query", "--sql", ENDLESS)
    (query,) = eventually(lambda: queries_of(caller.process.pid))
    caller.kill()
    eventually(lambda: not is_query(query))
