"""A recipe as a shell script that makes the result again, below the folder that it is run in.

Everything that was recorded enters the script through `_quote`.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from provtrace.questions.answers import Entity, Report
from provtrace.questions.recipe import Recipe, RecipeStep
from provtrace.schema.files import path_of

_PRELUDE = """\
#!/bin/sh
# Makes a recorded result again. Read it, then run it in an empty folder.
set -eu
here=$PWD
export PROVTRACE_REPORT=/dev/null

say() { printf '%s\\n' "$1" | LC_ALL=C tr -c '[:print:]\\n' '[?*]'; }
fail() { say "$1" >&2; exit 1; }
check() { [ -z "$2" ] || [ "$(sha256sum <"$1" | cut -c1-64)" = "$2" ] || fail "$1 is not as recorded."; }
bring() { mkdir -p "$(dirname "$2")"; [ -e "$2" ] || cp -p "$1" "$2"; check "$2" "$3"; }
copy() { mkdir -p "$(dirname "$2")"; cp "$1" "$2"; }
"""
_PLAIN_HERE = (
    """case $here in *[!A-Za-z0-9_./-]*) fail "Run this in a folder whose path needs no quoting." ;; esac"""
)


class Script(Report):
    """A shell script that makes a result again."""

    text: str
    obstacles: list[str]
    """Why it stops at its first line until it is edited."""

    def __str__(self) -> str:
        return self.text


def script_for(recipe: Recipe) -> Script:
    """Write the script for a recipe with whole steps."""
    return Script("\n".join(_Script(recipe).lines()) + "\n", obstacles(recipe), remarks=recipe.remarks)


def obstacles(recipe: Recipe) -> list[str]:
    """Why no script can be complete."""
    found = []
    for step in recipe.steps:
        if not _command(step):
            found.append(f"no command was recorded for {step.activity.id}")
        elif any("***" in word for word in _command(step)):
            found.append(f"the command of {step.activity.id} has a masked secret to fill in")
        elif any("\0" in word for word in _command(step)):
            found.append(f"the command of {step.activity.id} has a null byte, which no argument can hold")
    return found


class _Script:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._made = [entity for step in recipe.steps for entity in step.outputs]
        self._folders = self._folders_to_move()
        self._base = Path(os.path.commonpath(self._folders)) if self._folders else Path("/")
        alternatives = "|".join(re.escape(str(folder)) for folder in sorted(self._folders, reverse=True))
        # A program that is installed there, as in a virtual environment, stays where it is.
        self._mention = re.compile(rf"(?<![\w./-])({alternatives or '(?!)'})(?![\w.-])(?![\w./-]*/bin/)")

    def lines(self) -> Iterator[str]:
        recipe = self._recipe
        yield _PRELUDE
        yield from (f"say {_quote(remark)} >&2" for remark in recipe.remarks)
        yield from (f"fail {_quote(f'Edit this script: {obstacle}.')}" for obstacle in obstacles(recipe))
        words = [word for step in recipe.steps for word in _command(step)]
        if any(self._mention.search(word) and re.search(r"\s", word) for word in words):
            yield _PLAIN_HERE  # it goes into a script within a command, where it would be parsed again
        yield from dict.fromkeys(line for source in self._sources() for line in self._bring(*source))

        copies = {copy.copy.uid: copy for copy in recipe.copies}
        for number, steps in enumerate(self._runs(), 1):
            step = steps[0]
            yield f"\n# {number}. {step.activity.step_name!a}"
            if modules := step.attributes.get("modules"):
                yield f"# It ran with the modules {modules!a}"
            for entity in (entity for part in steps for entity in (*part.inputs, *part.setups)):
                if (
                    (copy := copies.pop(entity.uid, None))
                    and (old := _path(copy.original))
                    and (new := _path(entity))
                ):
                    yield f"copy {self._place(old)} {self._place(new)}"
            yield from self._run(steps)
        result = recipe.result
        if result and (path := _path(copies[result.uid].original if result.uid in copies else result)):
            yield f"\ncheck {self._place(path)} {_quote(_sha256(result.checksum))}"
            yield f"say 'Made '{self._place(path)}"

    def _runs(self) -> Iterable[list[RecipeStep]]:
        """One command may stand behind several steps: a job with very many files, or a Python program."""
        runs: dict[str, list[RecipeStep]] = {}
        for step in self._recipe.steps:
            process = step.attributes.get("process") and step.attributes.get("host")
            key = (step.attributes["process"], process) if process else step.activity.uid
            runs.setdefault(repr((key, _command(step))), []).append(step)
        return runs.values()

    def _run(self, steps: list[RecipeStep]) -> Iterator[str]:
        attributes = steps[0].attributes
        directory = self._place(_absolute(attributes.get("directory")) or self._base)
        outputs = [entity for step in steps for entity in step.outputs]
        own = [
            path
            for step in steps
            for path in map(_absolute, _listed(step.attributes.get("newFolders")))
            if path
        ]
        own += [path for entity in outputs if _is_folder(entity) and (path := _path(entity))]
        parents = {path.parent for entity in outputs if (path := _path(entity))}
        needed = {parent for parent in parents if not any(map(parent.is_relative_to, own))} | {
            p.parent for p in own
        }
        yield f"mkdir -p {' '.join(dict.fromkeys([directory, *map(self._place, sorted(needed))]))}"

        environment = attributes.get("environment")
        settings = (
            [_as_it_was(f"{name}={value}") for name, value in environment.items()]
            if isinstance(environment, dict)
            else []
        )
        words = [
            *(["env", "--", *map(_quote, settings)] if settings else []),
            *map(self._word, _command(steps[0])),
        ]
        streams = {"<": _absolute(attributes.get("stdin")), ">": _absolute(attributes.get("stdout"))}
        words += [f"{arrow}{self._place(path)}" for arrow, path in streams.items() if path]
        yield f"(cd {directory} && exec {' '.join(words)})"

    def _sources(self) -> Iterator[tuple[Path | None, str, bool]]:
        for entity in self._recipe.sources:
            yield _path(entity), _sha256(entity.checksum), _is_folder(entity)
        built = {_path(entity) for entity in self._made} | {_path(copy.copy) for copy in self._recipe.copies}
        for step in self._recipe.steps:
            code = step.attributes.get("code")
            path = _absolute(code.get("path")) if isinstance(code, dict) else None
            if code and path and path not in built and self._is_moved(path) and path.parent.name != "bin":
                yield path, _sha256(code.get("checksum")), False

    def _bring(self, path: Path | None, digest: str, is_folder: bool) -> Iterator[str]:
        if path and is_folder:
            yield f"mkdir -p {self._place(path)}"
        elif path and self._is_moved(path):
            yield f"bring {_quote(str(path))} {self._place(path)} {_quote(digest)}"
        elif path:
            yield f"check {_quote(str(path))} {_quote(digest)}"

    def _folders_to_move(self) -> set[Path]:
        """Wherever the steps worked or wrote, and what they reached by `..`. Nothing is written there again."""
        recipe = self._recipe
        written = [*self._made, *(copy.copy for copy in recipe.copies)]
        folders = {path.parent for entity in written if (path := _path(entity))}
        for step in recipe.steps:
            if directory := _absolute(step.attributes.get("directory")):
                folders.add(directory)
                climbs = re.findall(r"(?:\.\./)+", " ".join(_command(step)))
                folders |= {Path(os.path.normpath(directory / climb)) for climb in climbs}
        return {
            folder for folder in folders if folder != Path("/") and not folders & set(folder.parents[:-1])
        }

    def _is_moved(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._folders))

    def _place(self, path: Path) -> str:
        relative = os.path.relpath(path, self._base)
        if not self._is_moved(path) and path != self._base:
            return _quote(str(path))
        return '"$here"' if relative == "." else f'"$here"/{_quote(relative)}'

    def _word(self, word: str) -> str:
        parts = self._mention.split(word)
        quoted = (
            self._place(Path(part)) if place % 2 else _quote(part) for place, part in enumerate(parts) if part
        )
        return "".join(quoted) or "''"


def _quote(text: str) -> str:
    """One word for any sh, in which control characters stand as octal escapes for printf."""
    runs = groupby(text, lambda character: character.isprintable() or character == "\n")
    return "".join((shlex.quote if is_plain else _printed)("".join(run)) for is_plain, run in runs) or "''"


def _printed(text: str) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in text.encode(errors="surrogateescape"))
    return f"\"$(printf '{octal}')\""


def _command(step: RecipeStep) -> list[str]:
    command = step.attributes.get("command")
    return [*map(_as_it_was, ["sh", "-c", command] if isinstance(command, str) else _listed(command))]


def _as_it_was(recorded: object) -> str:
    """Undo `as_text`, which spells out the bytes that are not UTF-8."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda spelled: chr(int(spelled[1], 16)), str(recorded))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _absolute(value: object) -> Path | None:
    return Path(os.path.normpath(_as_it_was(value))) if str(value).startswith("/") else None


def _path(entity: Entity) -> Path | None:
    return _absolute(str(path_of(entity.uri)))


def _is_folder(entity: Entity) -> bool:
    return str(entity.uri).endswith("/")


def _sha256(checksum: object) -> str:
    return (
        checksum.removeprefix("sha256:")
        if isinstance(checksum, str) and checksum.startswith("sha256:")
        else ""
    )
