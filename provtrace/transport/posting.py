"""Posts messages to a provtrace server, which answers once they are committed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from provtrace.errors import ProvtraceError
from provtrace.schema.envelope import Envelope
from provtrace.transport.http import Response, Server
from provtrace.transport.intake_report import MESSAGES_PATH, IntakeReport, Rejection

_HEADERS = {"Content-Type": "application/x-ndjson"}
_LINE_BREAKS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")  # in JSON, they can only be spacing


class Poster(NamedTuple):
    """Sends messages to a server, as `Publisher` does to a broker."""

    server: Server

    def send(self, envelopes: Sequence[Envelope]) -> list[Rejection | str | None]:
        """Post the envelopes, and return the outcome of each.

        That is None if it is stored, a `Rejection` if it is in the server's rejected list, or else why the
        server would not take it. Raises what `Server.request` does. Sending the same envelopes again is
        harmless.
        """
        if not envelopes:
            return []
        body = b"\n".join(envelope.to_json().translate(_LINE_BREAKS_TO_SPACES) for envelope in envelopes)
        with self.server.request("POST", MESSAGES_PATH, body, _HEADERS) as response:
            if response.status != 413:
                rejections = {each.line: each for each in self._report(response, len(envelopes)).rejected}
                return [rejections.get(line) for line in range(1, len(envelopes) + 1)]
            complaint = response.complaint()
        if half := len(envelopes) // 2:  # halve the batch until what is too large stands alone
            return self.send(envelopes[:half]) + self.send(envelopes[half:])
        return [f"it is too large for {self.server.url}: {complaint}"]

    def _report(self, response: Response, count: int) -> IntakeReport:
        """Decode the answer, and raise unless it accounts for every message."""
        if response.status != 200:
            raise ProvtraceError(f"The server {self.server.url} takes no messages: {response.complaint()}")
        with suppress(ValueError):
            report = msgspec.json.decode(response.read(), type=IntakeReport)
            if report.stored + len(report.rejected) == count:
                return report
        raise ProvtraceError(f"The server {self.server.url} does not account for every message. Upgrade it.")
