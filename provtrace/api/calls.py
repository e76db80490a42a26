"""The endpoint that a remote library calls. `library/wire.py` has the form of its requests and replies."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import anyio
import structlog
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from provtrace.api.guard import caller_of
from provtrace.api.responses import NO_SNIFFING_OR_CACHING, failure, json_response
from provtrace.api.turns import Turns
from provtrace.errors import Abandoned, Forbidden, ProvtraceError, StoreUnavailable
from provtrace.extras import MissingExtra
from provtrace.library import wire
from provtrace.library.hosting import Host
from provtrace.schema.access import ROLES

log = structlog.get_logger(__name__)

_UNLIMITED_AT_ONCE = 4  # for each role, so that dumps hold up no import or recall
_IN_MEMORY_BYTES = 2**20


class Calls:
    def __init__(self, host: Host, turns: Turns) -> None:
        self._host, self._turns = host, turns
        self._threads = {role: anyio.CapacityLimiter(_UNLIMITED_AT_ONCE) for role in ROLES}

    async def answer(self, request: Request) -> Response:
        try:
            return await self._answer(request)
        except Abandoned as reason:
            return json_response(
                failure(reason.message, reason.code), 503 if reason.code == "UNAVAILABLE" else 400
            )
        except ProvtraceError as error:
            status = (
                403 if isinstance(error, Forbidden) else 503 if isinstance(error, StoreUnavailable) else 400
            )
            where = "On the server: " if isinstance(error, MissingExtra) else ""
            return json_response(failure(f"{where}{error}", wire.code_of(error)), status)

    async def _answer(self, request: Request) -> Response:
        name, caller = request.path_params["name"], caller_of(request)
        served = self._host.served(name)
        caller.require(served.role)
        output = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 - it outlives this call
        zone = request.headers.get(wire.ZONE_HEADER)
        work = partial(self._host.answer, served, caller, zone, await request.body(), output)
        if served.is_limited:
            reply = await self._turns.take(request, work)
        else:
            reply = await anyio.to_thread.run_sync(work, limiter=self._threads[served.role])
        if served.role != "read" and "curate" in caller.roles:
            log.info("curated", call=name, token=caller.token)
        headers = {
            wire.LENGTH_HEADER: str(len(reply)),
            "Content-Length": str(len(reply) + output.tell()),
            **NO_SNIFFING_OR_CACHING,
        }
        if not output.tell():
            return Response(reply, 200, headers, "application/json")
        return StreamingResponse(_followed_by(reply, output), 200, headers, "application/octet-stream")


def _followed_by(reply: bytes, output: IO[bytes]) -> Iterator[bytes]:
    yield reply
    with output:
        output.seek(0)
        yield from iter(partial(output.read, _IN_MEMORY_BYTES), b"")
