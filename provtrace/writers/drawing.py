"""A sketch as SVG or DOT, in PROV's customary shapes and colours.

Graphviz only places boxes and curves. It never sees users' text, which goes into the SVG escaped.
"""

import threading
import unicodedata
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from provtrace.errors import ProvtraceError
from provtrace.questions.sketch import Shape, Sketch

STYLE = (files(__package__) / "drawing.css").read_text()

_TEMPLATE: jinja2.Template = jinja2.Template(
    (files(__package__) / "drawing.svg").read_text(), autoescape=True, trim_blocks=True
)
_GRAPHVIZ = threading.Lock()  # it keeps global state
_DOT_LOOKS = {"entity": ("ellipse", "#FFFC87"), "activity": ("box", "#9FB1FC"), "agent": ("house", "#FED37F")}
_POINTS_PER_INCH = 72
_MARGIN = 14
_MAX_LETTERS = 30


class CannotDraw(ProvtraceError):
    """Graphviz does not load on this machine."""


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
    layout = _new_layout()
    number = {shape.key: n for n, shape in enumerate(sketch.shapes)}
    texts = [(_cut(shape.title), _cut(shape.detail)) for shape in sketch.shapes]
    sizes = [
        (max(64, 7.4 * _width(title) + 30, 6.2 * _width(detail) + 30), 44 if detail else 32)
        for title, detail in texts
    ]
    for n, size in enumerate(sizes):
        inches = {"width": size[0] / _POINTS_PER_INCH, "height": size[1] / _POINTS_PER_INCH}
        layout.add_node(n, label="", shape="box", fixedsize=True, **inches)
    arrows = sorted(sketch.arrows)
    for key, (source, _, target) in enumerate(arrows):
        layout.add_edge(number[source], number[target], key=key, arrowsize=0.7)
    with _GRAPHVIZ:
        layout.layout("dot")

    *_, width, height = map(float, (layout.graph_attr.get("bb") or "0,0,0,0").split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x + _MARGIN, 1), round(height - y + _MARGIN, 1)

    placed = [
        _Placed(shape, *texts[n], *point(layout.get_node(n).attr["pos"]), *sizes[n], link(shape))
        for n, shape in enumerate(sketch.shapes)
    ]
    curves = []
    for key, (source, label, target) in enumerate(arrows):
        spline = layout.get_edge(number[source], number[target], key).attr["pos"].split()
        tip, first, *rest = ("{},{}".format(*point(text)) for text in spline)
        curves.append((label, f"M{first} C{' '.join(rest)} L{tip}"))
    remarks = sketch.remarks if standalone else []
    return _TEMPLATE.render(
        placed=placed,
        curves=curves,
        width=round(max([width, *(6.2 * len(remark) for remark in remarks)]) + 2 * _MARGIN),
        height=round(height + 2 * _MARGIN + 18 * len(remarks)),
        remarks=remarks,
        style=STYLE if standalone else None,
        clean=_clean,
    )


def inline(sketch: Sketch, link: Callable[[Shape], str | None] = lambda shape: None) -> Markup | CannotDraw:
    """The picture for a web page, or the reason to show in its place."""
    try:
        return Markup(svg(sketch, link))
    except CannotDraw as error:
        return error


def dot(sketch: Sketch) -> str:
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


def _new_layout() -> Any:
    try:
        import pygraphviz  # here, so that its failure costs nothing but pictures
    except (ImportError, OSError) as error:
        raise CannotDraw(
            f"Pictures cannot be drawn, because pygraphviz does not load: {error}. It needs expat, GLib and X11's "
            "libraries. On Debian, run: apt-get install libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1"
        ) from error
    return pygraphviz.AGraph(directed=True, strict=False, rankdir="BT", nodesep=0.22, ranksep=0.36)


def _clean(text: str) -> str:
    """XML has no place for control characters, and Graphviz none for very long text."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text[:1000])


def _cut(text: str) -> str:
    half = _MAX_LETTERS // 2
    return _clean(text if len(text) <= _MAX_LETTERS else f"{text[: half - 1]}…{text[-half:]}")


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
