"""Tells what a file holds, by its content, and reads it."""

import codecs
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import msgspec
import yaml

from provtrace.errors import BadFile
from provtrace.formats import envelopes, plans, wfformat
from provtrace.ingest.messages import Item
from provtrace.settings import Settings

MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_YAML_BYTES = 2**20
_LINES_TO_TRY = 20


def read(file: IO[bytes], name: str, settings: Settings) -> Iterator[Item]:
    """A file of envelopes is streamed. Any other format is one JSON document, and is read whole."""
    lines = _lines(file, name)
    head = list(islice(lines, _LINES_TO_TRY))
    opens_a_list = b"".join(head).lstrip().startswith(b"[")
    if not opens_a_list and any(map(envelopes.is_envelope, head)):
        yield from envelopes.read(enumerate(chain(head, lines), 1), f"{name}:", settings)
    elif text := _whole(chain(head, lines), name).strip():
        yield from _read_document(text, name, settings)
    else:
        raise BadFile(f"{name} is empty.")


def _read_document(text: bytes, name: str, settings: Settings) -> Iterator[Item]:
    if not text.startswith((b"{", b"[")):
        return _read_yaml(text, name)
    try:
        document = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise _unrecognised(name, f"it is not a JSON object or list in UTF-8 ({error})") from error
    if isinstance(document, list):
        return envelopes.read(enumerate(map(bytes, document), 1), f"{name}, item ", settings)
    if envelopes.is_envelope(text):
        return envelopes.read([(1, text)], f"{name}:", settings)
    if "steps" in document:
        return _read_yaml(text, name)
    if "workflow" in document:
        return wfformat.read(text, name, settings)
    raise _unrecognised(name, "it has neither `routingKey` and `body`, nor `workflow`")


def _read_yaml(text: bytes, name: str) -> Iterator[Item]:
    if len(text) > MAX_YAML_BYTES:
        raise _unrecognised(name, f"it is not JSON, and YAML may have {MAX_YAML_BYTES >> 20} MiB")
    try:
        document = yaml.load(
            text, yaml.BaseLoader
        )  # all text: a step may be named `no`, and a version be 2.10
    except (yaml.YAMLError, RecursionError) as error:
        raise _unrecognised(name, f"it is neither JSON nor YAML ({' '.join(str(error).split())})") from error
    if not (isinstance(document, dict) and "steps" in map(str.lower, document)):
        raise _unrecognised(name, "it is not JSON, nor YAML with `steps`")
    yield plans.read(document, name)


def _lines(file: IO[bytes], name: str) -> Iterator[bytes]:
    while line := file.readline(MAX_DOCUMENT_BYTES + 1):
        _check_size(len(line), name)
        yield line.removeprefix(codecs.BOM_UTF8)


def _whole(lines: Iterator[bytes], name: str) -> bytes:
    text = bytearray()
    for line in lines:
        text += line
        _check_size(len(text), name)
    return bytes(text)


def _check_size(size: int, name: str) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise BadFile(f"{name}: a document or line may have {MAX_DOCUMENT_BYTES >> 20} MiB. Split it.")


def _unrecognised(name: str, why: str) -> BadFile:
    return BadFile(
        f"{name}: format not recognised: {why}. Expected a WfFormat trace, a template, or one "
        '{"exchange": ..., "routingKey": ..., "body": ...} a line.'
    )
