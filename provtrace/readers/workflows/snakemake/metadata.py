"""Reads the records of Snakemake's two backends: a file for each output, or an SQLite database."""

import os
import sqlite3
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from provtrace.errors import BadFile
from provtrace.readers.reader import LeftOut
from provtrace.schema.envelope import Unreadable
from provtrace.schema.files import as_text

FOLDER = ".snakemake"
DATABASE = "metadata.db"
UNFINISHED = "outputs whose job is running or was interrupted"

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**11)]
_JSON_COLUMNS = ("input", "log", "params", "input_checksums")


class Record(msgspec.Struct):
    rule: str | None = None
    input: list[str] | None = None
    log: list[str] | None = None
    shellcmd: str | None = None
    params: list[Any] | None = None
    code: str | None = None
    record_format_version: int = 0
    conda_env: str | None = None
    container_img_url: str | None = None
    job_hash: int | None = None
    starttime: _Seconds | None = None
    endtime: _Seconds | None = None
    incomplete: bool | None = None
    external_jobid: str | None = None
    input_checksums: dict[str, str | None] | None = None

    @property
    def job(self) -> object:
        """The same for all outputs of one job. The hash alone is an address in memory, which comes back."""
        return self.rule, self.job_hash, self.shellcmd, hash(tuple(self.input or ())), repr(self.params)


class Entry(NamedTuple):
    project: Path
    output: str
    record: Record


def read(place: Path) -> Iterator[Entry | Unreadable | LeftOut]:
    if place.is_file():
        yield from _rows(place, "")
        return
    project = place.parent.parent
    for parent, _, names in os.walk(place):
        start = os.path.relpath(parent, place).replace("@", "").replace("/", "").removeprefix(".")
        for name in names:  # a long one is cut into folders, each marked with an @
            yield _file(project, os.path.join(parent, name), start + name)


def record_of(project: Path, output: str) -> Record | None:
    own, name = project / FOLDER, urlsafe_b64encode(os.fsencode(output)).decode()
    found = [_file(project, os.path.join(own, "metadata", name), name)]
    with suppress(BadFile):
        found += _rows(own / DATABASE, "WHERE target = ?", output) if (own / DATABASE).exists() else ()
    records = (each.record for each in found if isinstance(each, Entry))
    return max(records, key=lambda record: record.endtime or 0, default=None)


def holds_records(database: Path) -> bool:
    with suppress(BadFile):
        return not [*_rows(database, "LIMIT 0")]
    return False


def _file(project: Path, path: str, encoded_output: str) -> Entry | Unreadable | LeftOut:
    text = b""
    try:
        with open(path, "rb") as file:
            text = file.read()
        output = urlsafe_b64decode(encoded_output).decode()
        return _entry(project, output, msgspec.json.decode(text, type=Record), path)
    except (OSError, ValueError, RecursionError) as error:
        return Unreadable(text, f"{as_text(path)}: not a record of Snakemake's ({error})")


def _rows(database: Path, condition: str, *values: str) -> Iterator[Entry | Unreadable | LeftOut]:
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            for row in connection.execute(f"SELECT * FROM snakemake_metadata {condition}", values):
                yield _row(database, dict(row))
    except sqlite3.Error as error:
        raise BadFile(f"{database} cannot be read as Snakemake's database: {error}.") from error


def _row(database: Path, row: dict[str, Any]) -> Entry | Unreadable | LeftOut:
    place = f"{as_text(database)}, {row.get('target')}"
    try:
        fields = row | {name: msgspec.json.decode(row.get(name) or "null") for name in _JSON_COLUMNS}
        own = database.parent if database.parent.name == FOLDER else Path(row["namespace"])
        return _entry(own.parent, row["target"], msgspec.convert(fields, Record, strict=False), place)
    except (KeyError, ValueError, RecursionError) as error:
        return Unreadable(repr(row).encode(), f"{place}: not a record of Snakemake's ({error})")


def _entry(project: Path, output: str, record: Record, place: str) -> Entry | LeftOut:
    if record.incomplete:
        return LeftOut(UNFINISHED, place)
    if not (record.rule and record.endtime):
        raise ValueError("it has no rule or no end")
    return Entry(project, output, record)
