"""Copies, inferred from content, so that lineage survives `mv`, `cp` and staging to scratch.

A file with no recorded generation is a copy of a generated one if exactly one path had generated that
content before the file was first seen. This is worked out on reading, so a later message can overturn it.
"""

from collections.abc import Collection

from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import FILES, content_term
from provtrace.schema.times import Time


def candidates(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Entity]]:
    """For each of these that is a file with no generation, the files that it may be a copy of."""
    found = [file for file in _files(graph, uids) if not file.is_generated and file.seen is not None]
    made = with_content(graph, {file.content for file in found}, generated=True)
    return {file.uid: before for file in found if (before := made_before(made[file.content], file.seen))}


def originals(graph: Graph, uids: Collection[Uid]) -> dict[Uid, list[Entity]]:
    """The candidates, where they leave no doubt."""
    return {uid: files for uid, files in candidates(graph, uids).items() if at_one_path(files)}


def copy_candidates(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {file.uid for files in candidates(graph, uids).values() for file in files}


def copied_from(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    return {file.uid for files in originals(graph, uids).values() for file in files}


def copies(graph: Graph, uids: Collection[Uid]) -> set[Uid]:
    made = {file.uid: file.content for file in _files(graph, uids) if file.is_generated}
    alike = [file.uid for files in with_content(graph, set(made.values()), False).values() for file in files]
    return {uid for uid, files in originals(graph, alike).items() if any(file.uid in made for file in files)}


def with_content(graph: Graph, contents: Collection[str], generated: bool) -> dict[str, list[Entity]]:
    terms = {content: content_term(content, generated) for content in contents}
    having = graph.having(terms.values())
    files = graph.load({uid for uids in having.values() for uid in uids}, Entity)
    return {content: [files[uid] for uid in having.get(term, ())] for content, term in terms.items()}


def made_before(files: list[Entity], time: Time | None) -> list[Entity]:
    return [file for file in files if file.made is not None and time is not None and file.made < time]


def at_one_path(files: list[Entity]) -> bool:
    return len({file.value("uri") for file in files}) == 1


def _files(graph: Graph, uids: Collection[Uid]) -> list[Entity]:
    if not (uids and graph.has_any(FILES)):  # then a walk need load nothing
        return []
    return [entity for entity in graph.load(Kind.ENTITY.among(uids), Entity).values() if entity.content]
