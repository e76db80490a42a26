"""Lists of nodes: complete as JSON, and summed up for a terminal when they are long."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from provtrace.cli.output import counted, heading, table
from provtrace.lineage.copies import at_one_path, candidates
from provtrace.lineage.describe import describe
from provtrace.lineage.graph import Graph
from provtrace.schema.files import as_text, path_of
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Described, Entity

SHOWN = 20


def by_id(graph: Graph, uids: Collection[Uid]) -> list[Described]:
    return sorted(graph.load(uids, Described).values(), key=lambda node: (node.id, node.uid))


def as_dicts(graph: Graph, nodes: list[Described]) -> list[dict[str, Any]]:
    maybe_copies = candidates(graph, [node.uid for node in nodes])
    return [describe(node) | _copy_fields(maybe_copies.get(node.uid, [])) for node in nodes]


def label(node: Described) -> str:
    """A file's path, which commands take too, or else the id."""
    path = path_of(node.value("uri")) if node.id.startswith("file:") else None
    return (
        as_text(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        if path
        else node.id
    )


def print_nodes(graph: Graph, title: str, nodes: list[Described]) -> None:
    if not nodes:
        return
    heading(title)
    maybe_copies = candidates(graph, [node.uid for node in nodes[:SHOWN]])
    table((*_row(node), _copy_remark(maybe_copies.get(node.uid, []))) for node in nodes[:SHOWN])
    if rest := nodes[SHOWN:]:
        click.echo(f"  ... and {len(rest):,} more; --json lists them all.")
        groups = Counter(map(_group, nodes)).most_common()
        if len(groups) > 1:
            click.echo(f"  In all, {counted(len(groups), 'type')}:")
            table(((f"{count:>7,}", group) for group, count in groups[:SHOWN]), indent=2)


def _row(node: Described) -> tuple[object, ...]:
    name = node.value("name")
    detail = node.status if isinstance(node, Activity) else (node.value("checksum") or "")[:15]
    return label(node), _group(node, ""), None if name and name in label(node) else name, detail


def _copy_fields(files: list[Entity]) -> dict[str, list[str]]:
    key = "inferredCopyOf" if at_one_path(files) else "copyCandidates"
    return {key: sorted(file.id for file in files)} if files else {}


def _copy_remark(files: list[Entity]) -> str | None:
    if not files:
        return None
    if at_one_path(files):
        return f"inferred copy of {label(files[0])}"
    return f"not followed: may be a copy of any of {len(files):,} files, which `show` lists"


def _group(node: Described, otherwise: str = "(no type)") -> str:
    return node.value("type") or (node.service if isinstance(node, Activity) else otherwise)
