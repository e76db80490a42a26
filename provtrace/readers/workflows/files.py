"""Gives a file that a workflow tool mentions the id that a wrapped job would give it.

That takes its content. If neither the disk nor the tool's own copy can be shown to hold that, the file is recorded
as unidentified, and `graph.unidentified` links it with what else has been at its path.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.steps import Json, Mention, modified
from provtrace.schema.files import (
    DIGESTS,
    IDENTIFIED,
    LARGE_BYTES,
    Stamp,
    as_text,
    file_entity,
    files_in,
    folder_uri,
    folder_version,
    link_entity,
    unfollowed,
)
from provtrace.schema.times import Time

_BOOKKEEPING = ".snakemake_timestamp"


class Files:
    def __init__(self, digests: Digests) -> None:
        self.digests = digests
        self._known: dict[Mention, list[Json]] = {}
        self._real_folder, self.uris = cache(os.path.realpath), cache(self._uris)

    def entities(self, mentions: Iterable[Mention]) -> dict[str, Json]:
        """By their ids. A folder stands for itself and its files, and a link for itself and its target."""
        for mention in (mentions := list(mentions)):
            if mention not in self._known:
                self._known[mention] = self._identify(mention)
        return {each["id"]: each | mention.told for mention in mentions for each in self._known[mention]}

    def is_identified(self, mention: Mention) -> bool:
        return all(map(is_identified, self.entities([mention]).values()))

    def is_on_disk(self, mention: Mention) -> bool:
        if mention.members is not None:
            return all(map(self.is_on_disk, mention.members))
        with suppress(OSError):
            return isinstance(mention.place, Path) and self._is_shown(mention, mention.place)
        return False

    def adopt(self, mentions: Iterable[Mention], recorded: list[Json]) -> None:
        """Take the mentions to mean those of the recorded entities that are at their paths."""
        at_uri = defaultdict(list)
        for entity in recorded:
            at_uri[entity.get("uri") or ""].append(entity)
        for mention in mentions:
            found = [entity for uri in self.uris(mention) for entity in at_uri.get(uri, ())]
            for folder in [uri for entity in found if (uri := entity["uri"]).endswith("/")][:1]:
                found = [entity for uri in at_uri if uri.startswith(folder) for entity in at_uri[uri]]
            if found:
                self._known[mention] = found

    def _uris(self, mention: Mention) -> list[str]:
        """Those at which it may be recorded."""
        if not isinstance(path := mention.place, Path):
            return [uri] if (uri := mention.told.get("uri")) else []
        uri = Path(self._real(path)).as_uri()
        uris = [uri, f"{uri}/"] if mention.members is not None or os.path.isdir(path) else [uri]
        uris += [unfollowed(path).as_uri()] if os.path.islink(path) else []
        return uris + [uri for member in mention.members or () for uri in self.uris(member)]

    def _identify(self, mention: Mention) -> list[Json]:
        if not isinstance(path := mention.place, Path):
            return [{"id": path}]
        with suppress(OSError):  # then it is not there, or cannot be read
            if mention.members is not None or path.is_dir():
                return self._folder(mention, path)
            if mention.copy and path.is_symlink() and path.samefile(mention.copy):
                return _link(path)  # its target in the tool's cache stands for every file with that content
            if self._is_shown(mention, path):
                return [self._file(mention, path, path), *_link(path)]
        with suppress(OSError):
            if (
                (copy := mention.copy)
                and copy.stat().st_size <= LARGE_BYTES
                and self._is_shown(mention, copy)
            ):
                return [self._file(mention, path, copy)]
        is_known = str(mention.digest).startswith("sha256:") and (mention.size or 0) <= LARGE_BYTES
        described = self._as_told(mention, Path(self._real(path)).as_uri())
        return [described if is_known else described | {IDENTIFIED: False}]

    def _is_shown(self, mention: Mention, path: Path) -> bool:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            if mention.size not in (None, status.st_size):
                return False
            if mention.digest:
                return self.digests.of(path, mention.digest.partition(":")[0]) == mention.digest
            if _is_older(mention.since, status, path.lstat()):
                return True
        elif not stat.S_ISDIR(status.st_mode):
            return False
        return bool(mention.proof and mention.proof(path))

    def _file(self, mention: Mention, path: Path, content: Path) -> Json:
        stamp = Stamp.of(content)
        checksum = self.digests.of(content, "sha256") if stamp.size <= LARGE_BYTES else None
        entity = file_entity(self._real(path), stamp, checksum)
        algorithm, _, digest = (mention.digest or "").partition(":")
        if digest and not checksum:  # a large file has been read for the tool's digest
            entity["checksum"] = self.digests.of(content, "sha256")
        return entity | ({algorithm: digest} if algorithm in DIGESTS else {})

    def _folder(self, mention: Mention, folder: Path) -> list[Json]:
        there, members = files_in(folder), mention.members
        if members is None:
            members = [Mention(path, proof=bool) for path in self._still_there(mention, folder, there)]
            is_known = len(members) == len(there) and (
                _is_older(mention.since, *(os.stat(each) for each, _, _ in os.walk(folder)))
                or self._is_shown(mention, folder)
            )
        else:
            is_known = True
        files = [entity for member in members for entity in self._identify(member)]
        files = [entity for entity in files if entity["name"] != _BOOKKEEPING]
        if (
            is_known
            and {member.place for member in members} == set(there)
            and all(map(self.is_on_disk, members))
        ):
            return [folder_version(folder, there).entity(), *_link(folder), *files]
        whole = self._as_told(Mention(folder, mention.tag), folder_uri(Path(self._real(folder))))
        return [whole if is_known else whole | {IDENTIFIED: False}, *files]

    def _still_there(self, mention: Mention, folder: Path, files: list[Path]) -> list[Path]:
        """The files of a folder that are as they were. If the folder is, they may have been moved with it."""
        if not self._is_shown(mention, folder):
            return [path for path in files if _is_older(mention.since, path.stat(), path.lstat())]
        return [path for path in files if mention.since is None or modified(path.stat()) <= mention.since]

    def _as_told(self, mention: Mention, uri: str) -> Json:
        name = as_text(Path(mention.place).name)
        told = {"uri": uri, "name": name, "size": mention.size, "checksum": mention.digest}
        return {"id": f"{uri}?{mention.tag}"} | {
            key: value for key, value in told.items() if value is not None
        }

    def _real(self, path: Path) -> str:
        if os.path.islink(path) or path.name in ("", ".."):
            return os.path.realpath(path)
        return os.path.join(self._real_folder(os.path.dirname(path)), path.name)


def is_identified(entity: Json) -> bool:
    return entity.get(IDENTIFIED) is not False


def _is_older(time: Time | None, *statuses: os.stat_result) -> bool:
    """By the time of the last change, which unlike the modification time cannot be set, as `cp -p` and `mv` do."""
    return time is not None and all(status.st_ctime_ns // 1000 <= time for status in statuses)


def _link(path: Path) -> list[Json]:
    return [link_entity(path)] if path.is_symlink() else []
