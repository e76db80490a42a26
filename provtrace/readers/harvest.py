"""Applies rules to a folder. It invents nothing: what the files do not say stays unknown."""

import re
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.errors import BadFile, BadMessage, UsageError
from provtrace.readers.contents import plain_parameters, read_values
from provtrace.readers.rules import Data, Rule, Run, Variables, fill
from provtrace.schema.envelope import Envelope
from provtrace.schema.facts import facts_of
from provtrace.schema.files import as_text, checksum, file_version, files_in
from provtrace.schema.harvested import HARVESTED_FROM, RecordedRun
from provtrace.schema.masking import mask, mask_id
from provtrace.schema.nodes import encode
from provtrace.schema.splitting import messages_for
from provtrace.schema.terms import as_number
from provtrace.settings import Settings

Json = dict[str, Any]

_MAX_LINE = 10_000
_FAULTS_OF_A_FILE = (OSError, ValueError, BadFile, BadMessage, UsageError)


class Harvested(NamedTuple):
    source: Path
    service: str
    id: str
    inputs: list[Json]
    outputs: list[Json]
    parameters: Json
    messages: list[Envelope]
    was_recorded: bool
    """A wrapper had recorded it, and that activity gets what the files add."""


class Harvest:
    def __init__(
        self,
        folder: Path,
        rules: list[Rule],
        settings: Settings,
        last_version: Callable[[str], Json | None],
        recorded_run: Callable[[str, list[str], list[str], str, str], RecordedRun | None],
    ) -> None:
        """The two functions ask the store: about a file's URI, and about a run that may be recorded already."""
        self._folder, self._rules, self._settings = folder.resolve(), rules, settings
        self._last_version, self._recorded_run = last_version, recorded_run
        self._files = files_in(self._folder, [settings.spool_folder.resolve()])
        self._known: dict[Path, Json] = {}
        self._matched: set[Path] = set()
        self.faults: list[str] = []

    @property
    def unmatched(self) -> list[Path]:
        """Once the runs have been read: the files that no rule matched or named."""
        return [
            path for path in self._files if path not in self._matched and path.resolve() not in self._known
        ]

    def runs(self) -> Iterator[Harvested]:
        patterns = [(rule, re.compile(f"(?<=/)(?:{rule.files})$")) for rule in self._rules if rule.files]
        for path in self._files:
            for rule, pattern in patterns:
                if match := pattern.search(str(path)):
                    self._matched.add(path)
                    try:
                        variables = {key: text and as_text(text) for key, text in match.groupdict().items()}
                        yield from self._runs_in(path, Path(str(path)[: match.start()]), rule, variables)
                    except _FAULTS_OF_A_FILE as error:
                        self.faults.append(f"{path}: {error}")

    def _runs_in(self, path: Path, base: Path, rule: Rule, variables: Variables) -> Iterator[Harvested]:
        """A rule's paths start from `base`, where its pattern began to match."""
        values = read_values(path, rule.read) if rule.read else {}
        variables = values | variables
        if not (service := fill(rule.service, variables)):
            raise ValueError(f"it has no value for the service, {rule.service}")
        for number, (line, run) in enumerate(_split(path, rule, variables), 1):
            if rule.keep:
                run.values[rule.keep] = values | run.values[rule.keep]
            # The same for the same run of a log that has since grown, and for no other run.
            digest = blake2b(
                encode([as_text(path), self._parameters(run)]).encode(), digest_size=4
            ).hexdigest()
            id = f"{fill(rule.id, variables) or as_text(path.name)}-{number}-{digest}"
            try:
                yield self._harvested(path, base, rule, run, service, id)
            except _FAULTS_OF_A_FILE as error:
                self.faults.append(f"{path}:{line}: {error}")

    def _harvested(self, path: Path, base: Path, rule: Rule, run: Run, service: str, id: str) -> Harvested:
        inputs = [entity for data in run.inputs if (entity := self._entity(data, base, run))]
        made = [(data, entity) for data in run.outputs if (entity := self._entity(data, base, run))]
        outputs = [entity for _, entity in made]
        chain = dict.fromkeys(entity["id"] for data, entity in made if data.chained)
        before = {later: {"inputs": earlier} for earlier, later in pairwise(chain)}
        scenario, body = self._settings.scenario, run.body(rule)
        parameter_files = [entity["id"] for entity in inputs if entity.get("role") == "parameters"]
        recorded = self._recorded_run(service, parameter_files, [e["id"] for e in outputs], scenario, id)
        was_wrapped = recorded is not None and recorded.id != id
        if recorded and was_wrapped:
            scenario, service, id, done = recorded
        else:
            body["activity"].setdefault("attributes", {})[HARVESTED_FROM] = as_text(path)
            # The link before one may have another id by now, and a second message would be a second write.
            done = recorded.outputs & before.keys() if recorded else set()
        news = [output for output in outputs if output["id"] not in done]
        # A message for each output, so that those of a run that was still going are not generated twice.
        ended = body["activity"].get("endDate") or body["activity"].get("startDate")
        bodies = [
            body | {"inputs": inputs},
            *(
                {"outputs": output, "startDate": ended, "agent": body["agent"]} | before.get(output["id"], {})
                for output in news
            ),
        ]
        messages = [m for each in bodies for m in messages_for(scenario, service, id, each, self._settings)]
        facts_of(messages[0], self._settings)  # so that a wrong date is reported with its file and line
        return Harvested(path, service, id, inputs, outputs, self._parameters(run), messages, was_wrapped)

    def _parameters(self, run: Run) -> Json:
        """The parameters with their secrets masked, to be printed and hashed."""
        masked: Json = mask(run.values["parameters"], self._settings.not_secret)
        return masked

    def _entity(self, data: Data, base: Path, run: Run) -> Json | None:
        told = {
            "name": data.name,
            "type": data.type,
            "role": data.role or ("parameters" if data.has_parameters else None),
        }
        told = {key: value for key, value in told.items() if value}
        if data.path is None:
            return {
                "id": mask_id(data.id or "", self._settings.not_secret),
                "checksum": data.checksum,
                **told,
            }
        path = (base / data.path).resolve()
        if not (path.is_file() and _has_checksum(path, data.checksum)):
            return None if data.guessed else self._gone(path, data.checksum) | told
        if data.has_parameters:
            in_file, stated = plain_parameters(path, self.faults.append), run.values["parameters"]
            if data.guessed and any(
                _differ(in_file[name], stated[name]) for name in in_file.keys() & stated.keys()
            ):
                return None
            run.values["parameters"] = in_file | stated
        if path not in self._known:
            self._known[path] = file_version(path).entity()
        return self._known[path] | told

    def _gone(self, path: Path, digest: str | None) -> Json:
        """A file that is named but not there: its last recorded version, or else just its path."""
        uri = path.as_uri()
        if not digest and (last := self._last_version(uri)):
            return last
        named = {"id": f"{uri}?{digest.replace(':', '=')}", "checksum": digest} if digest else {"id": uri}
        return named | {"uri": uri, "name": as_text(path.name)}


