"""What the module of each syntax finds in a file, and PROV's kinds of record."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from prov import constants as prov
from prov.identifier import QualifiedName
from prov.model import PROV_REC_CLS

from provtrace.readers.prov.names import Name, Prefixes
from provtrace.readers.reader import LeftOut
from provtrace.schema.envelope import Unreadable

ELEMENTS = prov.PROV_ENTITY, prov.PROV_ACTIVITY, prov.PROV_AGENT
CLASSES = {
    keyword: kind
    for kind, keyword in (prov.PROV_N_MAP | prov.ADDITIONAL_N_MAP).items()
    if kind != prov.PROV_BUNDLE
}
"""The class that each keyword, such as `wasRevisionOf`, stands for."""
RELATIONS = {keyword: type for keyword, type in CLASSES.items() if prov.PROV_BASE_CLS[type] not in ELEMENTS}

_KINDS_OF_ARGUMENTS = {
    prov.PROV_ENTITY: "entity generatedEntity usedEntity specificEntity generalEntity alternate1 alternate2 "
    "collection plan trigger",
    prov.PROV_ACTIVITY: "activity informed informant starter ender",
    prov.PROV_AGENT: "agent delegate responsible",
}
KIND_AT = {name: kind for kind, names in _KINDS_OF_ARGUMENTS.items() for name in names.split()}
"""The kind of node that an argument of a relation names."""


class Text(NamedTuple):
    """A literal."""

    value: str
    datatype: Name | None = None
    language: str | None = None


class Stated(NamedTuple):
    """A record as its file has it, not yet checked."""

    type: QualifiedName | None
    """One of `CLASSES`, or None for triples that say nothing in PROV's terms."""
    id: Name | None
    attributes: list[tuple[Name, Any]]
    """The arguments too. A value is a `Name`, a `Text` or any JSON value."""
    prefixes: Prefixes
    bundle: Name | None
    place: str
    triples: list[list[Any]] | None = None


Found = Stated | LeftOut | Unreadable


def unreadable(place: str, cause: object) -> Unreadable:
    """Its text is not kept, since a secret in it could not be told without parsing it."""
    reason = f"{place}: {' '.join(str(cause).split()):.300}".encode(errors="replace")
    return Unreadable(reason, reason.decode())


def arguments_of(type: QualifiedName) -> list[str]:
    """The names of a record's arguments, in PROV-N's order."""
    return [name.localpart for name in PROV_REC_CLS[prov.PROV_BASE_CLS[type]].FORMAL_ATTRIBUTES]


def kinds_of_nodes(
    declared: Iterable[tuple[str, QualifiedName]],
    relations: Iterable[tuple[QualifiedName, Iterable[tuple[str, str]]]],
) -> dict[str, set[QualifiedName]]:
    """Whether each node is an entity, an activity or an agent, going also by its place in relations."""
    certain, likely, influenced = list(declared), list[tuple[str, QualifiedName]](), []
    for kind, arguments in relations:
        for argument, node in arguments:
            if argument in KIND_AT:  # tools let any kind of node start another, or be started
                (likely if kind in (prov.PROV_START, prov.PROV_END) else certain).append(
                    (node, KIND_AT[argument])
                )
            elif kind == prov.PROV_INFLUENCE:
                influenced.append((node, prov.PROV_ENTITY))
    kinds: dict[str, set[QualifiedName]] = {}
    for node, kind in certain:
        kinds.setdefault(node, set()).add(kind)
    for node, kind in sorted(likely, key=lambda guess: guess[1] != prov.PROV_ACTIVITY) + influenced:
        kinds.setdefault(node, {kind})
    return kinds
