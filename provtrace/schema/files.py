"""Gives a file or folder the same id in every tool. A file that is overwritten gets a new id."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote_from_bytes, unquote_to_bytes, urlsplit

LARGE_BYTES = 256 * 2**20
"""A larger file is identified by its size and modification time, so that no job waits to hash terabytes."""

_SHORTEST_DIGEST = 16

SETUP_TYPE = "provtrace:Setup"
"""The type of a setup that a step built under a name, and that is no file."""
PIPE_TYPE = "provtrace:Pipe"
"""The type of what one wrapped command passed to another through a pipe."""
CODE_ROLE = "code"
"""The role of a setup that is one of the user's own programs, scripts or modules."""
UNRECORDED_PIPE = "what was piped into it is not recorded"
"""One of the reasons in a step's attribute `notWatched`."""
RENAMED = "renamedFrom"
"""The attribute of an output that has the id under which the step found that file."""
LINK_TYPE = "provtrace:Link"
"""The type of a symbolic link by which a step reached a file."""
IDENTIFIED = "identified"
"""An attribute that is false for a file whose record does not tell which of the versions at its path it was."""
MAY_KEEP = "mayKeep"
"""An attribute that is true for an output that may hold, or be, the version before it at its path."""
VALUES_ROLE = "parameter values"
"""The role of a file of which a step took only some values. Its attribute `values` may have them all."""
DIGESTS = ("md5", "sha1")
"""The attributes that hold the checksum by which a workflow tool knew a file."""


class Stamp(NamedTuple):
    """The metadata that changes when a file is written. It omits ctime, which `chmod` and `ln` also change."""

    inode: int
    size: int
    mtime_ns: int

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls.from_status(path.stat())

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class Version(NamedTuple):
    """A file or folder in its current state. The path is absolute, with symbolic links resolved."""

    path: Path
    stamp: Stamp
    tag: str
    """The part of the id that tells versions apart, such as `sha256=...`."""
    checksum: str | None = None
    is_folder: bool = False

    @classmethod
    def of(cls, path: Path, stamp: Stamp, checksum: str | None) -> Self:
        """A file's version. With no checksum, its size and modification time tell it apart."""
        return cls(path, stamp, _tag(stamp, checksum), checksum)

    @property
    def uri(self) -> str:
        return folder_uri(self.path) if self.is_folder else self.path.as_uri()

    @property
    def id(self) -> str:
        return f"{self.uri}?{self.tag}"

    def entity(self) -> dict[str, Any]:
        """The entity as it appears in a message."""
        return _entity(self.uri, self.tag, self.path.name, self.stamp, self.checksum)


def file_entity(path: str, stamp: Stamp, checksum: str | None) -> dict[str, Any]:
    """The same as a `Version` gives, in a third of the time."""
    uri = f"file://{quote_from_bytes(os.fsencode(path))}"
    return _entity(uri, _tag(stamp, checksum), path.rpartition("/")[2], stamp, checksum)


def _tag(stamp: Stamp, checksum: str | None) -> str:
    return checksum.replace(":", "=") if checksum else f"size={stamp.size}&mtime={stamp.mtime_ns}"


def _entity(uri: str, tag: str, name: str, stamp: Stamp, checksum: str | None) -> dict[str, Any]:
    described = {"id": f"{uri}?{tag}", "uri": uri, "name": as_text(name), "size": stamp.size}
    return described | {"checksum": checksum} if checksum else described


def file_version(path: Path) -> Version:
    """Identify a file by its checksum or, if it is large or unreadable, by its size and modification time."""
    path = path.resolve()
    stamp = Stamp.of(path)
    if stamp.size <= LARGE_BYTES:
        with suppress(PermissionError), path.open("rb") as file:
            return Version.of(path, stamp, checksum(file))
    return Version.of(path, stamp, None)


def folder_version(folder: Path, members: Iterable[Path]) -> Version:
    """Identify a folder by the names, sizes and times of its files. No content is read."""
    stamps = {os.path.relpath(member, folder): Stamp.of(member) for member in members}
    listing = ascii(sorted((name, stamp.size, stamp.mtime_ns) for name, stamp in stamps.items()))
    total = Stamp(
        0, sum(s.size for s in stamps.values()), max((s.mtime_ns for s in stamps.values()), default=0)
    )
    return Version(
        folder.resolve(), total, f"listing={hashlib.sha256(listing.encode()).hexdigest()}", None, True
    )


def link_entity(link: Path) -> dict[str, Any]:
    """A symbolic link as it appears in a message. Pointing it elsewhere gives it a new id."""
    uri, target = unfollowed(link).as_uri(), os.readlink(link)
    return {
        "id": f"{uri}?link={quote_from_bytes(os.fsencode(target))}",
        "uri": uri,
        "name": as_text(link.name),
        "type": LINK_TYPE,
        "target": as_text(target),
    }


def link_target(id: str) -> str | None:
    """Where a link pointed, exactly as it was spelled, or None if the id is no link's."""
    _, mark, target = id.partition("?link=")
    return os.fsdecode(unquote_to_bytes(target)) if mark and id.startswith("file:") else None


def unfollowed(path: Path) -> Path:
    """The path with its folder resolved, so that a link there stands for itself."""
    return path.parent.resolve() / path.name


def files_in(folder: Path, leaving_out: Iterable[Path] = ()) -> list[Path]:
    """List the regular files at any depth, sorted. It skips `.git`, and does not follow links to folders."""
    skipped = set(leaving_out)
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name for name in folders if name != ".git" and Path(parent, name).resolve() not in skipped
        ]
        found += [path for name in names if os.path.isfile(path := Path(parent, name))]
    return sorted(found)


def checksum(file: Any, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def folder_uri(folder: Path) -> str:
    return folder.as_uri().removesuffix("/") + "/"


def names_content(id: str, checksum: str | None) -> bool:
    """Whether an id can stand for only one content, as those that `Version` makes do."""
    if id.startswith("file:") and "?" in id:
        return True
    digest = (checksum or "").rpartition(":")[2].lower()
    return len(digest) >= _SHORTEST_DIGEST and digest in id.lower()


def path_of(uri: str | None) -> Path | None:
    """The local path of a `file:///` URI, or None for any other URI."""
    if not uri or not uri.startswith("file:///"):
        return None
    return Path(os.fsdecode(unquote_to_bytes(urlsplit(uri).path)))


def as_text(name: str | Path) -> str:
    """Make a file name or argument valid UTF-8, by escaping the bytes that are not."""
    return str(name).encode(errors="backslashreplace").decode()


def from_here(path: Path) -> str:
    """The path as text, relative to the working folder if it is inside that."""
    with suppress(OSError, ValueError):
        path = path.relative_to(Path.cwd())
    return as_text(path)
