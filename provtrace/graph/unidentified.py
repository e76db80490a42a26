"""Links a file whose content is not known with the versions at its path that it may be.

A workflow tool may name a file by its path alone, or by a digest that cannot be checked any more. The links are
worked out on reading, and are uncertain unless both files have the same digest.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator

from provtrace.graph.moves import at_uris, starting_with
from provtrace.graph.versions.rule import Links
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.schema.files import DIGESTS, IDENTIFIED, LINK_TYPE, MAY_KEEP
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity, unstamped
from provtrace.schema.terms import term
from provtrace.schema.times import or_undated

UNPROVEN = "{} cannot be shown to be the file that was meant"
KEPT = "{} may hold what was at its path before"
_SIGNS = (
    term(Kind.ENTITY, f"attributes.{IDENTIFIED}", "false"),
    term(Kind.ENTITY, f"attributes.{MAY_KEEP}", "true"),
)


def is_unidentified(file: Entity) -> bool:
    return file.attributes.get(IDENTIFIED, (None, True))[1] is False


def doubt_of(file: Entity) -> str:
    return UNPROVEN.format(file.value("name") or file.id)


def may_be_one(a: Entity, b: Entity) -> bool:
    """Whether two entities at one path may be the same file."""
    return (is_unidentified(a) or is_unidentified(b)) and _agree(a, b) is not False


def possible_origins(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    """For each of these that is a file with no generation, the recorded files that it may be. Or, may have kept."""
    found = graph.derived(_origins, [file.uid for file in _files(graph, uids) if _is_open(file)])
    return {uid: links for uid, links in found.items() if links}


def possible_sightings(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    """The files that have any of these among their `possible_origins`."""
    names = {*map(name_of, uids)}
    near = graph.derived(_places, {uri for file in _files(graph, names) for uri in _around(graph, file)})
    others = possible_origins(graph, [file.uid for place in near.values() for file in place.found])
    return {uid for uid, links in others.items() if not names.isdisjoint(links)}


class _Place:
    """The files that have been at one URI, in the order of time."""

    def __init__(self, files: list[Entity]) -> None:
        self.has_unidentified = any(map(is_unidentified, files))
        self.found = sorted(filter(_is_open, files), key=_first_seen)
        self._identified = [file for file in self.found if not (file.is_generated or is_unidentified(file))]
        self._undated = [file for file in files if file.is_generated and file.made is None]
        self._made = sorted((file for file in files if file.made is not None), key=_first_seen)

    def before(self, file: Entity) -> list[Entity]:
        earlier = (each for each in self._made + self.found if _first_seen(each) < _first_seen(file))
        return sorted(earlier, key=_first_seen)[-1:]

    def standing_while(self, file: Entity) -> Iterator[Entity]:
        """Those that may have been here when it was seen."""
        yield from self._undated
        if file.seen is None:
            yield from self._made + self._identified * is_unidentified(file)
            return
        since, until = file.seen, file.last_seen or file.seen
        first, last = (bisect_right(self._made, time, key=_first_seen) for time in (since, until))
        # A version may have come back, and then it was first made long before.
        returned = max(self._made[:first], key=lambda each: min(each.last_seen or 0, since), default=None)
        yield from [*self._made[max(first - 1, 0) : last], *filter(None, [returned])]
        if is_unidentified(file):
            first = bisect_left(self._identified, since, key=_first_seen)
            last = bisect_right(self._identified, until, key=_first_seen)
            yield from self._identified[max(first - 1, 0) : last + 1]


def _origins(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Links]:
    files = graph.load(uids, Entity)
    around = {uid: _around(graph, file) for uid, file in files.items()}
    places = graph.derived(_places, set[str]().union(*around.values()))
    return {
        uid: {each.uid: KEPT.format(file.value("name")) for each in places[file.value("uri")].before(file)}
        if file.is_generated
        else {
            other.uid: None if _is_same(file, other) else doubt_of(file if is_unidentified(file) else other)
            for uri in around[uid]
            if places[uri].has_unidentified or is_unidentified(file)
            for other in places[uri].standing_while(file)
            if _may_share_data(file, other)
        }
        for uid, file in files.items()
    }


def _is_open(file: Entity) -> bool:
    """Whether it may have an origin that is not recorded."""
    return not file.is_generated or file.attributes.get(MAY_KEEP, (None, False))[1] is True


def _may_share_data(a: Entity, b: Entity) -> bool:
    """They may be one file, or one is a folder of which it is not known what it held."""
    outer, inner = sorted((a, b), key=lambda file: len(_place_of(file)))
    if _place_of(outer) != _place_of(inner):
        return _may_hold_files(outer)
    return may_be_one(a, b) and (a.value("type") == LINK_TYPE) == (b.value("type") == LINK_TYPE)


def _around(graph: Graph, file: Entity) -> list[str]:
    """Its URI, those of the folders above it and, if it may be an unknown folder itself, those below it."""
    parts = _place_of(file).split("/")
    above = ("/".join(parts[:depth]) for depth in range(4, len(parts) + 1))
    below = starting_with(graph, f"{_place_of(file)}/") if _may_hold_files(file) else ()
    return sorted(
        {*(uri + end for uri in above for end in ("", "/")), *(each.value("uri") for each in below)}
    )


def _may_hold_files(file: Entity) -> bool:
    """What is gone may have been a folder."""
    return is_unidentified(file) and not file.value("checksum")


def _is_same(a: Entity, b: Entity) -> bool:
    return _place_of(a) == _place_of(b) and bool(_agree(a, b))


def _agree(a: Entity, b: Entity) -> bool | None:
    """Whether they have the same content, or None if nothing tells."""
    if None not in (sizes := {a.value("size"), b.value("size")}) and len(sizes) > 1:
        return False
    ours, theirs = _digests(a), _digests(b)
    return next((ours[name] == theirs[name] for name in sorted(ours.keys() & theirs.keys())), None)


def _digests(file: Entity) -> dict[str, str]:
    algorithm, _, digest = (file.value("checksum") or "").lower().partition(":")
    others = {name: value for name, value in unstamped(file.attributes).items() if name in DIGESTS}
    return others | ({algorithm: digest} if digest else {})


def _places(graph: Graph, uris: Collection[str]) -> dict[str, _Place]:
    return {uri: _Place(files) for uri, files in at_uris(graph, uris).items()}


def _place_of(file: Entity) -> str:
    return str(file.value("uri")).removesuffix("/")


def _first_seen(file: Entity) -> int:
    return or_undated(file.seen if file.made is None else file.made)


def _files(graph: Graph, uids: Collection[Uid]) -> list[Entity]:
    if not (uids and any(map(graph.has_any, _SIGNS))):  # then a walk need load nothing
        return []
    entities = graph.load(Kind.ENTITY.among(uids), Entity).values()
    return [entity for entity in entities if str(entity.value("uri")).startswith("file:///")]
