"""Lists all that is recorded of each step of a recipe, in the form in which `diff` compares it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from provtrace.graph import calls, relations, runs
from provtrace.graph.jobs import jobs_of
from provtrace.graph.steps import RecordedStep, load_steps, said_by
from provtrace.graph.view import Graph
from provtrace.questions.answers import Entity
from provtrace.questions.environment import installed
from provtrace.questions.recipe import Recipe, RecipeStep
from provtrace.schema import nodes
from provtrace.schema.datasets import is_openlineage
from provtrace.schema.edges import Label
from provtrace.schema.files import link_target
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.merge import merge_all
from provtrace.schema.nodes import Activity, Agent, Step, encode, unstamped
from provtrace.schema.terms import flattened
from provtrace.schema.times import iso

Aspect = Literal[
    "runs",
    "status",
    "parameter",
    "code",
    "command",
    "ranks",
    "input",
    "setup",
    "attribute",
    "job",
    "agent",
    "caller",
    "calls",
    "result",
    "output",
    "activity",
    "combination",
]
"""In the order in which differences are listed: likely causes before their effects."""
Key = tuple[Aspect, str | None]
Data = dict[Key, dict[str, str]]
"""The ids of some entities, by their content where that is known."""

_steps_of = ~relations.step_activity


class Run(NamedTuple):
    """One run of a step."""

    level: int
    values: dict[Key, Any]
    data: Data
    """Its sources, its setups, and its outputs that have a checksum."""
    ids: Data
    """Its other inputs and outputs, which any two runs may name differently."""


def runs_in(graph: Graph, history: Recipe) -> dict[str, list[Run]]:
    """The runs of each kind of step, from the sources to the result."""
    record, found = _Record(graph, history), defaultdict(list)
    for level, step in history.by_level():
        found[step.activity.step_name].append(record.run(level, step))
    return found


class _Record:
    """Reads what a recipe leaves out, in a few store calls for all of its steps."""

    def __init__(self, graph: Graph, history: Recipe) -> None:
        self._graph = graph
        self._steps = {each.step.uid: each for each in load_steps(graph, {s.message for s in history.steps})}
        activities = {step.activity.uid for step in history.steps}
        self._jobs = jobs_of(graph, activities)
        self._callers, self._callees = (
            hop.of_each(graph, activities) for hop in (calls.callers, calls.callees)
        )
        self._relatives = graph.load(set().union(*self._callers.values(), *self._callees.values()), Activity)
        self._aliases = calls.aliases_of(
            graph, [(c, uid) for uid in self._callers for c in self._callers[uid]]
        )
        self._agents = graph.load({uid for each in self._steps.values() for uid in each.agents}, Agent)
        self._makers = {made.uid: step.activity.step_name for step in history.steps for made in step.outputs}
        self._makers |= {
            each.copy.uid: self._makers[each.original.uid]
            for each in history.copies
            if each.original.uid in self._makers
        }
        whole = [s.activity.uid for s in history.steps if _is_wrapped(s) or _is_openlineage(s)]
        graph.load(_steps_of(graph, runs.members(graph, whole)), Step)  # fills the cache
        graph.load(graph.follow(activities, Label.FED_BY), Step)

    def run(self, level: int, step: RecipeStep) -> Run:
        recorded = self._steps[step.message]
        run = Run(level, {}, defaultdict(dict), defaultdict(dict))
        run.values.update(self._own_values(step, recorded))
        run.values.update(self._surroundings(step))
        for name, items in installed(step.attributes).items():
            run.data["attribute", f"software.{name}"] = {item: item for item in items}
        run.data["code", "files"] = {file.checksum or file.uid: file.id for file in step.code_files}
        self._add_data(run, step, recorded.step)
        return run

    def _own_values(self, step: RecipeStep, recorded: RecordedStep) -> Iterator[tuple[Key, Any]]:
        activity, attributes, stated = step.activity, dict(step.attributes), recorded.step.status
        single: dict[Key, Any] = {
            ("status", None): activity.status if stated in (None, "running") else stated,
            ("code", None): step.code,
            ("command", None): attributes.pop("command", None),
            ("ranks", None): attributes.pop("ranks", None),
            ("agent", None): " for ".join(self._agents[a].id for a in recorded.agents if a in self._agents),
            **{("activity", key): getattr(activity, key) for key in ("service", "scenario", "name", "id")},
            ("activity", "start"): recorded.began and iso(recorded.began),
            ("activity", "end"): recorded.step.time and iso(recorded.step.time),
        }
        yield from ((key, value) for key, value in single.items() if value)
        yield from _named("parameter", step.parameters)
        if lists := installed(attributes):  # they are compared as sets, so that only what differs is shown
            attributes |= {
                f"software.{k}": v for k, v in attributes.pop("software").items() if k not in lists
            }
        yield from _named("attribute", attributes)
        yield from _named("result", recorded.values("results"))

    def _surroundings(self, step: RecipeStep) -> Iterator[tuple[Key, Any]]:
        """Its ranks, the scheduler's record of its job, and its calls."""
        uid = step.activity.uid
        if _is_wrapped(step):  # each rank reports its own start
            ranks = {each.time: each for each in self._messages(uid) if each.status == "running"}.values()
            yield ("ranks", None), step.attributes.get("ranks") or len(ranks) or 1
            if len(hosts := Counter(str(rank.attributes.get("host")) for rank in ranks)) > 1:
                yield ("attribute", "host"), dict(sorted(hosts.items()))
        if job := self._jobs.get(uid):
            attributes = unstamped(job.attributes)
            yield from _named("job", attributes.pop("job", {}) | attributes)
        above = [self._relatives[each] for each in self._callers.get(uid, ()) if each in self._relatives]
        yield from _pooled(
            "caller",
            [
                {"step": each.step_name, "id": each.id, "alias": self._aliases.get((each.uid, uid))}
                | {f"parameters.{key}": value for key, value in unstamped(each.parameters).items()}
                for each in above
            ],
        )
        below = (self._relatives[each] for each in self._callees.get(uid, ()) if each in self._relatives)
        yield from _named("calls", Counter(each.step_name for each in below))

    def _add_data(self, run: Run, step: RecipeStep, own: Step) -> None:
        parts = self._parts(step, own)
        # An entity keeps only the latest claims, so those of this run come from its own messages.
        by_part = said_by(self._graph, [part.uid for part in parts])
        merged = merge_all(node for own in by_part.values() for node in own.values())
        said = {uid: node for uid, node in merged.items() if isinstance(node, nodes.Entity)}
        groups: dict[Aspect, tuple[list[Entity], list[nodes.Port]]] = {
            "input": (step.inputs, [port for part in parts for port in part.inputs]),
            "setup": (step.setups, [port for part in parts for port in part.setups]),
            "output": (step.outputs, [port for part in parts for port in part.outputs]),
        }
        for aspect, (entities, ports) in groups.items():
            roles, details = {port.entity: port.role for port in ports}, []
            for entity in entities:
                uid = Kind.ENTITY.uid(entity.id)
                role, told = roles.get(uid), said.get(uid) or nodes.Entity(uid, entity.id)
                checksum = told.value("checksum") or entity.checksum
                maker = self._makers.get(entity.uid) if aspect == "input" else None
                if maker:  # its content is compared where it was made
                    key = aspect, f"{role} from {maker}" if role else f"from {maker}"
                    run.values[key] = run.values.get(key, 0) + 1
                is_compared = not maker and (checksum or aspect != "output")
                name = entity.version.ref if entity.version and is_compared and not checksum else entity.id
                content = checksum or link_target(entity.id) or entity.uid
                (run.data if is_compared else run.ids)[aspect, role][content] = name
                facts = {"type": told.value("type"), "size": None if checksum else told.value("size")}
                details.append(({} if maker else facts) | unstamped(told.attributes))
            run.values.update(_pooled(aspect, details))
        run.values["output", "count"] = len({port.entity for port in groups["output"][1]})

    def _parts(self, step: RecipeStep, own: Step) -> list[Step]:
        """The messages that tell of this run's data."""
        if _is_openlineage(step):
            return self._messages(own.activity)
        feeding = () if own.inputs else self._graph.follow([own.activity], Label.FED_BY)
        return [own, *self._graph.load(feeding, Step).values()]

    def _messages(self, activity: Uid) -> list[Step]:
        return [
            *self._graph.load(_steps_of(self._graph, runs.members(self._graph, [activity])), Step).values()
        ]


def _is_wrapped(step: RecipeStep) -> bool:
    """Whether the wrapper or the Python recorder recorded it, so that its activity is this one run."""
    return step.attributes.keys() >= {"host", "directory", "code"}


def _is_openlineage(step: RecipeStep) -> bool:
    return is_openlineage(step.activity.service, step.attributes.get("namespace"))


def _named(aspect: Aspect, values: Mapping[str, Any]) -> Iterator[tuple[Key, Any]]:
    return (((aspect, name), value) for name, value in flattened(values, whole_lists=True))


def _pooled(aspect: Aspect, described: list[dict[str, Any]]) -> Iterator[tuple[Key, Any]]:
    """The values of several things that have no order. Where they disagree, the value is the list of all."""
    pools = defaultdict(list)
    for key, value in (pair for each in described for pair in _named(aspect, each)):
        if value is not None:
            pools[key].append(value)
    for key, values in pools.items():
        yield key, values[0] if len(set(map(encode, values))) == 1 else sorted(values, key=encode)
