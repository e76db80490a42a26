"""Finds the names of a job's parameters. Snakemake keeps only their values, sorted, as Python writes them."""

import ast
import re
from contextlib import suppress
from typing import Any

from provtrace.readers.workflows.snakemake.metadata import Record
from provtrace.schema.masking import MASK, Exempt, mask

_PLACEHOLDER = re.compile(r"(?<!\{)\{([\w.\[\]]+)(?:[:!][^{}]*)?\}")


def parameters_of(record: Record, exempt: Exempt) -> dict[str, Any]:
    """A value is named if it fills a placeholder of the rule's command. The others are listed under `params`."""
    if not record.params:
        return {}
    command, values = record.shellcmd or "", [*map(_value, record.params)]
    shown = mask({"command": command}, exempt)["command"]
    spelled = {_spelled(value): value for value in values}
    # With no name to hint at it, a secret is known only by what becomes of it in the command.
    spelled |= {text: MASK for text in spelled if text in command and text not in shown}
    filled = _filled(record.code or "", command)
    named = {
        name.removeprefix("params."): text for name, text in filled.items() if name.startswith("params.")
    }
    named = {name: text for name, text in named.items() if text in spelled}
    rest = [spelled[text] for text in map(_spelled, values) if text not in named.values()]
    return {name: spelled[text] for name, text in named.items()} | ({"params": rest} if rest else {})


def _filled(template: str, command: str) -> dict[str, str]:
    """The text that stands for each placeholder, as far as the words between them tell."""
    opening, *rest = _PLACEHOLDER.split(template)
    filled, start = dict[str, str](), len(_literal(opening))
    for place, (name, after) in enumerate(zip(rest[::2], map(_literal, rest[1::2]), strict=True), 1):
        is_last = place == len(rest) // 2
        end = len(command) - len(after) if is_last else command.find(after, start)
        is_list = not name.startswith("params.") and after.isspace()  # it may hold any number of spaces
        if end < start or not (is_last or (after and not is_list)):
            return filled | _filled_by_options(rest[2 * place - 2 :], command[start:])
        filled[name], start = command[start:end], end + len(after)
    return filled


def _filled_by_options(pieces: list[str], command: str) -> dict[str, str]:
    """Those of the rest that have a word of their own before them, as in `-n {params.n}`."""
    filled = {}
    for before, name in zip(map(_literal, pieces[1::2]), pieces[2::2], strict=False):
        if before.strip() and command.count(before) == 1:
            filled[name] = "".join(command.partition(before)[2].split()[:1]).rstrip(";")
    return filled


def _literal(text: str) -> str:
    return text.replace("{{", "{").replace("}}", "}")


def _value(written: object) -> Any:
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(written) if isinstance(written, str) else written
    return written


def _spelled(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
