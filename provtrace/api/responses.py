"""JSON responses, and the one shape that errors have."""

from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response

NO_SNIFFING_OR_CACHING = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


def failure(message: str, code: str = "BAD_REQUEST") -> dict[str, Any]:
    """The body of an error, as GraphQL spells it."""
    return {"data": None, "errors": [{"message": message, "extensions": {"code": code}}]}


def json_response(content: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(
        msgspec.json.encode(content), status, {**NO_SNIFFING_OR_CACHING, **headers}, "application/json"
    )
