"""Splits a line of a system log into its header and its text: RFC 5424, RFC 3164 and its kin, and journald's JSON."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from provtrace.schema.times import parse_time

MESSAGE = re.compile(
    r"\s*+(?:\[?(?:DEBUG|INFO|NOTICE|WARNING|ERROR|CRITICAL)\]?(?::[\w.]*+:|:?\s[\s-]*+))?"  # as Python logs it
    r"(?:(?P<key>\S+)\.)?provenance(?:\[\d*+\])?:?\s*+(?P<body>\{.*)",
    re.DOTALL,
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?P<clock>\d\d?:\d\d:\d\d(?:[.,]\d++)?)"
_ZONE = r"(?P<zone> ?[-+]\d\d(?::?\d\d)?|Z| (?:UTC|GMT|[A-Z]{1,3}[SD]T|[CEW]ET|HKT|SGT|BRT|MSK)\b)?"
_WEEKDAY = r"(?:[^\W\d]{2,4}\.? )?"
_TIMES = [
    re.compile(rf"(?:{time}):?(?: ++|$)")
    for time in (
        rf"{_WEEKDAY}(?P<date>\d{{4}}-\d\d-\d\d)[T ]{_CLOCK}{_ZONE}",
        rf"{_WEEKDAY}(?P<month>[^\W\d]{{3,5}})\.? ++(?P<day>\d\d?) (?:(?P<year>\d{{4}}) )?{_CLOCK}{_ZONE}"
        r"(?: (?P<late_year>(?:19|20)\d\d)\b(?![-.]))?",
        r"(?P<seconds>\d{10}\.\d{6})",
        r"\[ *+\d++\.\d++[^\]]{0,30}\]",  # since the boot
    )
]
_PRIORITY = re.compile(r"(?:\d++ )?<\d{1,3}> ?")
_RFC_5424 = re.compile(
    r"1 (?P<time>\d{4}-\d\d-\d\dT\S++|-) (?P<host>\S++) (?P<program>\S++) (?P<pid>\S++) \S++ ?"
    r'(?:-|(?:\[(?:"(?:[^"\\]|\\.)*+"|[^\]\\]|\\.)*+\])++)? ?\ufeff?(?P<text>.*)',
    re.DOTALL,
)
_FACILITY = r"(?:<?\w++\.(?:emerg|alert|crit|err|error|warn|warning|notice|info|debug)>? ++)?"
_HOST = rf"{_FACILITY}(?:(?P<host>[^\s\[{{]*[^\s:\[{{]) ++)?{_FACILITY}"
_TAG = (
    r"(?P<program>\w[\w. -]{0,60}(?=\[\d++\]:)|[^\s:\[{]++)"
    r"(?:\[(?P<pid>[^\]]*+)\](?: <\w++>| \([^)]*+\))?:?|:) ?"
    r"(?:\[ID \d++ [\w.]++\] )?\ufeff?"
)
_TAGGED = re.compile(rf"{_HOST}{_TAG}(?P<text>.*)", re.DOTALL)
_UNTAGGED = re.compile(rf"{_HOST}(?P<text>.*)", re.DOTALL)
_BARE_MESSAGE = re.compile(r"(?:\S+\.)?provenance \{")  # `-o cat`. With a colon, it may be YAML.
_JOURNAL = re.compile(rb"(?:\x1e|data: )?(?=\{)")  # also `-o json-seq` and `json-sse`
_WITHHELD = re.compile(r"\[[\d.]++[BKMG] blob data\]")
# rsyslog writes a control character in octal, such as the zero with which Python ends a line.
_ENDING = re.compile(r"(?:#000|#012|#015|\0){1,3}$")


class Entry(NamedTuple):
    program: str
    text: str | None
    """None if journalctl left the message out for its length."""
    host: str | None = None
    pid: str | None = None
    time: str | None = None


def parse(line: bytes) -> Entry | None:
    line = line.strip(b"\r\n\0")  # a crash leaves a run of zeros in a log file
    if journal := _JOURNAL.match(line):
        return _from_journal(line[journal.end() :])
    text = _ENDING.sub("", line.decode(errors="backslashreplace").strip())
    if priority := _PRIORITY.match(text):
        text = text[priority.end() :]
    if match := _RFC_5424.match(text):
        return _entry(match.groupdict())
    stamp = next(filter(None, (time.match(text) for time in _TIMES)), None)
    if not (stamp or priority or _BARE_MESSAGE.match(text)):  # Python's SysLogHandler sends only a priority
        return None
    if MESSAGE.match(text := text[stamp.end() :] if stamp else text):
        return _entry({"text": text, "time": _time(stamp)})
    untagged = _UNTAGGED.match(text)
    if untagged and MESSAGE.match(untagged["text"]):
        return _entry(untagged.groupdict() | {"time": _time(stamp)})
    if tagged := _TAGGED.match(text):
        return _entry(tagged.groupdict() | {"time": _time(stamp)})
    return _entry({"text": text}) if priority and "provenance" not in text else None


def _entry(fields: dict[str, Any]) -> Entry:
    text = None if _WITHHELD.fullmatch(fields["text"]) else fields["text"]
    stated = {key: value for key, value in fields.items() if value not in ("-", None)}
    return Entry(**{"program": "syslog", **stated, "text": text})


def _time(stamp: re.Match[str] | None) -> str | None:
    """The time, unless it lacks the year, or has a zone's abbreviation, which several zones may share."""
    parts = stamp.groupdict() if stamp else {}
    date, zone = parts.get("date"), (parts.get("zone") or "").strip().replace("GMT", "Z").replace("UTC", "Z")
    with suppress(ValueError):
        if year := parts.get("year") or parts.get("late_year"):
            date = f"{year}-{_MONTHS.index(parts['month'].lower()) + 1}-{parts['day']}"
        if date and parse_time(time := f"{date}T{parts['clock']}{zone}"):
            return time
    return parts.get("seconds")


def _from_journal(line: bytes) -> Entry | None:
    with suppress(ValueError, RecursionError, KeyError, TypeError, OverflowError):
        fields = msgspec.json.decode(line, type=dict[str, Any])
        seconds = f"{int(fields['__REALTIME_TIMESTAMP']) / 10**6:.6f}"
        program, command, host, stated_pid, pid = (
            _field(fields.get(name))
            for name in ("SYSLOG_IDENTIFIER", "_COMM", "_HOSTNAME", "SYSLOG_PID", "_PID")
        )
        text = _field(fields.get("MESSAGE", ""))
        if text and MESSAGE.match(whole := f"{program}: {text}") and not MESSAGE.match(text):
            program, text = None, whole  # journald took the word for the program's name
        return Entry(program or command or "journal", text, host, stated_pid or pid, seconds)
    return None


def _field(value: Any) -> str | None:
    """A field that is not printable is a list of bytes, and one that was given twice a list of its values."""
    if not isinstance(value, list):
        return None if value is None else str(value)
    if all(isinstance(item, int) for item in value):
        return bytes(value).rstrip(b"\0").decode(errors="backslashreplace")
    return None if None in value else "\n".join(dict.fromkeys(_field(item) or "" for item in value))
