"""Leads the ports of steps to versions, for pictures and exports."""

from collections.abc import Collection
from itertools import starmap
from typing import Any

from msgspec.structs import replace

from provtrace.graph.flow import Flow
from provtrace.graph.steps import RecordedStep
from provtrace.graph.versions.rule import NO_TIME, Doubt, Links, joined, reads_of, written_by
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.nodes import Port
from provtrace.schema.terms import VERSIONED


def with_versions(graph: Graph, steps: list[RecordedStep], nodes: Collection[Uid]) -> list[RecordedStep]:
    """The steps, with each port leading to the versions among the nodes that it stands for, if there are any."""
    if not graph.has_any(VERSIONED):
        return steps
    among: dict[Uid, list[Uid]] = {}
    for uid in sorted(filter(is_version, nodes)):
        among.setdefault(name_of(uid), []).append(uid)
    reads = reads_of(graph, [each.step.uid for each in steps])
    written = written_by(
        graph, [(each.step.uid, port.entity) for each in steps for port in each.step.outputs]
    )

    def among_nodes(uid: Uid, doubt: Doubt) -> Links:
        """An entity stands for any of its versions, and for one that is no node itself if none of them is."""
        if uid in nodes:
            return {uid: doubt}
        if is_version(uid):
            return {} if name_of(uid) in among or name_of(uid) not in nodes else {name_of(uid): doubt}
        return dict.fromkeys(among.get(uid, ()), NO_TIME.format("it"))

    def ends(entity: Uid, links: Links) -> Links:
        return joined(starmap(among_nodes, links.items())) or (
            {} if links and entity in among else {entity: None}
        )

    def resolved(each: RecordedStep) -> RecordedStep:
        step, read = each.step, reads[each.step.uid]
        fields: dict[str, Any] = {
            name: [
                Access(uid, port.role, doubt=doubt)
                for port in getattr(step, name)
                for uid, doubt in ends(port.entity, read.get(port.entity, {})).items()
            ]
            for name in ("inputs", "setups")
        }
        fields["outputs"] = [
            Access(
                uid,
                port.role,
                tuple(uid for source in port.derived_from for uid in ends(source, read.get(source, {}))),
                doubt=doubt,
            )
            for port in step.outputs
            for uid, doubt in ends(port.entity, written[step.uid, port.entity]).items()
        ]
        return each._replace(step=replace(step, **fields))

    return [*map(resolved, steps)]


class Access(Port, frozen=True):
    doubt: str | None = None


def copies_among(graph: Graph, nodes: Collection[Uid]) -> list[tuple[Uid, Uid, Doubt]]:
    """Each inferred copy, its original, which is a version if that is among the nodes, and any doubt of it."""
    copies = Flow().inferred(graph, Kind.ENTITY.among(nodes), downstream=False)
    return [
        (copy, uid if uid in nodes else name_of(uid), doubt)
        for copy in sorted(copies)
        for uid, doubt in copies[copy].items()
    ]
