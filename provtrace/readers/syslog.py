"""Reads system logs: RFC 5424, RFC 3164, log files, and `journalctl -o json`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec

from provtrace.errors import BadMessage
from provtrace.readers.envelopes import read_each
from provtrace.readers.reader import Lines, line_reader
from provtrace.readers.rules import Data, Rule, Run, fill, load_rules
from provtrace.schema.envelope import Envelope, Unreadable, fold_key
from provtrace.settings import Settings

_ISO = r"\d{4}-\d\d-\d\dT\S+"
_PRIORITY = r"<\d{1,3}>"
_RFC_5424 = re.compile(
    rf"(?:{_PRIORITY})?1 (?:(?P<time>{_ISO})|-) (?P<host>\S+) (?P<program>\S+) (?P<pid>\S+) \S+ "
    r"(?:-|(?:\[(?:[^\]\\]|\\.)*+\])++)? ?\ufeff?(?P<text>.*)",
    re.DOTALL,
)
_TAG = r"(?P<program>[^\s:\[]+)(?:\[(?P<pid>[^\]]*)\])?: ?"
# RFC 3164's own time format has no zone and seldom a year, so only an ISO time is read.
_RFC_3164 = re.compile(
    rf"(?:{_PRIORITY})?(?:(?P<time>{_ISO})|[A-Za-z]{{3}} +\d\d? (?:\d{{4}} )?\d\d:\d\d:\d\d(?:\.\d+)?) "
    rf"(?:(?P<host>[^\s\[]*[^\s:\[]) )?{_TAG}(?P<text>.*)",
    re.DOTALL,
)
# Python's SysLogHandler sends no header.
_BARE = re.compile(rf"{_PRIORITY}(?:(?!\S*provenance:){_TAG})?(?P<text>.*)", re.DOTALL)
_MESSAGE = re.compile(r"\s*(?:(?P<key>\S+)\.)?provenance:?\s+(?P<body>\{.*)", re.DOTALL)


class Entry(NamedTuple):
    program: str
    text: str | None
    """None if journalctl left the message out for its length."""
    host: str | None = None
    pid: str | None = None
    time: str | None = None


def recognises(line: bytes) -> bool:
    return parse(line) is not None


def read(lines: Lines, settings: Settings) -> Iterator[Envelope | Unreadable]:
    rules = load_rules(settings.rules) if settings.rules else []
    return read_each(lines, partial(messages_in, rules=rules, settings=settings))


def messages_in(line: bytes, rules: Sequence[Rule], settings: Settings) -> list[Envelope]:
    """The messages in one log line: an explicit one, or those that rules match. Most lines have none."""
    if (entry := parse(line)) is None:
        if b"provenance" in line:
            raise BadMessage("not a line of a system log")
        return []
    if entry.text is None:
        raise BadMessage("its MESSAGE is too long for journalctl to print. Give journalctl --all")
    if sent := _MESSAGE.match(entry.text):
        return [_sent(entry, sent["key"], sent["body"], settings)]
    return [envelope for rule in rules for envelope in _by_rule(entry, rule, settings)]


def parse(line: bytes) -> Entry | None:
    line = line.strip(b"\r\n\0")  # a crash leaves a run of zeros in a log file
    if line.startswith(b"{"):
        return _from_journal(line)
    text = line.decode(errors="backslashreplace")
    match = _RFC_5424.match(text) or _RFC_3164.match(text)
    if not match and (bare := _BARE.match(text)):
        is_understood = "provenance" not in bare["text"] or _MESSAGE.match(bare["text"])
        match = bare if is_understood else None
    if not match:
        return None
    fields = {key: value for key, value in match.groupdict().items() if value not in ("-", None)}
    return Entry(**{"program": "syslog", **fields, "text": match["text"]})


def _from_journal(line: bytes) -> Entry | None:
    with suppress(ValueError, RecursionError, KeyError, TypeError, OverflowError):
        fields = msgspec.json.decode(line, type=dict[str, Any])
        text = fields.get("MESSAGE", "")
        text = text if isinstance(text, str | None) else bytes(list(text)).decode(errors="backslashreplace")
        program = fields.get("SYSLOG_IDENTIFIER") or fields.get("_COMM") or "journal"
        seconds = f"{int(fields['__REALTIME_TIMESTAMP']) / 10**6:.6f}"
        return Entry(
            str(program),
            text,
            fields.get("_HOSTNAME"),
            fields.get("SYSLOG_PID") or fields.get("_PID"),
            seconds,
        )
    return None


def _sent(entry: Entry, key: str | None, text: str, settings: Settings) -> Envelope:
    """The envelope for a message that a program logged explicitly, after the word `provenance`."""
    body = msgspec.json.decode(text, type=dict[str, Any])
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


READER = line_reader("a system log", recognises, read)
