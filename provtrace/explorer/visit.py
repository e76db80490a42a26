"""One request for a page, and the rendering of its template."""

import shlex
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from provtrace.errors import UsageError
from provtrace.library.health import Health
from provtrace.library.views import Views
from provtrace.schema.terms import as_search_text, flattened
from provtrace.schema.times import iso_of

_MAX_TEXT = 2000


@dataclass
class Visit:
    request: Request
    library: Views
    health: Health
    remarks: list[str]

    def text(self, name: str, default: str = "") -> str:
        return self.request.query_params.get(name) or default

    def number(self, name: str) -> int | None:
        if (text := self.text(name)) and not (text.isascii() and text.isdigit() and len(text) < 10):
            raise UsageError(f"`{name}` must be a whole number.")
        return int(text) if text else None

    def here(self, **changes: object) -> str:
        """This page's query, with some of it changed. None removes a part."""
        stated = self.request.query_params
        query = {key: stated.getlist(key) for key in stated} | changes
        return "?" + urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)

    def page(self, template: str, **context: Any) -> Response:
        return render(template, visit=self, **context)


def render(template: str, status: int = 200, **context: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(context), status)


def attachment(content: bytes, name: str, type: str) -> Response:
    return Response(
        content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=type
    )


def _when(moment: datetime | None) -> str:
    return (iso_of(moment or None) or "")[:19].replace("T", " ")


def _value(value: object) -> str:
    """A list of words, such as a command, reads best as a shell would take it."""
    is_words = isinstance(value, list) and value and all(isinstance(word, str) for word in value)
    text = shlex.join(cast(list[str], value)) if is_words else as_search_text(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "when": _when,
    "value": _value,
    "number": "{:,}".format,
    "joined": lambda lists: [*{node.uid: node for nodes in lists for node in nodes}.values()],
    "flat": lambda values: list(flattened(values, whole_lists=True)),
}
