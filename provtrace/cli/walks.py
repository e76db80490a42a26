"""upstream and downstream."""

import click

from provtrace.cli.listing import as_dicts, by_id, print_nodes
from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, heading, print_json
from provtrace.cli.reading import Naming, naming_options, open_graph
from provtrace.lineage.graph import Graph
from provtrace.lineage.walk import Lineage, Walk
from provtrace.schema.identity import Kind
from provtrace.settings import Settings

_depth = click.option("--depth", type=click.IntRange(0), help="Follow this many derivations.  [default: all]")


@command()
@click.argument("id")
@_depth
@json_option
@naming_options
def upstream(settings: Settings, id: str, depth: int | None, as_json: bool, naming: Naming) -> None:
    """List all that an entity or activity came from."""
    _answer(settings, id, Walk(False, depth), as_json, naming)


@command()
@click.argument("id")
@_depth
@json_option
@naming_options
def downstream(settings: Settings, id: str, depth: int | None, as_json: bool, naming: Naming) -> None:
    """List all that depends on an entity or activity."""
    _answer(settings, id, Walk(True, depth), as_json, naming)


def _answer(settings: Settings, id: str, walk: Walk, as_json: bool, naming: Naming) -> None:
    with open_graph(settings) as graph:
        start = naming.find(graph, id, (Kind.ENTITY, Kind.ACTIVITY), every_version=walk.downstream)
        title = f"{'Downstream' if walk.downstream else 'Upstream'} of {id}"
        print_lineage(graph, title, walk(graph, start.uids, including=start.is_copy), as_json)


def print_lineage(graph: Graph, title: str, lineage: Lineage, as_json: bool = False) -> None:
    parts = {name: by_id(graph, getattr(lineage, name)) for name in ("entities", "activities", "agents")}
    if as_json:
        print_json({name: as_dicts(graph, nodes) for name, nodes in parts.items()})
        return
    counts = map(counted, map(len, parts.values()), ("entity", "activity", "agent"))
    heading(f"{title}: {', '.join(counts)}")
    for name, nodes in parts.items():
        print_nodes(graph, name.title(), nodes)
