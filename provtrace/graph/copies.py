"""Copies, inferred from content, so that lineage survives `mv`, `cp` and staging to scratch.

A file with no recorded generation is a copy of a generated one if exactly one path had generated that
content before the file was first seen. This is worked out on reading, so a later message can overturn it.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from typing import NamedTuple

from provtrace.graph.moves import same_files
from provtrace.graph.versions.writes import is_version
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import FILES, content_term
from provtrace.schema.times import Time


class Candidates(NamedTuple):
    """The files that had been generated with some content by some time. Thousands may share one list."""

    made: list[Entity]
    """All that ever were, earliest first."""
    size: int
    """How many of those it means."""
    leave_no_doubt: bool
    """Whether there are any, and all at one path."""

    def files(self, limit: int | None = None) -> list[Entity]:
        """Earliest first."""
        return self.made[: self.size if limit is None else min(self.size, limit)]


class _Makings:
    """The generated files with one content."""

    def __init__(self, files: list[Entity]) -> None:
        self._made = made = sorted((f for f in files if f.made is not None), key=lambda f: (f.made, f.id))
        elsewhere = (place for place, file in enumerate(made) if file.value("uri") != made[0].value("uri"))
        self._at_first_path = next(elsewhere, len(made))
        self.possible_originals = {file.uid for file in made[: self._at_first_path]}

    def before(self, time: Time) -> Candidates:
        size = bisect_left(self._made, time, key=lambda file: file.made or 0)
        return Candidates(self._made, size, 0 < size <= self._at_first_path)


def made_before(graph: Graph, content: str, time: Time) -> Candidates:
    return graph.derived(_makings, [content])[content].before(time)


def candidates(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Candidates]:
    """For each of these that is a file with no generation, the files that it may be a copy of."""
    found = [file for file in _files(graph, uids) if not file.is_generated]
    made = graph.derived(_makings, {file.content for file in found})
    before = {file.uid: made[file.content].before(file.seen) for file in found if file.seen is not None}
    return {uid: each for uid, each in before.items() if each.size} | _before_moves(graph, uids)


def originals(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Entity]]:
    """The candidates, where they leave no doubt."""
    return {uid: each.files() for uid, each in candidates(graph, uids).items() if each.leave_no_doubt}


def copy_candidates(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return _union(candidates(graph, uids).values())


def copied_from(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return _union(each for each in candidates(graph, uids).values() if each.leave_no_doubt)


def copies(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    made = {file.uid: file.content for file in _files(graph, uids) if file.is_generated}
    # Most files have no look-alike, and then the others that were generated with their content are not read.
    alike = graph.derived(_found, set(made.values()))
    makings = graph.derived(_makings, [content for content, files in alike.items() if files])
    copied = {c for uid, c in made.items() if c in makings and uid in makings[c].possible_originals}
    found = originals(graph, [uid for content in copied for uid in alike[content]])
    found |= originals(graph, [file.uid for files in same_files(graph, uids).values() for file in files])
    asked = set(uids)
    return {uid for uid, files in found.items() if any(file.uid in asked for file in files)}


def same_sources(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Uid]]:
    """The files with no generation that have the content of any such file here, under one of those."""
    sources = [
        file for file in _files(graph, [uid for uid in uids if not is_version(uid)]) if not file.is_generated
    ]
    alike = graph.derived(_found, {file.content for file in sources})
    first = {file.content: file.uid for file in sorted(sources, key=lambda file: file.uid, reverse=True)}
    moved = {
        uid: [f.uid for f in files if not f.is_generated] for uid, files in same_files(graph, uids).items()
    }
    return moved | {uid: alike[content] for content, uid in first.items()}


def with_content(graph: Graph, contents: Collection[str], generated: bool) -> dict[str, list[Uid]]:
    terms = {content: content_term(content, generated) for content in contents}
    having = graph.having(terms.values())
    return {content: having.get(term, []) for content, term in terms.items()}


def _before_moves(graph: Graph, uids: Collection[Uid]) -> dict[Uid, Candidates]:
    """A file that was moved is its own original, even if it has no checksum or others have the same."""
    same = same_files(graph, uids)
    made = {
        uid: sorted((f for f in same[uid] if f.made and f.made < (file.last_seen or 0)), key=Entity.recency)
        for uid, file in graph.load(same, Entity).items()
        if not file.is_generated
    }
    return {uid: Candidates(files, len(files), True) for uid, files in made.items() if files}


def _union(several: Iterable[Candidates]) -> set[Uid]:
    """Of those that share a list, the longest has all the others."""
    longest = {each.made[0].uid: each for each in sorted(several, key=lambda each: each.size)}
    return {file.uid for each in longest.values() for file in each.files()}


def _found(graph: Graph, contents: Collection[str]) -> dict[str, list[Uid]]:
    return with_content(graph, contents, generated=False)


def _makings(graph: Graph, contents: Collection[str]) -> dict[str, _Makings]:
    made = with_content(graph, contents, generated=True)
    files = graph.load({uid for uids in made.values() for uid in uids}, Entity)
    return {content: _Makings([files[uid] for uid in uids if uid in files]) for content, uids in made.items()}


def _files(graph: Graph, uids: Collection[Uid]) -> list[Entity]:
    if not (uids and graph.has_any(FILES)):  # then a walk need load nothing
        return []
    return [entity for entity in graph.load(Kind.ENTITY.among(uids), Entity).values() if entity.content]
