"""Lists of nodes: complete as JSON, and summed up for a terminal when they are long."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import click

from provtrace.cli.output import counted, heading, table
from provtrace.lineage.describe import describe
from provtrace.lineage.graph import Graph
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Described

SHOWN = 20


def by_id(graph: Graph, uids: Collection[Uid]) -> list[Described]:
    return sorted(graph.load(uids, Described).values(), key=lambda node: (node.id, node.uid))


def as_dicts(nodes: list[Described]) -> list[dict[str, Any]]:
    return [describe(node) for node in nodes]


def print_nodes(title: str, nodes: list[Described]) -> None:
    if not nodes:
        return
    heading(title)
    table(map(_row, nodes[:SHOWN]))
    if rest := nodes[SHOWN:]:
        click.echo(f"  ... and {len(rest):,} more; --json lists them all.")
        groups = Counter(map(_group, nodes)).most_common()
        if len(groups) > 1:
            click.echo(f"  In all, {counted(len(groups), 'type')}:")
            table(((f"{count:>7,}", group) for group, count in groups[:SHOWN]), indent=2)


def _row(node: Described) -> tuple[object, ...]:
    name = node.value("name")
    status = node.status if isinstance(node, Activity) else None
    return node.id, _group(node, ""), None if name and name in node.id else name, status


def _group(node: Described, otherwise: str = "(no type)") -> str:
    return node.value("type") or (node.service if isinstance(node, Activity) else otherwise)
