"""Makes steps of a research object's activities."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from provtrace.readers.workflows.cwlprov.log import Log
from provtrace.readers.workflows.cwlprov.places import Places
from provtrace.readers.workflows.cwlprov.plan import Plan
from provtrace.readers.workflows.cwlprov.trace import File, Trace, port_name
from provtrace.readers.workflows.digests import Digests
from provtrace.readers.workflows.steps import Json, Mention, Step
from provtrace.schema.files import as_text
from provtrace.schema.nodes import encode
from provtrace.schema.times import Time, parse_time, to_time

_ZONE_STEP = timedelta(minutes=15)


class Run:
    def __init__(self, bag: Path, digests: Digests, zone: tzinfo) -> None:
        self._trace = trace = Trace(bag / "metadata" / "provenance")
        self._log, self._plan = Log(bag / "metadata" / "logs"), Plan(bag / "workflow" / "packed.cwl")
        self._parents = {
            id: start["prov:starter"]
            for id in trace.activities
            for start in trace.starts.get(id, ())
            if start.get("prov:starter") in trace.activities and start["prov:starter"] != id
        }
        self._main = next(id for id in trace.activities if id not in self._parents)
        self._zone = self._zone_of_trace() or zone
        classes = {
            id: self._plan.classes.get(self._plan.step_of(self._job(id) or "main")) for id in trace.activities
        }
        self._workflows = {
            *self._parents.values(),
            *(id for id, each in classes.items() if each == "Workflow"),
        }
        of_jobs = {
            file.id
            for id in trace.activities.keys() - self._workflows
            for file in self._files(trace.makings, id)
        }
        self._places = Places(bag, self._log, digests, self._files(trace.makings, self._main), of_jobs)
        self._made: dict[str, Mention] = {}
        self._by_content: dict[str, list[File]] = defaultdict(list)
        self._given = {(file.sha1, file.name.name) for file in self._files(trace.uses, self._main)}
        self._namesakes = Counter(name for _, name in self._given)

    def steps(self) -> Iterator[Step]:
        """A workflow claims its steps' files too, so only those that it has no steps for are its own."""
        steps = {id: self._step(id) for id in self._trace.activities}
        workflows = self._workflows
        for id in sorted(steps, key=lambda id: (id in workflows, steps[id].end or 2**62)):
            step, used = steps[id], self._files(self._trace.uses, id)
            new = [file for file in self._files(self._trace.makings, id) if file.id not in self._made]
            if id in workflows:
                yield from self._unrecorded(step, [file for file in new if not self._is_known(file)])
                continue
            if self._log.has_cached_jobs and id != self._main:
                unknown = [
                    file for file in used if not (self._is_known(file) or file.name.name in self._log.inputs)
                ]
                yield from self._unrecorded(step, unknown)
            step.inputs = [each for file in used for each in self._read(file)]
            step.outputs = self._products(new)
        self._pass_values(steps)
        yield from steps.values()

    def _unrecorded(self, user: Step, files: list[File]) -> Iterator[Step]:
        """A job that is found in cwltool's cache leaves no activity. It may have read all that there was by then."""
        if files:
            given = self._files(self._trace.uses, self._main)
            inputs = [*self._made.values(), *(each for file in given for each in self._read(file))]
            step = Step(f"before-{user.id}", "cached", inputs, self._products(files), end=user.start)
            step.parent, step.software, step.person = self._id(self._main), user.software, user.person
            step.gaps = ["cwltool kept no record of it, as of a job from its cache"]
            yield step

    def _products(self, files: list[File]) -> list[Mention]:
        for file in files:
            self._made[file.id] = self._places.product(file)
            self._by_content[file.sha1].append(file)
        return [self._made[file.id] for file in files]

    def _step(self, id: str) -> Step:
        trace, log = self._trace, self._log
        job = self._job(id)
        name = self._plan.step_of(job or "main")
        attributes: Json = {
            "command": log.commands.get(job),
            "directory": as_text(log.directory) if log.directory and not job else None,
            "staged": True if job in log.commands and job else None,
            "exitCode": log.exit_codes.get(job),
            "container": None
            if "--no-container" in log.commands.get("", "")
            else self._plan.containers.get(name),
        }
        person, engine = trace.agent("prov:Person"), trace.agent("wfprov:WorkflowEngine")
        return Step(
            self._id(id),
            name if job else "cwltool",
            start=min(self._times(trace.starts, id), default=None),
            end=max(self._times(trace.ends, id), default=None),
            status=log.statuses.get(job),
            parameters=trace.values(trace.uses.get(id, [])),
            results=trace.values(trace.makings.get(id, [])),
            attributes=attributes,
            parent=self._id(self._parents[id]) if id in self._parents else None,
            software=engine and engine[1],
            person=person and _person(*person),
        )

    def _job(self, id: str) -> str:
        """Its name in the log, which is empty for the whole run."""
        return (
            "" if id == self._main else unquote(self._trace.activities[id]["prov:label"]).rpartition("/")[2]
        )

    def _id(self, id: str) -> str:
        return f"{self._job(id) or 'cwltool'}-{id.removeprefix('id:').replace('-', '')[-16:]}"

    def _read(self, file: File) -> list[Mention]:
        """cwltool may give a file a new id at each use. Then it goes by its content and, if need be, its name."""
        if file.id in self._made:
            return [self._made[file.id]]
        is_given, alike = (file.sha1, file.name.name) in self._given, self._by_content.get(file.sha1, [])
        made = [each for each in alike if each.name.name == file.name.name] or ([] if is_given else alike)
        sources = (
            self._places.source(file, self._namesakes[file.name.name] > 1) if is_given or not made else []
        )
        return sources + [self._made[each.id] for each in made]

    def _is_known(self, file: File) -> bool:
        return file.sha1 in self._by_content or (file.sha1, file.name.name) in self._given

    def _pass_values(self, steps: dict[str, Step]) -> None:
        """The trace joins steps only by files, and tells nothing of an expression. The plan has the other links."""
        jobs = [step for id, step in steps.items() if id not in self._workflows]
        around = {steps[id].id: [steps[each].name for each in self._lineage(id)] for id in steps}
        by_name = defaultdict(list)
        for job in jobs:
            for name in around[job.id]:
                by_name[name].append(job)

        @cache
        def givers(feeder: str, port: str) -> dict[str, list[Step]]:
            """The jobs of a step, by the value that each gave at a port."""
            found = defaultdict(list)
            for other in by_name.get(feeder, ()):
                if port in other.results or self._plan.is_expression(other.name):
                    found[encode(other.results.get(port))].append(other)
            return found

        for job in jobs:
            is_expression = self._plan.is_expression(job.name)
            sources = {each for name in around[job.id] for each in self._plan.sources.get(name, ())}
            for feeder, port in sorted(sources):
                if feeder not in around[job.id]:
                    given = givers(feeder, port)
                    others = [
                        each for value in job.parameters.values() for each in given.get(encode(value), ())
                    ]
                    job.inputs += map(_values_of, others or chain(*given.values()))
                    job.inputs += chain(*(each.outputs for each in by_name.get(feeder, ()) if is_expression))
                if is_expression and feeder == "main":
                    uses = (use for use in self._trace.uses.get(self._main, ()) if port_name(use) == port)
                    files = (file for use in uses for file in self._trace.files(use["prov:entity"]))
                    job.inputs += (each for file in files for each in self._read(file))

    def _lineage(self, id: str) -> Iterator[str]:
        yield id
        yield from self._lineage(self._parents[id]) if id in self._parents else ()

    def _files(self, ports: dict[str, list[Json]], id: str) -> list[File]:
        return [file for port in ports.get(id, ()) for file in self._trace.files(port["prov:entity"])]

    def _times(self, events: dict[str, list[Json]], id: str) -> list[Time]:
        """A nested workflow's own document starts when it was loaded, so its caller's record goes first."""
        own = events.get(id, [])
        own = [each for each in own if each.get("prov:starter") == self._parents.get(id)] or own
        return [to_time(parse_time(each["prov:time"]), self._zone) for each in own if "prov:time" in each]

    def _zone_of_trace(self) -> tzinfo | None:
        """The trace has local times and the log UTC, and both begin at about the same moment."""
        stated = self._trace.activities[self._main].get("prov:startTime")
        if not (stated and self._log.began):
            return None
        offset = parse_time(stated).replace(tzinfo=UTC) - self._log.began
        return timezone(offset // _ZONE_STEP * _ZONE_STEP) if abs(offset) < timedelta(hours=15) else None


def _values_of(step: Step) -> Mention:
    """An entity for what a step handed on besides files."""
    values = Mention(f"values:{step.id}", told={"name": f"values of {step.name}"})
    if values not in step.outputs[-1:]:
        step.outputs.append(values)
    return values


def _person(id: str, name: str) -> Json | None:
    """One with no ORCID has a new id in every run."""
    id = id.replace("orcid:", "https://orcid.org/") if id.startswith("orcid:") else name
    return {"id": id, "type": "Person"} | ({"name": name} if name else {}) if id else None
