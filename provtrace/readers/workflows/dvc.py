"""Reads `dvc.lock`: the last run of each stage, with the MD5 of every file that it read and wrote."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from glob import escape
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
import yaml
from pathspec import GitIgnoreSpec

from provtrace.errors import BadFile
from provtrace.readers import yaml12
from provtrace.readers.reader import Reader
from provtrace.readers.source import Source
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.joining import Found, joined
from provtrace.readers.workflows.steps import Json, Mention, Step, modified, step_id
from provtrace.schema.envelope import Unreadable
from provtrace.schema.files import MAY_KEEP, VALUES_ROLE, as_text, files_in
from provtrace.schema.masking import mask
from provtrace.schema.nodes import encode
from provtrace.schema.terms import flattened
from provtrace.schema.times import Time
from provtrace.schema.values import listed

_LOCK = "dvc.lock"
_OPENING = re.compile(rb"""\s*schema: *['"]?\d\.\d['"]?\s+stages:""")
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_Md5 = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-fA-F]{32}(\.dir)?$")]


class _Member(msgspec.Struct):
    relpath: str
    md5: _Md5
    size: int | None = None


class _Data(msgspec.Struct):
    path: str
    md5: _Md5 | None = None
    size: int | None = None
    files: list[_Member] | None = None
    version_id: Any = None
    etag: Any = None
    checksum: Any = None


class _Stage(msgspec.Struct):
    cmd: str | list[str]
    deps: list[_Data] = []
    outs: list[_Data] = []
    params: dict[str, Json] = {}


def _finds(folder: Path) -> Path | None:
    return folder / _LOCK if (folder / _LOCK).is_file() else None


def _recognises(source: Source) -> bool:
    return source.name.endswith(_LOCK) or bool(_OPENING.match(b"".join(source.head)))


def _steps(source: Source, digests: Digests) -> Iterator[Found]:
    try:
        lock = yaml12.load(source.content)
    except (yaml.YAMLError, ValueError) as error:
        cause = "it has a merge conflict" if b"\n<<<<<<<" in source.content else " ".join(str(error).split())
        raise BadFile(f"{source.name} is not valid YAML: {cause}. `dvc repro` writes it again.") from error
    stages = lock.get("stages") if isinstance(lock, dict) and "schema" in lock else lock  # as DVC 1 wrote it
    if not (stages and isinstance(stages, dict)):
        raise BadFile(f"{source.name} has no stages. Run `dvc repro` first.")
    project = _Project(source, digests)
    for name, fields in stages.items():
        try:
            yield project.step(name, msgspec.convert(fields, _Stage))
        except ValueError as error:
            yield Unreadable(encode(fields).encode(), f"{source.name}: the stage {name}: {error}")


