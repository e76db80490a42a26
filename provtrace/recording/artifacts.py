"""Finds the files, folders and URLs that a step reads and writes, and takes their versions."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.recording.slots import Member, Slot
from provtrace.recording.threads import for_each
from provtrace.recording.warn import Gaps, tolerated
from provtrace.schema.files import (
    LARGE_BYTES,
    Stamp,
    Version,
    as_text,
    file_version,
    files_in,
    folder_version,
)
from provtrace.schema.masking import Exempt, mask_url

_WORTH_THREADS_BYTES = 16 * 2**20
_TIMESTAMP_GRAIN_NS = 2 * 10**9


class Artifact(NamedTuple):
    """One file, folder or URL of a step, with the slot that declared it."""

    slot: Slot
    member: Member
    version: Version | None
    """None for a URL."""
    id: str
    in_folder: bool = False

    @property
    def kind(self) -> str | None:
        return None if self.in_folder else self.slot.kind

    def entity(self) -> dict[str, Any]:
        described = self.version.entity() if self.version else {"id": self.id, "uri": self.id}
        return described | ({"role": self.slot.name} if self.slot.name else {})


class Found(NamedTuple):
    """A slot's member on disk, before it is read. A pipe or a device has no files, and is never read."""

    slot: Slot
    member: Member
    files: list[Path]
    folder: Path | None


def find(slot: Slot, leaving_out: Iterable[Path]) -> list[Found]:
    found = []
    for member in slot.members():
        path = Path(member.spelling)
        if member.is_url:
            found.append(Found(slot, member, [], None))
        elif path.is_dir():
            found.append(Found(slot, member, files_in(path, leaving_out), path))
        else:
            found.append(Found(slot, member, [path] if path.is_file() else [], None))
    return found


def read(found: list[Found], exempt: Exempt, gaps: Gaps, only: set[Path] | None = None) -> list[Artifact]:
    """Take the version of each, once. With `only`, take just those files and the folders that hold them."""
    wanted = [path for item in found for path in item.files if only is None or path in only]
    versions = read_versions(wanted)
    if versions.keys() != set(wanted):
        gaps.add("a file")
    artifacts = [artifact for item in found for artifact in _artifacts(item, versions, only is None, exempt)]
    return list({artifact.id: artifact for artifact in reversed(artifacts)}.values())[::-1]


def read_versions(paths: list[Path]) -> dict[Path, Version]:
    versions: dict[Path, Version] = {}

    def read_one(path: Path) -> None:
        with tolerated(f"{path} is not recorded"):
            versions[path] = file_version(path)

    sizes = (stamp.size for stamp in stamps(paths).values() if stamp.size <= LARGE_BYTES)
    if len(paths) > 1 and sum(sizes) > _WORTH_THREADS_BYTES:
        for_each(read_one, paths)
    else:
        for path in paths:
            read_one(path)
    return versions


def stamps(paths: Iterable[Path]) -> dict[Path, Stamp]:
    found = {}
    for path in paths:
        try:
            found[path] = Stamp.of(path)
        except OSError:  # it went away since it was listed
            continue
    return found


class Snapshot:
    """The state of output files before a step writes, to tell afterwards which ones it wrote."""

    def __init__(self, paths: Iterable[Path]) -> None:
        # `command > path` has written it, even if the command prints nothing.
        self._stamps = {
            path: stamp for path, stamp in stamps(paths).items() if stamp.size or not _is_open_as(1, path)
        }
        # A file this fresh can be rewritten with no change to its timestamp, so its content is noted too.
        recent = time.time_ns() - _TIMESTAMP_GRAIN_NS
        self._fresh = read_versions([path for path, stamp in self._stamps.items() if stamp.mtime_ns > recent])

    def written(self, paths: Iterable[Path]) -> set[Path]:
        now = stamps(paths)
        changed = {path for path, stamp in now.items() if stamp != self._stamps.get(path)}
        doubtful = read_versions([path for path in now.keys() - changed if path in self._fresh])
        return changed | {path for path, version in doubtful.items() if version.id != self._fresh[path].id}


def redirections(inputs: Iterable[Artifact], outputs: Iterable[Artifact]) -> dict[str, str]:
    """Find the declared files that are the standard input and output, which the command does not show."""
    streams = {"stdin": (0, inputs), "stdout": (1, outputs)}
    return {
        name: str(artifact.version.path)
        for name, (number, declared) in streams.items()
        for artifact in declared
        if artifact.version and _is_open_as(number, artifact.version.path)
    }


def _is_open_as(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _artifacts(
    found: Found, versions: dict[Path, Version], whole: bool, exempt: Exempt
) -> Iterator[Artifact]:
    slot, member, files, folder = found
    readable = [(path, versions[path]) for path in files if path in versions]
    if member.is_url:
        yield Artifact(slot, member, None, mask_url(as_text(member.spelling), exempt))
    elif folder is None:
        yield from (Artifact(slot, member, version, version.id) for _, version in readable)
    else:
        if readable or whole or not files:
            with tolerated(f"{folder} is not recorded"):
                listing = folder_version(folder, files)
                yield Artifact(slot, member, listing, listing.id)
        yield from (
            Artifact(slot, Member(str(path)), version, version.id, True) for path, version in readable
        )
