"""One request for a page, or one form that is sent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from provtrace.errors import NotFound, UsageError
from provtrace.explorer import lists
from provtrace.explorer.accounts import Account
from provtrace.explorer.lists import Items
from provtrace.explorer.rendering import attachment, render
from provtrace.library.health import Health
from provtrace.library.views import Views
from provtrace.questions.annotation import parts_of
from provtrace.questions.answers import Activity, Agent, Entity, Node
from provtrace.questions.labels import Label, labels_for


@dataclass
class Visit:
    request: Request
    library: Views
    health: Health
    remarks: list[str]
    account: Account
    form: Mapping[str, str] = field(default_factory=dict)
    _lists: dict[str, Items | Callable[[], Items]] = field(default_factory=dict)
    _labels: dict[str, Label] = field(default_factory=dict)

    def text(self, name: str, default: str = "") -> str:
        return self.form.get(name) or self.request.query_params.get(name) or default

    def number(self, name: str) -> int | None:
        if (text := self.text(name)) and not (text.isascii() and text.isdigit() and len(text) < 10):
            raise UsageError(f"`{name}` must be a whole number.")
        return int(text) if text else None

    def query(self, **changes: object) -> list[tuple[str, str]]:
        """This page's query, with some of it changed. None removes a part."""
        kept = [
            pair for pair in self.request.query_params.multi_items() if pair[0] not in changes and pair[1]
        ]
        for key, value in changes.items():
            kept += (
                (key, str(each))
                for each in (value if isinstance(value, list) else [value])
                if each is not None
            )
        return kept

    def here(self, **changes: object) -> str:
        return "?" + urlencode(self.query(**changes))

    def listing(self, title: str, items: Items | Callable[[], Items]) -> str:
        """The address of a list of which this page shows only a part.

        It is the page's own, with the list's title added. So no list needs a route: see `page`.
        """
        self._lists[title] = items
        return self.here(list=title, start=None, filter=None)

    def label(self, node: Node) -> Label:
        """It differs from those of the page's other nodes."""
        return self._labels.get(node.key) or Label(node.title)

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        """The page or, if the address has a `list`, that one of the lists that rendering the page comes upon."""
        parts = parts_of([*context.values()])
        self._labels |= labels_for(part for part in parts if isinstance(part, Entity | Activity | Agent))
        page = render(template, status, visit=self, account=self.account, **context)
        if template == "list" or status != 200 or not (title := self.text("list")):
            return page
        if (items := self._lists.get(title)) is None:
            raise NotFound(f"This page no longer has a list {title!r:.200}. Go back, and reload it.")
        items = items() if callable(items) else items
        if self.text("format") == "csv":
            return attachment(lists.as_csv(items, self.text("filter")), "list.csv", "text/csv")
        part = lists.part_of(items, self.text("filter"), self.number("start") or 0)
        return self.page("list", title=title, subject=context.get("node"), part=part, rows=part.rows)
