"""Works out which declared outputs a step really wrote.

An untouched file does not count, nor does one that a call inside the step has recorded.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from provtrace.recording import artifacts
from provtrace.recording.artifacts import Artifact, Snapshot
from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps
from provtrace.schema.files import file_version
from provtrace.schema.masking import Exempt
from provtrace.schema.times import now

_CLOCK_TICK_NS = 10**7  # files are stamped by a coarser clock than ours


class Outputs:
    def __init__(self, activity: str, receipts: Receipts, leaving_out: Iterable[Path]) -> None:
        self._activity, self._receipts, self._leaving_out = activity, receipts, leaving_out
        self._began_ns = time.time_ns()
        self._expected: list[tuple[Slot, Snapshot]] = []

    def expect(self, slot: Slot, late: bool = False, reported: bool = False) -> None:
        """Note an output's present state, to compare with after the step.

        A `late` output is declared while the step runs, so it may have been written already. A `reported` one
        comes from `$PROVTRACE_REPORT`, and counts as written.
        """
        there = [] if reported else self._files(slot)
        self._expected.append((slot, Snapshot(path for path in there if not (late and self._is_new(path)))))

    def missing_folders(self) -> dict[str, list[str]]:
        """The attribute that lists the output folders that do not exist yet, and that the step must make."""
        patterns = (
            pattern for slot, _ in self._expected for pattern in slot.patterns if "://" not in pattern
        )
        folders = {folder for pattern in patterns for folder in Path(pattern).resolve().parents}
        missing = sorted(str(f) for f in folders if not os.path.exists(f) and os.path.exists(f.parent))
        return {"newFolders": missing} if missing else {}

    def written(self, exempt: Exempt, gaps: Gaps, may_be_own: Callable[[Path], bool]) -> list[Artifact]:
        """Return the outputs that this step wrote. Of a glob or a folder, a neighbour may have written some."""
        self._expected = [(slot.reread(), before) for slot, before in self._expected]
        found, ours = [], set[Path]()
        for slot, before in self._expected:
            named = {str(Path(path)) for path in slot.named_paths()}
            found += (members := artifacts.find(slot, self._leaving_out))
            changed = before.written(path for member in members for path in member.files)
            ours |= {path for path in changed if str(path) in named or may_be_own(path)}
        claimed = {
            path for path, stamp in artifacts.stamps(ours).items() if self._by_a_callee(path, stamp.mtime_ns)
        }
        return artifacts.read(found, exempt, gaps, only=ours - claimed)

    def fault(self) -> str | None:
        """Say which output is missing or matches too many files, if any."""
        faults = (slot.fault(len(slot.members())) for slot, _ in self._expected)
        return next((f"The output {fault}." for fault in faults if fault), None)

    def leave_receipts(self, made: list[Artifact], callers: tuple[str, ...]) -> None:
        for artifact in made:
            version = artifact.version
            if version is None:
                self._receipts.put(artifact.id, Receipt(artifact.id, now(), artifact.kind))
                continue
            receipt = Receipt.of(version, artifact.kind, callers)
            self._receipts.put(version.uri, receipt)
            if artifact.kind and version.checksum and version.stamp.size:  # so that a copy keeps its kind
                self._receipts.put(version.checksum, receipt)

    def _files(self, slot: Slot) -> list[Path]:
        return [path for found in artifacts.find(slot, self._leaving_out) for path in found.files]

    def _is_new(self, path: Path) -> bool:
        """Whether it changed since the step began. Its ctime tells even if it was moved into place."""
        with suppress(OSError):
            stat = path.stat()
            if stat.st_ctime_ns >= self._began_ns - _CLOCK_TICK_NS:
                receipt = self._receipt(path, stat.st_mtime_ns)
                earlier = (
                    receipt and receipt.time * 1000 <= self._began_ns and receipt.id == file_version(path).id
                )
                return not earlier
        return False

    def _by_a_callee(self, path: Path, mtime_ns: int) -> bool:
        receipt = self._receipt(path, mtime_ns)
        return receipt is not None and self._activity in receipt.callers

    def _receipt(self, path: Path, mtime_ns: int) -> Receipt | None:
        """The file's receipt, if the file has not been written again since."""
        receipt = self._receipts.get(path.resolve().as_uri())
        return receipt if receipt and receipt.mtime_ns == mtime_ns else None
