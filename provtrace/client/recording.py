"""One step, from its start to its end. The wrapper and the Python recorder are both thin layers on this."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provtrace.client import artifacts, surroundings
from provtrace.client.artifacts import Artifact
from provtrace.client.bodies import Json, bodies
from provtrace.client.calls import Callers, CallTree, Frame, is_recorded
from provtrace.client.checks import check_input
from provtrace.client.code import code_version, describe_code
from provtrace.client.outbox import outbox_for
from provtrace.client.outputs import Outputs
from provtrace.client.pairing import pair
from provtrace.client.receipts import Receipt, Receipts, file_name
from provtrace.client.slots import Slot
from provtrace.client.warn import tolerated, warn
from provtrace.errors import Refused
from provtrace.schema.envelope import Envelope
from provtrace.schema.files import LARGE_BYTES, as_text, file_version, files_in, folder_uri, folder_version
from provtrace.schema.masking import mask, mask_known, secrets_in_environment
from provtrace.schema.times import iso, now
from provtrace.schema.values import plain
from provtrace.settings import Settings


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


class Recording:
    def __init__(self, plan: Plan, settings: Settings, callers: Callers) -> None:
        """Checks the plan and reads the inputs. Raises `Refused` if the step may not start."""
        for what, value in {"name": plan.name, "service": plan.service, "alias": plan.alias}.items():
            if value is not None and not value.strip():
                raise Refused(f"The {what} is empty.")
        self.plan, self._settings, self._callers = plan, settings, callers
        self.parameters, self.attributes = dict(plan.parameters), dict(plan.attributes)
        self.results: dict[str, Any] = {}
        self.is_recorded = is_recorded(plan.name, plan.provenance, callers, settings)

        self._rank = surroundings.rank()
        self.frame = Frame(
            settings.scenario, as_text(plan.service or plan.name), self._id(), as_text(plan.name)
        )
        self.callers_inside = callers.inside(
            plan.name, plan.provenance, self.frame if self.is_recorded else None
        )
        self._tree = CallTree(settings.spool_folder, (*callers.frames, self.frame))
        self._receipts = Receipts(settings.spool_folder)
        self._own_folders = settings.spool_folder.resolve(), Path(settings.home).expanduser().resolve()
        self._outbox = outbox_for(settings)

        self._start = now()
        self._inputs: dict[str, Artifact] = {}
        self._setups: dict[str, Json] = {}
        self._made: list[Artifact] = []
        self._outputs = Outputs(self.frame.id, self._receipts, self._own_folders)
        for slot in plan.inputs:
            self.add_input(slot)
        for name in plan.setups:
            self.add_setup(name)
        if plan.inputs and (unknown := set(plan.pair or ()) - {slot.name for slot in plan.inputs}):
            raise Refused(f"No input is named {min(unknown)!r}, so outputs cannot be paired with it.")

    def add_input(self, slot: Slot) -> None:
        found = artifacts.find(slot, self._own_folders)
        if fault := slot.fault(len(found)):
            raise Refused(f"The input {fault}.")
        if self.is_recorded or slot.kind or self.plan.verify_checksum:
            for artifact in artifacts.read(found):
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

    def start(self) -> None:
        """Says that the step is running, so that it shows even if it is killed outright."""
        for slot in self.plan.outputs:
            self.add_output(slot)
        if not self.is_recorded:
            return
        self._tree.join(self.plan.alias, self._rank and self._rank.number)
        with tolerated("the step's surroundings are not recorded"):
            code = code_version(self.plan.code)
            self.attributes |= surroundings.surroundings(self._settings)
            self.attributes |= self._outputs.missing_folders()
            self.attributes["code"] = describe_code(self.plan.code, code)
            if code and self._receipts.get(code.uri):  # a recorded step built the program
                self._setups[code.id] = code.entity()
        self._start = now()
        self._send({"status": "running"}, [])

    def finish(self, succeeded: bool) -> str | None:
        """Records the end. Returns what is wrong with the outputs, which fails a step that went well."""
        end = now()
        if not self.is_recorded:
            return None
        self._made = [made for made in self._outputs.written() if made.id not in self._inputs]
        is_last_rank = self._tree.leave(self._rank and self._rank.number)
        fault = self._outputs.fault() if succeeded and is_last_rank else None
        if fault:
            self.attributes["error"] = fault
        self.attributes |= artifacts.redirections(self._inputs.values(), self._made)
        succeeded = succeeded and not fault
        outputs = self._describe_outputs(end) + (self._built(self.plan.builds) if succeeded else [])
        self._send({"status": "succeeded" if succeeded else "failed", "endDate": iso(end)}, outputs)
        self._outputs.leave_receipts(self._made, tuple(frame.id for frame in self._callers.frames))
        return fault

    def add_large_checksums(self) -> None:
        versions = [artifact.version for artifact in (*self._inputs.values(), *self._made)]
        large = [v for v in versions if v and v.stamp.size > LARGE_BYTES and not v.is_folder]
        if large and self.is_recorded and self._settings.checksum_large_files:
            from provtrace.client.large_files import checksums

            if found := checksums(large, self._receipts):
                self._put({"describes": [{"id": id, "checksum": digest} for id, digest in found.items()]})

    def _id(self) -> str:
        """Ranks that run one command on the same files agree on it. Anything else gets its own."""
        plan = self.plan
        if self._rank and (plan.inputs or plan.outputs):
            token = file_name(repr((self._rank.launch, os.getcwd(), plan, self._callers)))
        else:
            token = os.urandom(8).hex()
        return f"{as_text(plan.name)}-{token[:16]}"

    def _describe_outputs(self, end: int) -> list[Json]:
        inputs = list(self._inputs.values())
        sources = {} if self.plan.pair is None else pair(inputs, self._made, self.plan.pair)
        if self.plan.pair is not None and self._made and not sources:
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
        secrets = secrets_in_environment()
        values = {"parameters": self.parameters, "results": self.results, "attributes": self.attributes}
        activity = {
            "name": self.frame.name,
            "type": plain(self.plan.type),
            "startDate": iso(self._start),
            "alias": plain(self.plan.alias),
            **state,
            **{key: mask(mask_known(plain(given), secrets)) for key, given in values.items() if given},
        }
        if self._callers.frames:
            caller = self._callers.frames[-1]
            activity["parent"] = {"scenario": caller.scenario, "service": caller.service, "id": caller.id}
        common = {
            "activity": {key: value for key, value in activity.items() if value is not None},
            "agent": {
                "type": "SoftwareAgent",
                "actedOnBehalfOf": {"id": surroundings.person(self._settings), "type": "Person"},
            },
            "setups": list(self._setups.values()),
        }
        for body in bodies(common, [artifact.entity() for artifact in self._inputs.values()], outputs):
            self._put(body)

    def _put(self, body: Json) -> None:
        self._outbox.put(Envelope.of(self.frame.scenario, self.frame.service, self.frame.id, body))
