"""Writes a run's command, with its folder, its variables and its redirections."""

from collections.abc import Iterator

from provtrace.writers.script.places import Places
from provtrace.writers.script.recorded import absolute, as_it_was, is_folder, listed, mapping, path_in
from provtrace.writers.script.runs import Run
from provtrace.writers.script.shell import quote

_OF_INSTALLED_SOFTWARE = ("PATH", "VIRTUAL_ENV", "CONDA_DEFAULT_ENV", "APPTAINER_CONTAINER")


def making_folders(places: Places, run: Run) -> str:
    """Those that it worked and wrote in, but for those that it makes itself."""
    new = (absolute(each) for step in run.steps for each in listed(step.attributes.get("newFolders")))
    own = [*filter(None, (*new, *(path_in(entity) for entity in run.outputs if is_folder(entity))))]
    parents = {path.parent for entity in run.outputs if (path := path_in(entity))}
    needed = {parent for parent in parents if not any(map(parent.is_relative_to, own))}
    needed |= {path.parent for path in (*own, *run.streams.values())}
    needed.update(filter(None, map(absolute, listed(run.attributes.get("usedFolders")))))
    needed = {path for path in needed if places.root_of(path) in places.folders}
    return f"mkdir -p {' '.join(dict.fromkeys([_directory(places, run), *map(places.of, sorted(needed))]))}"


def command(places: Places, run: Run) -> str:
    settings = [
        (quote if name in _OF_INSTALLED_SOFTWARE else places.word)(as_it_was(f"{name}={value}"))
        for name, value in mapping(run.attributes.get("environment")).items()
    ]
    if searched := [*filter(None, map(absolute, listed(run.attributes.get("ownPath"))))]:
        settings.append(f'PATH={":".join(map(places.of, searched))}:"$PATH"')
    # A workflow's engine stops a task's script at its first failure. A plain `sh -c` would go on.
    shell = ["$strict", "-c"] if isinstance(run.attributes.get("command"), str) else []
    words = [*(["env", "--", *settings] if settings else []), *shell, *map(places.word, run.command)]
    return f"(cd {_directory(places, run)} && exec {' '.join([*words, *_redirections(places, run)])})"


def _directory(places: Places, run: Run) -> str:
    return places.of(run.directory) if run.directory and places.root_of(run.directory) else '"$here"'


def _redirections(places: Places, run: Run) -> Iterator[str]:
    appended = {*map(absolute, listed(run.attributes.get("appendsTo")))}
    for name, path in run.streams.items():
        arrow = ">>" if path in appended else ">"
        if name == "stderr" and path == run.streams.get("stdout"):
            yield "2>&1"
        else:
            yield {"stdin": "<", "stdout": arrow, "stderr": f"2{arrow}"}[name] + places.of(path)
