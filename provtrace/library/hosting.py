"""The library on a server's side: one store, and many callers, each with their own role and limits."""

from collections.abc import Callable, Iterator
from typing import IO, TypeVar

from msgspec.structs import replace

from provtrace.errors import NotFound
from provtrace.graph.paging import LongAnswers
from provtrace.graph.reading import Reading
from provtrace.library import wire
from provtrace.library.backend import Json, Reply
from provtrace.library.browsing import Browser
from provtrace.library.operations import harvesting, importing, receiving, status  # noqa: F401 - they register calls
from provtrace.library.session import let_fetch, run
from provtrace.library.views import Views
from provtrace.questions.served import SERVED, Served
from provtrace.schema.access import Caller
from provtrace.settings import Settings, load_settings
from provtrace.store import Store

T = TypeVar("T")


class Host:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self.settings = store, settings
        self._long_answers = LongAnswers()

    def visit(self, caller: Caller, zone: str | None = None, annotated: bool = True) -> "Visit":
        """Begin one GraphQL query or page. All that it asks shares one cache, and the limits of a query."""
        reading = Reading(self._store, self._in_zone(zone), caller, limited=True)
        return Visit(reading, self._long_answers, annotated)

    def served(self, name: str) -> Served:
        if name not in SERVED:
            raise NotFound(
                f"The server has no call {name!r:.60}. Run the same version of provtrace on both sides."
            )
        return SERVED[name]

    def answer(
        self, served: Served, caller: Caller, zone: str | None, body: bytes, output: IO[bytes]
    ) -> bytes:
        """The reply to a call from a remote library."""
        reading = Reading(self._store, self._in_zone(zone), caller, served.is_limited)
        return wire.encode_reply(run(reading, served, wire.decode_arguments(served, body), output))

    def _in_zone(self, zone: str | None) -> Settings:
        return (
            replace(self.settings, timezone=load_settings({"timezone": zone}, {}).timezone)
            if zone
            else self.settings
        )


class Visit:
    """One request to GraphQL or the explorer. It is the backend of the library that the request uses."""

    sees_user_files = False

    def __init__(self, reading: Reading, long_answers: LongAnswers, annotated: bool) -> None:
        """Without `annotated`, nodes come without their recalls, copies and jobs."""
        self._reading, self._annotated, self.settings = reading, annotated, reading.settings
        self.remarks: list[str] = []
        reading.remarks = self.remarks  # those of the browser
        self.library = Views(self, self.remarks.append)
        self.browser = Browser(reading, long_answers)

    def answer(self, request: Callable[[], T]) -> T:
        """Do the request's work. All its questions see one state of the store."""
        with self._reading.at_one_state():
            self.remarks += self._reading.unfinished_removals()
            return request()

    def catch_up(self) -> Iterator[str]:
        return iter(())

    def call(self, served: Served, arguments: Json, output: IO[bytes] | None) -> Reply:
        try:
            reply = run(self._reading, served, arguments, output, self._annotated)
        finally:
            self._reading.remarks = self.remarks
        let_fetch(reply.answer, self.call)
        return reply
