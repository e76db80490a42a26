"""Records one step from its start to its end, for both the wrapper and the Python recorder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provtrace.errors import ProvtraceError, Refused
from provtrace.recording import artifacts, surroundings
from provtrace.recording.artifacts import Artifact
from provtrace.recording.calls import Callers, CallTree, Frame, is_recorded
from provtrace.recording.checks import check_input
from provtrace.recording.code import code_version, describe_code
from provtrace.recording.outbox import outbox_for
from provtrace.recording.outputs import Outputs
from provtrace.recording.pairing import pair
from provtrace.recording.receipts import Receipt, Receipts, file_name
from provtrace.recording.slots import Slot
from provtrace.recording.warn import Gaps, describe, tolerated, warn
from provtrace.schema.files import (
    LARGE_BYTES,
    SETUP_TYPE,
    as_text,
    file_version,
    files_in,
    folder_uri,
    folder_version,
)
from provtrace.schema.masking import mask, mask_known
from provtrace.schema.splitting import Json, messages_for
from provtrace.schema.times import iso, now
from provtrace.schema.values import plain
from provtrace.settings import Settings

_MAX_ERROR = 1000


@dataclass
class Declaration:
    """What the user says of a step before it starts: the options of `provtrace run` or `provtrace.step`."""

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


class Recording:
    """A step that is being recorded.

    A part that cannot be recorded is left out with a warning. `Refused` is the only exception that it raises on
    purpose.
    """

    def __init__(self, declaration: Declaration, settings: Settings, callers: Callers) -> None:
        """Check the declaration and read the inputs. Raises `Refused` if the step may not start."""
        if declaration.alias is not None and not declaration.alias.strip():
            raise Refused("The alias is empty.")
        self.declaration, self._settings, self._callers = declaration, settings, callers
        self.parameters, self.attributes = dict(declaration.parameters), dict(declaration.attributes)
        self.results: dict[str, Any] = {}
        self.gaps = Gaps(declaration.gaps)
        name = as_text(declaration.name) if declaration.name.strip() else "unnamed"
        service = (
            as_text(declaration.service) if declaration.service and declaration.service.strip() else name
        )
        self.is_recorded = is_recorded(declaration.name, declaration.provenance, callers, settings)

        self._rank, token = None, os.urandom(8).hex()
        with self.gaps.tolerating("the launch that this rank is part of"):
            self._rank = surroundings.rank()
            token = self._token_of_ranks() or token
        self.frame = Frame(settings.scenario, service, f"{name}-{token}", name)
        self.callers_inside = callers.inside(
            name, declaration.provenance, self.frame if self.is_recorded else None
        )
        self._tree = CallTree(settings.spool_folder, (*callers.frames, self.frame))
        self._receipts = Receipts(settings.spool_folder)
        self._own_folders = settings.spool_folder.resolve(), Path(settings.home).expanduser().resolve()

        self._start = now()
        self._inputs: dict[str, Artifact] = {}
        self._setups: dict[str, Json] = {}
        self._made: list[Artifact] = []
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
        found = artifacts.find(slot, self._own_folders)
        if fault := slot.fault(len(found)):
            raise Refused(f"The input {fault}.")
        if self.is_recorded or slot.kind or self.declaration.verify_checksum:
            for artifact in artifacts.read(found, self._settings.not_secret, self.gaps):
                check_input(artifact, self._receipts, self.declaration.verify_checksum)
                self._inputs.setdefault(artifact.id, artifact)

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

    def add_error(self, error: BaseException) -> None:
        """Record an exception. Its text is masked before it is cut, since masking could miss half a URL."""
        self.attributes["error"] = mask(self._plain(describe(error)), self._settings.not_secret)[:_MAX_ERROR]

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
        with self.gaps.tolerating("the code"):
            code = code_version(self.declaration.code)
            self.attributes["code"] = describe_code(self.declaration.code, code)
            if code and self._receipts.get(code.uri):  # a recorded step built the program
                self._setups[code.id] = code.entity()
        with tolerated("the step's start is not recorded"):
            self._start = now()
            self._send({"status": "running"}, [])

    def finish(self, succeeded: bool) -> str | None:
        """Record the step's end and outputs. Returns what is wrong with the outputs, if that fails the step."""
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
            outputs += self._built(self.declaration.builds) if succeeded else []
        with tolerated("the step's end is not recorded"):
            self._send({"status": "succeeded" if succeeded else "failed", "endDate": iso(end)}, outputs)
        with tolerated("later steps cannot check this one's outputs"):
            self._outputs.leave_receipts(self._made, tuple(frame.id for frame in self._callers.frames))
        return fault

    def add_large_checksums(self) -> None:
        """Report the checksums of large files, which `finish` left out so as to record the step sooner."""
        with tolerated("large files get no checksum"):
            versions = [artifact.version for artifact in (*self._inputs.values(), *self._made)]
            large = [v for v in versions if v and v.stamp.size > LARGE_BYTES and not v.is_folder]
            if large and self.is_recorded and self._settings.checksum_large_files:
                from provtrace.recording.large_files import checksums

                if found := checksums(large, self._receipts):
                    self._put({"describes": [{"id": id, "checksum": digest} for id, digest in found.items()]})

    def _token_of_ranks(self) -> str | None:
        """The id suffix shared by the MPI ranks that run one command on the same files, so that they are one activity.

        None outside a parallel launch. Secrets are masked before they go into this hash.
        """
        declaration = self.declaration
        if not (self._rank and (declaration.inputs or declaration.outputs)):
            return None
        # Converted one by one, since a large value is cut short, which could hide a difference between ranks.
        parts = *vars(declaration).values(), *declaration.inputs, *declaration.outputs
        declared = mask([self._plain(part) for part in parts], self._settings.not_secret)
        return file_name(repr((self._rank.launch, surroundings.working_folder(), declared, self._callers)))[
            :16
        ]

    def _describe_outputs(self, end: int) -> list[Json]:
        sources: dict[str, list[str]] = {}
        if self.declaration.pair is not None and self._made:
            with self.gaps.tolerating("the pairing"):
                if not (sources := pair(list(self._inputs.values()), self._made, self.declaration.pair)):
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
        """The output entity for the setup that `--builds` names, if any."""
        if name is None:
            return []
        id = f"setup:{as_text(name)}@{self.frame.id}"
        with tolerated(f"later steps will not find the setup {name}"):
            self._receipts.put(f"setup:{name}", Receipt(id, now()))
        return [{"id": id, "name": as_text(name), "type": SETUP_TYPE}]

    def _send(self, state: Json, outputs: list[Json]) -> None:
        """Send a message with the step's present state."""
        values = {"parameters": self.parameters, "results": self.results, "attributes": self.attributes}
        activity = {
            "name": self.frame.name,
            "type": plain(self.declaration.type),
            "startDate": iso(self._start),
            "alias": plain(self.declaration.alias),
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
        """Convert a value to JSON types, and mask the secrets from the environment in it."""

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
