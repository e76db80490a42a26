"""Harvest rules, which say what file names, log lines and the values inside files mean."""

import re
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import msgspec

from provtrace.errors import BadFile
from provtrace.readers import handwritten
from provtrace.schema.terms import as_number

Variables = dict[str, Any]

_SHIPPED = files(__package__) / "shipped_rules"
_VARIABLE = re.compile(r"\{([^{}]+)\}")


class Data(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An input or output, named by its path or by an id."""

    path: str | None = None
    id: str | None = None
    name: str | None = None
    type: str | None = None
    role: str | None = None
    checksum: str | None = None
    """A file on disk with another checksum is not the one that is meant."""
    guessed: bool = False
    """The file is only a guess from its name. It counts only if it exists and its parameters agree with the log."""
    has_parameters: bool = False
    """Read the run's parameters from this file."""
    chained: bool = False
    """An output that derives from the run's chained output before it, as in a Markov chain."""


class Says(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What a rule or line states about a run.

    `{name}` stands for a variable. A value with an unknown variable is left out.
    """

    inputs: list[Data] = []
    outputs: list[Data] = []
    parameters: dict[str, str] = {}
    attributes: dict[str, str] = {}
    results: dict[str, str] = {}
    code: str | None = None
    version: str | None = None
    person: str | None = None
    start: str | None = None
    end: str | None = None
    status: str | None = None


class Line(Says, frozen=True, kw_only=True):
    match: str
    starts_run: bool = False


class Rule(Says, frozen=True, kw_only=True):
    service: str
    files: str | None = None
    program: str | None = None
    """A pattern for the program's name in a system log. It takes the place of `files`."""
    id: str | None = None
    type: str | None = None
    read: Literal["parameters", "xml", "hdf5"] | None = None
    keep: Literal["parameters", "attributes"] | None = None
    """Where to record all the values that were read."""
    lines: list[Line] = []


@dataclass
class Run:
    """The facts gathered so far about one activity."""

    stated: dict[str, str] = field(default_factory=dict)
    values: dict[str, Variables] = field(
        default_factory=lambda: {"parameters": {}, "attributes": {}, "results": {}}
    )
    inputs: dict[Data, None] = field(default_factory=dict)
    outputs: dict[Data, None] = field(default_factory=dict)

    def hear(self, says: Says, variables: Variables) -> None:
        """Add what a matching rule or line states, with its variables filled in."""
        for key in ("code", "version", "person", "start", "end", "status"):
            if (text := fill(getattr(says, key), variables)) is not None:
                self.stated[key] = text
        for group, values in self.values.items():
            filled = {name: fill(template, variables) for name, template in getattr(says, group).items()}
            values |= {name: _typed(text) for name, text in filled.items() if text is not None}
        for gathered, named in ((self.inputs, says.inputs), (self.outputs, says.outputs)):
            for data in named:
                texts = {
                    key: fill(getattr(data, key), variables) for key in ("path", "id", "name", "checksum")
                }
                if texts["path"] or texts["id"]:
                    gathered[msgspec.structs.replace(data, **texts)] = None

    def body(self, rule: Rule) -> dict[str, Any]:
        """The body of the run's message, without its inputs and outputs."""
        stated = self.stated
        code = {
            key: stated[word]
            for key, word in {"name": "code", "version": "version"}.items()
            if word in stated
        }
        activity = {
            "type": rule.type,
            "status": stated.get("status"),
            "startDate": stated.get("start"),
            "endDate": stated.get("end"),
            **self.values,
            "attributes": self.values["attributes"] | ({"code": code} if code else {}),
        }
        person = {"id": stated["person"], "type": "Person"} if stated.get("person") else None
        agent = {"type": "SoftwareAgent", "actedOnBehalfOf": person}
        return {"activity": {key: value for key, value in activity.items() if value}, "agent": agent}


def fill(template: str | None, variables: Variables) -> str | None:
    """Replace each `{name}` by its variable. Return None if one of them is unknown."""
    if template is None or any(variables.get(name) is None for name in _VARIABLE.findall(template)):
        return None
    return _VARIABLE.sub(lambda match: str(variables[match[1]]), template)


def shipped() -> list[str]:
    return sorted(entry.name.removesuffix(".yaml") for entry in _SHIPPED.iterdir())


def load_rules(name: str) -> list[Rule]:
    """Load rules from a file, or one of the shipped sets by its name."""
    try:
        is_shipped = name in shipped() and not Path(name).is_file()
        text = (_SHIPPED / f"{name}.yaml" if is_shipped else Path(name).expanduser()).read_bytes()
    except OSError as error:
        raise BadFile(
            f"Cannot read the rules {name}: {error.strerror}. These are shipped: {', '.join(shipped())}."
        ) from error
    listed = handwritten.load(text, name)
    if not isinstance(listed, list):
        raise BadFile(f"{name} must hold a list of rules.")
    rules = [handwritten.convert(fields, Rule, f"{name}: rule {n}") for n, fields in enumerate(listed, 1)]
    for number, rule in enumerate(rules, 1):
        if bool(rule.files) == bool(rule.program):
            raise BadFile(f"{name}: rule {number}: expected either `files` or `program`.")
        for pattern in (rule.files or rule.program or "", *(line.match for line in rule.lines)):
            try:
                re.compile(pattern)
            except re.error as error:
                raise BadFile(
                    f"{name}: rule {number}: {pattern!r} is no regular expression: {error}."
                ) from error
    return rules


def _typed(text: str) -> object:
    return text if (number := as_number(text)) is None or abs(number) == float("inf") else number
