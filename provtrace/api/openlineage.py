"""The endpoint that OpenLineage clients post to."""

import zlib

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from provtrace.errors import StoreUnavailable, Unstorable
from provtrace.library.intake import Intake
from provtrace.readers import openlineage
from provtrace.settings import Settings

_GZIP = 16 + zlib.MAX_WBITS


async def receive_event(intake: Intake, settings: Settings, request: Request) -> Response:
    # A web page can post other types to this port without asking, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return PlainTextResponse("Send the event with `Content-Type: application/json`.", 415)
    body = await request.body()
    if request.headers.get("content-encoding") == "gzip":
        try:
            body = zlib.decompressobj(_GZIP).decompress(body, settings.max_message_bytes + 1)
        except zlib.error as error:
            return PlainTextResponse(f"The body is not gzip: {error}.", 400)
        if len(body) > settings.max_message_bytes:
            return PlainTextResponse("The event is larger than max_message_bytes.", 413)
    try:
        rejected = await intake.commit(lambda: openlineage.read([("HTTP", body)], settings))
    except (StoreUnavailable, Unstorable) as error:
        return PlainTextResponse(str(error), 503 if isinstance(error, StoreUnavailable) else 400)
    return PlainTextResponse(rejected[0].reason, 400) if rejected else Response(status_code=201)
