"""The home page."""

from starlette.responses import Response

from provtrace.explorer.visit import Visit
from provtrace.questions.overview import LISTED


def home(visit: Visit) -> Response:
    server = str(visit.request.base_url).rstrip("/")
    return visit.page(
        "home", overview=visit.library.overview(), health=visit.health(), listed=LISTED, server=server
    )
