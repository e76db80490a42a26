"""Many jobs at once, sharing a spool."""

import os
import subprocess
import tempfile
from pathlib import Path

from provtrace.schema.identity import Kind
from tests.servers import eventually

GROUP = 61000


def as_user(number):
    """Only root can be two users. They keep the right to read, since Python may live in root's home."""
    if os.geteuid() != 0:
        return []
    read = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={GROUP + number}", f"--regid={GROUP + number}", f"--groups={GROUP}", *read]


def test_200_jobs_by_two_users_half_of_them_during_an_outage(brokered, rabbitmq):
    with tempfile.TemporaryDirectory() as name:
        project, spool = Path(name), Path(name, "spool")
        spool.mkdir()
        for folder in project, spool:
            os.chown(folder, -1, GROUP if os.geteuid() == 0 else -1)
            folder.chmod(0o2770)
        (project / "in").write_text("x")
        brokered.set(spool=spool)
        brokered.collect()

        # All 200 are running before any ends. The second hundred end with the broker gone.
        jobs = [
            subprocess.Popen(
                [
                    *as_user(1 + n % 2),
                    "provtrace",
                    "run",
                    "-i",
                    "in",
                    "-o",
                    f"out-{n}",
                    "sh",
                    "-c",
                    f"echo; cat >out-{n}",
                ],
                cwd=project,
                env=brokered.environment,
                umask=0o077,
                text=True,
                **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            )
            for n in range(200)
        ]
        assert all(job.stdout.readline() for job in jobs)

        def finish(some):
            for job in some:
                job.stdin.close()
            for job in some:
                assert all("provtrace flush" in line for line in job.stderr)
                assert job.wait() == 0

        finish(jobs[:100])
        rabbitmq.kill()
        try:
            finish(jobs[100:])
        finally:
            rabbitmq.start()
        waiting = list(spool.glob("*.json"))
        assert len(waiting) >= 100
        assert {path.stat().st_mode & 0o777 for path in waiting} == {0o660}
        brokered.run([*as_user(1), "provtrace", "flush"], cwd=project)
        assert not list(spool.glob("*.json"))

        eventually(lambda: brokered.count(Kind.STEP) == 400)
        assert [activity["status"] for activity in brokered.activities()] == ["succeeded"] * 200
        assert len(brokered.names("downstream", project / "in")) == 200
