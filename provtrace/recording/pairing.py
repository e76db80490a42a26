"""Pairs outputs with inputs by name, so that measurement 7 derives from configuration 7 alone."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePath

from provtrace.recording.artifacts import Artifact
from provtrace.recording.slots import Slot


def pair(
    inputs: list[Artifact], outputs: list[Artifact], among: Collection[str] = ()
) -> dict[str, list[str]]:
    """For each output that finds a partner, the ids of its sources.

    From each list, glob or folder of inputs (or just those named) it takes the members that match its
    name, or all if none does. Every other input, such as a parameter file, counts for every output.
    """
    groups: dict[Slot, list[Artifact]] = defaultdict(list)
    for artifact in inputs:
        groups[artifact.slot].append(artifact)
    indexes = {slot: _index(group) for slot, group in groups.items() if not among or slot.name in among}

    sources = {}
    for output in filter(_is_one_of_many, outputs):
        partners = {slot: _match(output, index) for slot, index in indexes.items()}
        if any(partners.values()):
            sources[output.id] = [a.id for slot, group in groups.items() for a in partners.get(slot) or group]
    return sources


_Index = dict[tuple[str, str], list[Artifact]]


def _index(group: list[Artifact]) -> _Index:
    index = defaultdict(list)
    for artifact in filter(_is_one_of_many, group):
        for key in _keys(artifact):
            index[key].append(artifact)
    return index


def _match(output: Artifact, index: _Index) -> list[Artifact]:
    return next((index[key] for key in _keys(output) if key in index), [])


def _keys(artifact: Artifact) -> list[tuple[str, str]]:
    """The keys to match by, most reliable first: what the wildcards matched, the stem, the last number."""
    stem = re.sub(r"(\.[A-Za-z]\w*)+$", "", PurePath(artifact.member.spelling).name)
    numbers = re.findall(r"[0-9]+", stem)
    keys = {
        "wildcards": artifact.member.variable_part,
        "stem": stem,
        "number": numbers[-1] if numbers else None,
    }
    return [(sign, re.sub(r"(?<![0-9])0+(?=[0-9])", "", key)) for sign, key in keys.items() if key]


def _is_one_of_many(artifact: Artifact) -> bool:
    is_folder = artifact.version is not None and artifact.version.is_folder
    return (artifact.slot.is_plural or artifact.in_folder) and not is_folder
