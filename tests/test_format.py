"""What a release has stored opens, whole, in every later one.

format-1.sql is a store of that format, as `sqlite3 .dump` writes it, and is never made again. A change that
fails here needs a new format version and a migration.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from provtrace.store import open_store
from tests.graphs import contents, message, record, upstream

MESSAGES = [
    message("fit.1", timestamp="2026.03.01 12:00:00.000", input=["raw", 7], output="é"),
    message(
        "plot.2",
        input={"id": "é", "role": "data", "wasAttributedTo": "ann", "attributes": {"rows": 3}},
        output={"id": "plot", "uri": "file:///plot", "checksum": "sha256:9f", "wasDerivedFrom": "é"},
        setups="build",
        activity={
            "status": "failed",
            "startDate": 0,
            "parameters": {"beta": -3.4},
            "parent": "1",
            "alias": "a",
        },
        agent={"name": "plot 2", "actedOnBehalfOf": {"id": "bob", "type": "Person"}},
    ),
]


def terms_of(store):
    with closing(sqlite3.connect(store.path)) as db:
        return set(db.execute("SELECT term, uid FROM terms JOIN nodes USING (key)"))


def test_format_1_opens_and_equals_a_store_made_today(sqlite, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(Path(__file__).with_name("format-1.sql").read_text("utf-8"))
    record(sqlite, *MESSAGES)
    with closing(open_store(f"{tmp_path}/old.db")) as old:
        assert upstream(old, "plot") == {"é", "raw", "7", "build"}
        assert (contents(old), terms_of(old)) == (contents(sqlite), terms_of(sqlite))
