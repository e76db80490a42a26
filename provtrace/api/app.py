"""The HTTP routes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route, Router

from provtrace.api.executor import Executor, failure
from provtrace.api.guard import RequireKnownHost, RequireToken
from provtrace.api.health import Health
from provtrace.api.openlineage import receive_event
from provtrace.settings import Settings
from provtrace.store import Store

MAX_REQUEST_BYTES = 2**20
_STATUS_BY_CODE = {"BAD_REQUEST": 400, "UNAVAILABLE": 503}


class _GraphQLRequest(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


def create_app(store: Store, settings: Settings, health: Health, more: Sequence[BaseRoute] = ()) -> Starlette:
    guarded = [Middleware(RequireToken, settings.token)]
    routes = [
        Route(
            "/graphql",
            partial(_graphql, Executor(store, settings)),
            methods=["GET", "POST"],
            middleware=guarded,
            max_body_size=MAX_REQUEST_BYTES,
        ),
        Route(
            "/api/v1/lineage",
            partial(receive_event, store, settings),
            methods=["POST"],
            middleware=guarded,
            max_body_size=settings.max_message_bytes,
        ),
        *more,
    ]
    return Starlette(
        routes=[  # a probe sends whatever Host its orchestrator likes
            Route("/health", partial(_report, health, 200)),
            Route("/ready", partial(_report, health, 503)),
            Mount("", RequireKnownHost(Router(routes), settings)),
        ]
    )


async def _graphql(execute: Executor, request: Request) -> Response:
    try:
        asked = await _read(request)
    except (ValueError, RecursionError) as error:
        advice = 'GET /graphql?query=..., or POST {"query": "...", "variables": {}}'
        return _json(failure(f"Not a GraphQL request: {error}. Use {advice}."), 400)
    response = await run_in_threadpool(execute, asked.query, asked.variables, asked.operation_name)
    code = response.get("errors", [{}])[0].get("extensions", {}).get("code")
    return _json(response, _STATUS_BY_CODE.get(code, 200))


async def _read(request: Request) -> _GraphQLRequest:
    if request.method == "POST":
        return msgspec.json.decode((await request.body()).decode("utf-8-sig"), type=_GraphQLRequest)
    variables = msgspec.json.decode(request.query_params.get("variables") or "null")
    return msgspec.convert({**request.query_params, "variables": variables}, _GraphQLRequest)


def _report(health: Health, status_if_down: int, request: Request) -> Response:
    parts = health()
    well = all(parts.values())
    report = {part: "up" if up else "down" for part, up in parts.items()}
    return _json({"status": "ok" if well else "degraded", **report}, 200 if well else status_if_down)


def _json(content: object, status: int) -> Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return Response(msgspec.json.encode(content), status, headers, "application/json")
