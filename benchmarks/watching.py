"""What watching costs a job."""

import shutil
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count

from benchmarks.report import compare, seconds
from provtrace.recording import preload
from provtrace.recording.watch.events import Log
from tests.program import Program

OPENS = "for n in range({}): open({}).close()"
JOBS = {
    "computing": "sum(n * n for n in range(40_000_000))",
    "import numpy": "import numpy",
    "10,000 opens of one file": OPENS.format(10_000, "'many/0'"),
    "10,000 opens of as many files": OPENS.format(10_000, "f'many/{n}'"),
}


def run(folder, scale):
    (project := folder / "project/many").mkdir(parents=True)
    with closing(Program(project.parent)) as program:
        program.set(home=folder / "home")
        program.environment["OPENBLAS_NUM_THREADS"] = "1"
        beside_roar(program, folder / "repository")
        files = max(int(200_000 * scale), 10_000)
        for n in range(files):
            (project / str(n)).write_text(str(n))
        for name, script in JOBS.items():
            overhead(program, folder, name, [sys.executable, "-c", script])
        many_files(program, folder, files)


def beside_roar(program, repository):
    if not shutil.which("roar"):
        print("Wrapping cp: left out, since roar is not on the PATH.")
        return
    repository.mkdir()
    identity = {
        f"GIT_{who}_{what}": "benchmark" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    inside = {"cwd": repository, "env": program.environment | identity | {"DO_NOT_TRACK": "1"}}
    setup = "git init; echo x >in; echo 'out-*' >.gitignore; roar init -y; roar tracer use preload"
    program.shell(f"{setup}; git add .; git commit -m all", **inside)
    numbers = count()

    def milliseconds(*prefix):
        return 1000 * seconds(partial(program.run, [*prefix, "cp", "in", f"out-{next(numbers)}"], **inside))

    ours, theirs = partial(milliseconds, "provtrace", "run"), partial(milliseconds, "roar", "run")
    compare("Wrapping cp", "ms", ours, "roar run", theirs, rounds=15)


def overhead(program, folder, name, job, rounds=21):
    def milliseconds(command, **options):
        return 1000 * seconds(partial(program.run, command, **options))

    def preloaded():
        log = Log.create(folder / f"log-{time.time_ns()}")
        return milliseconds(job, env=preload.watching(program.environment, log.folder, job[0]))

    compare(f"The job itself, {name}", "ms", preloaded, "bare", partial(milliseconds, job), rounds)
    watched, unwatched = (
        partial(milliseconds, ["provtrace", "run", *flag, *job]) for flag in ([], ["--no-watch"])
    )
    compare(f"With its record, {name}", "ms", watched, "--no-watch", unwatched, rounds)


def many_files(program, folder, most):
    for files in (most // 10, most):
        program.set(home=folder / f"home-{files}")
        script = OPENS.format(files, "f'many/{n}'") + "\nopen('result', 'w').write(str(n))"
        job = ["time", "--format=%e s, %M KiB", "provtrace", "run", sys.executable, "-c", script]
        cost = program.run(job).stderr.strip()
        found = program("upstream", "result").stdout.partition("\n")[0]
        print(f"Opening {files:,} files: {cost}. {found}", flush=True)
