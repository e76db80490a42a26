"""Reads the engine's log. It alone has the commands, the outcomes and the paths of the inputs."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

from provtrace.schema.files import path_of
from provtrace.schema.nodes import Status

_ENTRY = re.compile(r"^\[(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[^\]]*\] ", re.MULTILINE)
_COMMAND = re.compile(r"\[job (.+?)\] /.*?\$ (.*)", re.DOTALL)
_OUTCOME = re.compile(r"\[(?:job|workflow) (.*?)\] completed (\w+)")
_EXIT = re.compile(r"\[job (.+?)\] exited with status: (-?\d+)")
_RESOLVED = re.compile(r"Resolved '(.+?)' to '(.+)'")
_OUTDIR = re.compile(r"--outdir[ =](.+?)(?= --|$)")


class Log:
    def __init__(self, folder: Path) -> None:
        self.commands: dict[str, str] = {}
        self.statuses: dict[str, Status] = {}
        """By the job's name. That of the whole run is under the empty one."""
        self.exit_codes: dict[str, int] = {}
        self.inputs: dict[str, list[Path]] = defaultdict(list)
        """By their base names."""
        self.directory: Path | None = None
        text = "".join(path.read_text(errors="replace") for path in sorted(folder.glob("engine.*.txt")))
        self.has_cached_jobs = "Using cached output" in text
        parts = _ENTRY.split(text)
        self.began = datetime.fromisoformat(parts[1]).replace(tzinfo=UTC) if parts[1:] else None
        for entry in parts[2::2]:
            self._hear(entry.rstrip("\n"))

    @property
    def output_folders(self) -> list[str]:
        """The command is logged without quotes, so the name may end at any space."""
        words = found[1].split(" ") if (found := _OUTDIR.search(self.commands.get("", ""))) else ["."]
        return [" ".join(words[:count]) for count in range(1, len(words) + 1)]

    def _hear(self, entry: str) -> None:
        if found := _COMMAND.match(entry):
            self.commands[found[1]] = found[2].replace(" \\\n    ", " ")
        elif found := _OUTCOME.match(entry):
            self.statuses[found[1]] = "succeeded" if found[2] in ("success", "skipped") else "failed"
        elif found := _EXIT.match(entry):
            self.exit_codes[found[1]] = int(found[2])
        elif entry.startswith("Final process status is "):
            self.statuses[""] = "succeeded" if entry.endswith("success") else "failed"
        elif entry.startswith("[cwltool] "):
            self.commands[""] = entry.removeprefix("[cwltool] ")
        elif path := path_of(entry.removeprefix("[provenance] Adding to RO ")):
            self.inputs[path.name].append(path)
        elif (found := _RESOLVED.match(entry)) and (path := path_of(found[2])):
            given = Path(found[1].partition("#")[0])
            if not given.is_absolute() and ".." not in given.parts and str(path).endswith(f"/{given}"):
                self.directory = path.parents[len(given.parts) - 1]
