"""The writers of pictures: SVG, and DOT for Graphviz."""

from typing import IO

from provtrace.graph.picture import picture_of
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
    return sketch(graph, picture, subject.start, fold=fold)


SVG = Writer(_write_svg, ".svg")
DOT = Writer(_write_dot, ".dot")
