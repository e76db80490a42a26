"""Telling of the messages that stay in the spool, so that their absence from an answer is no surprise."""

from collections.abc import Iterable
from pathlib import Path

from provtrace.cli.output import counted, note
from provtrace.transport.spool import Spool


def note_waiting(spool: Spool, paths: Iterable[Path]) -> None:
    for store, count in spool.count_by_store(paths).items():
        fate = f"for {store}. Pass that as --store." if store else "not yet sent. See: provtrace flush"
        note(f"The spool holds {counted(count, 'message')} {fate}")
