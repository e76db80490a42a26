"""Who made a result, how to make it again, and how it differs from another."""

from starlette.responses import Response

from provtrace.explorer.visit import Visit, attachment
from provtrace.schema.identity import Kind

_STEPS = 100


def who(visit: Visit) -> Response:
    node = visit.library.node(visit.text("id"), Kind.ENTITY, Kind.ACTIVITY)
    return visit.page("who", node=node, groups=visit.library.who(node).by_group())


def recipe(visit: Visit) -> Response:
    if visit.text("script"):
        return attachment(
            visit.library.recipe_script(visit.text("id")).text.encode(), "recipe.sh", "text/x-shellscript"
        )
    answer = visit.library.recipe(visit.text("id"))
    stages = answer.stages()
    return visit.page(
        "recipe", node=answer.subject, recipe=answer, stages=stages[:_STEPS], stage_count=len(stages)
    )


def diff(visit: Visit) -> Response:
    if other := visit.text("other"):
        answer = visit.library.diff(visit.text("id"), other)
        return visit.page("diff", node=answer.subjects[0], diff=answer)
    node = visit.library.node(visit.text("id"), Kind.ENTITY)
    return visit.page("diff", node=node, others=visit.library.alike(node))
