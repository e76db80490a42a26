"""The home page, search results and rejected messages."""

from starlette.responses import RedirectResponse, Response

from provtrace.explorer.visit import Visit


def home(visit: Visit) -> Response:
    return visit.page("home", overview=visit.library.overview(), health=visit.health())


def search(visit: Visit) -> Response:
    if not (text := visit.text("q").strip()):
        return RedirectResponse("./", 303)
    return visit.page("search", text=text, matches=visit.library.search(text))


def rejected(visit: Visit) -> Response:
    latest = visit.library.latest_rejected()
    return visit.page("rejected", messages=latest.messages, total=latest.total)
