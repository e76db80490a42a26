"""A file that is being imported, as readers see it."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import msgspec
from propcache import cached_property

from provtrace.errors import BadFile
from provtrace.schema import lenient_json
from provtrace.schema.imported import Records
from provtrace.settings import Settings

MAX_DOCUMENT_BYTES = 256 * 2**20
HEAD_LINES = 20

_CHUNK_BYTES = 2**20
_JSON_LIST = re.compile(rb"\s*\[\s*\{")


class Context(NamedTuple):
    """What the reader of a workflow tool's record needs besides its bytes."""

    path: Path | None = None
    """None for a pipe. If it is a folder, the source has no bytes."""
    records: Records | None = None
    """None if no store can be asked."""
    progress: Callable[[str, int, int | None], object] = lambda work, done, total: None


class Source:
    """A file, a pipe or a record that is a folder. Any reader may look at it, and one may stream its `lines`."""

    def __init__(
        self, file: IO[bytes], name: str, settings: Settings, context: Context | None = None
    ) -> None:
        self.path, self.records, self.progress = context or Context()
        self.name = name
        """As the user gave it, or `-` for standard input."""
        self.suffix = PurePath(name).suffix.lower()
        self.settings = settings
        self._file = file
        self._taken = b"".join(islice(self._raw_lines(file), HEAD_LINES))
        self.head = list(islice(self._split_lines(io.BytesIO(self._taken)), HEAD_LINES))
        """The first 20 lines, with their line ends."""

    def lines(self) -> Iterator[tuple[str, bytes]]:
        """Stream the lines that are not blank, each with its place, such as `runs.csv:12`. Call it once."""
        lines = (line for part in (io.BytesIO(self._taken), self._file) for line in self._split_lines(part))
        return ((f"{self.name}:{number}", line) for number, line in enumerate(lines, 1) if line.strip())

    @cached_property
    def content(self) -> bytes:
        """The whole file, byte for byte. One of over 256 MiB is refused."""
        parts, size = [self._taken], len(self._taken)
        # Each part ends with a line, so that `lines` can carry on from there if the file is too large.
        while size <= MAX_DOCUMENT_BYTES and (part := self._file.read(_CHUNK_BYTES)):
            parts.append(part + self._file.readline(MAX_DOCUMENT_BYTES))
            size += len(parts[-1])
        self._taken = b"".join(parts)
        self._check_size(size)
        return self._taken

    @cached_property
    def document(self) -> bytes:
        """The whole file, without a byte-order mark or white space at either end."""
        return self.content.removeprefix(codecs.BOM_UTF8).strip()

    @property
    def starts_json_list(self) -> bool:
        return bool(_JSON_LIST.match(b"".join(self.head)))

    @property
    def json_keys(self) -> set[str]:
        """The keys at the top of a JSON object. Any other file has none."""
        return set(self._json) if isinstance(self._json, dict) else set()

    @property
    def json_items(self) -> list[bytes]:
        """The text of each item of a JSON list. An object is one item, and any other file has none."""
        if isinstance(self._json, list):
            return [bytes(item) for item in self._json]
        return [self.document] if isinstance(self._json, dict) else []

    @property
    def json_error(self) -> str | None:
        """Why a file that starts like JSON is not JSON."""
        return self._json if isinstance(self._json, str) else None

    @cached_property
    def _json(self) -> dict[str, msgspec.Raw] | list[msgspec.Raw] | str | None:
        if not self.document.startswith((b"{", b"[")):
            return None
        try:
            return lenient_json.decode(self.document, _JSON_OUTLINE)
        except (ValueError, RecursionError) as error:
            return str(error)

    def _split_lines(self, file: IO[bytes]) -> Iterator[bytes]:
        for line in self._raw_lines(file):
            yield from line.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)

    def _raw_lines(self, file: IO[bytes]) -> Iterator[bytes]:
        while line := file.readline(MAX_DOCUMENT_BYTES + 1):
            self._check_size(len(line))
            yield line

    def _check_size(self, size: int) -> None:
        if size > MAX_DOCUMENT_BYTES:
            raise BadFile(
                f"{self.name}: a document or line may have {MAX_DOCUMENT_BYTES >> 20} MiB. Split it."
            )


_JSON_OUTLINE: msgspec.json.Decoder[dict[str, msgspec.Raw] | list[msgspec.Raw]] = msgspec.json.Decoder(
    dict[str, msgspec.Raw] | list[msgspec.Raw]
)
