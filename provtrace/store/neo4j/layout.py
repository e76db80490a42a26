"""How a store is laid out in Neo4j.

Each document is a `ProvtraceNode`. Neo4j cannot index a list, so each search term of a document is a node of its
own, a `ProvtraceEntry`, whose one property sorts by term, time and position. The term of its kind needs none:
the node's own `listed` sorts so, and its `arrival` by kind and position. The `ProvtraceStore` holds the format,
the last position, and how many exclusive updates there have been.
"""

import re
from functools import cache

from provtrace.schema.edges import Labels
from provtrace.schema.identity import Kind
from provtrace.schema.times import Time
from provtrace.store.projection import TYPES
from provtrace.store.protocol import Hit

STORE = "(s:ProvtraceStore {name: 'graph'})"
GIVEN = "UNWIND $uids AS given MATCH (n:ProvtraceNode {uid: given})"
WITHIN_BOUND = "far.position <= $bound AND coalesce(r.position, 0) <= $bound"
"""Holds if the edge `r` to the node `far` was there at the position `$bound`."""

SCHEMA = (
    "CREATE CONSTRAINT provtrace_store IF NOT EXISTS FOR (s:ProvtraceStore) REQUIRE s.name IS UNIQUE",
    "CREATE CONSTRAINT provtrace_node IF NOT EXISTS FOR (n:ProvtraceNode) REQUIRE n.uid IS UNIQUE",
    "CREATE INDEX provtrace_arrival IF NOT EXISTS FOR (n:ProvtraceNode) ON n.arrival",
    "CREATE INDEX provtrace_listed IF NOT EXISTS FOR (n:ProvtraceNode) ON n.listed",
    "CREATE INDEX provtrace_entry IF NOT EXISTS FOR (e:ProvtraceEntry) ON e.text",
)
ID_INDEXES = tuple(
    f"CREATE INDEX provtrace_{label.lower()}_id IF NOT EXISTS FOR (n:{label}) ON n.id"
    for label in TYPES.values()
)
"""For users' own queries."""

KINDS = frozenset(Kind)
TIME_DIGITS, POSITION_DIGITS = 16, 12
_ZERO = 2**63


def time_text(time: Time) -> str:
    return f"{time + _ZERO:016x}"


def position_text(position: int) -> str:
    return f"{position:012x}"


def place_text(time: Time, position: int) -> str:
    """Text that sorts as hits do."""
    return time_text(time) + position_text(position)


def parse_hit(text: str) -> Hit:
    """Read a place's text, followed by a uid."""
    end = TIME_DIGITS + POSITION_DIGITS
    return Hit(int(text[:TIME_DIGITS], 16) - _ZERO, int(text[TIME_DIGITS:end], 16), text[end:])


def entry(term: str, rest: str = "") -> str:
    """The text of an entry, or the start of one. A tab sorts before any character of a term."""
    return f"{term}\t{rest}"


@cache
def arrow(labels: Labels, reverse: bool = False, repeat: str = "") -> str:
    """The pattern of a relationship `r`. Its type is its label in capitals, such as WAS_GENERATED_BY."""
    types = "|".join(re.sub("(?=[A-Z])", "_", label).upper() for label in labels)
    return f"<-[r:{types}{repeat}]-" if reverse else f"-[r:{types}{repeat}]->"
