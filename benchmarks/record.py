"""What recording costs a job."""

import hashlib
import os
import shutil
import tracemalloc
from contextlib import chdir, closing
from functools import partial
from itertools import count
from unittest.mock import patch

from benchmarks.report import compare, seconds
from provtrace import step
from provtrace.recording.artifacts import read_versions
from provtrace.schema.files import LARGE_BYTES
from tests.program import Program
from tests.servers import RabbitMQ


def run(folder, scale):
    with RabbitMQ(folder / "rabbitmq") as rabbitmq, closing(Program(folder)) as program:
        program.set(broker=rabbitmq.url, home=folder / "home")
        program("listen", "default")
        wrapper(program)
        python_step(program, int(1000 * scale))
    hashing(folder)


def wrapper(program):
    if not shutil.which("datalad"):
        print("Wrapper: left out, since datalad and git-annex are not on the PATH.")
        return
    program.environment |= {
        f"GIT_{who}_{what}": "benchmark" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    program.shell("datalad create dataset; cd dataset; echo x >in; datalad save")
    numbers = count()

    def milliseconds(*prefix):
        out = f"out-{next(numbers)}"
        command = [*prefix, "run", "-i", "in", "-o", out, "--", "cp", "in", out]
        elapsed = seconds(partial(program.run, command, cwd=program.folder / "dataset"))
        program.shell("git clean -fq", cwd=program.folder / "dataset")
        return 1000 * elapsed

    ours, theirs = partial(milliseconds, "provtrace"), partial(milliseconds, "datalad")
    compare("Wrapper, with confirms", "ms", ours, "datalad run", theirs, rounds=15)
    assert program.queue().waiting == 2 * 15


def python_step(program, steps):
    settings = {name: value for name, value in program.environment.items() if name.startswith("PROVTRACE_")}

    def recorded():
        for n in range(steps):
            with step("fit", parameters={"n": n}):
                pass

    def synced_writes():
        for n in range(2 * steps):
            with open(program.folder / f"bare-{n}", "wb") as file:
                file.write(bytes(700))
                file.flush()
                os.fsync(file.fileno())

    with chdir(program.folder), patch.dict(os.environ, settings):
        ours, theirs = (lambda work=work: 1000 * seconds(work) / steps for work in (recorded, synced_writes))
        compare("A Python step", "ms", ours, "two synced writes", theirs)


def hashing(folder):
    path = folder / "data"
    path.write_bytes(os.urandom(LARGE_BYTES))

    def bare():
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")

    ours, theirs = (lambda work=work: 1000 * seconds(work) for work in (partial(read_versions, [path]), bare))
    compare("Hashing 256 MiB", "ms", ours, "hashlib.file_digest", theirs, rounds=9)
    tracemalloc.start()
    read_versions([path])
    print(f"  peak allocation {tracemalloc.get_traced_memory()[1] // 1024} KiB")
    tracemalloc.stop()
