"""The command `template`, with `list`, `show`, `infer` and `check`."""

import sys
from typing import Any

import click

from provtrace.cli.connecting import library_command
from provtrace.cli.criteria import criteria_options
from provtrace.cli.listing import (
    labels,
    print_nodes,
)
from provtrace.cli.options import command_group, json_option, order_option
from provtrace.cli.output import heading, note, print_json, table
from provtrace.errors import ProvtraceError
from provtrace.library.options import Order
from provtrace.library.provenance import Provenance
from provtrace.wording import counted
from provtrace.writers import plans

template = command_group("template", "List, show or infer templates, and check runs against them.")


@library_command(group=template, name="list")
@json_option
def list_(lab: Provenance, as_json: bool) -> None:
    """List workflows and templates. `provtrace import` adds them."""
    found = lab.templates()
    if as_json:
        print_json(found)
    elif found:
        table(map(_row, found), 0)
    else:
        note("No templates. `provtrace template infer` writes one from the runs.")


@library_command(group=template)
@click.argument("name")
@json_option
def show(lab: Provenance, name: str, as_json: bool) -> None:
    """Write a workflow or template as YAML."""
    _write(lab.template(name), as_json)


@library_command(group=template)
@click.argument("title", metavar="[NAME]", default="inferred")
@criteria_options
@json_option
def infer(lab: Provenance, title: str, as_json: bool, **where: Any) -> None:
    """Sum up the selected activities as a template, to edit and import."""
    if not (inferred := lab.infer_template(title, **where))["steps"]:
        raise ProvtraceError("No activity is selected, so there is nothing to infer from.")
    _write(inferred, as_json)


@library_command(group=template)
@click.argument("name")
@order_option
@json_option
def check(lab: Provenance, name: str, order: Order, as_json: bool) -> None:
    """List the runs with a missing step, input or parameter.

    Exits with 1 if there are any.
    """
    report = lab.check_template(name, order=order)
    if as_json:
        print_json(report)
    else:
        heading(f"{report.conforming:,} of {counted(report.runs, 'run')} conform to {name}")
        for fault in report.faults:
            heading(f"{fault.step} lacks the {fault.missing} {fault.name}")
            table([("in", labels(fault.activities)), ("affects", labels(fault.results))])
        print_nodes("No result yet from", report.unfinished)
    sys.exit(bool(report.faults))


def _row(plan: dict[str, Any]) -> tuple[object, ...]:
    layer = "template" if "template" in plan else "workflow"
    return plan[layer], layer, counted(len(plan["steps"]), "step"), plan.get("description")


def _write(plan: dict[str, Any], as_json: bool) -> None:
    print_json(plan) if as_json else click.echo(plans.write(plan), nl=False)
