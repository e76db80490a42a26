"""Writing to folders that may be private, or shared by a group across hosts."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from provtrace.errors import ProvtraceError

PRIVATE = 0o600

_GROUP_FOLDER = stat.S_ISGID | stat.S_IWGRP  # no umask gives a folder the first of these


def make_private_folder(folder: Path) -> None:
    """Create whatever is missing for its owner alone. A folder that exists keeps its permissions."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def make_folder_within(root: Path, folder: Path) -> None:
    """Create what is missing below the root, open to whoever the root is open to."""
    if folder == root:
        make_private_folder(root)
    elif not folder.is_dir():
        make_folder_within(root, folder.parent)
        draft = _draft_of(folder)  # so that nobody meets it before it has its permissions
        draft.mkdir()
        try:
            draft.chmod(root.stat().st_mode & 0o2777)
            draft.rename(folder)
        except OSError:
            draft.rmdir()
            if not folder.is_dir():
                raise


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """Whoever may read its folder may read the file."""
    with replacing(path, durable, path.parent.stat().st_mode & 0o666) as file:
        file.write(content)


@contextmanager
def replacing(path: Path, durable: bool = True, mode: int | None = None) -> Iterator[IO[bytes]]:
    """The file appears whole, or not at all. With no mode, the umask decides."""
    draft = _draft_of(path)
    try:
        with _create(draft, mode) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_whole(path: Path, mode_if_new: int | None) -> Iterator[IO[bytes]]:
    """Write a user's file so that a failure never replaces a good one. A pipe or device is written as it is."""
    try:
        if path.exists() and not path.is_file() and not path.is_dir():
            with path.open("wb") as file:
                yield file
            return
        path.parent.mkdir(exist_ok=True)
        with replacing(path, mode=PRIVATE if path.exists() else mode_if_new) as file:
            if path.exists():
                _copy_permissions(path, file)
            yield file
    except OSError as error:
        raise ProvtraceError(f"Cannot write {path}: {error.strerror}.") from error


def _copy_permissions(original: Path, file: IO[bytes]) -> None:
    """Open the file to those whom the original is open to, and to no other group."""
    status = original.stat()
    try:
        os.fchown(file.fileno(), -1, status.st_gid)
        mode = status.st_mode & 0o777
    except OSError:
        mode = status.st_mode & 0o707
    _set_mode(file, mode)


def database_file(address: str) -> Path | None:
    """The real path that `sqlite:///path` or a bare path names. Other addresses have none."""
    scheme, separator, rest = address.partition("://")
    if separator and scheme != "sqlite":
        return None
    return Path(os.path.realpath(os.path.expanduser(rest if separator else address)))


def make_database_file(path: Path) -> None:
    """Create it if it is missing: private, unless its folder was made for a group to share."""
    make_private_folder(path.parent)
    is_shared = path.parent.stat().st_mode & _GROUP_FOLDER == _GROUP_FOLDER
    with suppress(FileExistsError):
        _create(path, 0o660 if is_shared else PRIVATE).close()


def _create(path: Path, mode: int | None) -> IO[bytes]:
    if mode is None:
        return path.open("xb")
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")
    _set_mode(file, mode)  # the umask may have taken some of it
    return file


def _set_mode(file: IO[bytes], mode: int) -> None:
    with suppress(OSError):  # some file systems have no modes
        os.fchmod(file.fileno(), mode)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.draft")
