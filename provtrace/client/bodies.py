"""Cuts a step with very many files into messages of a safe size, without changing its lineage."""

from collections.abc import Iterator
from typing import Any

from provtrace.transport.batch import batched

Json = dict[str, Any]

FILES_PER_MESSAGE = 2000


def bodies(common: Json, inputs: list[Json], outputs: list[Json]) -> Iterator[Json]:
    if sum(map(_files, outputs)) + len(inputs) <= FILES_PER_MESSAGE:
        yield common | {"inputs": inputs, "outputs": outputs}
        return
    # Outputs in a message without inputs derive from the messages without outputs.
    for some in _parts(inputs):
        yield common | {"inputs": some}
    for some in _parts([output for output in outputs if "wasDerivedFrom" not in output]):
        yield common | {"outputs": some}
    for some in _parts([output for output in outputs if "wasDerivedFrom" in output]):
        sources = {source for output in some for source in output["wasDerivedFrom"]}
        yield common | {"inputs": sorted(sources), "outputs": some}


def _parts(entities: list[Json]) -> Iterator[list[Json]]:
    return batched(entities, FILES_PER_MESSAGE, _files, most=4 * FILES_PER_MESSAGE)


def _files(entity: Json) -> int:
    return 1 + 2 * len(entity.get("wasDerivedFrom", ()))
