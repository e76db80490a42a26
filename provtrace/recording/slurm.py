"""Asks Slurm what a job's variables do not say, and reads what `sbatch` answers."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from provtrace.recording import surroundings
from provtrace.recording.process import output_of
from provtrace.recording.receipts import Receipt, Receipts
from provtrace.schema.files import Stamp, Version, path_of
from provtrace.schema.times import now

_DAY = 86_400 * 10**6
_WAITING = (b"PENDING", b"REQUEUED", b"REQUEUE_HOLD", b"SPECIAL_EXIT")


def batch_script(receipts: Receipts) -> Version | None:
    """The script of the job that this runs in, as it was submitted. Slurm is asked once for a job or an array."""
    job = surroundings.job()
    if job.get("scheduler") != "slurm":
        return None
    key = (
        f"script:{job.get('cluster')} {job.get('arrayId') or job['id']} {os.environ.get('SLURM_SUBMIT_DIR')}"
    )
    if not ((receipt := receipts.get(key)) and now() - receipt.time < _DAY):  # ids come round again
        if os.environ.get("SLURM_PROCID", "0") != "0":
            return None
        script = _submitted_script(job["id"])
        receipts.put(key, receipt := Receipt.of(script) if script else Receipt("", now()))
    path = path_of(receipt.id)
    return Version.of(path, Stamp(0, receipt.size, 0), receipt.checksum) if path else None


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


def _submitted_script(job: str) -> Version | None:
    command = re.search(
        rb"^ *Command=(/.*)$", output_of(["scontrol", "show", "job", job]) or b"", re.MULTILINE
    )
    if not (command and (content := output_of(["scontrol", "write", "batch_script", job, "-"]))):
        return None
    words = os.fsdecode(command[1]).split(" ")  # the script's arguments follow its path
    paths = (Path(" ".join(words[:count])) for count in range(1, len(words) + 1))
    path = next(filter(os.path.isfile, paths), Path(words[0]))
    return Version.of(
        path.resolve(), Stamp(0, len(content), 0), f"sha256:{hashlib.sha256(content).hexdigest()}"
    )
