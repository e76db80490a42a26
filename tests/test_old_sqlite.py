"""The default store on SQLite 3.26, which RHEL 8 has."""

import sys

import pytest

from tests.containers import OLD_SQLITE
from tests.program import ROOT


@pytest.fixture
def old_sqlite(provtrace):
    """The library that Python was built with comes second, for the functions that Python names and never calls."""
    find = "import re, sqlite3; print(re.search(r'/.*libsqlite3.*', open('/proc/self/maps').read())[0])"
    provtrace.environment["LD_PRELOAD"] = f"{OLD_SQLITE} {python(provtrace, '-c', find)}"
    assert python(provtrace, "-c", "import sqlite3; print(sqlite3.sqlite_version)") == "3.26.0"
    return provtrace


def python(provtrace, *arguments):
    return provtrace.run([sys.executable, *arguments], cwd=ROOT).stdout.strip()


def test_the_stores_contract_and_sql_hold(old_sqlite):
    tests = "tests/test_store.py", "tests/test_format.py", "tests/test_graph.py", "tests/test_sql.py"
    python(
        old_sqlite,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "-m",
        "not servers",
        "-k",
        "not kill and not meet",
        *tests,
    )
