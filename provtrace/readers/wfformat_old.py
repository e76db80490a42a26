"""Rewrites a trace of WfFormat 1.0 to 1.4, where each task holds its files and its execution, in the form of 1.5."""

import re
from collections import Counter
from typing import Any

Json = dict[str, Any]

_SPECIFYING = ("name", "parents", "children", "files")


def upgraded(document: Json) -> Json:
    """Any other document is returned as it is. An irregular task stays so, for the reader to reject."""
    match document.get("workflow"):
        case {"specification": _}:
            return document
        case {"tasks": list(tasks), **execution} | {"jobs": list(tasks), **execution}:
            converter = _Converter([task for task in tasks if isinstance(task, dict)])
            specified = [converter.specified(task) if isinstance(task, dict) else task for task in tasks]
            workflow = {
                "specification": {"tasks": specified, "files": [*converter.files.values()]},
                "execution": execution | {"tasks": converter.executed},
            }
            return {"runtimeSystem": document.get("wms")} | document | {"workflow": workflow}
    return document


class _Converter:
    def __init__(self, tasks: list[Json]) -> None:
        self._names = Counter(str(task.get("name")) for task in tasks)
        # Parents are given by name, or in some traces by id.
        self._ids = {str(task["id"]): self._id(task) for task in tasks if "id" in task}
        self.files: dict[str, Json] = {}
        self.executed: list[Json] = []

    def specified(self, task: Json) -> Json:
        id, files = self._id(task), task.get("files") or []
        if id is None:
            return task
        rest = {key: value for key, value in task.items() if key not in _SPECIFYING} | {"id": id}
        category = re.sub(r"_ID\d+$", "", str(task.get("name") or id))  # as WfFormat's own migration does
        self.executed.append({"category": category} | rest)
        specified = {"id": id, "name": task.get("name"), "inputFiles": [], "outputFiles": []}
        for file in files if isinstance(files, list) else [files]:
            match file:
                case {"link": str(link), "name": str(name)} if link.lower() in ("input", "output"):
                    specified[f"{link.lower()}Files"].append(self._file_id(name, file))
                case _:
                    return task | {
                        "id": id,
                        "fault": "each of its `files` needs a `name`, and the `link` input or output",
                    }
        return specified | {key: self._linked(task.get(key)) for key in ("parents", "children")}

    def _id(self, task: Json) -> Any:
        """A task's name, which version 1.0 alone has, and its id too if other tasks share the name."""
        name, id = task.get("name"), task.get("id")
        return f"{name}_{id}" if name and id is not None and self._names[str(name)] > 1 else name or id

    def _linked(self, names: object) -> object:
        if not isinstance(names, list):
            return names
        return [name if self._names[str(name)] == 1 else self._ids.get(str(name), name) for name in names]

    def _file_id(self, name: str, file: Json) -> str:
        folder = str(file.get("path") or "")
        id = f"{folder.removesuffix('/')}/{name.removeprefix('/')}" if folder else name
        self.files.setdefault(id, file | {"id": id})
        return id
