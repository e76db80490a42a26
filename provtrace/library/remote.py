"""The backend for a provtrace server. A question is one request, and each later page one more."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import msgspec

from provtrace.errors import ProvtraceError
from provtrace.library import wire
from provtrace.library.backend import Json, Load, Reply, Taken
from provtrace.library.operations.receiving import receive
from provtrace.library.session import let_fetch
from provtrace.questions.served import SERVED, Served
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.items import Facts, Item
from provtrace.schema.nodes import ImportedFile, encode
from provtrace.settings import Settings, read_config
from provtrace.transport.flush import flush_to_server
from provtrace.transport.http import Response, Server
from provtrace.transport.spool import Spool

_JSON = {"Content-Type": "application/json"}
_PATIENCE_SECONDS = 600
"""For a question. A change or a dump takes as long as the store is large, so it has no limit."""


class _TooLarge(ProvtraceError):
    pass


class Remote:
    sees_user_files = True

    def __init__(self, settings: Settings, url: str) -> None:
        self.settings = settings
        self._servers = {
            is_limited: Server(url, settings.token, _PATIENCE_SECONDS if is_limited else None)
            for is_limited in (True, False)
        }
        self._server = self._servers[True]
        in_file = [key for _, key, _ in read_config(settings.config)] if settings.config else []
        is_zone_set = "timezone" in (*settings.overridden, *in_file)
        self._headers = _JSON | ({wire.ZONE_HEADER: settings.timezone} if is_zone_set else {})

    def catch_up(self) -> Iterator[str]:
        try:
            spool = Spool.of(self.settings)
            waiting = spool.waiting()
        except ProvtraceError:  # someone who only asks may have no usable spool
            return
        if own := spool.for_server(waiting):
            yield from flush_to_server(self.settings).problems()
        yield from spool.describe(sorted(set(waiting) - set(own)))

    def call(self, served: Served, arguments: Json, output: IO[bytes] | None) -> Reply:
        reply = self._call(served, arguments, output)
        let_fetch(reply.answer, self._call)
        return reply

    def graphql(self, query: str, variables: Json) -> Json:
        body = wire.encode_arguments({"query": query, "variables": variables})
        with self._server.request("POST", "/graphql?only=queries", body, self._headers) as response:
            if response.headers.get_content_type() != _JSON["Content-Type"]:
                raise self._refusal(response)
            return msgspec.json.decode(response.read(), type=Json)

    def take(self, batches: Iterable[Load]) -> Iterator[Taken]:
        return (taken for batch in batches for taken in self._send(*batch))

    def create(self) -> None:
        """A server has its store."""

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    def _send(self, items: Sequence[Item], file: ImportedFile | None) -> list[Taken]:
        """A batch that is too large goes in halves."""
        arguments = {
            "messages": [
                item.masked(self.settings.not_secret) for item in items if isinstance(item, Envelope)
            ],
            "unreadable": [item for item in items if isinstance(item, Unreadable)],
            "facts": [[*map(encode, item.nodes)] for item in items if isinstance(item, Facts)],
            "file": file,
        }
        try:
            return [self._call(SERVED[receive.__name__], arguments).answer]
        except _TooLarge as error:
            if half := len(items) // 2:
                return self._send(items[:half], file) + self._send(items[half:], file)
            size = items[0].size if isinstance(items[0], Facts) else len(items[0].body)
            return [
                Taken(
                    1,
                    [f"A record of {size:,} bytes was not sent, so it is in no list of rejections. {error}"],
                )
            ]

    def _call(self, served: Served, arguments: Json, output: IO[bytes] | None = None) -> Reply:
        path, body = wire.PATH + served.function.__name__, wire.encode_arguments(arguments)
        with self._servers[served.is_limited].request("POST", path, body, self._headers) as response:
            if response.status != 200:
                raise self._refusal(response)
            line = response.read(int(response.headers[wire.LENGTH_HEADER]))
            try:
                reply = wire.decode_reply(served, line)
            except ValueError as error:
                raise ProvtraceError(
                    f"Cannot read the answer of {self._server.url}: {error}. "
                    "Run the same version of provtrace on both sides."
                ) from error
            for piece in response:
                if output:
                    output.write(piece)
            return reply

    def _refusal(self, response: Response) -> ProvtraceError:
        if response.status == 413:
            return _TooLarge(
                f"It is larger than {self._server.url} takes. Raise its max_message_bytes, or its proxy's limit."
            )
        if response.headers.get_content_type() == _JSON["Content-Type"]:
            error: Any = msgspec.json.decode(response.read())["errors"][0]
            return wire.error_for(error["extensions"]["code"], error["message"])
        return ProvtraceError(f"The server {self._server.url} answered: {response.complaint()}")
