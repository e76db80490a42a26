"""Prints lists of nodes for a terminal. A long one is summed up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from provtrace.cli.output import heading, table
from provtrace.questions.answers import Activity, Entity, Node, label_of
from provtrace.questions.find import PARTS, Found
from provtrace.questions.labels import shortened
from provtrace.questions.paged import Nodes
from provtrace.questions.walks import Column
from provtrace.schema.commands import run_title
from provtrace.schema.times import iso_of
from provtrace.wording import counted, some

SHOWN = 20
_COMMAND_LETTERS = 48


def labels(nodes: Iterable[Node], shown: int = 3) -> str:
    return some([node.label for node in nodes], shown)


def when(moment: datetime | None) -> str | None:
    return iso_of(moment and moment.replace(microsecond=0))


def print_found(title: str, found: Found, limit: int | None = None) -> None:
    heading(f"{title}: {', '.join(_size(getattr(found, part), noun) for noun, part in PARTS.items())}")
    for part in PARTS.values():
        print_nodes(part.title(), getattr(found, part), limit=limit)


def print_nodes(
    title: str, nodes: Sequence[Node], mark_recalls: bool = True, limit: int | None = None
) -> None:
    """With the `limit` that the list was asked for with, all of it is printed."""
    if not (shown := nodes[: limit or SHOWN]):
        return
    heading(title)
    table(_row(node, mark_recalls) for node in shown)
    total = nodes.total if isinstance(nodes, Nodes) else len(nodes)
    if total == len(shown):
        return
    print_omitted(total and total - len(shown), is_limited=bool(limit))
    types = Counter(nodes.types if isinstance(nodes, Nodes) else (n.group or "(no type)" for n in nodes))
    if len(types) > 1:
        click.echo(f"  In all, {counted(len(types), 'type')}:")
        table((f"{count:>7,}", type) for type, count in types.most_common(SHOWN))


def print_columns(title: str, columns: Sequence[Column], limit: int | None = None) -> None:
    if columns:
        heading(title)
        shown = columns[: limit or SHOWN]
        table((c.entity.label, c.name or "(any)", c.uncertain and f"uncertain: {c.uncertain}") for c in shown)
        print_omitted(len(columns) - len(shown), is_limited=bool(limit))


def print_omitted(count: int | None, is_limited: bool = False) -> None:
    """None is some number that is not known."""
    if count is None or count > 0:
        advice = "." if is_limited else "; --json lists them all."
        click.echo(f"  ... and {f'{count:,} ' if count else ''}more{advice}")


def _size(nodes: Nodes[Node], noun: str) -> str:
    return (
        f"more than {counted(len(nodes.uids), noun)}" if nodes.total is None else counted(nodes.total, noun)
    )


def _row(node: Node, mark_recalls: bool) -> tuple[object, ...]:
    detail, inferred = None, None
    if isinstance(node, Activity):
        detail, inferred = node.status, node.job_remark
    elif isinstance(node, Entity):
        detail = (node.checksum or "")[:15]
        inferred = f"inferred copy of {label_of(node.inferred_copy_of[0])}" if node.inferred_copy_of else None
    warnings = [text for text in node.warnings() if mark_recalls or not text.startswith("RECALLED")]
    name = None if node.name and node.name in node.label else node.name
    if isinstance(node, Activity) and (command := run_title(node.id, node.attributes)):
        name = shortened([command], _COMMAND_LETTERS)[command]
    remarks = "; ".join(filter(None, [inferred, *warnings]))
    return node.label, when(node.time), node.group, name, detail, remarks
