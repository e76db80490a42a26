"""SQLite's index from uids to keys, laid out so that a commit rewrites few pages however large it grows.

Uids are hashes, so in a plain index each new node would rewrite a page of its own. Here an entry is one
integer: a tier, a hash of the uid, and the key. New entries go to the recent tier, which stays small. Each
commit moves a slice of that tier to the settled one, where the slice's entries are neighbours too.
"""

import sqlite3
from collections.abc import Collection
from zlib import crc32

import msgspec

from provtrace.schema.identity import Uid

KEYS = 2**32
_SETTLED = 2**62

SCHEMA = "CREATE TABLE uids (entry INTEGER PRIMARY KEY)"

# CROSS JOIN fixes the order of the loops, which the planner cannot work out for json_each.
GIVEN = f"""json_each(?) AS given
    CROSS JOIN (VALUES (0), ({_SETTLED})) AS tier
    CROSS JOIN uids ON entry BETWEEN column1 + given.value AND column1 + given.value + {KEYS - 1}
    CROSS JOIN nodes ON nodes.key = entry & {KEYS - 1} AND nodes.uid = given.key"""
"""The `nodes` with some uids. Its parameter is made by `given`."""


def given(uids: Collection[Uid]) -> str:
    return msgspec.json.encode({uid: _slot(uid) for uid in uids}).decode()


def add(db: sqlite3.Connection, new: Collection[Uid], last: int) -> None:
    """The new uids have the keys after `last`."""
    entries = sorted([_slot(uid) + key for key, uid in enumerate(new, last + 1)])
    db.execute("INSERT INTO uids SELECT value FROM json_each(?)", [msgspec.json.encode(entries).decode()])
    # The slices go round once in so many nodes. A longer round means more pages in the recent tier, and
    # fewer in each settled slice; the square root balances the two.
    round = 2 ** (last.bit_length() // 2 + 6)
    start, end = last % round, last % round + len(new)
    for low, high in (start, min(end, round)), (0, min(end - round, start)):
        db.execute(
            f"UPDATE uids SET entry = entry + {_SETTLED} WHERE entry BETWEEN ? AND ?",
            [low * _SETTLED // round, max(0, high) * _SETTLED // round - 1],
        )


def remove(db: sqlite3.Connection, keys: dict[Uid, int]) -> None:
    entries = [(_slot(uid) + key,) for uid, key in keys.items()]
    db.executemany(f"DELETE FROM uids WHERE entry IN (?1, ?1 + {_SETTLED})", entries)


def _slot(uid: Uid) -> int:
    return crc32(uid.encode()) * KEYS % _SETTLED
