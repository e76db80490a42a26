"""The pages' templates, and the filters with which they spell values."""

import shlex
from typing import Any, cast

import jinja2
from starlette.responses import HTMLResponse, Response

from provtrace.library.views import COUNTED
from provtrace.questions.labels import shortened, when
from provtrace.schema.terms import as_search_text, flattened
from provtrace.wording import counted


def render(template: str, status: int = 200, **context: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(context), status)


def attachment(content: bytes, name: str, type: str) -> Response:
    return Response(
        content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=type
    )


def spelled(value: object) -> str:
    """A list of words, such as a command, reads best as a shell would take it."""
    is_words = isinstance(value, list) and value and all(isinstance(word, str) for word in value)
    return shlex.join(cast(list[str], value)) if is_words else as_search_text(value)


def _roughly(count: int) -> str:
    return f"over {COUNTED:,}" if count > COUNTED else f"{count:,}"


def _as_lines(values: dict[str, Any] | list[Any]) -> list[str]:
    if isinstance(values, list):
        return [", ".join(_as_lines(each)) if isinstance(each, dict) else spelled(each) for each in values]
    return [f"{name} = {spelled(value)}" for name, value in flattened(values, whole_lists=True)]


def _columns_of(items: list[Any]) -> list[str]:
    """The keys of a list of small, flat objects, which reads best as a table. Otherwise none."""
    is_flat = all(
        isinstance(item, dict) and not any(isinstance(each, dict | list) and each for each in item.values())
        for item in items
    )
    keys = [*dict.fromkeys(key for item in items for key in item)] if is_flat else []
    return keys if len(keys) <= 3 else []


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "when": when,
    "spelled": spelled,
    "shortened": shortened,
    "number": "{:,}".format,
    "roughly": _roughly,
    "counted": counted,
    "joined": lambda lists: [*{node.key: node for nodes in lists for node in nodes}.values()],
    "flat": lambda values: flattened(values, whole_lists=True),
    "as_lines": _as_lines,
    "columns": _columns_of,
}
