"""The writers of pictures: SVG, and DOT for Graphviz."""

from typing import IO

from provtrace.graph.flow import Flow
from provtrace.graph.picture import picture_of
from provtrace.graph.versions.writes import is_version, name_of
from provtrace.questions.sketch import Sketch, sketch
from provtrace.writers.writer import Subject, Writer


def _write_svg(subject: Subject, file: IO[bytes]) -> None:
    from provtrace.writers import drawing  # slow to import

    file.write(drawing.svg(_sketch(subject, fold=True), standalone=True).encode())


def _write_dot(subject: Subject, file: IO[bytes]) -> None:
    from provtrace.writers import drawing

    file.write(drawing.dot(_sketch(subject, fold=False)).encode())


def _sketch(subject: Subject, fold: bool) -> Sketch:
    graph, part = subject.graph, subject.extract
    picture = picture_of(graph, {*part.entities, *part.activities}, [each.step.uid for each in part.steps])
    linked = {end for edge in picture.edges for end in edge[::2]}
    general = {name_of(uid) for uid in picture.nodes if is_version(uid)} - linked
    start = Flow().seeds(graph, subject.start, downstream=False).keys() | subject.start
    return sketch(graph, picture._replace(nodes=picture.nodes - general), start, fold=fold)


SVG = Writer(_write_svg, ".svg")
DOT = Writer(_write_dot, ".dot")
