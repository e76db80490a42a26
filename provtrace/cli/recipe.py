"""The commands `recipe` and `diff`."""

import shlex
import sys
from contextlib import suppress
from typing import Any

import click

from provtrace.cli.connecting import library_command, run_options
from provtrace.cli.listing import (
    SHOWN,
    labels,
    print_nodes,
    print_omitted,
    when,
)
from provtrace.cli.options import json_option
from provtrace.cli.output import heading, note, print_json, printable, table
from provtrace.errors import NotFound
from provtrace.library.provenance import Provenance
from provtrace.questions.answers import Entity, label_of
from provtrace.questions.diff import Difference
from provtrace.questions.recipe import Recipe
from provtrace.questions.templates.needs import Needs
from provtrace.schema.files import PIPE_TYPE, as_text
from provtrace.schema.nodes import encode
from provtrace.schema.terms import flattened
from provtrace.wording import counted, some


@library_command()
@click.argument("id", metavar="ID|PATH|TEMPLATE")
@click.option("--script", "as_script", is_flag=True, help="Write a shell script that makes the result again.")
@click.option(
    "--template", "is_template", is_flag=True, help="Take the template, if an entity has the same name."
)
@json_option
@run_options
def recipe(lab: Provenance, id: str, as_script: bool, is_template: bool, as_json: bool, **which: Any) -> None:
    """List what it takes to repeat a result, a version, a run or a template."""
    if as_script:
        script = lab.recipe_script(id, **which)
        sys.stdout.buffer.write(script.text.encode())
        if script.obstacles:
            note(f"The script needs editing: {some(script.obstacles)}.")
            sys.exit(1)
        return
    answer = lab.template_recipe(id) if is_template else _of_result_or_template(lab, id, which)
    if as_json:
        print_json(answer)
    else:
        _print_recipe(answer) if isinstance(answer, Recipe) else _print_needs(answer)


@library_command()
@click.argument("a", metavar="ID|PATH")
@click.argument("b", metavar="ID|PATH")
@click.option(
    "--all", "shows_all", is_flag=True, help="Show the times and ids that differ too, and every value."
)
@json_option
def diff(lab: Provenance, a: str, b: str, shows_all: bool, as_json: bool) -> None:
    """Show where the histories of two results, versions or runs differ."""
    answer = lab.diff(a, b)
    if as_json:
        print_json(answer)
        return
    names = [side.label for side in answer.subjects]
    if names[0] == names[1]:  # two versions of one file
        names = [f"{side.label} ({side.key:.11}, of {when(side.time)})" for side in answer.subjects]
    heading(f"A is {names[0]}, and B is {names[1]}")
    for step in answer.steps:
        runs = f"A has {counted(step.runs_a, 'run')}, B {step.runs_b:,}"
        heading(", ".join(filter(None, (f"{step.step}: {runs}", step.verdict))))
        shown = step.differences + (step.incidental if shows_all else [])
        table(row for found in shown for row in _rows(found, shows_all))
    if not shows_all and any(step.incidental for step in answer.steps):
        click.echo("Times and ids that differ are left out. --all shows them.")
    _print_regenerated(answer.regenerated)


def _rows(found: Difference, is_whole: bool) -> list[tuple[str | None, str, str]]:
    """A row for each side, in the shortest form that tells the two apart."""

    def side(values: list[Any], counts: list[int], is_exact: bool, limit: int | None) -> str:
        texts = [
            encode(v) if is_exact else "(none)" if v is None else _shown(found.aspect, v) for v in values
        ]
        texts = [f"{text} ({count:,}x)" for text, count in zip(texts, counts, strict=False)] or texts
        return some(texts, limit or len(texts)) or ("(nothing else)" if found.shared else "(none)")

    limit = None if is_whole else 2
    for form in ((False, limit), (True, limit), (True, None)):
        a, b = side(found.a, found.counts_a, *form), side(found.b, found.counts_b, *form)
        if a != b:
            break
    is_one_sided = found.shared and not (found.a and found.b)
    both = [(None, "both", side(found.shared, [], False, limit))] if is_one_sided else []
    return [(found.title, "A", a), (None, "B", b if a != b else f"{b}, with other content"), *both]


def _of_result_or_template(lab: Provenance, id: str, which: dict[str, Any]) -> Recipe | Needs:
    try:
        return lab.recipe(id, **which)
    except NotFound:
        with suppress(NotFound):
            return lab.template_recipe(as_text(id))
        raise


def _print_recipe(answer: Recipe) -> None:
    code = {file for step in answer.steps for file in step.code_files}
    data = [source for source in answer.sources if source not in code]
    heading(
        f"Recipe of {answer.subject.label}: {counted(len(data), 'source')}, {counted(len(answer.steps), 'step')}"
    )
    print_nodes("Sources", data)
    print_nodes("Code", [source for source in answer.sources if source in code])
    alike = answer.stages()
    for number, steps in enumerate(alike[:SHOWN], 1):
        first = steps[0]
        heading(f"{number}. {first.activity.step_name}{f', {len(steps):,} times' if len(steps) > 1 else ''}")
        commands = [*dict.fromkeys(filter(None, (step.command for step in steps)))]
        made = {entity.uid for step in steps for entity in step.outputs}
        rows = {
            "uncertain": first.activity.uncertain,
            "not watched": next(filter(None, (step.activity.not_watched for step in steps)), None),
            "code": first.code,
            "code files": _labels([file for step in steps for file in step.code_files]),
            "failed": labels([step.activity for step in steps if step.activity.status == "failed"]),
            "command" if len(commands) < 2 else "commands": some(commands, 2),
            "parameters": some(
                [f"{k}={printable(v)}" for k, v in flattened(first.parameters, whole_lists=True)], 8
            ),
            **first.environment,
            "setups": _labels([entity for step in steps for entity in step.setups]),
            "reads": _labels([entity for step in steps for entity in step.inputs if entity.uid not in made]),
            "writes": _labels([entity for step in steps for entity in step.outputs]),
        }
        table((name, text) for name, text in rows.items() if text)
    print_omitted(sum(map(len, alike[SHOWN:])))
    if answer.copies:
        heading("Inferred copies")
        table((copy.copy.label, "of", copy.original.label) for copy in answer.copies[:SHOWN])
        print_omitted(len(answer.copies) - SHOWN)
    print_nodes("Perhaps also read", answer.uncertain)
    print_nodes("Perhaps also needed", answer.uncertain_runs)
    _print_regenerated(answer.regenerated)


def _print_needs(needs: Needs) -> None:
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
    if names := some(list(dict.fromkeys(label_of(entity.id, entity.uri) for entity in entities))):
        click.echo(printable(f"There are other versions of {names}. `provtrace versions` lists them."))


def _labels(entities: list[Entity]) -> str:
    return some(list(dict.fromkeys(e.name or e.id if e.type == PIPE_TYPE else e.label for e in entities)))


def _shown(aspect: str, value: object) -> str:
    if aspect == "command" and isinstance(value, list):
        return shlex.join(map(str, value))
    return label_of(printable(value))
