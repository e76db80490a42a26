"""Who made a result, and how to make it again."""

from starlette.responses import Response

from provtrace.explorer.lists import ROWS
from provtrace.explorer.rendering import attachment
from provtrace.explorer.visit import Visit
from provtrace.schema.identity import Kind


def who(visit: Visit) -> Response:
    node = visit.library.node(visit.text("id"), Kind.ENTITY, Kind.ACTIVITY)
    return visit.page("who", node=node, who=visit.library.who(node))


def recipe(visit: Visit) -> Response:
    if visit.text("script"):
        script = visit.library.recipe_script(visit.text("id"))
        return attachment(script.text.encode(), "recipe.sh", "text/x-shellscript")
    answer, first = visit.library.recipe(visit.text("id")), visit.number("step") or 0
    stages = answer.stages()
    return visit.page("recipe", node=answer.subject, recipe=answer, stages=stages, first=first, size=2 * ROWS)
