"""Writes the lines that get a source: from its path, from another, from a commit, or by a search."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from provtrace.questions.procedure import Procedure
from provtrace.schema.files import link_target, path_of
from provtrace.writers.script.places import Places, restored
from provtrace.writers.script.recorded import absolute, is_folder, listed, mapping, path_in, sha256
from provtrace.writers.script.runs import Run
from provtrace.writers.script.shell import quote

_NAMED_OUTPUTS = 20
_SETTINGS_BYTES = 2**16


class Source(NamedTuple):
    """A file that a run needs, and that no run makes."""

    run: Run
    path: Path
    digest: str
    size: int | None = None
    is_code: bool = True
    is_entity: bool = True
    elsewhere: tuple[Path, ...] = ()
    """Where its content has been seen."""
    results: tuple[Path, ...] = ()
    """The outputs with that content."""
    is_rewritten: bool = False

    @property
    def content(self) -> str:
        """The two words by which the script knows it."""
        return f"{quote(self.digest)} {quote('' if self.size is None else self.size)}"

    @property
    def is_the_callers(self) -> bool:
        """The batch script, and what a caller read, shaped the command. It does not need them to run."""
        attributes = self.run.attributes
        return self.path in map(
            absolute, [attributes.get("batchScript"), *listed(attributes.get("fromCaller"))]
        )


def sources_of(procedure: Procedure, runs: list[Run]) -> dict[Run, list[Source]]:
    """With the program that a step only names in its attribute `code`."""
    wanted = set(procedure.recipe.sources)
    originals = {each.copy: each.original for each in procedure.recipe.copies}
    known = {path_in(each) for run in runs for each in (*run.needs, *run.outputs)}
    results = defaultdict[str | None, list[Path]](list)
    for output in (each for run in runs for each in run.outputs):
        results[output.checksum] += filter(None, [path_of(output.uri)])
    written = {path for paths in results.values() for path in paths}

    def of(run: Run) -> Iterator[Source]:
        code_files = {file for step in run.steps for file in step.code_files}
        for each in (originals.get(need, need) for need in run.needs):
            if each in wanted and (path := path_in(each)) and not (is_folder(each) or link_target(each.id)):
                others = map(path_of, [each.uri, *procedure.elsewhere.get(each.key, ())])
                yield Source(
                    run,
                    path,
                    sha256(each.checksum),
                    each.size,
                    is_code=each in code_files,
                    elsewhere=tuple(other for other in others if other and other not in written),
                    results=tuple(results[each.checksum][:_NAMED_OUTPUTS] if each.checksum else ()),
                    is_rewritten=path_of(each.uri) in written,
                )
        for code in (mapping(step.attributes.get("code")) for step in run.steps):
            if (path := absolute(code.get("path"))) and path not in known and path.parent.name != "bin":
                yield Source(run, path, sha256(code.get("checksum")), is_entity=False)

    return {run: [*of(run)] for run in runs}


def choosing_folders(places: Places, sources: list[Source]) -> Iterator[str]:
    """Set each variable to its folder or, unless all its sources are intact, to where they will be restored."""
    yield from (f"{name}={quote(folder)}" for folder, name in places.variables.items())
    for source in sources:
        if (folder := places.root_of(source.path)) in places.variables:
            otherwise = f'{places.variables[folder]}="$here"/{quote(restored(folder))}'
            yield f"holds {quote(source.path)} {source.content} || {otherwise}"


def bringing(places: Places, source: Source) -> Iterator[str]:
    path, place = quote(source.path), places.of(source.path)
    if not places.root_of(source.path):
        is_needed = source.is_entity and not source.is_the_callers
        yield (
            f"check {path} {source.content}"
            if is_needed
            else f"holds {path} {source.content} || missed {path}"
        )
        return
    ending = f'{{ rm -f "$place"; missed {path}; }}' if source.is_the_callers else f"lost {path}"
    yield " ||\n  ".join([f"want {place} {source.content}", *dict.fromkeys(_ways(places, source)), ending])
    may_name_paths = (source.is_code or (source.size or 0) < _SETTINGS_BYTES) and not source.is_the_callers
    if may_name_paths and (pattern := _naming_outputs(places, source.run)):
        yield f"keeps_out {place} {quote(pattern)}"


def _ways(places: Places, source: Source) -> Iterator[str]:
    run, now = source.run, places.now(source.path, source.run)
    codes = [mapping(step.attributes.get("code")) for step in run.steps]
    commits = {
        folder: str(code.get("commit")) for code in codes if (folder := absolute(code.get("repository")))
    }
    yield from (f"from {quote(path)}" for path in (now, source.path, *source.elsewhere))
    for repository, commit in commits.items() if source.digest else ():
        if source.path.is_relative_to(repository) and re.fullmatch("[0-9a-f]+", commit):
            name = source.path.relative_to(repository)
            yield f"from_git {quote(places.now(repository, run))} {commit} {quote(name)}"
    if source.size is not None and source.is_rewritten:  # it may only have been appended to
        yield f"from_start_of {quote(now)}"
    if source.size is not None and source.digest:
        for folder in filter(None, (places.root_of(source.path), *commits)):
            yield " ".join(["from_below", *map(quote, (places.now(folder, run), *source.results))])


def _naming_outputs(places: Places, run: Run) -> str | None:
    """A pattern for grep: a line that spells out where the run's outputs were. No script can redirect it."""
    outputs = sorted(path for each in run.outputs if (path := path_in(each)))
    folders = {folder for path in outputs for folder in path.parents if places.root_of(folder)}
    paths = (str(path) for path in (*sorted(folders)[:_NAMED_OUTPUTS], *outputs[:_NAMED_OUTPUTS]))
    escaped = "|".join(re.sub(r"[\[\\.^$*+?(){|]", r"\\\g<0>", path) for path in paths)
    return f"^([^#]*[^#A-Za-z0-9_./-])?({escaped})/?([^A-Za-z0-9_./-]|$)" if escaped else None
