"""What the packed workflow says of each step: the steps that feed it, and its container."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provtrace.readers.workflows.steps import Json, json_object
from provtrace.schema.values import listed


class Plan:
    """Steps go by their own names, as they do in the trace, without those of the workflows around them."""

    def __init__(self, path: Path) -> None:
        packed = json_object(path.read_bytes())
        self._processes = {process["id"]: process for process in packed.get("$graph", [packed])}
        self.sources: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """For each step, the steps and ports that it takes its inputs from."""
        self.containers: dict[str, str] = {}
        self.classes: dict[str, str | None] = {}
        """Such as Workflow or ExpressionTool."""
        self._add("main", self._processes.get("#main", {}), None)

    def is_expression(self, step: str) -> bool:
        return self.classes.get(step) == "ExpressionTool"

    def step_of(self, job: str) -> str:
        """Further jobs of a step get a number."""
        return job if job in self.sources else re.sub(r"_\d+$", "", job)

    def _add(self, name: str, process: Json, container: str | None) -> None:
        self.sources[name] |= set()
        if container := next(_images(process), container):
            self.containers[name] = container
        self.classes[name] = process.get("class")
        for step in process.get("steps", ()):
            own, run = step["id"].rpartition("/")[2], step["run"]
            for source in (each for port in step["in"] for each in listed(port.get("source"))):
                *_, feeder, port = source.removeprefix("#").split("/")
                self.sources[own].add((feeder, port))
            self._add(
                own, self._processes[run] if isinstance(run, str) else run, next(_images(step), container)
            )


def _images(process: Json) -> Iterator[str]:
    needs: list[Any] = [*process.get("requirements", ()), *process.get("hints", ())]
    for need in needs:
        if need.get("class") == "DockerRequirement" and (
            image := need.get("dockerPull") or need.get("dockerImageId")
        ):
            yield image
