"""Bringing provenance in, and taking it out."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Unpack, overload

from msgspec.structs import replace
from propcache.api import cached_property

from provtrace.chunks import chunks
from provtrace.disk import PRIVATE, writing_whole
from provtrace.errors import BadFile, UsageError
from provtrace.library.backend import Load, Reply, Taken, fault_line, kept_out
from provtrace.library.client import Connected
from provtrace.library.loading import File, Loading, Progress
from provtrace.library.operations import harvesting, importing
from provtrace.library.options import Which
from provtrace.library.sighting import Ref
from provtrace.questions.answers import Answer, Report
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.files import as_text
from provtrace.schema.imported import Probe, Recorded
from provtrace.schema.rejection import rejection
from provtrace.settings import Settings

_FAULTS_KEPT = 10
_ASKED = 1000


class Imported(Report):
    """What became of the records in some files."""

    accepted: int
    rejected: int
    unreadable_files: int
    faults: list[str] = []
    """Why the first ten records were rejected, and why each file was unreadable."""
    retracted: int = 0
    """How many were kept out because they had been retracted."""
    left_out: list[str] = []
    """What the files hold besides, and is not kept: how much of each kind, and where."""


class HarvestedRun(Answer):
    """A run that a folder's files tell of."""

    source: str
    service: str
    id: str
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    parameters: dict[str, Any]
    was_recorded: bool
    """A wrapper had recorded it, and that activity gets what the files add."""


class Harvested(Report):
    """What the rules made of a folder."""

    runs: list[HarvestedRun]
    unmatched: list[str]
    """The files that no rule matched or named."""
    faults: list[str]


