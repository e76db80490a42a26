"""Who made a result, how to make it again, and how it differs from another."""

from starlette.responses import Response

from provtrace.explorer.nodes import attachment
from provtrace.explorer.visit import Visit
from provtrace.graph import latest as overview
from provtrace.questions import diff as comparison
from provtrace.questions import recipe as history
from provtrace.questions.who import by_group
from provtrace.questions.who import who as involved
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Entity
from provtrace.schema.terms import Span
from provtrace.writers.script import script

_STEPS = 100


def who(visit: Visit) -> Response:
    node = visit.node(Kind.ENTITY, Kind.ACTIVITY)
    contributors = involved(visit.graph, [node.uid])
    shown = [node, *(each for c in contributors for deed in c.deeds for each in deed.nodes[:3])]
    return visit.page("who", shown, node=node, groups=by_group(contributors))


def recipe(visit: Visit) -> Response:
    node, as_script = visit.node(Kind.ENTITY), bool(visit.text("script"))
    answer = history.recipe(visit.graph, node.uid, whole_steps=as_script)
    if as_script:
        return attachment(script(answer), "recipe.sh", "text/x-shellscript")
    stages = history.stages(answer)
    shown = [
        node,
        *answer.sources,
        *(e for step in answer.steps for e in (step.activity, *step.inputs, *step.outputs)),
    ]
    return visit.page(
        "recipe", shown, node=node, recipe=answer, stages=stages[:_STEPS], stage_count=len(stages)
    )


def diff(visit: Visit) -> Response:
    node = visit.node(Kind.ENTITY)
    if visit.text("other"):
        answer = comparison.diff(visit.graph, node.uid, visit.node(Kind.ENTITY, parameter="other").uid)
        return visit.page("diff", [node, answer.b], node=node, diff=answer)
    likenesses = [(key, value) for key in ("type", "name") if (value := node.value(key))]
    alike = {
        e.uid: e
        for like in likenesses
        for e in overview.latest(visit.graph, Span.of(Kind.ENTITY, *like), 20, Entity)
    }
    others = sorted(
        (entity for uid, entity in alike.items() if uid != node.uid), key=lambda entity: entity.id
    )
    return visit.page("diff", [node, *others], node=node, others=others)
