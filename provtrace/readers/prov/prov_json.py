"""Lists what a PROV-JSON file states."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from prov.constants import PROV_BASE_CLS

from provtrace.readers.prov.names import Prefixes, name_in
from provtrace.readers.prov.stated import CLASSES, ELEMENTS, Found, Stated, Text, unreadable
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source


def stated_in(source: Source) -> Iterator[Found]:
    return _container(loaded(source), {}, None, source.name)


def loaded(source: Source) -> Any:
    """The file's JSON, in which a repeated key has all its values."""

    def joined(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(unique := dict(pairs)) == len(pairs):
            return unique
        values = defaultdict(list)
        for key, value in pairs:
            values[key].append(value)
        return {
            key: own[0] if len(own) == 1 else [x for each in own for x in many(each)]
            for key, own in values.items()
        }

    return json.loads(source.document.decode(), object_pairs_hook=joined, strict=False)


def many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _container(content: dict[str, Any], outer: Prefixes, bundle_id: str | None, file: str) -> Iterator[Found]:
    """The document, or one of its bundles."""
    prefixes = dict(outer)
    for declared in many(content.get("prefix")):
        for prefix, namespaces in declared.items() if isinstance(declared, dict) else ():
            prefixes["" if prefix == "default" else prefix] = str([*many(namespaces), ""][0] or "")
    bundle = None if bundle_id is None else name_in(bundle_id, prefixes)
    for keyword, groups in content.items():
        if keyword not in CLASSES and keyword != "bundle":
            if keyword != "prefix" and groups not in (None, [], {}):
                yield LeftOut("sections that are not PROV-JSON's", f"{file}, {keyword:.60}")
            continue
        for id, body in _members(groups):
            place = f"{file}, {keyword} {id or '':.200}".rstrip()
            if id is None or not isinstance(body, dict):
                yield unreadable(place, 'expected {"ID": {"ATTRIBUTE": "VALUE"}}')
            elif keyword == "bundle":
                yield from _container(body, prefixes, id, file)
            else:
                is_anonymous = id.startswith("_:") and PROV_BASE_CLS[CLASSES[keyword]] not in ELEMENTS
                attributes = [
                    (name_in(key, prefixes), _value(value, prefixes))
                    for key, values in body.items()
                    for value in many(values) or [[]]
                ]
                name = None if is_anonymous else name_in(id, prefixes)
                yield Stated(CLASSES[keyword], name, attributes, prefixes, bundle, place)


def _members(groups: Any) -> Iterator[tuple[str | None, Any]]:
    """Each id with each of its records."""
    for group in [] if groups is None else many(groups):
        if not isinstance(group, dict):
            yield None, group
            continue
        for id, bodies in group.items():
            yield from ((id, body) for body in ([{}] if bodies in (None, []) else many(bodies)))


def _value(value: Any, prefixes: Prefixes) -> Any:
    if not (isinstance(value, dict) and "$" in value and value.keys() <= {"$", "type", "lang"}):
        return value
    if len(value) == 1:
        return value["$"]
    text = value["$"] if isinstance(value["$"], str) else json.dumps(value["$"])
    datatype = name_in(str(value["type"]), prefixes) if value.get("type") else None
    return Text(text, datatype, str(value["lang"]) if value.get("lang") else None)
