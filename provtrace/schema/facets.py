"""What a message's attributes, and OpenLineage's facets among them, say of versions, names and columns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from provtrace.schema.terms import as_search_text

_KEEPS_DATA = {
    "APPEND": True,  # not in the specification, but its meaning is plain
    "ALTER": True,
    **dict.fromkeys(("CREATE", "DROP", "OVERWRITE", "RENAME", "TRUNCATE"), False),
}


def dataset_id(namespace: str, name: str) -> str:
    if namespace.rstrip(":/") == "file" and name.startswith("/"):
        return Path(name).as_uri()
    return qualified(namespace, name)


def qualified(namespace: str, name: str) -> str:
    return f"{namespace.rstrip('/')}/{name.lstrip('/')}"


def stated_version(attribute: object) -> str | None:
    match attribute:
        case {"datasetVersion": str() | int() as version} | (str() | int() | float() as version):
            return as_search_text(version) or None
    return None


def pins_of(checksum: str | None, attributes: Mapping[str, Any]) -> tuple[str, ...]:
    version, pins = stated_version(attributes.get("version")), []
    if version:
        pins.append(f"version:{version}")
    if checksum:
        pins.append(checksum.lower() if ":" in checksum else f"checksum:{checksum.lower()}")
    return tuple(pins)


def agree(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool | None:
    """Whether two sets of pins name the same version. None if they have no kind of pin in common."""
    by_kind = {pin.partition(":")[0]: pin for pin in ours}
    shared = [by_kind[kind] == pin for pin in theirs if (kind := pin.partition(":")[0]) in by_kind]
    return all(shared) if shared else None


def lifecycle_change(attributes: Mapping[str, Any]) -> str | None:
    match attributes.get("lifecycleStateChange"):
        case {"lifecycleStateChange": str(change)}:
            return change.upper()
    return None


def keeps_data(attributes: Mapping[str, Any]) -> bool | None:
    return _KEEPS_DATA.get(lifecycle_change(attributes) or "")


def column_sources(attributes: Mapping[str, Any]) -> dict[str, set[tuple[str, str]]]:
    """For each column, the ids and columns that it was made from, or that were joined or filtered by."""
    match attributes.get("columnLineage"):
        case {"fields": dict(columns), **rest}:
            shared = _input_fields(rest.get("dataset"))
            told = ((name, each) for name, each in columns.items() if isinstance(each, dict))
            return {name: _input_fields(each.get("inputFields")) | shared for name, each in told}
    return {}


def column_types(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of the schema. A nested one has a dotted name."""
    schema = attributes.get("schema")
    types = {}
    for field in _objects(schema.get("fields") if isinstance(schema, dict) else None):
        types[name := str(field.get("name"))] = field.get("type") or "(no type)"
        types |= {f"{name}.{inner}": type for inner, type in column_types({"schema": field}).items()}
    return types


def known_columns(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The same, and with no type those of which only the sources are told."""
    return dict.fromkeys(column_sources(attributes), "") | column_types(attributes)


def other_names(attributes: Mapping[str, Any]) -> list[str]:
    symlinks = attributes.get("symlinks")
    return [id for id, _ in _datasets(symlinks.get("identifiers"))] if isinstance(symlinks, dict) else []


def renamed_from(attributes: Mapping[str, Any]) -> tuple[str, str] | None:
    """The namespace and the name that it had before."""
    match attributes.get("lifecycleStateChange"):
        case {"previousIdentifier": {"namespace": str(namespace), "name": str(name)}} if name:
            return (namespace, name) if lifecycle_change(attributes) == "RENAME" else None
    return None


def _input_fields(fields: object) -> set[tuple[str, str]]:
    return {(id, str(field.get("field"))) for id, field in _datasets(fields)}


def _datasets(items: object) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in _objects(items):
        match item:
            case {"namespace": str(namespace), "name": str(name)} if name:
                yield dataset_id(namespace, name), item


def _objects(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
