"""Splits a large step into messages that fit the size limits, without changing its lineage.

Inputs and outputs go into separate messages, and the graph joins them again through their activity. That is
correct only if the activity has no other step, which holds for all of provtrace's own senders.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import msgspec

from provtrace.chunks import chunks
from provtrace.schema.envelope import Envelope
from provtrace.schema.size import max_values, may_be_too_large, size_of
from provtrace.schema.values import listed
from provtrace.settings import Settings

Json = dict[str, Any]

ENTITIES_PER_PART = 2000
_LISTS = ("input", "inputs", "output", "outputs", "setups", "describes")
_SPARE_BYTES = 1000  # for the keys of the lists, and names that do not fit the routing key


def messages_for(
    scenario: str, service: str, process: str, body: Json, settings: Settings, always_small: bool = False
) -> list[Envelope]:
    """Return one envelope if the body fits the limits, and otherwise several.

    A sender that cannot know the collector's limits passes `always_small`, which splits at 2,000 entities.
    """
    whole = Envelope.of(scenario, service, process, body)
    if not may_be_too_large(whole.body, settings):
        return [whole]
    limit = (
        min(settings.max_message_entities, ENTITIES_PER_PART)
        if always_small
        else settings.max_message_entities
    )
    entities, values = size_of(body)
    if entities <= limit and values <= max_values(settings) and len(whole.body) <= settings.max_message_bytes:
        return [whole]
    return [Envelope.of(scenario, service, process, part) for part in _Splitter(body, settings).parts()] or [
        whole
    ]


class _Splitter:
    def __init__(self, body: Json, settings: Settings) -> None:
        self._lists = {key: listed(body.get(key)) for key in _LISTS}
        self._common = {key: value for key, value in body.items() if key not in _LISTS}
        self._limit = settings.max_message_entities
        self._room = (
            min(self._limit, ENTITIES_PER_PART),
            max_values(settings) - size_of(self._common).values,
            settings.max_message_bytes - len(msgspec.json.encode(self._common)) - _SPARE_BYTES,
        )

    def parts(self) -> Iterator[Json]:
        """Yield the smaller bodies. It yields none if the fields that each must repeat are too large already."""
        if min(self._room) <= 0:
            return
        lists = self._lists
        outputs = lists["output"] + lists["outputs"]
        paired = [output for output in outputs if _sources(output)]
        singles = {
            "inputs": lists["input"] + lists["inputs"],
            "setups": lists["setups"],
            "outputs": [output for output in outputs if not _sources(output)],
            "describes": lists["describes"],
        }
        for key, entities in singles.items():
            yield from self._packed([{key: [entity]} for entity in entities])
        setups = [setup["id"] if isinstance(setup, dict) else setup for setup in lists["setups"]]
        yield from self._packed([piece for output in paired for piece in self._pairings(output, setups)])

    def _pairings(self, output: Json, setups: list[str]) -> Iterator[Json]:
        """Yield pieces for an output that lists its sources, each with some of those sources and of the setups."""
        sources = _sources(output)
        longest = max(len(msgspec.json.encode(id)) + 1 for id in (*sources, *setups))
        # Each source and setup counts twice: as an entity, and as this output's link to it.
        room = max(min(self._limit - 1, self._room[2] // 2 // longest) // 2, 1)
        setups_at_once = max(min(len(setups), room // 2), 1)
        sources_at_once = max(room - setups_at_once if setups else room, 1)
        for some, needed in product(
            chunks(sources, sources_at_once), [*chunks(setups, setups_at_once)] or [[]]
        ):
            yield {"inputs": some, "setups": needed, "outputs": [output | {"wasDerivedFrom": some}]}

    def _packed(self, pieces: list[Json]) -> Iterator[Json]:
        """Join consecutive pieces while they fit. Pieces with outputs are joined only if their setups are equal."""
        group: list[Json] = []
        load = [0, 0, 0]
        for piece in pieces:
            weight = (*size_of(piece), len(msgspec.json.encode(piece)))
            load = [before + more for before, more in zip(load, weight, strict=True)]
            is_full = any(needed > room for needed, room in zip(load, self._room, strict=True))
            if group and (is_full or ("outputs" in piece and piece.get("setups") != group[0].get("setups"))):
                yield self._joined(group)
                group, load = [], list(weight)
            group.append(piece)
        if group:
            yield self._joined(group)

    def _joined(self, pieces: list[Json]) -> Json:
        joined = {key: [entity for piece in pieces for entity in piece[key]] for key in pieces[0]}
        if "outputs" in joined and "inputs" in joined:  # these are bare ids, and pairings share them
            joined |= {key: list(dict.fromkeys(joined[key])) for key in ("inputs", "setups")}
        return self._common | joined


def _sources(output: object) -> list[str]:
    return listed(output.get("wasDerivedFrom")) if isinstance(output, dict) else []
