"""Workflows and templates as YAML."""

from typing import Any

import msgspec
import yaml

from provtrace.errors import BadFile
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Plan
from provtrace.schema.plans import Outline, PlanStep
from provtrace.schema.times import now

_LISTS = ("after", "inputs", "outputs", "parameters", "optional")


class _File(msgspec.Struct, forbid_unknown_fields=True):
    steps: dict[str, Any]
    workflow: str | None = None
    template: str | None = None
    description: str | None = None
    refines: str | None = None
    scenario: str | None = None


def read(document: dict[str, Any], name: str) -> Plan:
    file = _convert(document, _File, name)
    steps = [
        (step, _convert(fields or {}, PlanStep, f"{name}: steps.{step}"))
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
    return Plan(Kind.PLAN.uid(id), id, outline, now())


def write(name: str, outline: Outline) -> str:
    return yaml.safe_dump(
        outline.as_document(name), sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
    )


def _convert(fields: Any, model: Any, place: str) -> Any:
    if isinstance(fields, dict):
        stated = {str(key).lower(): value for key, value in fields.items() if value not in (None, "")}
        fields = {
            key: [value] if key in _LISTS and isinstance(value, str) else value
            for key, value in stated.items()
        }
    try:
        return msgspec.convert(fields, model, strict=False)
    except msgspec.ValidationError as error:
        raise BadFile(f"{place}: {error}.") from error
