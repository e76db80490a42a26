"""A recipe, with the rest of what a script needs to know to follow it."""

from provtrace.graph import relations
from provtrace.graph.copies import with_content
from provtrace.graph.moves import Move, moves_in
from provtrace.graph.reading import Reading
from provtrace.graph.references import Reference
from provtrace.graph.view import Graph
from provtrace.questions.answers import Report
from provtrace.questions.recipe import Recipe, recipe, runs_its_callees
from provtrace.questions.served import served
from provtrace.schema.edges import Label
from provtrace.schema.identity import Uid
from provtrace.schema.nodes import Entity

_PLACES = 5


class Procedure(Report):
    recipe: Recipe
    run_by: dict[Uid, Uid]
    """For a run that the command of another in the recipe starts, the outermost such caller."""
    elsewhere: dict[Uid, list[str]]
    """For a source, the URIs of some other files that have had its content."""
    moves: list[Move]


@served()
def procedure(reading: Reading, result: Reference) -> Procedure:
    graph, found = reading.graph, recipe(reading, result, whole_steps=True)
    return Procedure(found, _run_by(graph, found), _elsewhere(graph, found), moves_in(graph))


def _run_by(graph: Graph, found: Recipe) -> dict[Uid, Uid]:
    runs = {step.activity.uid for step in found.steps}
    commands = {step.activity.uid for step in found.steps if runs_its_callees(step.attributes)}
    callers = relations.callers.of_each(graph, runs | graph.reach(runs, (Label.CALLED_BY,)))
    run_by = {}
    for run in runs:
        chain = [run]
        while above := [uid for uid in callers.get(chain[-1], ()) if uid not in chain]:
            chain.append(min(above))
        if starting := [uid for uid in chain[1:] if uid in commands]:
            run_by[run] = starting[-1]
    return run_by


def _elsewhere(graph: Graph, found: Recipe) -> dict[Uid, list[str]]:
    files = graph.load([source.key for source in found.sources], Entity).values()
    contents = {file.uid: file.content for file in files if file.content}
    having = [with_content(graph, set(contents.values()), generated) for generated in (False, True)]
    alike = {
        uid: sorted(other for each in having for other in each[content][:_PLACES] if other != uid)
        for uid, content in contents.items()
    }
    others = graph.load({other for own in alike.values() for other in own}, Entity)
    return {uid: [others[other].value("uri") for other in own] for uid, own in alike.items() if own}
