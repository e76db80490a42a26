"""Reads paths, checksums and words out of what was recorded, which may have any shape."""

import os
import re
from pathlib import Path
from typing import Any

from provtrace.questions.answers import Entity
from provtrace.schema.files import path_of


def as_it_was(recorded: object) -> str:
    """Undo `as_text`, which spells out the bytes that are not UTF-8."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda spelled: chr(int(spelled[1], 16)), str(recorded))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def absolute(value: object) -> Path | None:
    return Path(os.path.normpath(as_it_was(value))) if str(value).startswith("/") else None


def path_in(entity: Entity) -> Path | None:
    """Where the steps had it. Its URI says where it has been moved since."""
    return absolute(path_of(entity.id if entity.uri and "?" in entity.id else None) or path_of(entity.uri))


def is_folder(entity: Entity) -> bool:
    return str(entity.uri).endswith("/")


def sha256(checksum: object) -> str:
    is_known = isinstance(checksum, str) and checksum.startswith("sha256:")
    return str(checksum).removeprefix("sha256:") if is_known else ""
