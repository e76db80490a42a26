"""Prints lists of nodes for a terminal. A long one is summed up."""

from collections import Counter
from collections.abc import Iterable, Sequence

import click

from provtrace.cli.output import heading, table
from provtrace.questions.answers import Activity, Entity, Node, label_of
from provtrace.questions.find import PARTS, Found
from provtrace.questions.paged import Nodes
from provtrace.wording import counted, some

SHOWN = 20


def labels(nodes: Iterable[Node], shown: int = 3) -> str:
    return some([node.label for node in nodes], shown)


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
        inferred = f"inferred copy of {label_of(node.inferred_copy_of[0])}" if node.inferred_copy_of else None
    warnings = [text for text in node.warnings() if mark_recalls or not text.startswith("RECALLED")]
    name = None if node.name and node.name in node.label else node.name
    return node.label, node.group, name, detail, "; ".join(filter(None, [inferred, *warnings]))
