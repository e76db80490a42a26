"""A workflow's steps and files, as its tool tells of them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec

from provtrace.schema import lenient_json
from provtrace.schema.nodes import Status, encode
from provtrace.schema.times import Time

Json = dict[str, Any]

_OBJECT = msgspec.json.Decoder(Json)


@dataclass(unsafe_hash=True, slots=True)
class Mention:
    """What a record says of a file or folder. Two mentions with one place and one tag mean the same file."""

    place: Path | str
    """A path, or else the id of what is no local file."""
    tag: str = ""
    """Ends its id if it cannot be identified, as `md5=...` does."""
    digest: str | None = field(default=None, compare=False)
    size: int | None = field(default=None, compare=False)
    since: Time | None = field(default=None, compare=False)
    """What is on disk is that file if it has not changed since then."""
    proof: Callable[[Path], bool] | None = field(default=None, compare=False)
    """Another test by which what is on disk can be shown to be that file."""
    copy: Path | None = field(default=None, compare=False)
    """Where the tool may keep its content."""
    members: "list[Mention] | None" = field(default=None, compare=False)
    """The files of a folder, if the record lists them."""
    told: Json = field(default_factory=dict, compare=False)
    """More fields of its entity."""

    def __post_init__(self) -> None:
        if isinstance(self.place, Path) and "\0" in str(self.place):  # no file has such a name
            self.place = self.place.as_uri()

    @classmethod
    def by_digest(
        cls, path: Path, digest: str, size: int | None = None, copy: Path | None = None
    ) -> "Mention":
        return cls(path, digest.replace(":", "="), digest, size, copy=copy)

    @classmethod
    def of(cls, entity: Json) -> "Mention":
        return cls(entity["id"], told=entity)


@dataclass(slots=True)
class Step:
    id: str
    name: str
    inputs: list[Mention] = field(default_factory=list)
    outputs: list[Mention] = field(default_factory=list)
    setups: list[Mention] = field(default_factory=list)
    start: Time | None = None
    end: Time | None = None
    status: Status | None = "succeeded"
    parameters: Json = field(default_factory=dict)
    results: Json = field(default_factory=dict)
    attributes: Json = field(default_factory=dict)
    parent: str | None = None
    """The id of the step that this is part of."""
    software: str | None = None
    """Such as "Snakemake 9.27"."""
    person: Json | None = None
    sources: dict[Mention, list[Mention]] = field(default_factory=dict)
    """For an output that derives from only some of the inputs, those."""
    gaps: list[str] = field(default_factory=list)
    """Why it may have read more than its inputs."""
    may_recur: bool = False
    """Its id does not tell it from a later run of the same."""
    uid: str | None = None
    """That of the activity which it was exported from."""

    def mentions(self) -> Iterator[Mention]:
        yield from (*self.inputs, *self.setups, *self.outputs)


def step_id(name: str, *identity: object) -> str:
    return f"{name}-{blake2b(encode(identity).encode(), digest_size=8).hexdigest()}"


def json_object(text: bytes) -> Json:
    return lenient_json.decode(text, _OBJECT)


def modified(status: os.stat_result) -> Time:
    return status.st_mtime_ns // 1000


def has_mtime(status: os.stat_result, time: Time) -> bool:
    """As exactly as both are known. Archives keep whole seconds, and some tools milliseconds."""
    ours = modified(status)
    grain = next((grain for grain in (10**6, 10**3) if not (ours % grain and time % grain)), 1)
    return abs(ours - time) <= 1 or ours // grain == time // grain
