"""The endpoints that OpenLineage clients post to."""

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from provtrace.api.responses import json_response
from provtrace.api.uploads import check_count, read_body, with_scenario
from provtrace.errors import StoreUnavailable
from provtrace.library.intake import Intake
from provtrace.readers import openlineage
from provtrace.schema import lenient_json
from provtrace.settings import Settings
from provtrace.transport.intake_report import IntakeReport

_LIST = msgspec.json.Decoder(list[msgspec.Raw])


async def receive_event(intake: Intake, settings: Settings, request: Request) -> Response:
    if not (event := await _json_body(request, settings)).strip():
        raise HTTPException(400, "The body is empty. Send an event.")
    rejected = (await _take(intake, settings, request, [event])).rejected
    return PlainTextResponse(rejected[0].reason, 400) if rejected else Response(status_code=201)


async def receive_batch(intake: Intake, settings: Settings, request: Request) -> Response:
    """The answer is the one in OpenLineage's specification. A rejected event would be rejected again."""
    try:
        events = lenient_json.decode(await _json_body(request, settings), _LIST)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body must be a JSON list of events: {error}.") from error
    check_count(len(events))
    report = await _take(intake, settings, request, [*map(bytes, events)])
    failed = [{"index": each.line - 1, "reason": each.reason, "retriable": False} for each in report.rejected]
    summary = {
        "received": len(events),
        "successful": report.stored,
        "failed": len(failed),
        "retriable": 0,
        "non_retriable": len(failed),
    }
    status = "partial_success" if failed else "success"
    return json_response({"status": status, "summary": summary, "failed_events": failed})


async def _json_body(request: Request, settings: Settings) -> bytes:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send events with `Content-Type: application/json`.")
    return await read_body(request, settings)


async def _take(intake: Intake, settings: Settings, request: Request, events: list[bytes]) -> IntakeReport:
    try:
        return await intake.take(events, openlineage.read, with_scenario(request, settings))
    except StoreUnavailable as error:
        raise HTTPException(503, str(error)) from error
