"""Parses declared inputs and outputs, `[NAME][:KIND][+|*]=PATH,GLOB,...`, and expands them to files."""

import glob
import os
import re
from typing import Literal, NamedTuple, Self

from provtrace.errors import Refused

Arity = Literal["1", "+", "*"]

_DECLARATION = re.compile(
    r"(?P<name>[A-Za-z_][\w-]*)?(?::(?P<kind>[\w.:-]*))?(?P<arity>[+*])?=(?P<paths>.*)", re.DOTALL
)
_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_WILDCARDS = re.compile(r"(\*+/?|\?|\[[^\]]+\])")


class Member(NamedTuple):
    """One path or URL that a slot expands to."""

    spelling: str
    """As the command would name it."""
    variable_part: str | None = None
    """What a glob's wildcards matched."""

    @property
    def is_url(self) -> bool:
        return _URL.match(self.spelling) is not None


class Slot(NamedTuple):
    """One declared input or output, such as the value of an `-i` option."""

    patterns: tuple[str, ...]
    name: str | None = None
    kind: str | None = None
    arity: Arity | None = None
    """None is exactly one for a single path, and one or more for a list or a glob."""
    text: str | None = None
    """What it was parsed from."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a declaration. Text that names existing files is taken literally, whatever its punctuation."""
        declared = None if _expand(text) else _DECLARATION.fullmatch(text)
        if declared is None:
            return cls(_split(text), text=text)
        if declared["kind"] == "":
            raise Refused(f"{text!r}: the kind after the colon is empty.")
        arity: Arity = declared["arity"] or "1"  # type: ignore[assignment]
        return cls(_split(declared["paths"]), declared["name"], declared["kind"], arity, text)

    def reread(self) -> Self:
        """Parse the text again after the step, since an output that now exists may have a comma in its name."""
        return self.parse(self.text) if self.text else self

    @property
    def is_plural(self) -> bool:
        return (
            self.arity in ("+", "*")
            if self.arity
            else len(self.patterns) > 1 or any(map(_is_glob, self.patterns))
        )

    def members(self) -> list[Member]:
        """Expand the patterns to the paths that exist and the URLs, in order and each once."""
        unique: dict[str, Member] = {}
        for member in (member for pattern in self.patterns for member in _expand(pattern)):
            unique.setdefault(member.spelling if member.is_url else os.path.realpath(member.spelling), member)
        return list(unique.values())

    def named_paths(self) -> list[str]:
        """The patterns that are not globs, whether or not they exist yet."""
        return [pattern for pattern in self.patterns if not _is_glob(pattern)]

    def fault(self, found: int) -> str | None:
        """Say what is wrong with finding this many members, or return None if nothing is."""
        title = f"{self.name}={','.join(self.patterns)}" if self.name else ",".join(self.patterns)
        if self.arity != "*":
            if missing := [path for path in self.named_paths() if not _expand(path)]:
                return f"{missing[0]!r} does not exist"
            if not found:
                return f"{title!r} matches nothing" if self.patterns else f"{title!r} is empty"
        if found > 1 and not self.is_plural:
            return f"{title!r} is exactly one, but matches {found}. Write += for one or more"
        return None


def _split(text: str) -> tuple[str, ...]:
    if _URL.match(text) or _expand(text):
        return (text,)
    parts = [part.replace("\\,", ",") for part in re.split(r"(?<!\\),", text)]
    patterns: list[str] = []
    while parts:  # a real name may hold commas of its own
        length = next(
            (n for n in range(min(len(parts), 8), 1, -1) if os.path.lexists(",".join(parts[:n]))), 1
        )
        patterns.append(",".join(parts[:length]))
        del parts[:length]
    return tuple(filter(None, patterns))


def _is_glob(pattern: str) -> bool:
    return bool(_WILDCARDS.search(pattern)) and not (_URL.match(pattern) or os.path.lexists(pattern))


def _expand(pattern: str) -> list[Member]:
    if not _is_glob(pattern):
        return [Member(pattern)] if _URL.match(pattern) or os.path.exists(pattern) else []
    fixed = _WILDCARDS.split(pattern)[::2]
    matches = (path for path in glob.glob(pattern, recursive=True) if os.path.exists(path))
    return [
        Member(path, path.removeprefix(fixed[0]).removesuffix(fixed[-1]))
        for path in sorted(matches, key=_natural)
    ]


def _natural(path: str) -> list[str | int]:
    """A sort key that puts shard-2 before shard-10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", path))]
