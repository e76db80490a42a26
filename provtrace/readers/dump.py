"""Restores a dump, as `writers/dump.py` writes it. All of it is checked before any of it is stored."""

from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from provtrace.errors import BadFile, BadMessage
from provtrace.readers.reader import Lines, line_reader
from provtrace.schema.items import Facts
from provtrace.schema.nodes import Note, Summary, decode, encode
from provtrace.settings import Settings
from provtrace.store.protocol import check_format
from provtrace.writers.dump import HEADER, TRAILER, Tally

_MALFORMED = (ValueError, RecursionError, OverflowError, TypeError, AttributeError, LookupError, BadMessage)


def recognises(line: bytes) -> bool:
    return line.startswith(HEADER)


def read(lines: Lines, settings: Settings) -> Iterator[Facts]:
    rest = iter(lines)
    for place, header in rest:  # dumps may have been joined
        with TemporaryFile() as checked:
            try:
                version = _check(place, header, rest, checked)
                checked.seek(0)
                documents = map(_document, checked)
                yield from _restored(documents) if version > 1 else _converted(documents, place, settings)
            except _MALFORMED as error:
                raise BadFile(
                    f"{place}: the dump is damaged ({error}), and is only partly restored."
                ) from error


def _check(place: str, header: bytes, lines: Iterator[tuple[str, bytes]], copy: IO[bytes]) -> int:
    """Copy one dump's records, and return its format. Raises `BadFile` unless they are as they were written."""
    tally = Tally()
    try:
        version = msgspec.json.decode(header, type=dict[str, int])["provtraceDump"]
        check_format(version, place)
        for place, line in lines:  # noqa: B007 - an error names the last place
            if line.startswith(TRAILER):
                trailer: dict[str, Any] = msgspec.json.decode(line)
                if trailer == (tally.trailer() if version > 1 else {"lines": tally.lines}):
                    return version
                fault = "has been changed" if trailer["lines"] == tally.lines else "has lost or gained lines"
                break
            if version == 1:  # which has no checksum
                msgspec.json.decode(line, type=list[dict[str, Any]])
            tally.add(line := line.strip())
            copy.write(line + b"\n")
        else:
            fault = "is cut short"
    except _MALFORMED as error:
        fault = f"is damaged ({error})"
    raise BadFile(f"{place}: the dump {fault}, so nothing of it was restored. Use another copy.")


def _document(line: bytes) -> str:
    """In format 1, a line may have further nodes: stubs of ones that have lines of their own."""
    return bytes(msgspec.json.decode(line, type=list[msgspec.Raw])[0]).decode()


def _restored(documents: Iterable[str]) -> Iterator[Facts]:
    for document in documents:
        if isinstance(node := decode(document), Summary | Note):
            raise ValueError(f"it holds a {type(node).__name__.lower()}")
        yield Facts([node], len(document), is_restored=True)


def _converted(documents: Iterable[str], place: str, settings: Settings) -> Iterator[Facts]:
    from provtrace.readers.format_1 import Conversion  # it loads prov, which is slow

    with Conversion(documents, settings) as conversion:
        for node in conversion.nodes():
            if not isinstance(node, Note):
                yield Facts([node], len(encode(node)), is_restored=True)
        if conversion.left_out:
            raise BadFile(
                f"{place}: this dump was written during collection, and lacks the messages behind "
                f"{conversion.left_out:,} of its entities and activities. All else is restored. Send the messages "
                "from that time again."
            )


READER = line_reader("a dump", recognises, read)
