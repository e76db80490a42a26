"""Refuses a selection that cannot mean anything, since an empty answer would look like a finding."""

import re
from collections.abc import Iterator
from dataclasses import replace

from provtrace.errors import UsageError
from provtrace.graph.code_files import CodeFiles
from provtrace.graph.conditions import Condition, text_spans
from provtrace.graph.lookup import KINDS
from provtrace.graph.reading import Reading
from provtrace.graph.selection import Criteria, Selection
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.masking import MASK
from provtrace.schema.terms import Span

_WILDCARD = re.compile(r"\*|\?(?![^?]*=)|\[[^\]]*-[^\]]*\]")  # a URL's query is none
_ONLY_PREFIXES = "the only wildcard is a * at the end of a value"


def criteria_for(reading: Reading, selection: Selection) -> Criteria:
    """Parse what a user has asked for, or raise `UsageError`."""
    criteria = Criteria.parse(reading.settings.zone, selection)
    if empty := [key for key, texts in selection.items() if not all(map(str.strip, texts))]:
        raise UsageError(f"`{empty[0]}` is empty. Give it a value, or leave it out.")
    if criteria.since is not None and criteria.until is not None and criteria.since > criteria.until:
        raise UsageError("`since` is later than `until`. Swap them.")
    for written, fault, spans in _suspects(reading.graph, criteria):
        if not _has_any(reading.graph, spans):
            raise UsageError(f"{written!r:.100}: {fault}.")
    return criteria


def check_applies(graph: Graph, selection: Selection, kind: Kind) -> None:
    """Refuse criteria that no node of this kind can meet."""
    given = {key for key, texts in selection.items() if texts}
    if kind == Kind.AGENT and (others := given - {"id", "name", "type"}):
        raise UsageError(f"Agents are selected by id, name or type, and not by `{min(others)}`.")
    with_hosts = Condition("attributes", ("host",)).spans(kind)
    if kind == Kind.ENTITY and "host" in given and not _has_any(graph, with_hosts):
        raise UsageError("`host` selects activities. For what was made there, give it to `downstream`.")


def _suspects(graph: Graph, criteria: Criteria) -> Iterator[tuple[str, str, list[Span]]]:
    """Yield what is a mistake unless that very text is recorded: as written, its fault, and where it would be."""
    for key in ("id", "name", "type", "scenario", "service", "agent"):
        if (pattern := getattr(criteria, key)) and _has_wildcard(pattern.removesuffix("*")):
            kinds, field = ([Kind.AGENT], "id") if key == "agent" else (KINDS, key)
            yield pattern, _ONLY_PREFIXES, [s for kind in kinds for s in text_spans(kind, field, pattern)]
    for condition in criteria.conditions:
        written = condition.text if condition.is_on_code else f"{condition.names[0]}={condition.text}"
        if any(map(_has_wildcard, condition.names)):
            yield condition.names[0], _ONLY_PREFIXES, _spans(replace(condition, text="*", bounds=None))
        if (fault := _fault_of(condition)) and not (
            condition.is_on_code and CodeFiles(graph, condition).files
        ):
            yield written, fault, [] if condition.bounds else _spans(condition)


def _fault_of(condition: Condition) -> str | None:
    text = condition.text
    if condition.bounds:
        return "the range ends before it begins" if condition.bounds[0] > condition.bounds[1] else None
    if not text.strip():
        return "the value is empty. Leave out the = to select by the name alone"
    if re.match(r"[<>=][-+.\d]", text):
        return "compare with =, <, <=, > or >="
    if re.fullmatch(r"[-+]?\d[^/]*\.\.[^/]*|[^/]*\.\.([-+]?\d[^/]*)?", text):
        return "a range has numbers at its ends, as in 3..4, 3.. or ..4"
    return _ONLY_PREFIXES if _has_wildcard(text.removesuffix("*")) else None


def _has_wildcard(text: str) -> bool:
    return bool(_WILDCARD.search(text.replace(MASK, "").removesuffix(MASK[:-1])))


def _spans(condition: Condition) -> list[Span]:
    return condition.spans(Kind.STEP) + condition.spans(Kind.ENTITY)


def _has_any(graph: Graph, spans: list[Span]) -> bool:
    return any(graph.store.count(span, 1) for span in spans)
