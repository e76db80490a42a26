"""Turns what a user passed into a reference, with what is at that path on their disk."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from provtrace.errors import UsageError
from provtrace.graph.references import Effort, Reference, Sighting
from provtrace.questions.answers import Described
from provtrace.schema.files import (
    as_text,
    checksum,
    file_version,
    files_in,
    folder_version,
    path_of,
    unfollowed,
)

Ref = str | os.PathLike[str] | Described
"""An id, a uid, a path, or a node from an earlier answer."""

_QUICK_BYTES = 64 * 2**20
"""A file up to this size is read at once, although the text may turn out to be an id. That saves a round trip."""


def reference(ref: Ref, on_disk: bool) -> Reference:
    """Without `on_disk`, only an absolute path is a path, and it stands for what was recorded there."""
    if isinstance(ref, Described):
        return Reference(ref.key)
    if not isinstance(ref, str | os.PathLike):
        raise UsageError(f"Expected an id, a path or a node, and got a {type(ref).__name__}.")
    text, seen = os.fspath(ref), None
    with suppress(OSError, ValueError, RuntimeError):  # then it can only be an id
        path = path_of(text) or Path(text)
        if on_disk and text:
            path = path if os.path.lexists(path) else Path(os.path.expanduser(path))
            seen = replace(sight(path, Effort.NOTHING), links=_links_in(path))
        elif path.is_absolute():
            seen = Sighting(Path(os.path.normpath(path)).as_uri(), "unknown")
    return Reference(as_text(text), seen)


def look_closer(seen: Sighting) -> Sighting | None:
    with suppress(OSError):
        return replace(sight(path_of(seen.uri) or Path(), Effort(seen.effort + 1)), links=seen.links)
    return None


def sight(path: Path, effort: Effort) -> Sighting:
    path = path.resolve()
    if path.is_dir():
        if effort is Effort.NOTHING:
            return Sighting(path.as_uri(), "folder", effort)
        members = files_in(path)
        versions = [folder_version(path, members), *map(file_version, members)]
        return Sighting(path.as_uri(), "folder", ids=[each.id for each in versions])
    if not path.is_file():
        return Sighting(path.as_uri(), "nothing")
    if effort is Effort.NOTHING and path.stat().st_size > _QUICK_BYTES:
        return Sighting(path.as_uri(), "file", effort)
    version = file_version(path)
    digest = version.checksum
    if effort is Effort.CONTENT and not digest:
        with path.open("rb") as file:
            digest = checksum(file)
    return Sighting(path.as_uri(), "file", max(effort, Effort.VERSION), [version.id], digest)


def code_paths(texts: list[str]) -> dict[str, str]:
    """The path that each text would be. A prefix such as `openQCD*` is taken for a name, unless it has a folder."""
    with suppress(OSError, ValueError):
        paths = (text for text in texts if text and ("/" in text or not text.endswith("*")))
        return {text: as_text(os.path.realpath(os.path.expanduser(text))) for text in paths}
    return {}


def _links_in(path: Path) -> dict[str, str]:
    links = (each for each in (path, *path.parents) if each.is_symlink())
    return {unfollowed(link).as_uri(): as_text(path.relative_to(link)) for link in links}
