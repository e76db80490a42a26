"""Sends on what waits in the spool."""

from collections.abc import Iterable
from pathlib import Path

from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.transport.publisher import Publisher
from provtrace.transport.spool import Spool

_BATCH_SIZE = 500


def flush(spool: Spool, paths: Iterable[Path], publisher: Publisher) -> dict[Path, str]:
    """A file leaves only after its confirm. Returns those that stay, each with the reason."""
    staying: dict[Path, str] = {}
    for entries in spool.read(paths, _BATCH_SIZE):
        staying |= {path: item.reason for path, item in entries if isinstance(item, Unreadable)}
        envelopes = {path: item for path, item in entries if isinstance(item, Envelope)}
        refusals = dict(zip(envelopes, publisher.send(list(envelopes.values())), strict=True))
        staying |= {path: reason for path, reason in refusals.items() if reason}
        spool.discard(path for path, reason in refusals.items() if not reason)
    return staying
