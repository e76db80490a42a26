"""Restores a dump, as `writers/dump.py` writes it."""

from collections.abc import Iterator

import msgspec

from provtrace.errors import BadFile
from provtrace.readers.reader import Lines, line_reader
from provtrace.schema.items import Facts
from provtrace.schema.nodes import decode
from provtrace.settings import Settings
from provtrace.store.protocol import check_format
from provtrace.writers.dump import HEADER, TRAILER


def recognises(line: bytes) -> bool:
    return line.startswith(HEADER)


def read(lines: Lines, settings: Settings) -> Iterator[Facts]:
    count, expected, place = 0, None, ""
    for place, line in lines:
        try:
            if line.startswith(HEADER):
                check_format(msgspec.json.decode(line, type=dict[str, int])["provtraceDump"], place)
            elif line.startswith(TRAILER):
                expected = (expected or 0) + msgspec.json.decode(line)["lines"]
            else:
                nodes = [decode(line.decode())]
                nodes[0].terms()  # a value of the wrong type fails here, where its line is known
                count += 1
                yield Facts(nodes, len(line))
        except (ValueError, RecursionError, OverflowError, TypeError, AttributeError, LookupError) as error:
            raise BadFile(f"{place}: the dump is damaged ({error}), and is only partly restored.") from error
    if count != expected:
        raise BadFile(f"{place}: the dump is cut short or has lost lines, and is only partly restored.")


READER = line_reader("a dump", recognises, read)
