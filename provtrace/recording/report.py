"""Reads `$PROVTRACE_REPORT`, the file in which a wrapped command reports results and further outputs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.errors import BadFile
from provtrace.recording.slots import Slot
from provtrace.recording.warn import warn
from provtrace.schema.values import from_text

VARIABLE = "PROVTRACE_REPORT"
MAX_BYTES = 16 * 2**20

_ASSIGNMENT = re.compile(r"([^={\n]+)=(.*)")
_LINE = re.compile(r"\S.*")


class Report(NamedTuple):
    results: dict[str, Any]
    outputs: list[Slot]


def read_report(path: Path) -> Report:
    """Parse `NAME=VALUE` lines and JSON objects, in any mix. The keys `output` and `outputs` name files."""
    if path.stat().st_size > MAX_BYTES:
        raise BadFile(f"it may have {MAX_BYTES:,} bytes")
    report = Report({}, [])
    for name, value in _entries(path.read_text("utf-8-sig", "surrogateescape")):
        if name.lower() in ("output", "outputs"):
            report.outputs.extend(
                Slot.parse(str(text)) for text in (value if isinstance(value, list) else [value])
            )
        elif name.lower() == "results" and isinstance(value, dict):
            report.results.update(value)
        else:
            report.results[name] = value
    return report


def _entries(text: str) -> Iterator[tuple[str, Any]]:
    position = 0
    while line := _LINE.search(text, position):
        position = line.end()
        if assignment := _ASSIGNMENT.fullmatch(line[0]):
            name, value = assignment[1].strip(), assignment[2].strip()
            yield name, value if name.lower() == "output" else from_text(value, name)
            continue
        try:
            entries, position = json.JSONDecoder().raw_decode(text, line.start())
            yield from entries.items()
        except (ValueError, RecursionError, AttributeError):
            warn(f"{line[0]!r:.80} in ${VARIABLE} is neither NAME=VALUE nor a JSON object, and is left out.")
