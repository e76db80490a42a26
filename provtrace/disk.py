"""Writing to folders that may be private, or shared by a group across hosts."""

import os
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    """Create whatever is missing for its owner alone. A folder that exists keeps its permissions."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, and whoever may read its folder may read it."""
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("xb") as file:
            draft.chmod(path.parent.stat().st_mode & 0o666)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
