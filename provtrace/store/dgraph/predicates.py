"""The schema in Dgraph. PROV-DM is under `prov.`, and provtrace's own bookkeeping under `pt.`.

No predicate but `pt.format` has a name that format 1 used, since a migration holds both at once.
"""

from provtrace.schema.edges import Label
from provtrace.store.projection import DATES, RELATIONS, TEXTS, TYPES

STORE_KEY = "provtrace"
"""The `pt.key` of the one node that stands for the store. Every other node's is its uid."""

EDGES = {label: f"prov.{label}" if label in RELATIONS else f"pt.{label.name.lower()}" for label in Label}

# Whatever changes a node rewrites its `pt.json`, or creates its `pt.key`. So its other predicates need not
# conflict, and Dgraph has far fewer keys to track.
_PREDICATES = {
    **{f"prov.{name}": "string @noconflict" for name in TEXTS},
    **{f"prov.{name}": "datetime @noconflict" for name in DATES},
    "prov.id": "string @index(hash) @noconflict",
    **dict.fromkeys(EDGES.values(), "[uid] @reverse @noconflict"),
    "pt.key": "string @index(exact) @upsert",
    "pt.json": "string",
    "pt.time": "int @index(int) @noconflict",
    "pt.term": "[string] @index(exact) @noconflict",
    # The store's own node
    "pt.format": "int",
    "pt.migration": "string",
    "pt.fence": "[int]",
    "pt.lease": "string",
}
_TYPES = {
    "Entity": "id name type uri checksum creationDate wasGeneratedBy wasDerivedFrom wasAttributedTo",
    "Activity": "id name type scenario service status startDate endDate used wasAssociatedWith",
    "Agent": "id name type uri actedOnBehalfOf",
}
SCHEMA = "\n".join(
    [
        *(f"<{name}>: {definition} ." for name, definition in _PREDICATES.items()),
        *(
            "\n".join([f"type <prov.{name}> {{", *(f"prov.{field}" for field in fields.split()), "}"])
            for name, fields in _TYPES.items()
        ),
    ]
)


def edge(label: Label, reverse: bool) -> str:
    return f"~{EDGES[label]}" if reverse else EDGES[label]


def index_entry(term: str) -> tuple[str, str]:
    """The predicate and value that stand for a term. A type is indexed anyway, so it stands for its kind."""
    return ("dgraph.type", f"prov.{TYPES[term]}") if term in TYPES else ("pt.term", term)
