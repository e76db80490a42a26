"""Sending messages, by way of the spool."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provtrace.errors import ProvtraceError, UsageError
from provtrace.library.client import Connected
from provtrace.questions.answers import Described, Report
from provtrace.schema import lenient_json
from provtrace.schema.envelope import KEY_SUFFIX, Envelope
from provtrace.schema.facts import facts_of
from provtrace.schema.files import as_text, file_version
from provtrace.schema.parse import parse_body
from provtrace.schema.times import iso, now
from provtrace.schema.values import plain
from provtrace.settings import Settings, load_settings
from provtrace.transport.flush import flush, open_sender
from provtrace.transport.spool import Spool

Data = str | os.PathLike[str] | Mapping[str, Any] | Described
"""An id, the `Path` of a file, an entity as a message describes it, or an entity from an earlier answer."""


class Sent(Report):
    """What became of the messages in the spool."""

    sent: int
    problems: list[str]
    finished: int = 0
    """How many killed steps were finished from their logs."""


class Sending(Connected):
    def emit(
        self,
        key: str,
        body: str | bytes | Mapping[str, Any] | None = None,
        *,
        inputs: Iterable[Data] = (),
        outputs: Iterable[Data] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        """Send one message under the key `SERVICE.PROCESS`, and wait until the broker or the server has it.

        Without a body, the other arguments make one with the present time. With no broker or server, the message
        waits in the spool until the next question.
        """
        from provtrace.transport.publisher import unsendable  # it loads pika, which is slow

        settings, data = self.settings, {"input": _ports(inputs), "output": _ports(outputs)}
        if (body is None) != bool(data["input"] or data["output"] or parameters):
            raise UsageError("Give either a body, or inputs, outputs and parameters.")
        if body is None:
            body = {"timestamp": iso(now()), **data, "activity": {"parameters": parameters or {}}}
        content = os.fsencode(body) if isinstance(body, str | bytes) else lenient_json.encode(body, plain)
        _, canonical = parse_body(content, settings.max_message_bytes)
        envelope = Envelope(settings.scenario, key.removesuffix(KEY_SUFFIX) + KEY_SUFFIX, canonical)
        envelope = envelope.masked(settings.not_secret)
        facts_of(envelope, settings)  # refuse here what the collector would reject later, unseen
        if reason := unsendable(envelope):
            raise ProvtraceError(reason)

        spool = Spool.of(settings)
        path = spool.put(envelope)
        if settings.broker or settings.server:
            with open_sender(settings, settings.broker_timeout) as sender:
                if problems := flush(spool, [path], sender).problems():
                    raise ProvtraceError("\n".join(problems))

    def flush(self, *, meant_for: str | None = None, all_killed: bool = False) -> Sent:
        """Finish the watched steps that were killed, and send what waits in the spool to the broker or the server.

        It also sends what was `meant_for` another server's URL. With `all_killed`, a step on another host counts as
        killed even if Slurm cannot confirm that.
        """
        from provtrace.recording.killed import OpenSteps  # other calls have no use for the recorder

        settings, spool, steps = self.settings, Spool.of(self.settings), OpenSteps(self.settings)
        finished = steps.finish(all_killed)
        if not (settings.broker or settings.server):
            if spool.for_store(waiting := spool.waiting()) == waiting and spool.folder.exists():
                return Sent(len(waiting), [], finished, remarks=self._catch_up())
            raise UsageError(
                "No broker is set, and no server. Pass --broker amqp://HOST or --server https://HOST."
            )
        routes = _routes(settings, spool, waiting := spool.waiting(), meant_for)
        others = sorted(set(waiting).difference(*routes.values()))
        report = Sent(0, [], finished, remarks=self._remarked(spool.describe(others) + steps.remarks()))
        for route, paths in routes.items():
            with open_sender(route) as sender:
                flushed = flush(spool, paths, sender)
            report.sent += flushed.sent
            report.problems += flushed.problems()
        return report


def _ports(data: Iterable[Data]) -> list[object]:
    return [*map(_port, [data] if isinstance(data, str | os.PathLike | Mapping | Described) else data)]


def _port(data: Data) -> object:
    if not isinstance(data, os.PathLike):
        return data.id if isinstance(data, Described) else data
    try:
        return file_version(Path(data)).entity()
    except OSError as error:
        raise UsageError(
            f"Cannot read {as_text(Path(data))}: {error.strerror}. Pass an id as text."
        ) from error


def _routes(
    settings: Settings, spool: Spool, waiting: list[Path], meant_for: str | None
) -> dict[Settings, list[Path]]:
    """The messages to send, under the settings that lead to their broker or server."""
    try:
        former = Spool.of(replace(settings, server=load_settings({"server": meant_for}, {}).server))
    except UsageError as error:
        raise UsageError("--meant-for takes a server's URL, as `provtrace flush` prints it.") from error
    found = {replace(settings, broker=None): spool.for_server(waiting, or_unknown=not settings.broker)}
    if settings.broker:
        found[settings] = spool.for_broker(waiting)
    found[settings] = sorted({*found[settings], *former.for_server(waiting)})
    return {route: paths for route, paths in found.items() if paths}
