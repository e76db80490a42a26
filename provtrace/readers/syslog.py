"""Reads the messages that programs write to a system log, and the lines that rules turn into messages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

import msgspec

from provtrace.errors import BadFile, BadMessage
from provtrace.readers.envelopes import read_each
from provtrace.readers.log_entries import MESSAGE, Entry, parse
from provtrace.readers.reader import LeftOut, Lines, line_reader
from provtrace.readers.rules import Data, Rule, Run, fill, load_rules
from provtrace.readers.source import Source
from provtrace.schema import lenient_json
from provtrace.schema.envelope import Envelope, Unreadable, fold_key
from provtrace.schema.items import Item
from provtrace.settings import Settings

_PASSED_OVER = LeftOut("lines that neither start with `provenance` nor match a rule", "")
_MISPLACED = re.compile(r"\bprovenance:?\s*+\{")
_ENTRY_OF_SEVERAL_LINES = re.compile(
    rb'(?m)^\s*+"?(__CURSOR|__REALTIME_TIMESTAMP|_BOOT_ID|_TRANSPORT)"? ?[=:]'
)
_BODY = msgspec.json.Decoder(dict[str, Any])


def recognises(line: bytes) -> bool:
    return parse(line) is not None


def read(lines: Lines, settings: Settings) -> Iterator[Envelope | Unreadable | LeftOut]:
    rules = load_rules(settings.rules) if settings.rules else []

    def read_line(line: bytes) -> Sequence[Envelope | LeftOut]:
        return messages_in(line, rules, settings) or [_PASSED_OVER]

    return read_each(lines, read_line)


def messages_in(line: bytes, rules: Sequence[Rule], settings: Settings) -> list[Envelope]:
    """The messages in one log line: an explicit one, or those that rules match. Most lines have none."""
    if (entry := parse(line)) is None:
        if b"provenance" in line:
            raise BadMessage("not a line of a system log")
        return []
    if entry.text is None:
        raise BadMessage("journalctl withheld its MESSAGE, which is long or binary. Give journalctl --all")
    if sent := MESSAGE.match(entry.text):
        return [_sent(entry, sent["key"], sent["body"], settings)]
    found = [envelope for rule in rules for envelope in _by_rule(entry, rule, settings)]
    if not found and _MISPLACED.search(entry.text):
        raise BadMessage("a message must start the line's text. Log nothing before the word `provenance`")
    return found


def _sent(entry: Entry, key: str | None, text: str, settings: Settings) -> Envelope:
    """The envelope for a message that a program logged explicitly, after the word `provenance`."""
    body = lenient_json.decode(text.encode(), _BODY)
    if entry.time and "timestamp" not in map(fold_key, body):
        body["timestamp"] = entry.time
    if key:
        return Envelope(settings.scenario, f"{key}.provenance", msgspec.json.encode(body))
    return Envelope.of(settings.scenario, entry.program, _process(entry), body)


def _by_rule(entry: Entry, rule: Rule, settings: Settings) -> Iterator[Envelope]:
    """Yield a message for each of the rule's lines that matches. Those with the same `id` merge into one activity."""
    for line in rule.lines if rule.program and re.fullmatch(rule.program, entry.program) else ():
        if match := re.search(line.match, entry.text or ""):
            variables, run = entry._asdict() | match.groupdict(), Run()
            run.hear(rule, variables)
            run.hear(line, variables)
            data = {"inputs": [*map(_entity, run.inputs)], "outputs": [*map(_entity, run.outputs)]}
            service = fill(rule.service, variables) or entry.program
            id = fill(rule.id, variables) or _process(entry)
            yield Envelope.of(
                settings.scenario, service, id, run.body(rule) | data | {"timestamp": entry.time}
            )


def _entity(data: Data) -> dict[str, Any]:
    """Describe an input or output. Its path may be on another host, so the file is never read."""
    path = PurePosixPath(data.path or "")
    uri = path.as_uri() if path.is_absolute() else None
    return {
        "id": data.id or uri or data.path,
        "uri": uri,
        "name": data.name,
        "type": data.type,
        "checksum": data.checksum,
    }


def _process(entry: Entry) -> str:
    return "-".join(str(part) for part in (entry.host, entry.pid) if part) or "unknown"


_BY_LINE = line_reader("a system log", recognises, read, also_as_json=True)


def _spreads_entries(source: Source) -> bool:
    return not _BY_LINE.guesses(source) and bool(_ENTRY_OF_SEVERAL_LINES.search(b"".join(source.head)))


def _read_file(source: Source) -> Iterable[dict[str, Any] | Item | LeftOut]:
    if not _BY_LINE.recognises(source) and _spreads_entries(source):
        raise BadFile(
            f"{source.name} is journalctl's output with several lines an entry. Give journalctl --all -o json."
        )
    return _BY_LINE.read(source)


READER = _BY_LINE._replace(
    read=_read_file, guesses=lambda source: _BY_LINE.guesses(source) or _spreads_entries(source)
)
