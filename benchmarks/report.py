"""Rounds, medians and ratios."""

import time
from statistics import median

ROUNDS = 3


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
