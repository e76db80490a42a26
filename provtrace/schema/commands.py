"""Spells a run's command, and names a run by it."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

_RANDOM = re.compile("[0-9a-f]{12}")
_SHELL = re.compile(r"(.*/)?(ba|da|k|z)?sh -\w*c")


def command_line(attributes: Mapping[str, Any]) -> str | None:
    """As a shell would take it."""
    command = attributes.get("command")
    if isinstance(command, list):
        return shlex.join(map(str, command)) or None
    return (command.strip("\n") or None) if isinstance(command, str) else None


def run_title(id: str, attributes: Mapping[str, Any]) -> str | None:
    """If its id is random and its command is one line, that line. Of `sh -c LINE` it is the line."""
    if not _RANDOM.search(id):
        return None
    match attributes.get("command"):
        case [str(shell), str(option), str(line)] if _SHELL.fullmatch(f"{shell} {option}"):
            title = line.strip()
        case _:
            title = command_line(attributes) or ""
    return None if "\n" in title else title or None
