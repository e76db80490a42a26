"""The PROV-JSON documents of a research object, joined. Each nested workflow has one of its own."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from provtrace.errors import BadFile
from provtrace.readers.workflows.steps import Json, json_object
from provtrace.schema.values import listed


class File(NamedTuple):
    id: str
    sha1: str
    name: PurePosixPath
    """With the folders that it lies in, within the value."""


class Trace:
    def __init__(self, folder: Path) -> None:
        self.things: dict[str, Json] = defaultdict(dict)
        self.activities: dict[str, Json] = {}
        self._relations: dict[str, list[Json]] = defaultdict(list)
        for path in (folder / "primary.cwlprov.json", *sorted(folder.glob("*.*.cwlprov.json"))):
            self._add(path)
        self.uses, self.makings = (self._by("activity", kind) for kind in ("used", "wasGeneratedBy"))
        self.starts, self.ends = (self._by("activity", kind) for kind in ("wasStartedBy", "wasEndedBy"))
        self._members = self._by("collection", "hadMember")
        self._contents = self._by("specificEntity", "specializationOf")
        self._secondaries = self._by("usedEntity", "wasDerivedFrom")

    def files(self, id: str, folder: str = "") -> Iterator[File]:
        """Those in a value, with their secondary files."""
        name = PurePosixPath(folder, self.things[id].get("cwlprov:basename", ""))
        for content in self._contents.get(id, ())[:1]:
            yield File(id, content["prov:generalEntity"].rpartition(":")[2], name)
        for member in self._members.get(id, ()):
            yield from self.files(member["prov:entity"], str(name))
        for secondary in self._secondaries.get(id, ()):
            yield from self.files(secondary["prov:generatedEntity"], folder)

    def values(self, ports: list[Json]) -> Json:
        """By the names of the ports. Files are left out."""
        named = {port_name(port): port["prov:entity"] for port in ports}
        return {name: value for name, id in named.items() if (value := self._value(id)) not in (None, [], {})}

    def agent(self, type: str) -> tuple[str, str] | None:
        """The id and the name of the first of that type."""
        typed = (
            id for id, thing in self.things.items() if type in map(_plain, listed(thing.get("prov:type")))
        )
        return next(((id, str(self.things[id].get("prov:label", ""))) for id in typed), None)

    def _value(self, id: str) -> Any:
        thing = self.things[id]
        if "prov:value" in thing or "cwlprov:basename" in thing:
            return _plain(thing.get("prov:value"))
        if pairs := [self.things[_plain(pair)] for pair in listed(thing.get("prov:hadDictionaryMember"))]:
            fields = {pair["prov:pairKey"]: self._value(_plain(pair["prov:pairEntity"])) for pair in pairs}
            return {key: value for key, value in fields.items() if key != "@id" and value is not None}
        items = [self._value(member["prov:entity"]) for member in self._members.get(id, ())]
        return items if any(item is not None for item in items) else None

    def _add(self, path: Path) -> None:
        try:
            document = json_object(path.read_bytes())
        except FileNotFoundError as error:
            raise BadFile(f"{path} is missing. cwltool writes it when the run has ended.") from error
        except ValueError as error:
            raise BadFile(f"{path} is not PROV-JSON: {error}.") from error
        for kind, records in document.items():
            for id, record in records.items() if kind not in ("prefix", "bundle") else ():
                for fields in record if isinstance(record, list) else [record]:
                    if kind == "activity":  # a nested workflow calls itself `main`
                        self.activities[id] = fields | self.activities.get(id, {})
                    elif kind in ("entity", "agent"):
                        self.things[id] |= fields
                    else:
                        self._relations[kind].append(fields)

    def _by(self, end: str, kind: str) -> dict[str, list[Json]]:
        grouped = defaultdict(list)
        for relation in self._relations[kind]:
            grouped[relation[f"prov:{end}"]].append(relation)
        return dict(grouped)


def port_name(port: Json) -> str:
    return unquote(_plain(port.get("prov:role", ""))).rpartition("/")[2]


def _plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    convert = {"xsd:int": int, "xsd:long": int, "xsd:integer": int, "xsd:double": float}.get(
        value.get("type", "")
    )
    return convert(value["$"]) if convert else value.get("$")
