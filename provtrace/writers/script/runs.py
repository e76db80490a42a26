"""Groups a recipe's steps by the command that runs them, and tells what each command needs and makes."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from propcache.api import cached_property

from provtrace.graph.order import in_order
from provtrace.questions.answers import Entity
from provtrace.questions.procedure import Procedure
from provtrace.questions.recipe import RecipeStep
from provtrace.schema.files import PIPE_TYPE, link_target
from provtrace.writers.script.recorded import absolute, as_it_was, listed, mapping, path_in

_LAUNCHER = re.compile(r"srun|(mpirun|mpiexec)(\.\w+)?")
_COUNT = re.compile(r"(^| )--?(n|np|ntasks)[ =]?\d")
_MOST_LINKS = 40


@dataclass(frozen=True, eq=False)
class Run:
    """One command may stand behind several steps: its ranks, the parts of a program, or the commands it calls."""

    steps: list[RecipeStep]
    """The first has the command."""

    @property
    def attributes(self) -> dict[str, Any]:
        return self.steps[0].attributes

    @cached_property
    def outputs(self) -> list[Entity]:
        return [*dict.fromkeys(entity for step in self.steps for entity in step.outputs)]

    @cached_property
    def needs(self) -> list[Entity]:
        """What has to be there when it starts."""
        own = set(self.outputs)
        return [*dict.fromkeys(each for step in self.steps for each in step.needs if each not in own)]

    @cached_property
    def pipe(self) -> Entity | None:
        """The one that it wrote to."""
        return next((entity for entity in self.steps[0].outputs if entity.type == PIPE_TYPE), None)

    @property
    def was_cut_off(self) -> bool:
        """Whether it wrote to a pipe until the reader left, and so may never end by itself."""
        has_failed = self.steps[0].activity.status != "succeeded"
        return bool(self.pipe) and (has_failed or self.attributes.get("signal") == "SIGPIPE")

    @property
    def directory(self) -> Path | None:
        return absolute(self.attributes.get("directory"))

    @cached_property
    def streams(self) -> dict[str, Path]:
        named = {name: absolute(self.attributes.get(name)) for name in ("stdin", "stdout", "stderr")}
        return {name: path for name, path in named.items() if path}

    @cached_property
    def links(self) -> dict[Path, Path]:
        """The symbolic links that it went through, each with where it led in the end."""
        links = {
            path: Path(os.path.normpath(path.parent / target))
            for entity in self.needs
            if (target := link_target(entity.id)) and (path := path_in(entity))
        }

        def followed(path: Path) -> Path:
            for _ in range(_MOST_LINKS):
                if not (link := next((each for each in (path, *path.parents) if each in links), None)):
                    break
                path = links[link] / path.relative_to(link)
            return path

        return {link: followed(target) for link, target in links.items()}

    @cached_property
    def command(self) -> list[str]:
        """With its launcher and ranks. One of the user's programs that was found by its name gets its path."""
        words, attributes = command_of(self.steps[0]), self.attributes
        if not words or isinstance(attributes.get("command"), str):
            return words
        own = {path.name: path for file in self.steps[0].code_files if (path := path_in(file))}
        words[0] = str(own.get(words[0], words[0]))
        if not isinstance(ranks := attributes.get("ranks"), int):
            return words
        if launcher := attributes.get("launcher"):
            return [as_it_was(launcher), "-n", str(ranks), *words]
        program = Path(str(mapping(attributes.get("code")).get("path"))).name
        before = [*takewhile(lambda word: Path(word).name != program, words)]
        for place, word in enumerate(before, 1):
            if _LAUNCHER.fullmatch(Path(word).name) and not _COUNT.search(" ".join(before[place:])):
                return [*words[:place], "-n", str(ranks), *words[place:]]
        return words


def command_of(step: RecipeStep) -> list[str]:
    """Its words or, if it was recorded as a shell script, just that."""
    command = step.attributes.get("command")
    return [*map(as_it_was, [command] if command and isinstance(command, str) else listed(command))]


def runs_in(procedure: Procedure) -> list[Run]:
    """In an order in which they can run."""
    steps, grouped = procedure.recipe.steps, defaultdict(list)
    callers = {step.activity.uid: step for step in steps}
    for step in steps:
        caller = procedure.run_by.get(step.activity.uid)
        grouped[_key(callers[caller] if caller else step)].append(step)
    runs = {
        key: Run(sorted(own, key=lambda step: step.activity.uid in procedure.run_by))
        for key, own in grouped.items()
    }
    makers = {entity: key for key, run in runs.items() for entity in run.outputs}
    makers |= {
        each.copy: makers[each.original] for each in procedure.recipe.copies if each.original in makers
    }
    needs = {key: {makers[entity] for entity in run.needs if entity in makers} for key, run in runs.items()}
    places = {key: place for place, key in enumerate(runs)}
    return [runs[key] for key in in_order(needs, places.__getitem__)]


def _key(step: RecipeStep) -> str:
    process = step.attributes.get("process") and step.attributes.get("host")
    return repr(((step.attributes["process"], process) if process else step.activity.uid, command_of(step)))
