"""Draws a sketch as SVG or DOT, in PROV's customary shapes and colours."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from provtrace.questions.labels import shortened
from provtrace.questions.sketch import Shape, Sketch
from provtrace.schema.edges import Label
from provtrace.writers.layout import Box, Point, lay_out

STYLE = (files(__package__) / "drawing.css").read_text()

_TEMPLATE: jinja2.Template = jinja2.Template(
    (files(__package__) / "drawing.svg").read_text(), autoescape=True, trim_blocks=True
)
_DOT_LOOKS = {"entity": ("ellipse", "#FFFC87"), "activity": ("box", "#9FB1FC"), "agent": ("house", "#FED37F")}
_ROUNDING = 24
_ARROWHEAD = 9
_STACK_SHIFT = 4  # a group is drawn as two shapes, one behind the other
_MARGIN = 14
_MAX_LETTERS = 32
# How wide letters are in DejaVu Sans, the widest of the usual fonts
_EMS = {
    **dict.fromkeys("fijlrtIJ .,:;'/|()[]-", 0.38),
    **dict.fromkeys("w×=+<>#&~", 0.84),
    **dict.fromkeys("mMW@%…", 1.0),
}
_BOLD = 1.13


class _Placed(NamedTuple):
    shape: Shape
    title: str
    detail: str
    x: float
    y: float
    width: float
    height: float
    href: str | None


def svg(
    sketch: Sketch, link: Callable[[Shape], str | None] = lambda shape: None, standalone: bool = False
) -> str:
    """`link` gives a shape's address. A standalone picture carries its style and the sketch's remarks."""
    number = {shape.key: n for n, shape in enumerate(sketch.shapes)}
    texts = _texts(sketch.shapes)
    boxes = [_box(shape, *text) for shape, text in zip(sketch.shapes, texts, strict=True)]
    arrows = sorted(sketch.arrows)
    # An agent stays by its work, and not by whom it acted for.
    slack = {n for n, (_, label, _) in enumerate(arrows) if label == Label.ACTED_FOR}
    layout = lay_out(
        boxes, [(number[source], number[target]) for source, _, target in arrows], _MARGIN, slack
    )
    placed = [
        _Placed(shape, *texts[n], *layout.centres[n], *boxes[n], link(shape))
        for n, shape in enumerate(sketch.shapes)
    ]
    curves = [
        (label, _curve(_joining(placed[number[source]], placed[number[target]], route)))
        for (source, label, target), route in zip(arrows, layout.routes, strict=True)
    ]
    remarks = sketch.remarks if standalone else []
    return _TEMPLATE.render(
        placed=placed,
        curves=curves,
        width=round(max([layout.width, *(6.2 * len(remark) + 2 * _MARGIN for remark in remarks)])),
        height=round(layout.height + 18 * len(remarks)),
        remarks=remarks,
        style=STYLE if standalone else None,
        clean=_clean,
        stack_shift=_STACK_SHIFT,
    )


def inline(sketch: Sketch, link: Callable[[Shape], str | None] = lambda shape: None) -> Markup:
    """The SVG to put in a web page, which supplies `STYLE`."""
    return Markup(svg(sketch, link))


def dot(sketch: Sketch) -> str:
    """The sketch in Graphviz's language."""
    lines = ["digraph provenance {", "  rankdir=BT;", "  node [style=filled];"]
    for shape in sketch.shapes:
        outline, colour = _DOT_LOOKS[shape.kind]
        label = "\\n".join(
            _clean(t).replace("\\", "\\\\").replace('"', '\\"') for t in (shape.title, shape.detail) if t
        )
        lines.append(
            f'  "{shape.key}" [label="{label.replace("&", "&amp;")}", shape={outline}, fillcolor="{colour}"];'
        )
    lines += [
        f'  "{source}" -> "{target}" [label="{label}"];' for source, label, target in sorted(sketch.arrows)
    ]
    return "\n".join([*lines, "}\n"])


def _joining(source: _Placed, target: _Placed, route: list[Point]) -> list[Point]:
    """Adjust a route's ends, so that it touches both shapes and its arrowhead is not hidden."""
    tail, *bends, (x, y) = route
    if target.shape.members and y > target.y:
        target, y = target._replace(x=target.x + _STACK_SHIFT, y=target.y + _STACK_SHIFT), y + _STACK_SHIFT
    x, y = _on_outline(target, (x, y))
    from_x, from_y = route[-2]
    if (
        _ARROWHEAD < abs(from_y - y) < abs(from_x - x) / 2
    ):  # so flat that the head would lie along the outline
        bends.append((x + math.copysign(_ARROWHEAD, from_x - x), y + math.copysign(_ARROWHEAD, from_y - y)))
    return [_on_outline(source, tail), *bends, (x, y)]


def _on_outline(placed: _Placed, point: Point) -> Point:
    """Move an arrow's end from the box around an entity onto its rounded outline."""
    if placed.shape.kind != "entity":
        return point
    radius, (x, y) = placed.height / 2, point
    reach = placed.width / 2 - radius
    nearest = min(max(x, placed.x - reach), placed.x + reach)  # on the line between the two ends' centres
    share = radius / (math.dist(point, (nearest, placed.y)) or radius)
    return nearest + share * (x - nearest), placed.y + share * (y - placed.y)


def _curve(route: list[Point]) -> str:
    """An SVG path along the route, with its corners rounded."""

    def towards(corner: Point, neighbour: Point) -> str:
        share = min(0.5, _ROUNDING / (math.dist(corner, neighbour) or 1))
        return ",".join(f"{a + share * (b - a):.1f}" for a, b in zip(corner, neighbour, strict=True))

    bends = (
        f"L{towards(corner, before)} Q{corner[0]:.1f},{corner[1]:.1f} {towards(corner, after)}"
        for before, corner, after in zip(route, route[1:], route[2:], strict=False)
    )
    return " ".join(["M{:.1f},{:.1f}".format(*route[0]), *bends, "L{:.1f},{:.1f}".format(*route[-1])])


def _clean(text: str) -> str:
    """Replace the control characters that XML forbids, and cut text that is too long for Graphviz."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text[:1000])


def _texts(shapes: list[Shape]) -> list[tuple[str, str]]:
    """Each shape's title and detail. A group's count, and the word before its step, are never cut."""

    def parted(shape: Shape, text: str, mark: str) -> tuple[str, str]:
        end = text.find(mark) + len(mark) if shape.members and mark in text else 0
        return text[:end], _clean(text[end:])

    parts = [(parted(shape, shape.title, "× "), parted(shape, shape.detail, " ")) for shape in shapes]
    alike = defaultdict[str, list[str]](list)  # only these could be taken for one another
    for shape, both in zip(shapes, parts, strict=True):
        alike[shape.kind] += (rest for _, rest in both)
    short = {kind: shortened(texts, _MAX_LETTERS) for kind, texts in alike.items()}
    return [
        (lead + short[shape.kind][title], word + short[shape.kind][detail])
        for shape, ((lead, title), (word, detail)) in zip(shapes, parts, strict=True)
    ]


def _box(shape: Shape, title: str, detail: str) -> Box:
    weight = _BOLD if shape.members or "start" in shape.marks else 1
    return Box(round(max(34, 13 * weight * _ems(title), 11 * _ems(detail))) + 30, 44 if detail else 32)


def _ems(text: str) -> float:
    def width(letter: str) -> float:
        is_wide = unicodedata.east_asian_width(letter) in "WF"
        return 1 if is_wide else _EMS.get(letter, 0.74 if letter.isupper() else 0.62)

    return sum(map(width, text))
