"""recipe and diff."""

import os
import shlex
import sys

import click

from provtrace.cli import listing
from provtrace.cli.listing import SHOWN, label, print_nodes, print_omitted, short, some
from provtrace.cli.options import command, json_option
from provtrace.cli.output import counted, heading, note, print_json, printable, table
from provtrace.cli.reading import Naming, open_graph
from provtrace.graph import plans as layers
from provtrace.graph.lookup import lookup
from provtrace.graph.view import CachedGraph, Graph
from provtrace.questions import diff as comparison
from provtrace.questions import recipe as history
from provtrace.questions.templates import needs as repeat
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import flattened
from provtrace.settings import Settings
from provtrace.writers import script


@command()
@click.argument("id", metavar="ID|PATH|TEMPLATE")
@click.option("--script", "as_script", is_flag=True, help="Write a shell script that makes the result again.")
@click.option("--template", "is_template", is_flag=True, help="The template, if an entity has the same name.")
@json_option
def recipe(settings: Settings, id: str, as_script: bool, is_template: bool, as_json: bool) -> None:
    """List what it takes to make a result again, or to repeat a template."""
    with open_graph(settings) as graph:
        plan = layers.plan_named(graph, id)
        if plan and not as_script and (is_template or not lookup(graph, id, [Kind.ENTITY])):
            needs = repeat.needs(graph, plan)
            print_json(listing.as_json(needs)) if as_json else _print_needs(needs)
            return
        answer = history.recipe(graph, _result(graph, id), whole_steps=as_script)
        if not as_script:
            print_json(listing.as_json(answer)) if as_json else _print_recipe(graph, answer)
            return
    sys.stdout.buffer.write(os.fsencode(script.script(answer)))
    if obstacles := script.obstacles(answer):
        note(f"The script needs editing: {some(obstacles)}.")
        sys.exit(1)


@command()
@click.argument("a", metavar="ID|PATH")
@click.argument("b", metavar="ID|PATH")
@json_option
def diff(settings: Settings, a: str, b: str, as_json: bool) -> None:
    """Show where two results' histories differ."""
    with open_graph(settings) as graph:
        answer = comparison.diff(graph, _result(graph, a), _result(graph, b))
    if as_json:
        print_json(listing.as_json(answer))
        return
    heading(f"A is {label(answer.a)}, and B is {label(answer.b)}")
    for step in answer.steps:
        runs = f"A has {counted(step.runs_a, 'run')}, B {step.runs_b:,}"
        heading(f"{step.step}: {runs}{'' if step.differences else ', alike'}")
        table(
            (title, side, some([_shown(found.aspect, value) for value in values], 2) or "(none)")
            for found in step.differences
            for title, side, values in ((found.name or found.aspect, "A", found.a), (None, "B", found.b))
        )
    _print_regenerated(answer.regenerated)


def _result(graph: CachedGraph, id: str) -> Uid:
    return listing.by_id(graph, Naming("entity", None, None).find(graph, id).uids)[0].uid


def _print_recipe(graph: Graph, answer: history.Recipe) -> None:
    sizes = f"{counted(len(answer.sources), 'source')}, {counted(len(answer.steps), 'step')}"
    heading(f"Recipe of {label(answer.result)}: {sizes}")
    print_nodes(graph, "Sources", answer.sources)
    alike = history.stages(answer)
    for number, steps in enumerate(alike[:SHOWN], 1):
        first = steps[0]
        heading(f"{number}. {first.activity.step_name}{f', {len(steps):,} times' if len(steps) > 1 else ''}")
        made = {entity.uid for step in steps for entity in step.outputs}
        rows = {
            "code": first.code,
            "command": _shown("command", first.attributes.get("command")) if len(steps) == 1 else None,
            "parameters": some(
                [f"{k}={printable(v)}" for k, v in flattened(first.parameters, whole_lists=True)], 8
            ),
            "setups": _labels([entity for step in steps for entity in step.setups]),
            "reads": _labels([entity for step in steps for entity in step.inputs if entity.uid not in made]),
            "writes": _labels([entity for step in steps for entity in step.outputs]),
        }
        table((name, text) for name, text in rows.items() if text)
    print_omitted(sum(map(len, alike[SHOWN:])))
    if answer.copies:
        heading("Inferred copies")
        table((label(copy.copy), "of", label(copy.original)) for copy in answer.copies[:SHOWN])
        print_omitted(len(answer.copies) - SHOWN)
    _print_regenerated(answer.regenerated)


def _print_needs(needs: repeat.Needs) -> None:
    heading(f"To repeat {needs.name}{f', start with: {some(needs.data, SHOWN)}' if needs.data else ''}")
    for number, step in enumerate(needs.steps, 1):
        heading(f"{number}. {step.step}: {counted(step.runs, 'run')} so far")
        rows = {
            "codes": some(
                [f"{code.name} ({code.count:,}x)" if code.count else code.name for code in step.codes], 5
            ),
            "role": step.role,
            "experts": some([f"{expert.agent.id} ({expert.runs:,}x)" for expert in step.experts], 5),
            "parameters": ", ".join(step.parameters),
            "reads": ", ".join(step.inputs),
            "writes": ", ".join(step.outputs),
        }
        table((name, text) for name, text in rows.items() if text)


def _print_regenerated(entities: list[Entity]) -> None:
    if entities:
        click.echo(
            printable(
                f"Other steps generated {_labels(entities)} too. This is the last generation before each use."
            )
        )


def _labels(entities: list[Entity]) -> str:
    return some(list(dict.fromkeys(map(label, entities))))


def _shown(aspect: str, value: object) -> str:
    if aspect == "command" and isinstance(value, list):
        return shlex.join(map(str, value))
    return "" if value is None and aspect == "command" else short(printable(value))
