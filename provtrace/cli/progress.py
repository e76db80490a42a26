"""A progress bar for the files that are being read."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from provtrace.cli.output import printable


@contextmanager
def reading_progress() -> Iterator[Callable[[str, IO[bytes], int], None]]:
    """Gives a function to call with a file's name, the open file and the number of messages just read."""
    label = TextColumn("{task.description}", markup=False)
    count = TextColumn("{task.fields[messages]:,} messages")
    columns = label, BarColumn(), TaskProgressColumn(), count, TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Reading", total=None, messages=0)

        def advance(name: str, file: IO[bytes], messages: int) -> None:
            size = os.fstat(file.fileno()).st_size if file.seekable() else None
            so_far = progress.tasks[task].fields["messages"] + messages
            name = printable(Path(name).name)
            progress.update(
                task, description=name, total=size, completed=file.tell() if size else 0, messages=so_far
            )

        yield advance
