"""Puts the contexts that a JSON-LD file only refers to in their places. None is ever fetched."""

import json
import re
from typing import Any

from prov.constants import PROV
from prov.serializers.provjsonld import load_vendored_context

from provtrace.errors import BadFile
from provtrace.readers.prov.prov_json import loaded, many
from provtrace.readers.source import Source

_PROV_JSONLD = re.compile(r"https?://openprovenance\.org/prov-jsonld")
_PROV_O = re.compile(r"https?://www\.w3\.org/ns/prov(-o)?([#/]|\.jsonld)?")
_MAX_DEPTH = 100


def self_contained(source: Source) -> bytes:
    prov_jsonld = load_vendored_context()

    def context(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if _PROV_JSONLD.match(given):
            return prov_jsonld
        if _PROV_O.fullmatch(given):
            return {"@vocab": PROV.uri, "prov": PROV.uri}
        raise BadFile(
            f"{source.name} is JSON-LD whose @context is at {given:.200}, and provtrace fetches nothing. "
            "Put the context itself in place of that address, or convert the file to Turtle."
        )

    def inlined(part: Any, depth: int, is_prov_jsonld: bool) -> Any:
        if depth > _MAX_DEPTH:
            raise RecursionError
        if isinstance(part, list):
            return [inlined(item, depth + 1, is_prov_jsonld) for item in part]
        if not isinstance(part, dict) or "@value" in part:
            return part
        contexts = [*map(context, many(part.get("@context", [])))]
        is_prov_jsonld = is_prov_jsonld or prov_jsonld in contexts
        whole = {
            key: inlined(value, depth + 1, is_prov_jsonld) for key, value in part.items() if key != "@context"
        }
        if is_prov_jsonld and isinstance(type := whole.get("@type"), str):
            # Drafts wrote `prov:Usage`, but only `Usage` gives the keys their meaning.
            whole["@type"] = bare if (bare := type.removeprefix("prov:")) in prov_jsonld else type
        return {"@context": contexts, **whole} if contexts else whole

    return json.dumps(inlined(loaded(source), 0, False)).encode()
