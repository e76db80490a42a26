"""One step, from its start to its end. The wrapper and the Python recorder are both thin layers on this."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from provtrace.errors import ProvtraceError, Refused
from provtrace.recording import artifacts, surroundings
from provtrace.recording.artifacts import Artifact
from provtrace.recording.calls import Callers, CallTree, Frame, is_recorded
from provtrace.recording.checks import check_input
from provtrace.recording.code import code_version, describe_code
from provtrace.recording.job_settings import job_settings
from provtrace.recording.outbox import outbox_for
from provtrace.recording.outputs import Outputs
from provtrace.recording.pairing import pair
from provtrace.recording.receipts import Receipt, Receipts, file_name
from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps, describe, tolerated, warn
from provtrace.schema.files import LARGE_BYTES, as_text, file_version, files_in, folder_uri, folder_version
from provtrace.schema.masking import mask, mask_known
from provtrace.schema.splitting import Json, messages_for
from provtrace.schema.times import iso, now
from provtrace.schema.values import plain
from provtrace.settings import Settings

_MAX_ERROR = 1000


@dataclass
class Plan:
    """What is known of a step before it starts."""

    name: str
    service: str | None = None
    type: str | None = None
    alias: str | None = None
    provenance: bool | None = None
    code: Path | None = None
    inputs: Sequence[Slot] = ()
    outputs: Sequence[Slot] = ()
    setups: Sequence[str] = ()
    builds: str | None = None
    pair: Sequence[str] | None = None
    """The inputs to pair outputs with, by name. Empty is all of them, and None is no pairing."""
    verify_checksum: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    gaps: Gaps = field(default_factory=Gaps)


def usable_settings(flags: Mapping[str, Any]) -> Settings:
    """A container's user may have no home folder, and so no spool."""
    try:
        settings = job_settings(flags)
        Path(settings.home).expanduser()
    except RuntimeError:
        return job_settings({**flags, "home": _temporary_home()})
    return settings


@cache
def _temporary_home() -> str:
    import tempfile

    home = tempfile.mkdtemp(prefix="provtrace-home-")
    warn(f"there is no home folder. Using {home} for now; set PROVTRACE_HOME.")
    return home


