"""Answers and lists of nodes: complete as JSON, and summed up for a terminal when they are long."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click

from provtrace.cli.output import counted, heading, table
from provtrace.graph.copies import at_one_path, candidates
from provtrace.graph.jobs import job_remark, jobs_of
from provtrace.graph.recalls import describe_recall, recalls_of
from provtrace.graph.view import Graph
from provtrace.graph.walk import Parts
from provtrace.questions.answers import describe
from provtrace.schema.files import as_text, path_of
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Activity, Described, Entity

SHOWN = 20
_PARTS = {"entities": "entity", "activities": "activity", "agents": "agent"}


def by_id(graph: Graph, uids: Collection[Uid]) -> list[Described]:
    return sorted(graph.load(uids, Described).values(), key=lambda node: (node.id, node.uid))


def as_json(answer: Any) -> Any:
    """Any answer of lineage/, with the field names that GraphQL gives it."""
    if isinstance(answer, Described):
        return describe(answer)
    if dataclasses.is_dataclass(answer):
        return {_camel(name): as_json(value) for name, value in vars(answer).items()}
    if isinstance(answer, dict):
        return {key: as_json(value) for key, value in answer.items()}
    return [as_json(item) for item in answer] if isinstance(answer, list) else answer


def as_dicts(graph: Graph, nodes: Sequence[Described]) -> list[dict[str, Any]]:
    """With what is inferred about each: its original, its job and its recalls."""
    uids = [node.uid for node in nodes]
    more: dict[Uid, dict[str, Any]] = {uid: {} for uid in uids}
    for uid, files in candidates(graph, uids).items():
        more[uid]["inferredCopyOf" if at_one_path(files) else "copyCandidates"] = sorted(
            file.id for file in files
        )
    for uid, recalls in recalls_of(graph, uids).items():
        more[uid]["recalls"] = [describe_recall(recall) for recall in recalls]
    for uid, job in jobs_of(graph, uids).items():
        more[uid]["job"] = describe(job)
    return [describe(node) | more[node.uid] for node in nodes]


def parts_as_json(graph: Graph, parts: Parts) -> dict[str, Any]:
    return {name: as_dicts(graph, by_id(graph, getattr(parts, name))) for name in _PARTS}


def label(node: Described) -> str:
    return short(node.id, node.value("uri"))


def short(id: str, uri: str | None = None) -> str:
    """A file's path, which commands take too, or else the id."""
    path = path_of(uri or id) if id.startswith("file:") else None
    if path is None:
        return id
    return as_text(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def some(texts: Sequence[str], shown: int = 3) -> str:
    return ", ".join(texts[:shown]) + (f" and {len(texts) - shown:,} more" if len(texts) > shown else "")


def print_parts(graph: Graph, title: str, parts: Parts) -> None:
    heading(
        f"{title}: {', '.join(counted(len(getattr(parts, name)), noun) for name, noun in _PARTS.items())}"
    )
    for name in _PARTS:
        print_nodes(graph, name.title(), by_id(graph, getattr(parts, name)))


def print_nodes(graph: Graph, title: str, nodes: Sequence[Described], mark_recalls: bool = True) -> None:
    if not nodes:
        return
    heading(title)
    uids = [node.uid for node in nodes[:SHOWN]]
    remarks: dict[Uid, list[str]] = {uid: [] for uid in uids}
    for uid, files in candidates(graph, uids).items():
        remarks[uid].append(_copy_remark(files))
    for uid, job in jobs_of(graph, uids).items():
        remarks[uid].append(job_remark(job))
    for uid, recalls in recalls_of(graph, uids if mark_recalls else ()).items():
        remarks[uid] += [f"RECALLED: {recall.reason}" for recall in recalls]
    table((*_row(node), "; ".join(remarks[node.uid])) for node in nodes[:SHOWN])
    if len(nodes) > SHOWN:
        print_omitted(len(nodes) - SHOWN)
        groups = Counter(_group(node) or "(no type)" for node in nodes).most_common()
        if len(groups) > 1:
            click.echo(f"  In all, {counted(len(groups), 'type')}:")
            table((f"{count:>7,}", group) for group, count in groups[:SHOWN])


def print_omitted(count: int) -> None:
    if count > 0:
        click.echo(f"  ... and {count:,} more; --json lists them all.")


def _row(node: Described) -> tuple[object, ...]:
    name = node.value("name")
    detail = node.status if isinstance(node, Activity) else (node.value("checksum") or "")[:15]
    return label(node), _group(node), None if name and name in label(node) else name, detail


def _copy_remark(files: list[Entity]) -> str:
    if at_one_path(files):
        return f"inferred copy of {label(files[0])}"
    return f"not followed: may be a copy of any of {len(files):,} files, which `show` lists"


def _group(node: Described) -> str | None:
    return node.step_name if isinstance(node, Activity) else node.value("type")


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
