"""export."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from provtrace.cli.options import command
from provtrace.cli.output import for_output
from provtrace.cli.reading import Naming, kind_option, open_graph
from provtrace.disk import PRIVATE, copy_permissions, replacing
from provtrace.errors import ProvtraceError
from provtrace.graph import extract
from provtrace.graph.walk import Walk
from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from provtrace.writers import registry


@command()
@click.argument("id", metavar="[ID|PATH]", required=False)
@click.option(
    "--format", type=click.Choice(registry.formats()), help="[default: by the output's suffix, or prov-json]"
)
@click.option("--output", "-o", type=click.Path(path_type=Path), help="A file or, for ro-crate, a folder.")
@click.option("--scenario", metavar="NAME", help="Export this scenario, or the ID's activity in it.")
@click.option("--downstream", is_flag=True, help="What depends on the ID, and not what it came from.")
@click.option("--depth", type=click.IntRange(0), help="Follow this many derivations.  [default: all]")
@kind_option
def export(
    settings: Settings,
    id: str | None,
    format: str | None,
    output: Path | None,
    scenario: str | None,
    downstream: bool,
    depth: int | None,
    kind: str | None,
) -> None:
    """Write out everything, a scenario or one result's lineage.

    A dump is the whole store. It is the backup, and `provtrace import` restores it into any engine.
    """
    format = format or (output and registry.format_for(output)) or "prov-json"
    if format == "dump" and (id or scenario):
        raise click.UsageError("A dump is always of the whole store.")
    with open_graph(settings) as graph:
        if format == "dump":
            with _opened(output, PRIVATE) as file:
                registry.write(format, registry.Subject(graph), file)
            return
        start = (
            Naming(kind, scenario, None).find(graph, id, (Kind.ENTITY, Kind.ACTIVITY), downstream).uids
            if id
            else []
        )
        if id:
            part = extract.of_lineage(graph, start, Walk(downstream, depth))
        else:
            part = extract.of_scenario(graph, scenario) if scenario else extract.everything(graph)
        if scenario and not (part.activities or part.statements):
            raise ProvtraceError(f"There is no scenario named {scenario!r}.")
        title = f"The provenance of {id or scenario or 'everything'}"
        registry.write(format, registry.Subject(graph, start, title, lambda: part), written := io.BytesIO())
    if output and (name := registry.file_in_folder(format)):
        output /= name
    with _opened(output) as file:
        file.write(for_output(written.getvalue(), file))


@contextmanager
def _opened(output: Path | None, mode_if_new: int | None = None) -> Iterator[IO[bytes]]:
    """A file appears only once it is complete, so a failed export never replaces a good backup."""
    if (
        output is None
        or str(output) == "-"
        or (output.exists() and not output.is_file() and not output.is_dir())
    ):
        with click.open_file(str(output or "-"), "wb") as file:
            yield file
        return
    try:
        output.parent.mkdir(exist_ok=True)
        with replacing(output, mode=PRIVATE if output.exists() else mode_if_new) as file:
            if output.exists():
                copy_permissions(output, file)
            yield file
    except OSError as error:
        raise ProvtraceError(f"Cannot write {output}: {error.strerror}.") from error
