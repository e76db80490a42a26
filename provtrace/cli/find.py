"""find."""

from dataclasses import replace

import click

from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import parts_as_json, print_parts
from provtrace.cli.options import command, json_option
from provtrace.cli.output import print_json
from provtrace.cli.reading import kind_option, open_graph
from provtrace.graph.selection import Criteria
from provtrace.questions.walks import Common
from provtrace.settings import Settings


@command()
@click.argument("id", required=False)
@kind_option
@criteria_options
@json_option
def find(settings: Settings, id: str | None, kind: str | None, criteria: Criteria, as_json: bool) -> None:
    """Find entities, activities and agents.

    An entity is found by a parameter, scenario, agent or status if the step that generated it has that.
    """
    with open_graph(settings) as graph:
        found = replace(criteria, id=id)(graph)
        kinds = {"entity": "entities", "activity": "activities", "agent": "agents"}
        parts = Common(
            *(getattr(found, part) if kind in (None, name) else set() for name, part in kinds.items())
        )
        if as_json:
            print_json(parts_as_json(graph, parts))
        else:
            print_parts(graph, "Found", parts)
