"""The HTTP routes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
from prometheus_client import make_asgi_app
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, Router

from provtrace.api.calls import Calls
from provtrace.api.executor import Executor
from provtrace.api.guard import Guard, RequireKnownHost, RequireRole, allow_origins, caller_of
from provtrace.api.messages import receive_messages
from provtrace.api.openlineage import receive_batch, receive_event
from provtrace.api.responses import failure, json_response
from provtrace.api.turns import Turns
from provtrace.errors import Abandoned, UsageError
from provtrace.library import wire
from provtrace.library.health import Health
from provtrace.library.hosting import Host
from provtrace.library.intake import Intake
from provtrace.schema.access import Role
from provtrace.transport.intake_report import MESSAGES_PATH

MAX_REQUEST_BYTES = 2**20
_INTAKES = {
    MESSAGES_PATH: receive_messages,
    "/api/v1/lineage": receive_event,
    "/api/v1/lineage/batch": receive_batch,
}
_STATUS_BY_CODE = {"BAD_REQUEST": 400, "FORBIDDEN": 403, "UNAVAILABLE": 503}


class _GraphQLRequest(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


def create_app(
    host: Host,
    intake: Intake,
    health: Health,
    turns: Turns,
    guard: Guard,
    pages: Sequence[BaseRoute],
    not_found: Callable[[Request, Exception], Response],
) -> Starlette:
    settings = host.settings

    def needing(role: Role | None) -> list[Middleware]:
        return [Middleware(RequireRole, guard, role)]

    routes = [
        Route(
            "/graphql",
            partial(_graphql, Executor(host), turns),
            methods=["GET", "POST"],
            middleware=needing("read"),
            max_body_size=MAX_REQUEST_BYTES,
        ),
        *(
            Route(path, partial(receive, intake, settings), methods=["POST"], middleware=needing("send"))
            for path, receive in _INTAKES.items()
        ),
        Route(
            wire.PATH + "{name}",
            Calls(host, turns).answer,
            methods=["POST"],
            middleware=needing(None),
            max_body_size=4 * settings.max_message_bytes,
        ),
        Route("/metrics", RequireRole(make_asgi_app(), guard, "read")),
        *pages,
    ]
    return Starlette(
        routes=[  # a probe sends whatever Host its orchestrator likes
            Route("/health", partial(_report, health, 200)),
            Route("/ready", partial(_report, health, 503)),
            Mount("", RequireKnownHost(allow_origins(Router(routes), settings), settings)),
        ],
        exception_handlers={
            ClientDisconnect: lambda request, error: Response(status_code=400),
            404: not_found,
        },
    )


async def _graphql(execute: Executor, turns: Turns, request: Request) -> Response:
    try:
        asked = await _read(request)
    except (ValueError, RecursionError) as error:
        advice = 'GET /graphql?query=..., or POST {"query": "...", "variables": {}}'
        return json_response(failure(f"Not a GraphQL request: {error}. Use {advice}."), 400)
    may_mutate = request.method == "POST" and request.query_params.get("only") != "queries"
    asker = caller_of(request), request.headers.get(wire.ZONE_HEADER), may_mutate
    try:
        response = await turns.take(
            request, partial(execute, asked.query, asked.variables, asked.operation_name, *asker)
        )
    except UsageError as error:
        response = failure(str(error))
    except Abandoned as reason:
        response = failure(reason.message, reason.code)
    code = response.get("errors", [{}])[0].get("extensions", {}).get("code")
    return json_response(response, _STATUS_BY_CODE.get(code, 200))


async def _read(request: Request) -> _GraphQLRequest:
    if request.method == "POST":
        return msgspec.json.decode((await request.body()).decode("utf-8-sig"), type=_GraphQLRequest)
    variables = msgspec.json.decode(request.query_params.get("variables") or "null")
    return msgspec.convert({**request.query_params, "variables": variables}, _GraphQLRequest)


def _report(health: Health, status_if_down: int, request: Request) -> Response:
    parts = health()
    report = {part: "up" if up else "down" for part, up in parts.items()}
    status = "ok" if all(parts.values()) else "degraded"
    return json_response({"status": status, **report}, 200 if health.is_ready(parts) else status_if_down)
