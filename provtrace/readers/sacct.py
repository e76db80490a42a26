"""Reads the output of `sacct`. Each attempt at a job is an activity, and the job's steps are its calls."""

import re
from collections.abc import Iterator
from typing import Any

from provtrace.errors import BadFile
from provtrace.graph.jobs import NO_OUTCOME, SERVICE, job_name
from provtrace.readers.reader import LeftOut, Reader
from provtrace.readers.sacct_rows import JOB_ID, Header, rows
from provtrace.readers.source import Source
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.times import parse_time

_NO_TIME = ("", "unknown", "none")
_WAITING = ("PENDING", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING")
_STATES = {
    "running": "RUNNING SUSPENDED STOPPED CONFIGURING POWER_UP_NODE SIGNALING UPDATE_DB COMPLETING STAGE_OUT",
    "succeeded": "COMPLETED",
    # A job killed at its time limit has exit code 0:0, so the state decides.
    "failed": "FAILED CANCELLED TIMEOUT DEADLINE OUT_OF_MEMORY NODE_FAIL BOOT_FAIL LAUNCH_FAILED RECONFIG_FAIL "
    "PREEMPTED REQUEUED " + " ".join(_WAITING[1:]),
}
_STATUS = {state: status for status, states in _STATES.items() for state in states.split()}
_PLACED = {"jobidraw", "cluster", "user", "state", "start", "end", "nodelist", "restarts"}
"""The columns that have a place of their own. The others become attributes."""
_ANY_STATE = "|".join([*_STATUS, *_WAITING, *NO_OUTCOME])
_OTHER_LAYOUTS = {
    "in fixed columns, which cut ids and names short": r"(?mi)^(?=.*\bjobid(raw)?\b).*\n[ \t]*+-{3,}+ [- ]*+\r?$",
    "without its header": rf"\A\s*+({JOB_ID}(\.\w++)?|[\w-]++\|{JOB_ID})[| ](.*[| ])?({_ANY_STATE})\b",
}


def _header_in(source: Source) -> float:
    """Less than certain, and more than the odd line of a job's command that looks like a log's."""
    return 0.5 * any(Header.of(line.decode(errors="replace")) for line in source.head)


def _other_layout(source: Source) -> str | None:
    head = b"".join(line[:2000] for line in source.head).decode(errors="replace")
    layouts = (name for name, form in _OTHER_LAYOUTS.items() if re.search(form, head))
    return next(layouts, None) or ("as JSON" if source.json_keys >= {"jobs", "meta"} else None)


def _read(source: Source) -> Iterator[Envelope | Unreadable | LeftOut]:
    if not _header_in(source):
        raise BadFile(
            f"{source.name} is sacct's output {_other_layout(source)}. Run it again as: sacct --parsable2 "
            "--duplicates --format Cluster,JobID,JobIDRaw,JobName,User,State,Submit,Start,End,NodeList"
        )
    attempts: dict[str, str] = {}  # a job's steps follow it
    for place, text, header in rows(source.lines()):
        if header is None:
            yield LeftOut("lines above sacct's header", place)
            continue
        try:
            message = _message(header.row(text), attempts, source.settings.scenario)
            yield message or LeftOut("jobs that have not started", place)
        except ValueError as error:
            yield Unreadable(text.encode(), f"{place}: not a line of sacct: {error}")


def _message(row: dict[str, str], attempts: dict[str, str], scenario: str) -> Envelope | None:
    id, _, step = (written := row.get("jobidraw") or row.get("jobid", "")).partition(".")
    state = row.get("state", "").partition(" ")[0].upper()  # as in "CANCELLED by 1300"
    if state == "PENDING" or (state in _WAITING and not _time(row.get("start", ""))):
        return None
    if not re.fullmatch(JOB_ID, id) or not re.fullmatch(r"(\d++(\+\d++)?|[A-Za-z]\w*+)?", step):
        raise ValueError(f"{written!r} is no whole job id. Ask sacct for JobIDRaw")
    if "state" in row and not state:
        raise ValueError("it has no state")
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
        "status": _STATUS.get(state),
        "startDate": times["start"],
        "endDate": times["end"],
        "attributes": {
            "job": {k: v for k, v in job.items() if v},
            **{k: v for k, v in row.items() if k and v and k not in _PLACED},
        },
    }
    if step and id in attempts:
        activity["parent"], attempt = attempts[id], attempts[id]
    agent = {"actedOnBehalfOf": {"id": row["user"], "type": "Person"}} if row.get("user") else None
    return Envelope.of(
        scenario,
        SERVICE,
        f"{attempt}.{step}" if step else attempt,
        {"activity": activity, "agent": agent},
    )


def _time(text: str) -> str | None:
    return None if text.lower() in _NO_TIME else parse_time(text).isoformat()


READER = Reader(
    "`sacct --parsable2` with its header", _read, _header_in, lambda source: bool(_other_layout(source))
)