class Recording:
    """Each part that fails is left out, and the rest is recorded. Only `Refused` is meant to leave it."""

    def __init__(self, plan: Plan, settings: Settings, callers: Callers) -> None:
        """Checks the plan and reads the inputs. Raises `Refused` if the step may not start."""
        if plan.alias is not None and not plan.alias.strip():
            raise Refused("The alias is empty.")
        self.plan, self._settings, self._callers = plan, settings, callers
        self.parameters, self.attributes = dict(plan.parameters), dict(plan.attributes)
        self.results: dict[str, Any] = {}
        self.gaps = Gaps(plan.gaps)
        name = as_text(plan.name) if plan.name.strip() else "unnamed"
        service = as_text(plan.service) if plan.service and plan.service.strip() else name
        self.is_recorded = is_recorded(plan.name, plan.provenance, callers, settings)

        self._rank, token = None, os.urandom(8).hex()
        with self.gaps.tolerating("the launch that this rank is part of"):
            self._rank = surroundings.rank()
            token = self._token_of_ranks() or token
        self.frame = Frame(settings.scenario, service, f"{name}-{token}", name)
        self.callers_inside = callers.inside(name, plan.provenance, self.frame if self.is_recorded else None)
        self._tree = CallTree(settings.spool_folder, (*callers.frames, self.frame))
        self._receipts = Receipts(settings.spool_folder)
        self._own_folders = settings.spool_folder.resolve(), Path(settings.home).expanduser().resolve()

        self._start = now()
        self._inputs: dict[str, Artifact] = {}
        self._setups: dict[str, Json] = {}
        self._made: list[Artifact] = []
        self._outputs = Outputs(self.frame.id, self._receipts, self._own_folders)
        for slot in plan.inputs:
            with self.gaps.tolerating("an input", unless=Refused):
                self.add_input(slot)
        for setup in plan.setups:
            with self.gaps.tolerating("a setup", unless=Refused):
                self.add_setup(setup)
        if plan.inputs and (unknown := set(plan.pair or ()) - {slot.name for slot in plan.inputs}):
            raise Refused(f"No input is named {min(unknown)!r}, so outputs cannot be paired with it.")

    def add_input(self, slot: Slot) -> None:
        found = artifacts.find(slot, self._own_folders)
        if fault := slot.fault(len(found)):
            raise Refused(f"The input {fault}.")
        if self.is_recorded or slot.kind or self.plan.verify_checksum:
            for artifact in artifacts.read(found, self._settings.not_secret, self.gaps):
                check_input(artifact, self._receipts, self.plan.verify_checksum)
                self._inputs.setdefault(artifact.id, artifact)

    def add_setup(self, name: str) -> None:
        """The name that a step built it under, or else its path."""
        path = Path(name)
        receipt = self._receipts.get(f"setup:{name}")
        if receipt is None and path.is_dir():  # an environment changes with use, yet is the one built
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

    def add_error(self, error: BaseException) -> None:
        """It is masked before it is cut, since half a URL could not be."""
        self.attributes["error"] = mask(self._plain(describe(error)), self._settings.not_secret)[:_MAX_ERROR]

    def start(self) -> None:
        """Says that the step is running, so that it shows even if it is killed outright."""
        for slot in self.plan.outputs:
            with self.gaps.tolerating("an output", unless=Refused):
                self.add_output(slot)
        if not self.is_recorded:
            return
        with tolerated("aliases and ranks cannot be checked", unless=Refused):
            self._tree.join(self.plan.alias, self._rank and self._rank.number)
        with self.gaps.tolerating("the place"):
            self.attributes |= surroundings.surroundings(self._settings)
            self.attributes |= self._outputs.missing_folders()
        with self.gaps.tolerating("the code"):
            code = code_version(self.plan.code)
            self.attributes["code"] = describe_code(self.plan.code, code)
            if code and self._receipts.get(code.uri):  # a recorded step built the program
                self._setups[code.id] = code.entity()
        with tolerated("the step's start is not recorded"):
            self._start = now()
            self._send({"status": "running"}, [])

    def finish(self, succeeded: bool) -> str | None:
        """Records the end. Returns what is wrong with the outputs, which fails a step that went well."""
        if not self.is_recorded:
            return None
        end, fault, outputs = now(), None, list[Json]()
        with self.gaps.tolerating("an output"):
            written = self._outputs.written(self._settings.not_secret, self.gaps)
            self._made = [made for made in written if made.id not in self._inputs]
            outputs += self._describe_outputs(end)
        with tolerated("the outputs are not checked"):
            if self._tree.leave(self._rank and self._rank.number) and succeeded:
                fault = self._outputs.fault()
        if fault:
            self.attributes["error"], succeeded = fault, False
        with self.gaps.tolerating("a redirection"):
            self.attributes |= artifacts.redirections(self._inputs.values(), self._made)
        with self.gaps.tolerating("the setup that it built"):
            outputs += self._built(self.plan.builds) if succeeded else []
        with tolerated("the step's end is not recorded"):
            self._send({"status": "succeeded" if succeeded else "failed", "endDate": iso(end)}, outputs)
        with tolerated("later steps cannot check this one's outputs"):
            self._outputs.leave_receipts(self._made, tuple(frame.id for frame in self._callers.frames))
        return fault

    def add_large_checksums(self) -> None:
        with tolerated("large files get no checksum"):
            versions = [artifact.version for artifact in (*self._inputs.values(), *self._made)]
            large = [v for v in versions if v and v.stamp.size > LARGE_BYTES and not v.is_folder]
            if large and self.is_recorded and self._settings.checksum_large_files:
                from provtrace.recording.large_files import checksums

                if found := checksums(large, self._receipts):
                    self._put({"describes": [{"id": id, "checksum": digest} for id, digest in found.items()]})

    def _token_of_ranks(self) -> str | None:
        """Ranks that run one command on the same files agree on it. No secret goes into this hash."""
        plan = self.plan
        if not (self._rank and (plan.inputs or plan.outputs)):
            return None
        # Each on its own, so that none is too large to tell from another rank's.
        parts = *vars(plan).values(), *plan.inputs, *plan.outputs
        declared = mask([self._plain(part) for part in parts], self._settings.not_secret)
        return file_name(repr((self._rank.launch, surroundings.working_folder(), declared, self._callers)))[
            :16
        ]

    def _describe_outputs(self, end: int) -> list[Json]:
        sources: dict[str, list[str]] = {}
        if self.plan.pair is not None and self._made:
            with self.gaps.tolerating("the pairing"):
                if not (sources := pair(list(self._inputs.values()), self._made, self.plan.pair)):
                    warn("no output's name matches an input's, so each output derives from every input.")
        described = []
        for made in self._made:
            written = made.version.stamp.mtime_ns // 1000 if made.version else end
            details = {
                "type": made.kind,
                "creationDate": iso(min(max(written, self._start), end)),
                "wasDerivedFrom": sources.get(made.id),
            }
            described.append(made.entity() | {key: value for key, value in details.items() if value})
        return described

    def _built(self, name: str | None) -> list[Json]:
        if name is None:
            return []
        id = f"setup:{as_text(name)}@{self.frame.id}"
        with tolerated(f"later steps will not find the setup {name}"):
            self._receipts.put(f"setup:{name}", Receipt(id, now()))
        return [{"id": id, "name": as_text(name), "type": "provtrace:Setup"}]

    def _send(self, state: Json, outputs: list[Json]) -> None:
        values = {"parameters": self.parameters, "results": self.results, "attributes": self.attributes}
        activity = {
            "name": self.frame.name,
            "type": plain(self.plan.type),
            "startDate": iso(self._start),
            "alias": plain(self.plan.alias),
            **state,
        }
        for group, given in values.items():
            with self.gaps.tolerating(f"one of the {group}"):
                activity[group] = self._plain_values(given) or None
        if self._callers.frames:
            caller = self._callers.frames[-1]
            activity["parent"] = {"scenario": caller.scenario, "service": caller.service, "id": caller.id}
        agent: Json = {"type": "SoftwareAgent"}
        with self.gaps.tolerating("the person"):
            agent["actedOnBehalfOf"] = {"id": as_text(surroundings.person(self._settings)), "type": "Person"}
        if self.gaps:
            activity["attributes"] = (activity.get("attributes") or {}) | {"notRecorded": sorted(self.gaps)}
        self._put(
            {
                "activity": {key: value for key, value in activity.items() if value is not None},
                "agent": agent,
                "setups": list(self._setups.values()),
                "inputs": [artifact.entity() for artifact in self._inputs.values()],
                "outputs": outputs,
            }
        )

    def _plain_values(self, values: Json) -> Json:
        converted = self._plain(values)
        if not isinstance(converted, dict):
            raise ProvtraceError("there are too many")
        return converted

    def _plain(self, value: object) -> Any:
        def on_fault(unreadable: object, error: Exception) -> None:
            warn(f"a value of the type {type(unreadable).__name__} is not recorded: {describe(error)}")

        return mask_known(plain(value, on_fault), self._settings.not_secret)

    def _put(self, body: Json) -> None:
        frame, settings = self.frame, self._settings
        for message in messages_for(
            frame.scenario, frame.service, frame.id, body, settings, always_small=True
        ):
            with tolerated("a message may be lost"):
                outbox_for(settings).put(message.masked(settings.not_secret))
