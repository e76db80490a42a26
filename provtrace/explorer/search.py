"""Search results, and the suggestions that appear as one types."""

import re
from typing import cast

from starlette.responses import Response

from provtrace.errors import UsageError
from provtrace.explorer.lists import ROWS
from provtrace.explorer.visit import Visit
from provtrace.library.options import Where

_FILTERS = ("status", "scenario", "since", "until", "type", "service", "agent")
_SUGGESTED = 8


def search(visit: Visit) -> Response:
    text, kind, after = visit.text("q").strip(), visit.text("kind") or None, visit.text("after") or None
    where = {key: visit.text(key).strip() for key in _FILTERS if visit.text(key).strip()}
    is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", where.get("until", ""))
    criteria = where | ({"until": f"{where['until']} 23:59:59.999999"} if is_day else {})
    try:
        matches = visit.library.quick_search(text, kind, ROWS, after, **cast(Where, criteria))
    except UsageError as error:  # the form stays, so that it can be corrected
        return visit.page("search", 400, text=text, where=where, problem=str(error))
    is_in_vain = matches.is_complete and not (matches.size or kind or where or after)
    meant = visit.library.near_misses(text) if is_in_vain else None
    return visit.page("search", text=text, matches=matches, where=where, meant=meant)


def suggest(visit: Visit) -> Response:
    """With `compare`, each leads to a comparison with that node."""
    compared = visit.text("compare")
    matches = visit.library.quick_search(visit.text("q"), visit.text("kind") or None, _SUGGESTED)
    return visit.page("suggestions", matches=matches, compared=compared)
