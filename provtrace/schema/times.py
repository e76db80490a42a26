"""Parses the times in messages. The graph keeps a time as whole microseconds since 1970, in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from provtrace.errors import UsageError

Time = int
UNDATED: Time = -(2**62)
"""Where lists put what has no time: before everything else."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EPOCH_SECONDS = re.compile(r"\d{9,}(\.\d+)?")  # eight digits are an ISO date
_LIKELY_SECONDS = range(260_000_000, 10**10)
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d\d?)[./-](\d\d?)(.*)", re.DOTALL)


def parse_time(value: object) -> datetime:
    """Parse ISO 8601, Tracer's `2026.03.01 12:00:00.000`, or a count since 1970. A time without a zone stays so."""
    try:
        moment = _parse(value)
        if 1 < moment.year < 9999:  # so that no zone moves it out of range
            return moment
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"{value!r:.60} is not a time. Use ISO 8601 (2026-03-01T12:00:00Z), "
        "2026.03.01 12:00:00.000, or seconds, milli-, micro- or nanoseconds since 1970"
    )


def _parse(value: object) -> datetime:
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError
        return _since_1970(value)
    if value[-1:] == "Z" and value[4:11:3] == "--T":  # the usual spelling
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    text = value.strip().upper().replace(" UTC", "Z").replace(" +", "+").replace(" -", "-")
    if _EPOCH_SECONDS.fullmatch(text):
        return _since_1970(int(text) if text.isdigit() else float(text))
    if date := _YEAR_FIRST.match(text):
        year, month, day, rest = date.groups()
        text = f"{year}-{month.zfill(2)}-{day.zfill(2)}{rest}"
    return datetime.fromisoformat(text)


def _since_1970(count: float) -> datetime:
    """A count that is too large for seconds has the unit that puts it between 1978 and 2286.

    No unit does so for the digits of a date, such as 20260301120000.
    """
    for per_second in (10**3, 10**6, 10**9) if count >= _LIKELY_SECONDS.start * 10**3 else ():
        if int(count) // per_second in _LIKELY_SECONDS:
            return _EPOCH + timedelta(microseconds=count * 10**6 // per_second)
    return _EPOCH + timedelta(seconds=count)


def to_time(moment: datetime, zone: tzinfo = UTC) -> Time:
    """Convert to microseconds since 1970. `zone` applies if the moment has none."""
    return (datetime.combine(moment, moment.time(), moment.tzinfo or zone) - _EPOCH) // _MICROSECOND


def time_given_as(option: str, text: str, zone: tzinfo) -> Time:
    """Parse a time that a user has typed, or raise a `UsageError` that names the option."""
    try:
        return to_time(parse_time(text), zone)
    except ValueError as error:
        raise UsageError(f"{option}: {error}.") from error


def or_undated(time: Time | None) -> Time:
    return UNDATED if time is None else time


def now() -> Time:
    return to_time(datetime.now(UTC))


def iso(time: Time | None) -> str | None:
    return iso_of(moment(time))


def moment(time: Time | None) -> datetime | None:
    return None if time is None else _EPOCH + time * _MICROSECOND


def iso_of(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat().replace("+00:00", "Z")
