"""One request for a page, and the rendering of its template."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, cast
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from provtrace.api.reading import Reading
from provtrace.errors import ProvtraceError, UsageError
from provtrace.graph.lookup import KINDS, lookup
from provtrace.graph.recalls import recalls_of
from provtrace.graph.view import CachedGraph
from provtrace.library.health import Health
from provtrace.questions.answers import title
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Described
from provtrace.schema.terms import as_search_text, flattened
from provtrace.schema.times import Time, iso
from provtrace.settings import Settings

_MAX_TEXT = 2000


@dataclass
class Visit:
    request: Request
    reading: Reading
    settings: Settings
    health: Health

    @property
    def graph(self) -> CachedGraph:
        return self.reading.graph

    def text(self, name: str, default: str = "") -> str:
        return self.request.query_params.get(name) or default

    def number(self, name: str) -> int | None:
        if (text := self.text(name)) and not (text.isascii() and text.isdigit() and len(text) < 10):
            raise UsageError(f"`{name}` must be a whole number.")
        return int(text) if text else None

    def node(self, *kinds: Kind, parameter: str = "id") -> Described:
        if (node := lookup(self.graph, id := self.text(parameter), kinds or KINDS)) is None:
            raise ProvtraceError(f"Nothing recorded has the id {id!r:.200}.")
        return node

    def here(self, **changes: object) -> str:
        """This page's query, with some of it changed. None removes a part."""
        stated = self.request.query_params
        query = {key: stated.getlist(key) for key in stated} | changes
        return "?" + urlencode({key: value for key, value in query.items() if value is not None}, doseq=True)

    def page(self, template: str, shown: Iterable[Described] = (), **context: Any) -> Response:
        """`shown` are the nodes that it names, so that recalled ones are marked."""
        return render(
            template, visit=self, recalls=recalls_of(self.graph, {node.uid for node in shown}), **context
        )


def render(template: str, status: int = 200, **context: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render({"recalls": {}} | context), status)


def _when(time: Time | None) -> str:
    return (iso(time) or "")[:19].replace("T", " ")


def _value(value: object) -> str:
    """A list of words, such as a command, reads best as a shell would take it."""
    is_words = isinstance(value, list) and value and all(isinstance(word, str) for word in value)
    text = shlex.join(cast(list[str], value)) if is_words else as_search_text(value)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "called": title,
    "when": _when,
    "value": _value,
    "number": "{:,}".format,
    "joined": lambda lists: [*{node.uid: node for nodes in lists for node in nodes}.values()],
    "flat": lambda values: list(flattened(values, whole_lists=True)),
}
