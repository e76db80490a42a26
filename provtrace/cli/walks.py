"""upstream and downstream."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import SHOWN, as_json, label, parts_as_json, print_parts
from provtrace.cli.options import command, json_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.cli.reading import Naming, kind_option, open_graph
from provtrace.errors import ProvtraceError
from provtrace.graph.selection import Criteria
from provtrace.graph.subgraph import Subgraph
from provtrace.graph.view import Graph
from provtrace.graph.walk import Lineage, Walk
from provtrace.questions import walks as impact
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Described
from provtrace.settings import Settings

_STARTS = (Kind.ENTITY, Kind.ACTIVITY)


def _walk_options(function: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.argument("ids", metavar="[ID|PATH]...", nargs=-1),
        click.option("--depth", type=click.IntRange(0), help="Follow this many derivations.  [default: all]"),
        click.option(
            "--why", is_flag=False, flag_value="", metavar="[ID]", help="Give the path to it, or to each."
        ),
        json_option,
        kind_option,
        criteria_options,
    )
    for option in reversed(options):
        function = option(function)
    return function


@command()
@click.option(
    "--any", "of_any", is_flag=True, help="Of several, the ancestors of any, not just those of all."
)
@_walk_options
def upstream(settings: Settings, depth: int | None, of_any: bool, **asked: Any) -> None:
    """List all that a result came from.

    Of several results, it lists the ancestors that they share. With no ID, it starts from the steps that
    the options select.
    """
    _answer(settings, Walk(False, depth), shared=not of_any, **asked)


@command()
@_walk_options
def downstream(settings: Settings, depth: int | None, **asked: Any) -> None:
    """List all that depends on data, a step or a parameter.

    With no ID, it starts from the steps that the options select, such as --code 2.0, --host n042 or
    --parameter beta=3.4.
    """
    _answer(settings, Walk(True, depth), shared=False, **asked)


def _answer(
    settings: Settings,
    walk: Walk,
    shared: bool,
    ids: tuple[str, ...],
    criteria: Criteria,
    kind: str | None,
    why: str | None,
    as_json: bool,
) -> None:
    if bool(ids) == bool(replace(criteria, scenario=None, service=None) if ids else criteria):
        raise click.UsageError("Give either ids and paths, or options that select steps.")
    naming = Naming(kind, criteria.scenario, criteria.service)
    title = f"{'Downstream' if walk.downstream else 'Upstream'} of {', '.join(ids) or 'the selected steps'}"
    with open_graph(settings) as graph:
        starts = [naming.find(graph, id, _STARTS, every_version=walk.downstream) for id in ids]
        if not ids:
            lineage = impact.Selected(criteria, walk)(graph)
        else:
            uids = [uid for start in starts for uid in start.uids]
            lineage = walk(graph, uids, including=all(start.is_copy for start in starts))
        parts: Any = lineage
        if shared and len(ids) > 1:
            parts = impact.in_common(walk(graph, start.uids, start.is_copy) for start in starts)
            title = f"{title}, in common"

        extras: dict[str, Any] = {}
        if why is not None:
            ends = Naming("entity", None, None).find(graph, why, every_version=True).uids if why else []
            extras["paths"] = _paths(graph, lineage, walk.downstream, ends, parts.entities)
        if walk.downstream and not ids:
            extras["changes"] = impact.changes(graph, criteria, lineage)
        (_print_json if as_json else _print_text)(graph, title, parts, extras)


def _paths(
    graph: Graph, lineage: Lineage, downstream: bool, ends: list[Uid], entities: set[Uid]
) -> list[list[Described]]:
    """The whole way to the one that was named, or else the last derivation on the way to each."""
    if ends:
        if not (reached := [uid for uid in ends if uid in entities]):
            raise ProvtraceError("The walk does not reach the entity that --why names.")
        return [impact.why(graph, lineage, downstream, reached[0])]
    subgraph = Subgraph(graph, lineage)
    trails = subgraph.trails(lineage.seeds, downstream)
    paths = [subgraph.path(trails, uid, downstream, hops=1) for uid in trails if uid in entities]
    nodes = graph.load({uid for path in paths for uid in path}, Described)
    return [[nodes[uid] for uid in path] for path in paths]


def _print_json(graph: Graph, _title: str, parts: Any, extras: dict[str, Any]) -> None:
    print_json(parts_as_json(graph, parts) | as_json(extras))


def _print_text(graph: Graph, title: str, parts: Any, extras: dict[str, Any]) -> None:
    print_parts(graph, title, parts)
    if changes := extras.get("changes"):
        for name, tallies in {"Steps": changes.steps, "Kinds of data": changes.kinds}.items():
            heading(f"{name} that would change")
            table((f"{tally.count:>7,}", tally.name) for tally in tallies)
    if paths := extras.get("paths"):
        heading("Why")
        arrow = " -> " if title.startswith("Down") else " <- "
        table([arrow.join(map(label, path))] for path in paths[:SHOWN])
        if len(paths) > SHOWN:
            note(f"... and {len(paths) - SHOWN:,} more. Name one after --why, or use --json.")
