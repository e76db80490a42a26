"""Checksums large files: each once, several at a time, and only after the step is recorded."""

import sys

from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.threads import for_each
from provtrace.recording.warn import tolerated
from provtrace.schema.files import Stamp, Version, as_text, checksum
from provtrace.schema.times import now


def checksums(versions: list[Version], receipts: Receipts) -> dict[str, str]:
    """Return the checksums by id, leaving out any file that has changed since its version was taken."""
    known = {v.id: receipt.checksum for v in versions if (receipt := receipts.get(v.id)) and receipt.checksum}
    if unknown := [version for version in versions if version.id not in known]:
        for id, digest in _read(unknown).items():
            known[id] = digest
            with tolerated("a checksum will be worked out again next time"):
                receipts.put(id, Receipt(id, now(), checksum=digest))
    return known


def _read(versions: list[Version]) -> dict[str, str]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    progress = Progress(
        console=Console(stderr=True),
        transient=True,
        disable=not on_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    digests = {}

    def read_one(version: Version) -> None:
        with tolerated(f"{version.path} has no checksum"):
            if Stamp.of(version.path) == version.stamp:
                title = f"Checksum of {escape(repr(as_text(version.path.name)))}"
                with version.path.open("rb") as file:
                    digest = checksum(progress.wrap_file(file, version.stamp.size, description=title))
                if Stamp.of(version.path) == version.stamp:
                    digests[version.id] = digest

    with progress:
        for_each(read_one, versions)
    return digests
