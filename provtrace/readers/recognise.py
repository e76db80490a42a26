"""Tells what a file holds, by its content, and reads it."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

import msgspec

from provtrace.errors import BadFile
from provtrace.readers import dump, envelopes, handwritten, openlineage, plans, sacct, syslog, wfformat
from provtrace.schema.items import Item
from provtrace.settings import Settings

MAX_DOCUMENT_BYTES = 256 * 2**20
_LINES_TO_TRY = 20

# Formats with a record a line, which are streamed. One line that looks right is enough.
_BY_LINE = (dump, envelopes, openlineage, sacct, syslog)
_JSON_LIST = re.compile(rb"\s*\[\s*\{")
_PROV_SYNTAXES = {
    "xml": re.compile(rb"<(\?xml|!|[\w:]+\s)"),
    "provn": re.compile(rb"(\s|//.*+|/\*(?s:.*?)\*/)*+document\s"),
    "rdf": re.compile(rb"(\s|#.*+)*+(@prefix|@base|(?i:prefix\s|base\s)|<\w+:|_:)"),
}
_PROV_JSON_KEYS = {"prefix", "entity", "activity", "agent", "bundle"}


def read(file: IO[bytes], name: str, settings: Settings) -> Iterator[Item]:
    lines = _lines(file, name)
    head = list(islice(lines, _LINES_TO_TRY))
    # An odd line may look like another format's, or like the start of a list.
    likeness = {format: sum(map(format.recognises, head)) for format in _BY_LINE}
    format = max(likeness, key=likeness.__getitem__)
    if likeness[format] and not _JSON_LIST.match(b"".join(head)):
        numbered = ((f"{name}:{n}", line) for n, line in enumerate(chain(head, lines), 1) if line.strip())
        yield from format.read(numbered, settings)
    else:
        yield from _read_document(_whole(chain(head, lines), name).strip(), name, settings)


def _read_document(text: bytes, name: str, settings: Settings) -> Iterable[Item]:
    if not text:
        raise BadFile(f"{name} is empty.")
    if text.startswith((b"{", b"[")):
        return _read_json(text, name, settings)
    for syntax, opening in _PROV_SYNTAXES.items():
        if opening.match(text):
            return _read_prov(text, syntax, name, settings)
    if re.search(rb"(?i)(^|[\r\n])steps\s*:", text):
        return [plans.read(handwritten.load(text, name), name)]
    raise _unrecognised(name)


def _read_json(text: bytes, name: str, settings: Settings) -> Iterable[Item]:
    try:
        document = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise _unrecognised(name, f" ({error})") from error
    items = [bytes(item) for item in document] if isinstance(document, list) else [text]
    for format in (envelopes, openlineage):
        if any(map(format.recognises, items[:_LINES_TO_TRY])):
            return format.read(((f"{name}, item {n}", item) for n, item in enumerate(items, 1)), settings)  # type: ignore[no-any-return]
    if "steps" in document:
        return [plans.read(handwritten.load(text, name), name)]
    if "workflow" in document:
        return wfformat.read(text, name, settings)
    if isinstance(document, dict) and _PROV_JSON_KEYS & document.keys():
        return _read_prov(text, "json", name, settings)
    raise _unrecognised(name)


def _read_prov(text: bytes, syntax: str, name: str, settings: Settings) -> Iterable[Item]:
    from provtrace.readers import prov as prov_in

    return prov_in.read(text, syntax, name, settings)


def _lines(file: IO[bytes], name: str) -> Iterator[bytes]:
    while line := file.readline(MAX_DOCUMENT_BYTES + 1):
        _check_size(len(line), name)
        yield from line.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)


def _whole(lines: Iterator[bytes], name: str) -> bytes:
    text = bytearray()
    for line in lines:
        text += line
        _check_size(len(text), name)
    return bytes(text)


def _check_size(size: int, name: str) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise BadFile(f"{name}: a document or line may have {MAX_DOCUMENT_BYTES >> 20} MiB. Split it.")


def _unrecognised(name: str, detail: str = "") -> BadFile:
    return BadFile(
        f"{name}: format not recognised{detail}. Expected, in UTF-8: messages in envelopes, a WfFormat trace, "
        "W3C PROV, OpenLineage events, `sacct --parsable2` with its header, a system log, a template or a dump."
    )
