"""Reads a workflow or template from YAML."""

import re
from typing import Any

import msgspec

from provtrace.errors import BadFile
from provtrace.readers.handwritten import convert, load
from provtrace.readers.reader import Reader
from provtrace.readers.source import Source
from provtrace.schema.identity import Kind
from provtrace.schema.items import Facts
from provtrace.schema.nodes import Plan
from provtrace.schema.plans import Outline, PlanStep
from provtrace.schema.times import now

_STEPS = re.compile(rb"(?i)(^|[\r\n])steps\s*:")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    steps: dict[str, Any]
    workflow: str | None = None
    template: str | None = None
    description: str | None = None
    refines: str | None = None
    scenario: str | None = None


def read(document: object, name: str) -> Facts:
    if not isinstance(document, dict) or {"workflow", "template"}.isdisjoint(map(str.lower, document)):
        raise BadFile(
            f"{name} has `steps`, but is no plan of provtrace's: expected `workflow: NAME` or `template: NAME`. "
            "Of another tool's workflow, import the record of a run."
        )
    file = convert(document, _File, name)
    steps = [
        (step, convert(fields or {}, PlanStep, f"{name}: steps.{step}"))
        for step, fields in file.steps.items()
    ]
    id = file.template or file.workflow
    if not (id and steps) or (file.template and file.workflow):
        raise BadFile(
            f"{name}: expected `workflow: NAME` or `template: NAME` (which `refines` one), and its steps."
        )
    for step, fields in steps:
        if unknown := set(fields.after) - file.steps.keys():
            raise BadFile(f"{name}: steps.{step}.after: there is no step {min(unknown)!r}.")
    outline = Outline(
        "template" if file.template else "workflow", steps, file.description, file.refines, file.scenario
    )
    return Facts([Plan(Kind.PLAN.uid(id), id, outline, now())])


def _likelihood(source: Source) -> float:
    is_json = source.document.startswith((b"{", b"["))
    return 0.5 if ("steps" in source.json_keys if is_json else _STEPS.search(source.document)) else 0


def _read_file(source: Source) -> list[Facts]:
    return [read(load(source.document, source.name), source.name)]


READER = Reader("a workflow or template", _read_file, guesses=_likelihood)
