"""The endpoint that takes messages in envelopes."""

from contextlib import suppress

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from provtrace.api.responses import failure, json_response
from provtrace.api.uploads import check_count, read_body, with_scenario
from provtrace.errors import StoreUnavailable
from provtrace.library.intake import Intake
from provtrace.readers import envelopes
from provtrace.schema import lenient_json
from provtrace.settings import Settings

_OUTLINE = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw])


async def receive_messages(intake: Intake, settings: Settings, request: Request) -> Response:
    """Any content type will do, since the guard lets no web page send without a token."""
    try:
        settings = with_scenario(request, settings)
        lines = _lines(await read_body(request, settings))
        return json_response(await intake.take(lines, envelopes.read, settings))
    except HTTPException as error:
        return json_response(failure(error.detail), error.status_code)
    except StoreUnavailable as error:
        return json_response(failure(str(error), "UNAVAILABLE"), 503)


def _lines(body: bytes) -> list[bytes]:
    """A body that is one JSON document, an envelope or a list of them, may be spread over many lines."""
    with suppress(ValueError, RecursionError):
        document = lenient_json.decode(body, _OUTLINE)
        if isinstance(document, list):
            check_count(len(document))
            return [*map(bytes, document)]
        if len(body.strip().splitlines()) > 1:
            return [body]
    check_count(max(body.count(b"\n"), body.count(b"\r")))
    return body.splitlines()
