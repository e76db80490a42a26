"""A progress bar for a file that is being read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from provtrace.cli.output import printable


@contextmanager
def progress_of(name: str, file: IO[bytes]) -> Iterator[Callable[[int], None]]:
    size = Path(name).stat().st_size if name != "-" and file.seekable() else None
    label = TextColumn("{task.description}", markup=False)
    count = TextColumn("{task.fields[messages]:,} messages")
    columns = label, BarColumn(), TaskProgressColumn(), count, TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(printable(Path(name).name), total=size, messages=0)

        def advance(messages: int) -> None:
            so_far = progress.tasks[task].fields["messages"] + messages
            progress.update(task, completed=file.tell() if size else 0, messages=so_far)

        yield advance
