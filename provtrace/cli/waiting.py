"""Mentions the messages that stay in the spool, so that their absence from an answer is no surprise."""

from collections.abc import Iterable
from pathlib import Path

from provtrace.cli.output import note
from provtrace.transport.spool import Spool


def note_waiting(spool: Spool, paths: Iterable[Path]) -> None:
    for sentence in spool.describe(paths):
        note(sentence)
