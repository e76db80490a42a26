"""Runs GraphQL through the library, within the limits."""

import re
from functools import partial
from typing import Any

import strawberry
import structlog
from graphql import GraphQLError
from strawberry.exceptions import MissingQueryError
from strawberry.extensions import MaxAliasesLimiter, MaxTokensLimiter, QueryDepthLimiter
from strawberry.schema.config import StrawberryConfig
from strawberry.schema.exceptions import CannotGetOperationTypeError, InvalidOperationTypeError
from strawberry.types.graphql import OperationType

from provtrace.api.query import Query
from provtrace.api.recalls import Mutation
from provtrace.api.responses import failure
from provtrace.api.types import BigInt
from provtrace.errors import Abandoned, Forbidden, ProvtraceError
from provtrace.library.hosting import Host
from provtrace.schema.access import OWNER, Caller
from provtrace.settings import Settings

log = structlog.get_logger(__name__)

# The limiters' own messages do not say which setting to change.
_LIMIT_SETTINGS = {
    r"exceeds maximum operation depth|Document is nested too deeply": "max_query_depth",
    r"aliases found\. Allowed": "max_query_aliases",
    r"Document contains more than \d+ tokens": "max_query_tokens",
}


class _Schema(strawberry.Schema):
    def process_errors(self, errors: list[GraphQLError], execution_context: object = None) -> None:
        """Log our own faults, and not the client's."""
        for error in errors:
            if error.path and not isinstance(error.original_error, ProvtraceError | GraphQLError | None):
                log.error("resolver failed", path=error.path, exc_info=error.original_error)


def build_schema(settings: Settings) -> strawberry.Schema:
    big_int = strawberry.scalar(name="BigInt", description="An integer of any size.", serialize=int)
    return _Schema(
        Query,
        Mutation,
        config=StrawberryConfig(scalar_map={BigInt: big_int}),
        extensions=[
            partial(MaxTokensLimiter, settings.max_query_tokens),
            partial(QueryDepthLimiter, settings.max_query_depth),
            partial(MaxAliasesLimiter, settings.max_query_aliases),
        ],
    )


class Executor:
    def __init__(self, host: Host) -> None:
        self._host, self._settings = host, host.settings
        self._schema = build_schema(host.settings)

    def __call__(
        self,
        query: str,
        variables: dict[str, Any] | None = None,
        operation: str | None = None,
        caller: Caller = OWNER,
        zone: str | None = None,
        may_mutate: bool = False,
    ) -> dict[str, Any]:
        """The GraphQL response. Remarks on its answers are under `extensions`."""
        visit = self._host.visit(caller, zone, annotated=False)
        allowed = [OperationType.QUERY, *([OperationType.MUTATION] if may_mutate else [])]
        try:
            result = visit.answer(
                lambda: self._schema.execute_sync(query, variables, visit, None, operation, allowed)
            )
        except Abandoned as reason:
            return failure(reason.message, reason.code)
        except InvalidOperationTypeError:
            return failure(
                "Only a query is run here. POST a mutation to a server's /graphql. There are no subscriptions."
            )
        except (CannotGetOperationTypeError, MissingQueryError):
            return failure("The document has no such query.")
        response: dict[str, Any] = {"data": result.data}
        if result.errors:
            response["errors"] = [*map(self._format, result.errors)]
        if visit.remarks:
            response["extensions"] = {"remarks": [*dict.fromkeys(visit.remarks)]}
        return response

    def _format(self, error: GraphQLError) -> dict[str, Any]:
        for pattern, setting in _LIMIT_SETTINGS.items():
            if not error.path and re.search(pattern, error.message):
                message = f"The query exceeds {setting} ({getattr(self._settings, setting):,}). Split it up."
                return {"message": message, "extensions": {"code": "LIMIT"}}
        if isinstance(error.original_error, Forbidden):
            return {**error.formatted, "extensions": {"code": "FORBIDDEN"}}
        return dict(error.formatted)
