"""Reads a CWLProv research object, as `cwltool --provenance` writes it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from provtrace.errors import BadFile
from provtrace.readers.reader import Reader
from provtrace.readers.source import Source
from provtrace.readers.workflows.cwlprov.run import Run
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.joining import Found, joined


def _finds(folder: Path) -> Path | None:
    is_bag = (folder / "workflow" / "packed.cwl").is_file()
    return folder if is_bag and (folder / "metadata" / "provenance").is_dir() else None


def _steps(source: Source, digests: Digests) -> Iterator[Found]:
    try:
        yield from [*Run((source.path or Path()).resolve(), digests, source.settings.zone).steps()]
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise BadFile(
            f"{source.name} is a research object, but not as cwltool writes it ({error!r:.200}). "
            "A file in its metadata/provenance can be imported as PROV."
        ) from error


READER = Reader("a CWLProv research object", partial(joined, "cwltool", _steps), finds=_finds)
