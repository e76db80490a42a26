"""Shows answers at the Python prompt and in notebooks. Long lists are cut, and say how long they are."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import msgspec

_IN_TEXT = 6
_IN_HTML = 12
_LETTERS = 400


def text(value: object) -> str:
    if isinstance(value, msgspec.Struct):
        fields = ", ".join(f"{name}={_brief(item)}" for name, item in _fields(value).items())
        return f"{type(value).__name__}({fields})"
    assert isinstance(value, Sequence)
    return f"[{', '.join(map(_brief, value[:_IN_TEXT]))}{_rest_of(value)}]"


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
    columns = [*dict.fromkeys(key for record in records for key, cell in record.items() if _in_words(cell))]
    head = "".join(f"<th>{_cell(column)}</th>" for column in columns)
    body = "".join(
        f"<tr>{''.join(f'<td>{_part(r.get(c), in_row=True)}</td>' for c in columns)}</tr>" for r in records
    )
    total = _total(value)
    of_all = "a longer list" if total is None else f"{total:,}"
    rest = "" if total == len(records) else f"<p>The first {len(records)} of {of_all}.</p>"
    return f"<table><tr>{head}</tr>{body}</table>{rest}"


def _fields(answer: msgspec.Struct) -> dict[str, Any]:
    """Those that do not have their default. Remarks come first."""
    stated = {
        field.name: "too long to show" if _is_unread(value := getattr(answer, field.name)) else value
        for field in msgspec.structs.fields(answer)
        if field.required or getattr(answer, field.name)
    }
    return dict(sorted(stated.items(), key=lambda item: item[0] != "remarks"))


def _record(item: Any) -> Mapping[str, Any]:
    if _is_node(item):
        details = {
            "status": getattr(item, "status", None),
            "checksum": (getattr(item, "checksum", None) or "")[:15],
        }
        return {item.kind: item.label, "type": item.group, **details, "": "; ".join(item.warnings())}
    if isinstance(item, msgspec.Struct):  # attributes would crowd out the rest of a row
        return {name: value for name, value in _fields(item).items() if name != "attributes"}
    return item if isinstance(item, dict) else {"": item}


def _part(value: Any, in_row: bool = False) -> str:
    """A list of answers gets a table of its own. Within a row, nodes are only named."""
    first = value[0] if _is_list(value) and value else None
    is_table = isinstance(first, msgspec.Struct) and not (in_row and _is_node(first))
    return html(value) if is_table else _cell(value) or ("" if in_row else "none")


def _cell(value: object) -> str:
    shown = _in_words(value)
    shown = shown if len(shown) <= _LETTERS else f"{shown[:_LETTERS]}…"
    return escape(shown).replace("$", "<span>$</span>")  # a notebook would take $...$ for mathematics


def _in_words(value: Any) -> str:
    if _is_node(value):
        return f"{value.label} (RECALLED)" if getattr(value, "recalls", None) else str(value.label)
    if isinstance(value, dict):
        return ", ".join(f"{name}={_in_words(item)}" for name, item in value.items())
    if _is_list(value):
        return ", ".join(map(_in_words, value[:_IN_TEXT])) + _rest_of(value)
    return "" if value is None else str(value)


def _rest_of(items: Sequence[object]) -> str:
    if (total := _total(items)) is None:
        return ", and more"
    return f", and {rest:,} more" if (rest := total - len(items[:_IN_TEXT])) else ""


def _total(items: Sequence[object]) -> int | None:
    """A list that pages may not know its length, and showing it must not fetch it all."""
    return items.total if hasattr(items, "total") else len(items)


def _is_unread(value: Any) -> bool:
    """Whether it is a list that came without a first page."""
    return bool(getattr(value, "again", None)) and not value.uids


def _is_node(value: object) -> bool:
    return hasattr(value, "uid") and hasattr(value, "label")


def _brief(value: object) -> str:
    return text(value) if _is_list(value) else repr(value)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
