"""template, and its list, show, infer and check."""

import sys

import click

from provtrace.cli import listing
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import label, some
from provtrace.cli.options import command, command_group, json_option
from provtrace.cli.output import counted, heading, note, print_json, table
from provtrace.cli.reading import open_graph
from provtrace.errors import ProvtraceError
from provtrace.graph import plans as layers
from provtrace.graph.selection import Criteria
from provtrace.graph.view import Graph
from provtrace.questions.templates.check import conformance
from provtrace.questions.templates.infer import infer as infer_outline
from provtrace.schema.nodes import Plan
from provtrace.schema.plans import Outline
from provtrace.settings import Settings
from provtrace.writers import plans

template = command_group("template", "List, show or infer templates, and hold runs to them.")


@command(group=template, name="list")
@json_option
def list_(settings: Settings, as_json: bool) -> None:
    """List workflows and templates. `provtrace import` adds them."""
    with open_graph(settings) as graph:
        found = layers.plans(graph)
    if as_json:
        print_json([plan.outline.as_document(plan.id) for plan in found])
    elif found:
        table(
            (
                (p.id, p.outline.layer, counted(len(p.outline.steps), "step"), p.outline.description)
                for p in found
            ),
            0,
        )
    else:
        note("No templates. `provtrace template infer` writes one from the runs.")


@command(group=template)
@click.argument("name")
@json_option
def show(settings: Settings, name: str, as_json: bool) -> None:
    """Write a workflow or template as YAML."""
    with open_graph(settings) as graph:
        _write(name, _named(graph, name).outline, as_json)


@command(group=template)
@click.argument("title", metavar="[NAME]", default="inferred")
@criteria_options
@json_option
def infer(settings: Settings, title: str, criteria: Criteria, as_json: bool) -> None:
    """Sum up the selected runs as a template, to edit and import."""
    with open_graph(settings) as graph:
        outline = infer_outline(graph, criteria(graph).activities, criteria.scenario)
    if not outline.steps:
        raise ProvtraceError("No activity is selected, so there is nothing to infer from.")
    _write(title, outline, as_json)


@command(group=template)
@click.argument("name")
@json_option
def check(settings: Settings, name: str, as_json: bool) -> None:
    """List the runs with a missing step, input or parameter.

    Exits with 1 if there are any.
    """
    with open_graph(settings) as graph:
        report = conformance(graph, _named(graph, name))
        if as_json:
            print_json(listing.as_json(report))
        else:
            heading(f"{report.conforming:,} of {counted(report.runs, 'run')} conform to {name}")
            for fault in report.faults:
                heading(f"{fault.step} lacks the {fault.missing} {fault.name}")
                table(
                    [
                        ("in", some([*map(label, fault.activities)])),
                        ("affects", some([*map(label, fault.results)])),
                    ]
                )
            listing.print_nodes(graph, "No result yet from", report.unfinished)
    sys.exit(bool(report.faults))


def _named(graph: Graph, name: str) -> Plan:
    if (plan := layers.plan_named(graph, name)) is None:
        raise ProvtraceError(f"There is no template or workflow named {name!r}. See: provtrace template")
    return plan


def _write(name: str, outline: Outline, as_json: bool) -> None:
    print_json(outline.as_document(name)) if as_json else click.echo(
        plans.write(outline.as_document(name)), nl=False
    )