class Transfers(Connected):
    def import_files(
        self,
        *files: File,
        scenario: str | None = None,
        publish: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Bring in workflow projects, messages, traces, PROV, logs, templates or a dump. Only what is new is added.

        A message that names no exchange goes to `scenario`. With `publish`, messages go through the broker.
        `progress` is called with what is being done, how much of that is done, and how much there is, if known.
        """
        settings, report = self._in_scenario(scenario), Imported(0, 0, 0, [])
        if not all(isinstance(file, str | os.PathLike) or hasattr(file, "readline") for file in files):
            raise UsageError("Pass each path or open file as an argument of its own: import_files(*paths).")
        loading = Loading(settings, None if publish else _Records(self, settings), progress)
        for batches in loading.batches_of(files):
            for records, faults, retracted in (
                _published(batches, settings) if publish else self._backend.take(batches)
            ):
                report.faults += faults[: max(0, _FAULTS_KEPT - report.rejected)]
                report.accepted += records - len(faults) - retracted
                report.retracted += retracted
                report.rejected += len(faults)
        unreadable, report.left_out = loading.unreadable, loading.left_out
        report.unreadable_files, report.faults = len(unreadable), report.faults + unreadable
        report.remarks = self._remarked([kept_out(report.retracted)] if report.retracted else [])
        return report

    def harvest(
        self,
        folder: str | os.PathLike[str],
        *,
        rules: Sequence[str] = (),
        scenario: str | None = None,
        dry_run: bool = False,
    ) -> Harvested:
        """Record the runs that a folder's logs and files tell of.

        `rules` are files, or the names of shipped rules. The default is the setting, or else all shipped ones.
        """
        from provtrace.readers.harvest import Harvest  # these are slow to import
        from provtrace.readers.rules import load_rules, shipped

        if not os.path.isdir(folder):
            raise BadFile(f"{as_text(os.fspath(folder))} is no folder.")
        settings = self._in_scenario(scenario)
        names = (
            [rules]
            if isinstance(rules, str)
            else rules or ([settings.rules] if settings.rules else shipped())
        )
        chosen = [rule for name in names for rule in load_rules(name)]
        self._backend.create()
        self._catch_up()  # once, and not for each of the many calls below
        harvest = Harvest(
            Path(folder),
            chosen,
            settings,
            lambda uri: self._call(None, harvesting.last_version, uri).answer,
            lambda *clues: self._call(None, harvesting.recorded_run, *clues).answer,
        )
        runs = []
        for run in harvest.runs():
            for taken in () if dry_run else self._backend.take([Load(run.messages)]):
                harvest.faults += [f"{run.source}: {kept_out(taken.retracted)}"] * bool(taken.retracted)
                harvest.faults += [f"{run.source}: {fault}" for fault in taken.faults]
            found = run.service, run.id, run.inputs, run.outputs, run.parameters, run.was_recorded
            runs.append(HarvestedRun(as_text(run.source), *found))
        return Harvested(runs, [*map(as_text, harvest.unmatched)], [*map(as_text, harvest.faults)])

    @overload
    def export(
        self,
        id: Ref | None = None,
        *,
        format: str | None = None,
        downstream: bool = False,
        depth: int | None = None,
        **which: Unpack[Which],
    ) -> str: ...
    @overload
    def export(
        self,
        id: Ref | None = None,
        *,
        output: File,
        format: str | None = None,
        downstream: bool = False,
        depth: int | None = None,
        **which: Unpack[Which],
    ) -> None: ...
    def export(
        self,
        id: Ref | None = None,
        *,
        output: File | None = None,
        format: str | None = None,
        downstream: bool = False,
        depth: int | None = None,
        all_versions: bool = False,
        **which: Unpack[Which],
    ) -> str | None:
        """Write out everything, a `scenario` or one result's lineage. With no `output`, return it as text.

        The format is by default that of the output's suffix, or else `prov-json`. A `dump` is the whole store.
        """
        from provtrace.library.operations import exporting  # these are slow to import
        from provtrace.writers import registry

        target = Path(output) if isinstance(output, str | os.PathLike) else output or io.BytesIO()
        format = format or (registry.format_for(target) if isinstance(target, Path) else None) or "prov-json"
        if format == "dump" and (id or which.get("scenario")):
            raise UsageError("A dump is always of the whole store.")
        if isinstance(target, Path) and format in registry.formats():
            target /= registry.file_in_folder(format) or ""
        start = None if id is None else self._named(id, **which)
        mode = PRIVATE if format == "dump" else None
        with writing_whole(target, mode) if isinstance(target, Path) else nullcontext(target) as file:
            if format == "dump":
                self._ask_into(file, exporting.dump)
            else:
                self._ask_into(
                    file,
                    exporting.export,
                    format,
                    start,
                    which.get("scenario"),
                    downstream,
                    depth,
                    all_versions,
                )
        return file.getvalue().decode() if output is None and isinstance(file, io.BytesIO) else None

    def _in_scenario(self, scenario: str | None) -> Settings:
        return replace(self.settings, scenario=scenario) if scenario else self.settings


class _Records:
    """Asks the store about a workflow's steps, some at a time."""

    def __init__(self, client: Transfers, settings: Settings) -> None:
        self._client, self._scenario = client, settings.scenario

    @cached_property
    def _call(self) -> Callable[..., Reply]:
        self._client._backend.create()
        self._client._catch_up()  # a wrapped step may still wait in the spool
        return partial(self._client._call, None)

    def known(self, service: str, ids: list[str]) -> dict[str, str]:
        replies = (
            self._call(importing.known_steps, self._scenario, service, some) for some in chunks(ids, _ASKED)
        )
        return {id: uid for reply in replies for id, uid in reply.answer.items()}

    def files(self, activities: list[str]) -> dict[str, Recorded]:
        replies = (self._call(importing.recorded_steps, some) for some in chunks(activities, _ASKED))
        return {uid: step for reply in replies for uid, step in reply.answer.items()}

    def makers(self, service: str, probes: list[Probe]) -> list[list[Recorded]]:
        replies = (self._call(importing.other_makers, service, some) for some in chunks(probes, _ASKED))
        return [makers for reply in replies for makers in reply.answer]


def _published(batches: Iterator[Load], settings: Settings) -> Iterator[Taken]:
    from provtrace.transport.publisher import Publisher  # slow to import

    with Publisher(settings.require_broker(), settings.broker_timeout) as publisher:
        for batch, _ in batches:
            envelopes = [item.masked(settings.not_secret) for item in batch if isinstance(item, Envelope)]
            refusals = zip(envelopes, publisher.send(envelopes), strict=True)
            faults = [rejection(u, u.reason, settings).reason for u in batch if isinstance(u, Unreadable)]
            yield Taken(
                len(batch), faults + [fault_line(sent.routing_key, why) for sent, why in refusals if why]
            )
