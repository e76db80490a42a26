"""The messages that could not enter the graph, and retrying them."""

from starlette.responses import RedirectResponse, Response

from provtrace.explorer.rendering import attachment
from provtrace.explorer.visit import Visit


def rejected(visit: Visit) -> Response:
    if uid := visit.text("body"):
        return attachment(visit.library.rejected_message(uid).body, "message.txt", "application/octet-stream")
    page = visit.library.rejected_page(visit.text("filter").strip(), visit.text("after") or None)
    return visit.page("rejected", page=page, stored=visit.number("stored"), still=visit.number("still"))


def retry(visit: Visit) -> Response:
    uid = visit.text("id")
    outcome = visit.library.retry_rejected(uid) if uid else visit.library.retry_rejected(all=True)
    return RedirectResponse(f"./rejected?stored={outcome.stored}&still={len(outcome.still_rejected)}", 303)
