"""Prints lists of nodes for a terminal. A long one is summed up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from provtrace.cli.output import heading, table
from provtrace.questions.answers import Activity, Entity, Node
from provtrace.questions.find import PARTS, Found
from provtrace.questions.paged import Nodes
from provtrace.schema.files import as_text, path_of
from provtrace.wording import counted, some

SHOWN = 20


def label(node: Node) -> str:
    return short(node.id, getattr(node, "uri", None))


def labels(nodes: Iterable[Node], shown: int = 3) -> str:
    return some([*map(label, nodes)], shown)


def short(id: str, uri: str | None = None) -> str:
    """A file's path, which commands take too, or else the id."""
    path = path_of(uri or id) if id.startswith("file:") else None
    return id if path is None else from_here(path)


def from_here(path: Path) -> str:
    return as_text(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def print_found(title: str, found: Found) -> None:
    heading(f"{title}: {', '.join(counted(len(getattr(found, part)), noun) for noun, part in PARTS.items())}")
    for part in PARTS.values():
        print_nodes(part.title(), getattr(found, part))


def print_nodes(title: str, nodes: Sequence[Node], mark_recalls: bool = True) -> None:
    if not nodes:
        return
    heading(title)
    table(_row(node, mark_recalls) for node in nodes[:SHOWN])
    if len(nodes) > SHOWN:
        print_omitted(len(nodes) - SHOWN)
        types = Counter(
            nodes.types if isinstance(nodes, Nodes) else (node.group or "(no type)" for node in nodes)
        )
        if len(types) > 1:
            click.echo(f"  In all, {counted(len(types), 'type')}:")
            table((f"{count:>7,}", type) for type, count in types.most_common(SHOWN))


def print_omitted(count: int) -> None:
    if count > 0:
        click.echo(f"  ... and {count:,} more; --json lists them all.")


def _row(node: Node, mark_recalls: bool) -> tuple[object, ...]:
    detail, inferred = None, None
    if isinstance(node, Activity):
        detail, inferred = node.status, node.job_remark
    elif isinstance(node, Entity):
        detail = (node.checksum or "")[:15]
        inferred = f"inferred copy of {short(node.inferred_copy_of[0])}" if node.inferred_copy_of else None
    warnings = [text for text in node.warnings() if mark_recalls or not text.startswith("RECALLED")]
    name = None if node.name and node.name in label(node) else node.name
    return label(node), node.group, name, detail, "; ".join(filter(None, [inferred, *warnings]))