def _split(path: Path, rule: Rule, variables: Variables) -> Iterator[tuple[int, Run]]:
    """The runs in a file, each behind its first line. Without a line that starts one, the file is one run."""
    has_starts = any(line.starts_run for line in rule.lines)
    first, run = 1, None if has_starts else Run()
    patterns = [(line, re.compile(line.match)) for line in rule.lines]
    if patterns:
        with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
            for number, text in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
                for line, pattern in patterns:
                    if match := pattern.search(text.rstrip()):
                        if line.starts_run:
                            yield from [(first, _closed(run, rule, variables))] if run else ()
                            first, run = number, Run()
                        variables = variables | {
                            key: found for key, found in match.groupdict().items() if found
                        }
                        if run:
                            run.hear(line, variables)
    if run is None:
        raise ValueError("no line starts a run")
    yield first, _closed(run, rule, variables)


def _closed(run: Run, rule: Rule, variables: Variables) -> Run:
    run.hear(rule, variables)
    return run


def _has_checksum(path: Path, expected: str | None) -> bool:
    if expected is None:
        return True
    with path.open("rb") as file:
        return checksum(file, expected.partition(":")[0].lower()) == expected.lower()


def _differ(a: object, b: object) -> bool:
    return a != b if as_number(a) is None else as_number(a) != as_number(b)
