"""Reads the output of `sacct --parsable2`. Each attempt at a job is an activity, and the job's steps are its
calls.
"""

import re
from collections.abc import Iterator
from typing import Any

from provtrace.graph.jobs import SERVICE, job_name
from provtrace.readers.envelopes import read_each
from provtrace.readers.reader import Lines, line_reader
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.times import parse_time
from provtrace.settings import Settings

_NO_TIME = ("", "unknown", "none")
_NOT_OVER = ("RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING", "RESIZING")
_KEPT = (
    "jobid",
    "jobname",
    "account",
    "partition",
    "timelimit",
    "elapsed",
    "exitcode",
    "ncpus",
    "maxrss",
    "submitline",
)


def recognises(line: bytes) -> bool:
    """Whether the line is sacct's header. A job may be named `jobid` too, but its line has a numeric cell."""
    cells = [cell.strip() for cell in line.lower().split(b"|")]
    has_ids = len(cells) > 1 and not {b"jobid", b"jobidraw"}.isdisjoint(cells)
    return has_ids and not any(cell[:1].isdigit() for cell in cells)


def read(lines: Lines, settings: Settings) -> Iterator[Envelope | Unreadable]:
    columns: list[str] = []
    attempts: dict[str, str] = {}  # a job's steps follow it

    def read_line(line: bytes) -> Iterator[Envelope]:
        text = line.decode(errors="backslashreplace").strip()
        if recognises(line):
            columns[:] = [cell.strip().lower() for cell in text.split("|")]
            return
        cells = text.split("|", len(columns) - 1 if columns[-1:] == ["submitline"] else -1)
        if len(cells) != len(columns):
            raise ValueError(f"it has {len(cells)} fields and the header {len(columns)}; does one hold a |?")
        yield from _messages(dict(zip(columns, map(str.strip, cells), strict=True)), attempts, settings)

    return read_each(lines, read_line, "not a line of sacct: ")


def _messages(row: dict[str, str], attempts: dict[str, str], settings: Settings) -> Iterator[Envelope]:
    id, _, step = (row.get("jobidraw") or row.get("jobid", "")).partition(".")
    state = row.get("state", "").partition(" ")[0].upper()  # as in "CANCELLED by 1300"
    if state == "PENDING":
        return
    if not re.fullmatch(r"\d+([_+]\d+)?", id):
        raise ValueError(f"{id!r} is no whole job id. Ask sacct for JobIDRaw")
    times = {key: _time(row.get(key, "")) for key in ("submit", "start", "end")}
    job_id = "/".join(filter(None, (row.get("cluster"), id)))
    # A requeued job keeps its id, but is submitted anew.
    attempt = "@".join(filter(None, (job_id, times["submit"] or times["start"])))
    if not step:
        attempts.clear()
        attempts[id] = attempt
    job = {"scheduler": SERVICE, "id": id, "step": step, "state": state, "nodes": row.get("nodelist")}
    job |= {"cluster": row.get("cluster"), "attempt": row.get("restarts")}
    activity: dict[str, Any] = {
        "name": job_name(f"{id}.{step}" if step else id),
        # A job killed at its time limit has exit code 0:0, so the state decides.
        "status": "running"
        if state in _NOT_OVER
        else "succeeded"
        if state == "COMPLETED"
        else "failed"
        if state
        else None,
        "startDate": times["start"],
        "endDate": times["end"],
        "attributes": {
            "job": {k: v for k, v in job.items() if v},
            **{k: row[k] for k in _KEPT if row.get(k)},
        },
    }
    if step and id in attempts:
        activity["parent"], attempt = attempts[id], attempts[id]
    agent = {"actedOnBehalfOf": {"id": row["user"], "type": "Person"}} if row.get("user") else None
    yield Envelope.of(
        settings.scenario,
        SERVICE,
        f"{attempt}.{step}" if step else attempt,
        {"activity": activity, "agent": agent},
    )


def _time(text: str) -> str | None:
    return None if text.lower() in _NO_TIME else parse_time(text).isoformat()


READER = line_reader("`sacct --parsable2` with its header", recognises, read)
