"""Finds the names of a job's parameters. Snakemake keeps only their values, sorted, as Python writes them."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.readers.workflows.snakemake.metadata import Record
from provtrace.schema.masking import MASK, Exempt, mask
from provtrace.schema.masking.names import is_secret

_SHORTEST_SECRET = 4
_RULE = re.compile(r"^( *)(?:rule|checkpoint) (\w+):.*\n((?:\1[ \t#].*\n?|\n)*)", re.MULTILINE)
_PLACEHOLDER = re.compile(r"(?<!\{)\{([\w.\[\]]+)(?:[:!][^{}]*)?\}")


class Parameters(NamedTuple):
    values: dict[str, Any]
    secrets: list[str]

    def masked_in(self, command: str) -> str:
        return reduce(lambda text, secret: text.replace(secret, MASK), self.secrets, command)


def parameters_of(record: Record, exempt: Exempt, has_secret: bool = False) -> Parameters:
    """A value is named if it fills a placeholder of the rule's command. The others are listed under `params`.

    With `has_secret`, one of the rule's is a secret, and so any text with no name is masked.
    """
    command, values = (
        record.shellcmd or "",
        {_spelled(value): value for value in map(_value, record.params or ())},
    )
    if not values:
        return Parameters({}, [])
    filled, shown = _filled(record.code or "", command).items(), mask({"command": command}, exempt)["command"]
    named = {
        name.removeprefix("params."): text
        for name, text in filled
        if name.startswith("params.") and text in values
    }
    rest = [text for text in values if text not in named.values()]
    secrets = {text for name, text in named.items() if is_secret(name, text, exempt)}
    secrets |= {text for text in values if text in command and text not in shown}
    if has_secret and not secrets:
        secrets = {text for text in rest if isinstance(values[text], str | dict)}
    values |= dict.fromkeys(secrets, MASK)
    told = {name: values[text] for name, text in named.items()} | (
        {"params": [*map(values.get, rest)]} if rest else {}
    )
    return Parameters(told, sorted(text for text in secrets if len(text) >= _SHORTEST_SECRET))


def words_of_rules(folder: Path, snakefile: str | None) -> dict[str, set[str]]:
    """The words in the source of each rule, from the Snakefile and the usual places beside it."""
    mains = [
        folder / "Snakefile",
        folder / "workflow" / "Snakefile",
        *([Path(snakefile)] if snakefile else []),
    ]
    included = (
        path
        for main in mains
        for pattern in ("*.smk", "rules/**/*.smk")
        for path in main.parent.glob(pattern)
    )
    words = defaultdict(set)
    for path in {*mains, *included}:
        with suppress(OSError):
            for _, rule, body in _RULE.findall(path.read_text(errors="replace")):
                words[rule].update(re.findall(r"\w+", body))
    return words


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
