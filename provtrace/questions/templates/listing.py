"""template list and show: workflows and templates, in the form of their files."""

from typing import Any

from provtrace.graph.plans import plan_named
from provtrace.graph.reading import Reading
from provtrace.questions.served import served


@served()
def templates(reading: Reading) -> list[dict[str, Any]]:
    return [plan.outline.as_document(plan.id) for plan in reading.plans]


@served()
def template(reading: Reading, name: str) -> dict[str, Any]:
    return plan_named(reading.graph, name).outline.as_document(name)
