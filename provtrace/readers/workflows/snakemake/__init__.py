"""Reads Snakemake's metadata: a record for each output, of the last job that made it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.source import Source
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.joining import Found, joined
from provtrace.readers.workflows.snakemake import metadata
from provtrace.readers.workflows.snakemake.invocations import Invocations
from provtrace.readers.workflows.snakemake.jobs import TOOL, Job, Project
from provtrace.readers.workflows.snakemake.metadata import DATABASE, FOLDER, Record


def _finds(folder: Path) -> Path | None:
    if (folder / FOLDER).is_dir():
        return folder / FOLDER
    return folder if FOLDER in (folder.name, folder.name == "metadata" and folder.parent.name) else None


def _recognises(source: Source) -> bool:
    opening = b"".join(source.head)
    is_database = source.path is not None and opening.startswith(b"SQLite format 3")
    return is_database and metadata.holds_records(source.path or Path())


def _steps(source: Source, _: Digests) -> Iterator[Found]:
    path = (source.path or Path()).absolute()
    own = path if path.name == FOLDER else path.parent
    places = [own / "metadata", own / DATABASE] if path.is_dir() else [path]
    jobs: dict[Path, dict[object, dict[str, Record]]] = defaultdict(lambda: defaultdict(dict))
    for done, found in enumerate(each for place in places for each in metadata.read(place)):
        source.progress(f"Snakemake: {done:,} records", 0, None)
        if isinstance(found, metadata.Entry):
            jobs[found.project][found.record.job][found.output] = found.record
        else:
            yield found
    if unfinished := [*(own / "incomplete").glob("*")] if path.is_dir() else []:
        yield LeftOut(metadata.UNFINISHED, str(unfinished[0]), len(unfinished))
    if not jobs:
        raise BadFile(
            f"{source.name} has no record of a finished job. Run Snakemake without --drop-metadata."
        )
    for folder, grouped in jobs.items():
        project = Project(folder, Invocations(folder / FOLDER / "log"), source.settings)
        yield from project.steps([*map(Job, grouped.values())])


READER = Reader("a Snakemake project", partial(joined, TOOL, _steps), _recognises, finds=_finds)