class _Project:
    def __init__(self, source: Source, digests: Digests) -> None:
        self._digests, self._exempt = digests, source.settings.not_secret
        self._folder = (source.path.parent if source.path else Path()).resolve()
        self._locked = modified(source.path.stat()) if source.path else None
        own = (folder / ".dvc" for folder in (self._folder, *self._folder.parents))
        self._cache = next(filter(Path.is_dir, own), self._folder / ".dvc") / "cache"
        self._plans = _yaml_in(self._folder / "dvc.yaml")

    def step(self, name: str, stage: _Stage) -> Step:
        folder = self._working_folder(name, stage)
        inputs, outputs = (
            [self._mention(folder, data) for data in each] for each in (stage.deps, stage.outs)
        )
        end = self._end(outputs)
        told = mask(msgspec.to_builtins(stage), self._exempt)
        id = step_id(name, as_text(folder), told)
        inputs += [_parameter_file(folder / file, values, end, id) for file, values in stage.params.items()]
        for data, output in zip(stage.outs, outputs, strict=True):
            output.told |= {MAY_KEEP: True} if data.path in _persistent(self._plan(name)) else {}
        attributes = {
            "command": stage.cmd if isinstance(stage.cmd, str) else "\n".join(stage.cmd),
            "directory": as_text(folder),
            "stage": name,
            "datedBy": end and "the modification times of its files",
        }
        return Step(
            id,
            name.partition("@")[0],
            inputs,
            outputs,
            end=end,
            parameters=_parameters(stage.params),
            attributes=attributes,
            software="DVC",
            may_recur=True,
        )

    def _plan(self, name: str) -> Json:
        """What dvc.yaml says of the stage."""
        plan: Any = self._plans
        for key in ("stages", name.partition("@")[0], "do"):
            plan = plan.get(key, plan if key == "do" else None) if isinstance(plan, dict) else None
        return plan if isinstance(plan, dict) else {}

    def _working_folder(self, name: str, stage: _Stage) -> Path:
        """Only dvc.yaml has it. If it has variables there, it is the one match that holds the stage's files."""
        wdir, item = str(self._plan(name).get("wdir") or "."), name.partition("@")[2]
        wdir = wdir.replace("${item}", item).replace("${key}", item) if item else wdir
        if not _VARIABLE.search(wdir):
            return (self._folder / wdir).resolve()
        pattern = "*".join(map(escape, _VARIABLE.split(wdir)))
        found = [
            folder
            for folder in self._folder.glob(pattern)
            if all((folder / data.path).exists() for data in stage.deps + stage.outs)
        ]
        found = [folder for folder in found if folder.name in item.split("-")] or found
        if len(found) != 1:
            raise ValueError(f"its wdir is {wdir} in dvc.yaml, and {len(found)} such folders hold its files")
        return found[0].resolve()

    def _mention(self, folder: Path, data: _Data) -> Mention:
        if "://" in data.path:
            version = data.version_id or data.etag or data.checksum or data.md5
            return Mention(
                data.path, told={"uri": data.path} | ({"version": str(version)} if version else {})
            )
        path, md5 = Path(os.path.normpath(folder / data.path)), (data.md5 or "").lower()
        if md5 and not md5.endswith(".dir"):
            return Mention.by_digest(path, f"md5:{md5}", data.size, self._cached(md5))
        listing = data.files or self._listing(md5) or self._listing_on_disk(md5, path)
        members = [self._mention(path, _Data(each.relpath, each.md5, each.size)) for each in listing or ()]
        tag = md5 or step_id("files", msgspec.to_builtins(data))
        return Mention(path, f"md5={tag}", members=None if listing is None else members)

    def _cached(self, md5: str) -> Path | None:
        places = (self._cache / part / md5[:2] / md5[2:] for part in ("files/md5", ""))
        return next(filter(Path.is_file, places), None)

    def _listing(self, md5: str) -> list[_Member] | None:
        with suppress(OSError, ValueError):
            if copy := self._cached(md5):
                return msgspec.json.decode(copy.read_bytes(), type=list[_Member])
        return None

    def _listing_on_disk(self, md5: str, folder: Path) -> list[_Member] | None:
        """A folder's MD5 is that of the list of its files, without those that a .dvcignore names."""
        with suppress(OSError):
            files = files_in(folder)
            for rules in (
                each for above in (folder, *folder.parents) if (each := above / ".dvcignore").is_file()
            ):
                ignored = GitIgnoreSpec.from_lines(rules.read_text(errors="replace").splitlines())
                files = [path for path in files if not ignored.match_file(path.relative_to(rules.parent))]
            named = sorted((path.relative_to(folder).as_posix(), path) for path in files)
            listing = [
                {"md5": self._digests.of(path, "md5").removeprefix("md5:"), "relpath": name}
                for name, path in named
            ]
            if hashlib.md5(json.dumps(listing).encode(), usedforsecurity=False).hexdigest() + ".dir" == md5:
                return msgspec.convert(listing, list[_Member])
        return None

    def _end(self, outputs: list[Mention]) -> Time | None:
        """DVC keeps no times. A stage had ended when the lock was written, and no sooner than its outputs were."""
        paths = [each.place for output in outputs for each in output.members or [output]]
        times = [modified(path.lstat()) for path in paths if isinstance(path, Path) and path.exists()]
        return self._locked and min(max(times, default=self._locked), self._locked)


def _parameter_file(path: Path, values: Json, end: Time | None, step: str) -> Mention:
    """The lock has no digest of it. If it holds other values now, it is surely another version."""
    stated, mention = dict(flattened(_yaml_in(path), whole_lists=True)), Mention(path, f"read={quote(step)}")
    mention.told = {"role": VALUES_ROLE}
    if not stated or all(stated.get(name) == value for name, value in flattened(values, whole_lists=True)):
        mention.since = end
        mention.told |= (
            {"values": stated} if stated and end and path.stat().st_ctime_ns // 1000 <= end else {}
        )
    return mention


def _persistent(plan: Json) -> set[str]:
    """The outputs that DVC does not remove before it runs the stage."""
    outputs = (
        each
        for kind in ("outs", "metrics", "plots")
        for each in listed(plan.get(kind))
        if isinstance(each, dict)
    )
    return {
        path for each in outputs for path, how in each.items() if isinstance(how, dict) and how.get("persist")
    }


def _parameters(files: dict[str, Json]) -> Json:
    """A name that an earlier file has too gets its own file's in front."""
    parameters: Json = {}
    for file, values in files.items():
        parameters |= {
            f"{file}:{name}" if name in parameters else name: value for name, value in values.items()
        }
    return parameters


def _yaml_in(path: Path) -> Json:
    with suppress(OSError, ValueError, yaml.YAMLError):
        if isinstance(values := yaml12.load(path.read_bytes()), dict):
            return values
    return {}


READER = Reader(_LOCK, partial(joined, "dvc", _steps), _recognises, finds=_finds)
