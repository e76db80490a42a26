"""Shows answers at the Python prompt and in notebooks. Long lists are cut, and say how long they are."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import msgspec

_IN_TEXT = 6
_IN_HTML = 12
_LETTERS = 200


def text(value: object) -> str:
    if isinstance(value, msgspec.Struct):
        fields = ", ".join(f"{name}={_brief(item)}" for name, item in _fields(value).items())
        return f"{type(value).__name__}({fields})"
    assert isinstance(value, Sequence)
    rest = f", and {len(value) - _IN_TEXT:,} more" if len(value) > _IN_TEXT else ""
    return f"[{', '.join(map(_brief, value[:_IN_TEXT]))}{rest}]"


def html(value: object) -> str:
    """An answer as a table of its fields, or a list as a table of its items."""
    if isinstance(value, msgspec.Struct):
        rows = (
            f'<tr><th>{name}</th><td style="text-align: left">{_part(item)}</td></tr>'
            for name, item in _fields(value).items()
            if item is not None
        )
        return f"<table>{''.join(rows)}</table>"
    assert isinstance(value, Sequence)
    if not value:
        return "none"
    records = [_record(item) for item in value[:_IN_HTML]]
    columns = [*dict.fromkeys(key for record in records for key, cell in record.items() if cell is not None)]
    head = "".join(f"<th>{_cell(column)}</th>" for column in columns)
    body = "".join(f"<tr>{''.join(f'<td>{_part(r.get(c))}</td>' for c in columns)}</tr>" for r in records)
    rest = f"<p>The first {_IN_HTML} of {len(value):,}.</p>" if len(value) > _IN_HTML else ""
    return f"<table><tr>{head}</tr>{body}</table>{rest}"


def _fields(answer: msgspec.Struct) -> dict[str, Any]:
    """Those that do not have their default. Remarks come first."""
    stated = {
        field.name: value
        for field in msgspec.structs.fields(answer)
        if (value := getattr(answer, field.name)) or field.required
    }
    return dict(sorted(stated.items(), key=lambda item: item[0] != "remarks"))


def _record(item: Any) -> Mapping[str, Any]:
    if hasattr(item, "uid") and hasattr(item, "group"):
        warnings = "; ".join(item.warnings()) or None
        return {
            item.kind: item.label,
            "type": item.group,
            "status": getattr(item, "status", None),
            "checksum": (getattr(item, "checksum", None) or "")[:15] or None,
            "": warnings,
        }
    return (
        _fields(item) if isinstance(item, msgspec.Struct) else item if isinstance(item, dict) else {"": item}
    )


def _part(value: Any) -> str:
    """A list of answers gets a table of its own."""
    is_table = _is_list(value) and any(isinstance(item, msgspec.Struct | dict) for item in value[:1])
    return html(value) if is_table else _cell(value)


def _cell(value: object) -> str:
    shown = "" if value is None else text(value) if _is_list(value) else str(value)
    shown = shown if len(shown) <= _LETTERS else f"{shown[:_LETTERS]}…"
    return escape(shown).replace("$", "<span>$</span>")  # a notebook would take $...$ for mathematics


def _brief(value: object) -> str:
    return text(value) if _is_list(value) else repr(value)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
