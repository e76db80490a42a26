"""A progress bar for an import."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from provtrace.cli.output import printable
from provtrace.library import loading


@contextmanager
def reading_progress() -> Iterator[loading.Progress]:
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading", total=None)
        yield lambda work, done, total: progress.update(
            task, description=printable(work), completed=done, total=total
        )
