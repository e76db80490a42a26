"""Asks Slurm what a job's variables do not say, and reads what `sbatch` answers."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from provtrace.recording import surroundings
from provtrace.recording.process import output_of
from provtrace.recording.receipts import Receipt, Receipts
from provtrace.schema.files import Stamp, Version, path_of
from provtrace.schema.times import now

_DAY = 86_400 * 10**6
_WAITING = (b"PENDING", b"REQUEUED", b"REQUEUE_HOLD", b"SPECIAL_EXIT")


class JobFiles(NamedTuple):
    script: Version | None = None
    """As it was submitted."""
    logs: tuple[str, ...] = ()


def job_files(receipts: Receipts) -> JobFiles:
    """Those of the job that this runs in. Slurm is asked once for a job or an array."""
    job = surroundings.job()
    if job.get("scheduler") != "slurm":
        return JobFiles()
    key = f"job:{job.get('cluster')} {job.get('arrayId') or job['id']} {os.environ.get('SLURM_SUBMIT_DIR')}"
    if not ((told := receipts.all(key)) and now() - told[0].time < _DAY):  # ids come round again
        if os.environ.get("SLURM_PROCID", "0") != "0":
            return JobFiles()
        receipts.put_all(key, told := _ask(job["id"]))
    script, *logs = told
    version = (
        Version.of(path, Stamp(0, script.size, 0), script.checksum) if (path := path_of(script.id)) else None
    )
    return JobFiles(version, tuple(str(path_of(log.id)) for log in logs))


def script_in(command: Sequence[str]) -> Path | None:
    """The script that an `sbatch` command submits."""
    for path in filter(Path.is_file, map(Path, command[1:])):
        with suppress(OSError), path.open("rb") as file:
            if file.read(2) == b"#!":
                return path
    return None


def submitted(answer: bytes) -> dict[str, str] | None:
    """The job that `sbatch` says it has submitted."""
    pattern = r"^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?$"
    if not (found := re.search(pattern, answer.decode(errors="replace"), re.MULTILINE)):
        return None
    return {"scheduler": "slurm", "id": found[1]} | ({"cluster": found[2]} if found[2] else {})


class Queue:
    """This user's jobs, as `squeue` lists them."""

    def __init__(self) -> None:
        fields = "JobID:20,RestartCnt:10,State:20"
        listing = output_of(["squeue", "--noheader", "--all", "--user", str(os.getuid()), "--Format", fields])
        rows = [line.split() for line in (listing or b"").splitlines()]
        self._running = {
            (row[0].decode(), row[1].decode()) for row in rows if row[2:] and row[2] not in _WAITING
        }
        name = re.search(
            rb"^ClusterName\s*=\s*(\S+)", output_of(["scontrol", "show", "config"]) or b"", re.MULTILINE
        )
        self._cluster = name[1].decode() if name and listing is not None else None

    def has_ended(self, job: Mapping[str, str]) -> bool:
        """Whether that attempt at the job is known to be over."""
        is_known = job.get("scheduler") == "slurm" and self._cluster and job.get("cluster") == self._cluster
        return bool(is_known) and (job["id"], job.get("attempt", "0")) not in self._running


def _ask(job: str) -> list[Receipt]:
    """A receipt for the job's script, which has no id if there is none, and one for each of its logs."""
    facts = os.fsdecode(output_of(["scontrol", "show", "job", job]) or b"")
    command = re.search(r"^ *Command=(/.*)$", facts, re.MULTILINE)
    script = _submitted_script(job, command[1]) if command else None
    logs = re.findall(r"^ *Std(?:Out|Err)=(/.*)$", facts, re.MULTILINE)
    receipts = (Receipt(Path(log).resolve().as_uri(), now()) for log in logs)
    return [Receipt.of(script) if script else Receipt("", now()), *receipts]


def _submitted_script(job: str, command: str) -> Version | None:
    if not (content := output_of(["scontrol", "write", "batch_script", job, "-"])):
        return None
    words = command.split(" ")  # the script's arguments follow its path
    paths = (Path(" ".join(words[:count])) for count in range(1, len(words) + 1))
    path = next(filter(os.path.isfile, paths), Path(words[0]))
    return Version.of(
        path.resolve(), Stamp(0, len(content), 0), f"sha256:{hashlib.sha256(content).hexdigest()}"
    )
