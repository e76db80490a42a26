"""The tables of an SQLite store. They refer to nodes and terms by rising integers, so new rows go to their ends."""

from collections.abc import Iterable

import msgspec

from provtrace.schema.edges import Label
from provtrace.store.sqlite import uid_index

SCHEMA = (
    "CREATE TABLE nodes (key INTEGER PRIMARY KEY, uid TEXT NOT NULL, time INTEGER NOT NULL, document BLOB NOT NULL)",
    uid_index.SCHEMA,
    # Each edge has two rows. The one that leads back has the negative of the label.
    "CREATE TABLE edges (near INTEGER, label INTEGER, time INTEGER, far INTEGER,"
    " PRIMARY KEY (near, label, time, far)) WITHOUT ROWID",
    "CREATE TABLE terms (text TEXT PRIMARY KEY, id INTEGER NOT NULL) WITHOUT ROWID",
    # Under the negative of a kind's term, its nodes are listed again with time 0, and so in the order of arrival.
    "CREATE TABLE postings (term INTEGER, time INTEGER, node INTEGER, PRIMARY KEY (term, time, node)) WITHOUT ROWID",
    "CREATE TABLE last_used (node INTEGER, term INTEGER)",
    "INSERT INTO last_used VALUES (0, 0)",
)

NUMBERS = {label: number for number, label in enumerate(Label, 1)}
TIMED = {
    *(NUMBERS[label] for label in (Label.GENERATED_BY, Label.CALLED_BY, Label.WRITTEN_BY, Label.PAIRED_BY)),
    *(
        -NUMBERS[label]
        for label in (
            Label.USED,
            Label.ASSOCIATED_WITH,
            Label.RELIED_ON,
            Label.DONE_FOR,
            Label.CALLED_BY,
            Label.PART_OF,
            Label.READ,
        )
    ),
}
"""The rows of `edges` that have their far end's time, and so are in order. The others have 0.

These lead to steps and activities, whose times seldom change. An entity's changes whenever it is written.
"""


def number(label: Label, reverse: bool) -> int:
    return -NUMBERS[label] if reverse else NUMBERS[label]


def listed(numbers: Iterable[int]) -> str:
    return f"({','.join(map(str, sorted(numbers)))})"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
