"""Extracts named values from parameter files, XML and HDF5, for harvest rules to use."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from provtrace.errors import BadFile
from provtrace.extras import require
from provtrace.readers.parameters import read_parameters
from provtrace.schema.terms import flattened
from provtrace.schema.values import from_text, plain

MAX_XML_BYTES = 16 * 2**20
MAX_VALUES = 10_000


def read_values(path: Path, format: str) -> dict[str, Any]:
    values = dict(
        islice({"xml": _xml, "hdf5": _hdf5, "parameters": _parameters}[format](path), MAX_VALUES + 1)
    )
    if len(values) > MAX_VALUES:
        raise BadFile(f"it has more than {MAX_VALUES:,} values")
    return values


def plain_parameters(path: Path, on_fault: Callable[[str], object] | None = None) -> dict[str, Any]:
    return {str(name): plain(value) for name, value in read_parameters(path, on_fault).items()}


def _parameters(path: Path) -> Iterable[tuple[str, Any]]:
    return flattened(plain_parameters(path), whole_lists=True)


def _xml(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield values by path: `a.b` is the text of <b> in <a>, `a.b@c` its attribute, and `a.b[2]` the second <b>."""
    from defusedxml import ElementTree

    if path.stat().st_size > MAX_XML_BYTES:
        raise BadFile(f"an XML file may have {MAX_XML_BYTES >> 20} MiB")
    try:
        pending = [("", ElementTree.parse(path).getroot())]
    except (ElementTree.ParseError, ValueError) as error:
        raise BadFile(f"it is not XML, or it declares entities: {error}") from error
    while pending:
        name, element = pending.pop()
        if len(name) > 1000:
            raise BadFile("it is nested too deeply")
        yield from ((f"{name}@{_local(key)}", from_text(value)) for key, value in element.attrib.items())
        if text := (element.text or "").strip():
            yield name or _local(element.tag), from_text(text)
        seen: Counter[str] = Counter()
        for child in element:
            seen[tag := _local(child.tag)] += 1
            pending.append((f"{name}.{tag}".lstrip(".") + (f"[{seen[tag]}]" if seen[tag] > 1 else ""), child))


def _hdf5(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield root attributes by name, others as `group/dataset@name`, and `group/dataset.shape`. It reads no data."""
    h5py = require("h5py", "hdf5")
    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        # `visit` follows no links, and stops when the callback returns a value.
        file.visit(lambda name: True if len(names) > MAX_VALUES else names.append(name))
        for name, item in [("", file), *((name, file[name]) for name in names)]:
            for key, value in item.attrs.items():
                text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
                yield f"{name}@{key}" if name else key, plain(text)
            if isinstance(item, h5py.Dataset):
                yield f"{name}.shape", list(item.shape or ())


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
