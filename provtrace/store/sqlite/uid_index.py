"""SQLite's index from uids to keys, laid out so that a commit rewrites few pages however large it grows.

Uids are hashes, so in a plain index each new node would rewrite a page of its own. Here a uid's slot is a
short hash of it, in one of two tiers. New entries go to the recent tier, which stays small. Each commit
moves a slice of that tier to the settled one, where the slice's entries are neighbours too.
"""

import sqlite3
from collections.abc import Collection
from zlib import crc32

import msgspec

from provtrace.schema.identity import Uid

SCHEMA = "CREATE TABLE uids (slot INTEGER, node INTEGER, PRIMARY KEY (slot, node)) WITHOUT ROWID"

_SETTLED = 2**30
_SLOT = f"given.value % {_SETTLED}"
# CROSS JOIN fixes the order of the loops, which the planner cannot work out for json_each.
GIVEN = f"""json_each(?) AS given
    CROSS JOIN (VALUES (0), ({_SETTLED})) AS tier CROSS JOIN uids ON slot = tier.column1 + {_SLOT}
    CROSS JOIN nodes ON nodes.key = uids.node AND nodes.uid = given.key"""
"""A FROM clause for the rows of `nodes` that have certain uids. `given` makes its one parameter."""


def given(uids: Collection[Uid]) -> str:
    """Encode uids, with their hashes, as the parameter of `GIVEN`."""
    return msgspec.json.encode(dict(zip(uids, _hashes(uids), strict=True))).decode()


def add(db: sqlite3.Connection, new: Collection[Uid], last: int) -> None:
    """Index new uids, whose keys follow `last`, and move the next slice of the recent tier to the settled one."""
    db.execute(
        f"INSERT OR FAIL INTO uids SELECT {_SLOT}, ? + given.key FROM json_each(?) AS given",
        [last + 1, msgspec.json.encode(_hashes(new)).decode()],
    )
    # The slices cover the whole tier once every `lap` nodes. A longer lap means more pages in the recent tier, and
    # fewer in each settled slice; the square root balances the two.
    lap = 2 ** (last.bit_length() // 2 + 6)
    start, end = last % lap, last % lap + len(new)
    for low, high in (start, min(end, lap)), (0, min(end - lap, start)):
        if low < high:
            db.execute(
                f"UPDATE OR FAIL uids SET slot = slot + {_SETTLED} WHERE slot >= ? AND slot < ?",
                [low * _SETTLED // lap, high * _SETTLED // lap],
            )


def remove(db: sqlite3.Connection, uids: Collection[Uid]) -> None:
    db.execute(f"DELETE FROM uids WHERE (slot, node) IN (SELECT slot, node FROM {GIVEN})", [given(uids)])


def _hashes(uids: Collection[Uid]) -> list[int]:
    return list(map(crc32, map(str.encode, uids)))
