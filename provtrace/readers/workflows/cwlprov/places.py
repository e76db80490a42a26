"""Finds where the files of a run came from and went to. The trace has only their names and contents."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from provtrace.readers.workflows.cwlprov.log import Log
from provtrace.readers.workflows.cwlprov.trace import File
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.steps import Mention


class Places:
    def __init__(self, bag: Path, log: Log, digests: Digests, finals: list[File], of_jobs: set[str]) -> None:
        """`finals` are the files among the workflow's outputs, and `of_jobs` the ids of those that jobs made."""
        self._bag, self._log, self._digests = bag, log, digests
        self._finals = {file.id: file for file in finals}
        self._namesakes = Counter(file.name for file in self._finals.values())
        self._renamed = {file.sha1: file for file in self._finals.values() if file.id not in of_jobs}
        self._taken: set[Path] = set()

    def source(self, file: File, has_namesakes: bool) -> list[Mention]:
        """Failing its own path, the research object's copy stands for it, and is matched by its content."""
        logged = [*dict.fromkeys(self._log.inputs.get(file.name.name, ()))]
        if has_namesakes or logged[1:] or file.name.parent.name:
            logged = [path for path in logged if self._holds(path, file)]
        return [self._at(path, file, file.name.name) for path in logged or [self._copy(file)]]

    def product(self, file: File) -> Mention:
        """A file may have a new id, and a new name, by the time that the workflow puts it out."""
        final = self._finals.get(file.id) or self._renamed.pop(file.sha1, None)
        if final and (path := self._output_path(final)):
            return self._at(path, file, path.name)
        copy = self._copy(file)
        told = {"name": file.name.name, "checksum": f"sha1:{file.sha1}"}
        with suppress(OSError):
            told = told | {"checksum": self._digests.of(copy, "sha256"), "sha1": file.sha1}
        id = file.id.replace("id:", "urn:uuid:")
        return Mention(id, told=told | ({"uri": f"{copy.as_uri()}#{id}"} if final else {}))

    def _output_path(self, file: File) -> Path | None:
        """cwltool numbers the outputs that share a name."""
        starts = filter(None, (self._log.directory, self._bag.parent))
        folders = [
            start / name
            for start in starts
            for name in self._log.output_folders
            if os.path.isdir(start / name)
        ]
        names = [str(file.name), *(f"{file.name}_{n}" for n in range(2, self._namesakes[file.name] + 1))]
        paths = (folder / name for folder in folders for name in names)
        if path := next(
            (each for each in paths if each not in self._taken and self._holds(each, file)), None
        ):
            self._taken.add(path)
            return path
        return folders[0] / file.name if self._log.directory and len({*folders}) == len(names) == 1 else None

    def _at(self, path: Path, file: File, name: str) -> Mention:
        mention = Mention.by_digest(path, f"sha1:{file.sha1}", copy=self._copy(file))
        mention.told = {"name": name}
        return mention

    def _holds(self, path: Path, file: File) -> bool:
        with suppress(OSError):
            return path.is_file() and self._digests.of(path, "sha1") == f"sha1:{file.sha1}"
        return False

    def _copy(self, file: File) -> Path:
        return self._bag / "data" / file.sha1[:2] / file.sha1
