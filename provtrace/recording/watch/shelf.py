"""A mapping that moves to a temporary file as it grows, so that a job may open any number of files."""

import os
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

V = TypeVar("V")

_IN_MEMORY = 20_000


class Shelf(Generic[V]):
    """Values must not be changed in place. A small shelf keeps its order, and a large one is sorted by key."""

    def __init__(self) -> None:
        self._recent: dict[str, V | None] = {}
        self._file: _File | None = None

    def get(self, key: str) -> V | None:
        return self._recent.get(key) if self._file is None or key in self._recent else self._file.get(key)

    def put(self, key: str, value: V | None) -> None:
        """None removes the key."""
        self._recent[key] = value
        if len(self._recent) >= _IN_MEMORY:
            self._file = self._file or _File()
            self._move_out(self._file)

    def items(self, prefix: str = "") -> Iterator[tuple[str, V]]:
        if self._file:
            self._move_out(self._file)
            return self._file.items(prefix)
        return iter([(k, v) for k, v in self._recent.items() if v is not None and k.startswith(prefix)])

    def __iter__(self) -> Iterator[V]:
        return (value for _, value in self.items())

    def _move_out(self, file: "_File") -> None:
        file.update(self._recent)
        self._recent = {}


class _File:
    def __init__(self) -> None:
        import pickle  # few jobs need these
        import sqlite3

        self._dump, self._load = pickle.dumps, pickle.loads
        self._db = sqlite3.connect(
            "", check_same_thread=False
        )  # a private file, which is deleted as it closes
        self._db.execute("CREATE TABLE shelf (key BLOB PRIMARY KEY, value BLOB)")

    def get(self, key: str) -> Any:
        row = self._db.execute("SELECT value FROM shelf WHERE key = ?", [os.fsencode(key)]).fetchone()
        return row and self._load(row[0])

    def update(self, values: dict[str, Any]) -> None:
        rows = sorted((os.fsencode(key), self._dump(value)) for key, value in values.items())
        with self._db:
            self._db.executemany("REPLACE INTO shelf VALUES (?, ?)", rows)

    def items(self, prefix: str) -> Iterator[tuple[str, Any]]:
        low = os.fsencode(prefix)
        query = "SELECT key, value FROM shelf WHERE key BETWEEN ? AND ? ORDER BY key"
        for key, pickled in self._db.execute(query, [low, low + b"\xff" * 4096]):
            if (value := self._load(pickled)) is not None:
                yield os.fsdecode(key), value
