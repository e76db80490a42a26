"""What an import needs to know of the workflow steps that are already recorded."""

from collections.abc import Collection
from pathlib import PurePath

from provtrace.graph import relations
from provtrace.graph.moves import at_uris
from provtrace.graph.reading import Reading
from provtrace.graph.unidentified import is_unidentified
from provtrace.graph.versions.places import present
from provtrace.graph.versions.writes import name_of
from provtrace.graph.view import Graph
from provtrace.questions.served import served
from provtrace.schema.files import IDENTIFIED
from provtrace.schema.identity import Kind, Uid
from provtrace.schema.imported import Json, Probe, Recorded
from provtrace.schema.nodes import Activity, Entity, unstamped
from provtrace.schema.terms import term


@served()
def known_steps(reading: Reading, scenario: str, service: str, ids: list[str]) -> dict[str, Uid]:
    """A step is an activity of its own, or another activity has its id in an attribute named for the tool."""
    graph = reading.graph
    own = {id: Kind.ACTIVITY.uid(scenario, service, id) for id in ids}
    terms = {id: term(Kind.STEP, f"attributes.{service}.id", id) for id in ids}
    stored, naming = graph.load(own.values(), Activity), graph.having(terms.values())
    activities = relations.step_activity.of_each(graph, [steps[0] for steps in naming.values()])
    others = {id: activities[naming[each][0]][0] for id, each in terms.items() if each in naming}
    return others | {id: uid for id, uid in own.items() if uid in stored and stored[uid].values}


@served(limited=False)
def recorded_steps(reading: Reading, activities: list[Uid]) -> dict[Uid, Recorded]:
    graph = reading.graph
    read, made = (hop.of_each(graph, activities) for hop in (relations.needs, ~relations.generators))
    files = graph.load(set[Uid]().union(*read.values(), *made.values()), Entity)
    now = present(graph, set[Uid]().union(*made.values()))
    return {
        uid: _recorded(
            activity, *([files[file] for file in each.get(uid, ())] for each in (read, made))
        )._replace(is_superseded=any(file not in map(name_of, now[file]) for file in made.get(uid, ())))
        for uid, activity in graph.load(activities, Activity).items()
    }


@served(limited=False)
def other_makers(reading: Reading, service: str, probes: list[Probe]) -> list[list[Recorded]]:
    graph = reading.graph
    there = at_uris(graph, {uri for probe in probes for uri in probe.outputs})
    makers = relations.generators.of_each(graph, [file.uid for files in there.values() for file in files])
    activities = {
        uid: activity
        for uid, activity in graph.load(set[Uid]().union(*makers.values()), Activity).items()
        if activity.service != service or _runs(activity, service)
    }

    def makers_for(probe: Probe) -> list[Recorded]:
        made: dict[Uid, list[Entity]] = {}
        for file in (file for uri in probe.outputs for file in there[uri]):
            for uid in makers.get(file.uid, ()):
                if uid in activities and _may_be_at_once(activities[uid], probe):
                    made.setdefault(uid, []).append(file)
        return [_maker(graph, activities[uid], files, probe, service) for uid, files in made.items()]

    return [*map(makers_for, probes)]


def _maker(graph: Graph, activity: Activity, outputs: list[Entity], probe: Probe, service: str) -> Recorded:
    if _runs(activity, service) or _encloses(activity, probe):
        return _recorded(activity, [], outputs)._replace(is_runner=True)
    if service in activity.attributes:  # it is another of the tool's steps
        return _recorded(activity, [], [])
    asked = set(probe.inputs)
    inputs = graph.load(relations.needs(graph, [activity.uid]), Entity).values()
    return _recorded(activity, [file for file in inputs if file.value("uri") in asked], outputs)


def _runs(activity: Activity, tool: str) -> bool:
    """Whether it is a wrapper's record of the tool itself."""
    attributes = unstamped(activity.attributes)
    command, software = attributes.get("command"), attributes.get("software")
    programs = software.get("programs") if isinstance(software, dict) else None
    words = [word for listed in (command, programs) if isinstance(listed, list) for word in listed]
    return tool in {PurePath(str(word)).name for word in words}


def _may_be_at_once(activity: Activity, probe: Probe) -> bool:
    if probe.start is None or probe.end is None:
        return True
    interval = activity.interval
    return interval is not None and interval[0] <= probe.end and probe.start <= (interval[1] or interval[0])


def _encloses(activity: Activity, probe: Probe) -> bool:
    if probe.start is None or probe.end is None or activity.start is None or activity.end is None:
        return False
    return activity.start < probe.start and probe.end < activity.end


def _recorded(activity: Activity, inputs: Collection[Entity], outputs: Collection[Entity]) -> Recorded:
    read, made = ([*map(_reference, each)] for each in (inputs, outputs))
    return Recorded(
        activity.scenario, activity.service, activity.id, activity.start, activity.end, read, made
    )


def _reference(file: Entity) -> Json:
    return file.reference() | ({IDENTIFIED: False} if is_unidentified(file) else {})
