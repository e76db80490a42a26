"""Records one step from its start to its end, for both the wrapper and the Python recorder."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from provtrace.errors import Refused
from provtrace.recording import artifacts, ranks, slurm, surroundings
from provtrace.recording.artifacts import Artifact
from provtrace.recording.calls import Callers, CallTree, Frame, is_recorded
from provtrace.recording.checks import check_input
from provtrace.recording.code import code_version, describe_code
from provtrace.recording.declaration import Declaration
from provtrace.recording.outputs import Outputs
from provtrace.recording.pairing import pair
from provtrace.recording.ports import CODE, Ports, for_callees
from provtrace.recording.receipts import Receipt, Receipts
from provtrace.recording.reporter import Reporter, recordable
from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps, describe, tolerated, warn
from provtrace.recording.watch.findings import Findings, how_sure
from provtrace.recording.watch.history import History, found, version
from provtrace.recording.watch.ledger import Found
from provtrace.recording.watch.scope import Scope, bounds
from provtrace.recording.watch.survey import Survey
from provtrace.recording.watch.watcher import Watcher
from provtrace.schema.files import (
    LARGE_BYTES,
    SETUP_TYPE,
    Version,
    as_text,
    file_version,
    files_in,
    folder_uri,
    folder_version,
)
from provtrace.schema.masking import mask
from provtrace.schema.splitting import Json
from provtrace.schema.times import Time, iso, now
from provtrace.settings import Settings

_MAX_ERROR = 1000


class Recording:
    """A step that is being recorded.

    A part that cannot be recorded is left out with a warning. `Refused` is the only exception that it raises on
    purpose.
    """

    def __init__(self, declaration: Declaration, settings: Settings, callers: Callers) -> None:
        """Check the declaration and read the inputs. Raises `Refused` if the step may not start."""
        if declaration.alias is not None and not declaration.alias.strip():
            raise Refused("The alias is empty.")
        self.declaration, self._settings = declaration, settings
        self.parameters, self.attributes = dict(declaration.parameters), dict(declaration.attributes)
        self.results: dict[str, Any] = {}
        self.gaps = Gaps(declaration.gaps)
        self.is_watched = declaration.watch and settings.watch
        self.watcher: Watcher | None = None
        self.unwatched: str | None = (
            "it could not be watched" if self.is_watched else "watching is turned off"
        )
        """What the record says if nothing is seen. None for a step that has no files to watch."""
        name = as_text(declaration.name) if declaration.name.strip() else "unnamed"
        service = (
            as_text(declaration.service) if declaration.service and declaration.service.strip() else name
        )
        self.is_recorded = is_recorded(declaration.name, declaration.provenance, callers, settings)

        self._rank, shared = None, None
        with self.gaps.tolerating("the launch that this rank is part of"):
            self._rank = surroundings.rank()
            shared = self._rank and ranks.shared_token(self._rank, declaration, callers, settings)
        self.is_shared = shared is not None
        """Whether other ranks are part of its activity."""
        self.frame = Frame(settings.scenario, service, f"{name}-{shared or os.urandom(8).hex()}", name)
        self.callers_inside = callers.inside(
            name, declaration.provenance, self.frame if self.is_recorded else None
        )
        self._reporter = Reporter(self.frame, declaration, callers, settings)
        self._tree = CallTree(settings.spool_folder, (*callers.frames, self.frame))
        self._receipts = Receipts(settings.spool_folder)
        self._callers_ids = tuple(frame.id for frame in callers.frames)
        self.history = History(self._receipts, self._callers_ids)
        self._own_folders = settings.spool_folder.resolve(), Path(settings.home).expanduser().resolve()

        self.started = now()
        self._inputs: dict[str, Artifact] = {}
        self._setups: dict[str, Json] = {}
        self._made: list[Artifact] = []
        self._large: list[Version] = []
        self._outputs = Outputs(self.frame.id, self._receipts, self._own_folders)
        for slot in declaration.inputs:
            with self.gaps.tolerating("an input", unless=Refused):
                self.add_input(slot)
        for setup in declaration.setups:
            with self.gaps.tolerating("a setup", unless=Refused):
                self.add_setup(setup)
        if declaration.inputs and (
            unknown := set(declaration.pair or ()) - {slot.name for slot in declaration.inputs}
        ):
            raise Refused(f"No input is named {min(unknown)!r}, so outputs cannot be paired with it.")

    def add_input(self, slot: Slot) -> None:
        members = artifacts.find(slot, self._own_folders)
        if fault := slot.fault(len(members)):
            raise Refused(f"The input {fault}.")
        if self.is_recorded or slot.kind or self.declaration.verify_checksum:
            for artifact in artifacts.read(members, self._settings.not_secret, self.gaps):
                check_input(artifact, self._receipts, self.declaration.verify_checksum)
                self._inputs.setdefault(artifact.id, artifact)

    def watch_with(self, watcher: Watcher) -> None:
        self.watcher = watcher
        watcher.baseline.known += _files(self._inputs.values())

    def add_setup(self, name: str) -> None:
        """Add a setup, given its path or the name under which a step built it."""
        path = Path(name)
        receipt = self._receipts.get(f"setup:{name}")
        if receipt is None and path.is_dir():  # a built environment keeps its id, though use changes it
            receipt = self._receipts.get(folder_uri(path.resolve()))
        if receipt:
            self._setups[receipt.id] = {"id": receipt.id}
        elif name and (path.is_dir() or path.is_file()):
            version = folder_version(path, files_in(path)) if path.is_dir() else file_version(path)
            self._setups[version.id] = version.entity()
        else:
            raise Refused(f"The setup {name!r} is no path, and no recorded step has built it. See --builds.")

    def add_output(self, slot: Slot, **how: bool) -> None:
        if not slot.patterns and slot.arity != "*":
            raise Refused(f"The output {slot.fault(0)}.")
        self._outputs.expect(slot, **how)

    def add_code(self, code: Version | None) -> None:
        """Add a program or script as a setup, unless it is an installed one that no recorded step built."""
        scope = self.watcher.scope if self.watcher else Scope(bounds(self._settings))
        if code and (
            (self.is_watched and scope.owner(str(code.path)) == "user") or self._receipts.get(code.uri)
        ):
            self._setups[code.id] = code.entity() | CODE
            if self.watcher:
                self.watcher.baseline.known.append(found(code))

    def add_error(self, error: BaseException) -> None:
        """Record an exception. Its text is masked before it is cut, since masking could miss half a URL."""
        exempt = self._settings.not_secret
        self.attributes["error"] = mask(recordable(describe(error), exempt), exempt)[:_MAX_ERROR]

    def start(self) -> None:
        """Report the step as running, so that it is on record even if the job is killed outright."""
        for slot in self.declaration.outputs:
            with self.gaps.tolerating("an output", unless=Refused):
                self.add_output(slot)
        if not self.is_recorded:
            return
        with tolerated("aliases and ranks cannot be checked", unless=Refused):
            self._tree.join(self.declaration.alias, self._rank and self._rank.number)
        with self.gaps.tolerating("the place"):
            self.attributes |= surroundings.surroundings(self._settings)
            self.attributes |= self._outputs.missing_folders()
            self.attributes |= ranks.launch(self._rank) if self._rank and self.is_shared else {}
        with self.gaps.tolerating("the code"):
            notebook = self.attributes.get("notebook")  # saving its outputs changes it, so it has no checksum
            path = Path(notebook) if notebook else self.declaration.code
            self.attributes["code"] = describe_code(path, code := None if notebook else code_version(path))
            self.add_code(code)
        with self.gaps.tolerating("the batch script"):
            if self.watcher and (script := slurm.job_files(self._receipts).script):
                self.attributes["batchScript"] = as_text(script.path)
                self.add_code(script)
        with tolerated("the step's start is not recorded"):
            self.started = now()
            self._reporter.put(self.opening())

    def opening(self) -> Json:
        """The message that reports the step as running."""
        inputs = [artifact.entity() for artifact in self._inputs.values()]
        return self._common({"status": "running"}) | {
            "setups": list(self._setups.values()),
            "inputs": inputs,
            "outputs": [],
        }

    def finish(self, succeeded: bool) -> str | None:
        """Record the step's end and outputs. Returns what is wrong with the outputs, if that fails the step."""
        if not self.is_recorded:
            return None
        end, fault, survey, findings = now(), None, None, None
        ports = Ports(self.started, end)
        with self.gaps.tolerating("what was seen"):
            survey = self.watcher.survey() if self.watcher else None
        with self.gaps.tolerating("an input"):
            ports.add("inputs", (artifact.entity() for artifact in self._inputs.values()))
            ports.add("setups", self._setups.values())
        with self.gaps.tolerating("an output"):
            self._add_declared_outputs(ports, survey)
        with self.gaps.tolerating("a redirection"):
            self.attributes |= artifacts.redirections(self._inputs.values(), self._made)
        with self.gaps.tolerating("what was seen"):
            self.attributes |= how_sure([self.unwatched]) if self.unwatched else {}
            findings = self._add_findings(ports, survey) if survey else None
        with tolerated("the outputs are not checked"):
            if self._tree.leave(self._rank and self._rank.number) and succeeded:
                fault = self._outputs.fault()
        if fault:
            self.attributes["error"], succeeded = fault, False
        with self.gaps.tolerating("the setup that it built"):
            ports.add("outputs", self._built(self.declaration.builds) if succeeded else [])
        with tolerated("the step's end is not recorded"):
            self._send_end(ports, findings, succeeded, max(end, findings.earliest_end) if findings else end)
        with tolerated("later steps cannot check this one's outputs"):
            if findings and self.watcher:
                findings.leave_receipts()
                self.watcher.report_to_caller(findings)
            self._outputs.leave_receipts(self._made, self._callers_ids)
        return fault

    def _send_end(self, ports: Ports, findings: Findings | None, succeeded: bool, end: Time) -> None:
        common = self._common({"status": "succeeded" if succeeded else "failed", "endDate": iso(end)})
        shares = findings and self._rank and self.is_shared and ranks.shares_data(self._rank, findings.survey)
        for body in ports.bodies(
            common, set(self._inputs), bool(shares or (self.watcher and self.watcher.is_announced))
        ):
            self._reporter.put(body)
        for frame, body in for_callees(findings, common["agent"]) if findings else ():
            self._reporter.put(body, frame)

    def _add_declared_outputs(self, ports: Ports, survey: Survey | None) -> None:
        writes = survey.ledger.writes if survey and not survey.doubts() else None
        written = self._outputs.written(
            self._settings.not_secret,
            self.gaps,
            lambda path: not writes or bool(writes.get(os.path.realpath(path))),
        )
        self._made = [made for made in written if made.id not in self._inputs]
        ports.add("outputs", self._describe_outputs(ports))

    def _add_findings(self, ports: Ports, survey: Survey) -> Findings:
        survey.baseline.known += _files(self._inputs.values())
        findings = Findings(survey, _files(self._made))
        if self.watcher:
            self.watcher.add_streams(findings)
        ports.add_findings(findings)
        if self._rank and not self.is_shared and survey.software.communicates:
            survey.doubt("what other ranks passed to it was not seen")
        if self.declaration.is_code_guessed and (
            ran := findings.program(self.declaration.code, self.attributes["command"])
        ):
            self.attributes["code"] = describe_code(ran.path, ran)
        self._large = [version(made.file) for made in findings.made if made.file.stamp.size > LARGE_BYTES]
        self.attributes.pop("notWatched", None)
        self.attributes |= findings.attributes()
        return findings

    def add_large_checksums(self) -> None:
        """Report the checksums of large files, which `finish` left out so as to record the step sooner."""
        with tolerated("large files get no checksum"):
            versions = [artifact.version for artifact in (*self._inputs.values(), *self._made)]
            large = [v for v in versions if v and v.stamp.size > LARGE_BYTES and not v.is_folder]
            large = list({version.id: version for version in (*large, *self._large)}.values())
            if large and self.is_recorded and self._settings.checksum_large_files:
                from provtrace.recording.large_files import checksums

                if digests := checksums(large, self._receipts):
                    self._reporter.put(
                        {"describes": [{"id": id, "checksum": digest} for id, digest in digests.items()]}
                    )

    def _describe_outputs(self, ports: Ports) -> list[Json]:
        sources: dict[str, list[str]] = {}
        if self.declaration.pair is not None and self._made:
            with self.gaps.tolerating("the pairing"):
                if not (sources := pair(list(self._inputs.values()), self._made, self.declaration.pair)):
                    warn("no output's name matches an input's, so each output derives from every input.")
        described = []
        for made in self._made:
            details = {
                "type": made.kind,
                **ports.dated(made.version and made.version.stamp),
                "wasDerivedFrom": sources.get(made.id),
            }
            described.append(made.entity() | {key: value for key, value in details.items() if value})
        return described

    def _built(self, name: str | None) -> list[Json]:
        """The output entity for the setup that `--builds` names, if any."""
        if name is None:
            return []
        id = f"setup:{as_text(name)}@{self.frame.id}"
        with tolerated(f"later steps will not find the setup {name}"):
            self._receipts.put(f"setup:{name}", Receipt(id, now()))
        return [{"id": id, "name": as_text(name), "type": SETUP_TYPE}]

    def _common(self, state: Json) -> Json:
        values = {"parameters": self.parameters, "results": self.results, "attributes": self.attributes}
        return self._reporter.common({"startDate": iso(self.started), **state}, values, self.gaps)


def _files(declared: Iterable[Artifact]) -> list[Found]:
    return [found(each.version) for each in declared if each.version and not each.version.is_folder]
