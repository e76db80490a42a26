"""Rounds, medians and ratios."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median
from uuid import uuid4

ROUNDS = 5


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def compare(title, unit, ours, baseline_name, baseline, rounds=ROUNDS):
    """The two take turns, so that a busy moment of the machine falls on both."""
    pairs = [(ours(), baseline()) for _ in range(rounds)]
    ratios = [mine / theirs for mine, theirs in pairs]
    mine, theirs = (median(side) for side in zip(*pairs, strict=True))
    print(f"{title}: {mine:,.5g} {unit}; {baseline_name}: {theirs:,.5g}")
    print(f"  ratio {median(ratios):.2f} (from {min(ratios):.2f} to {max(ratios):.2f})", flush=True)
    return mine


def beside_mlmd(title, ours, folder, job, size, rounds=ROUNDS, source=None):
    """Speeds, so a ratio above one is a lead. `ours` gives seconds."""
    if not (python := os.environ.get("MLMD_PYTHON")):
        print(f"{title}: {size / ours():,.0f} a second. Set MLMD_PYTHON to compare it with ML Metadata.")
        return

    def theirs():
        command = [
            python,
            Path(__file__).with_name("mlmd.py"),
            folder / f"{uuid4()}.db",
            job,
            source or str(size),
        ]
        return size / float(subprocess.run(command, capture_output=True, check=True).stdout)

    compare(title, "a second", lambda: size / ours(), "ML Metadata", theirs, rounds)
