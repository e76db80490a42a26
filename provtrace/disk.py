"""Writing to folders that may be private, or shared by a group across hosts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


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
    with replacing(path, durable) as file:
        os.fchmod(file.fileno(), path.parent.stat().st_mode & 0o666)
        file.write(content)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """The file appears whole, or not at all."""
    draft = _draft_of(path)
    try:
        with draft.open("xb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.draft")
