"""A writer for each syntax of W3C PROV."""

from collections.abc import Callable
from typing import IO

from provtrace.schema.controls import code_point_escape, escape_controls, json_escape, xml_escape
from provtrace.writers.writer import Subject, Writer


def _writer(format: str, suffix: str, escape: Callable[[str], str] | None = None) -> Writer:
    """`escape` spells a control character in this syntax, so that no terminal obeys it."""

    def write(subject: Subject, file: IO[bytes]) -> None:
        from provtrace.writers import prov  # the `prov` library is slow to import

        text = prov.write(subject.graph, subject.extract, format, subject.remarks.append)
        file.write((escape_controls(text, escape) if escape else text).encode())

    return Writer(write, suffix)


JSON = _writer("prov-json", ".json", json_escape)
PROV_N = _writer("prov-n", ".provn")  # it has no escape for control characters
XML = _writer("prov-xml", ".xml", xml_escape)
TURTLE = _writer("turtle", ".ttl", code_point_escape)
