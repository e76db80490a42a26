"""The pages of a scenario and of a template."""

from functools import partial
from urllib.parse import urlencode

from markupsafe import Markup
from starlette.responses import Response

from provtrace.explorer.timeline import lanes_for
from provtrace.explorer.visit import Visit
from provtrace.questions.scenario import Layer
from provtrace.questions.sketch import Shape
from provtrace.writers import drawing


def scenario(visit: Visit) -> Response:
    summary = visit.library.scenario_summary(name := visit.text("id"), bool(visit.text("check")))
    drawings = [_drawings(visit, layer, name) for layer in summary.layers]
    return visit.page(
        "scenario", name=name, summary=summary, drawings=drawings, timeline=lanes_for(summary.activities)
    )


def template(visit: Visit) -> Response:
    layer = visit.library.template_summary(visit.text("id"), bool(visit.text("check")))
    return visit.page("template", layer=layer, drawings=_drawings(visit, layer, None))


def _drawings(visit: Visit, layer: Layer, scenario: str | None) -> list[Markup]:
    """Each step leads to the list of its runs."""

    def link(shape: Shape) -> str:
        if layer.name:
            runs = partial(visit.library.planned_runs, layer.name, shape.key, scenario)
            return visit.listing(f"Runs of {shape.key} in {layer.name}", runs)
        key = "type" if layer.outline.step(shape.key).type else "service"
        return f"search?{urlencode({'scenario': scenario, 'kind': 'activity', key: shape.key})}"

    return [drawing.inline(sketch, link) for sketch in layer.sketches]
