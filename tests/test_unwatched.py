"""An answer that passes through a step that was not watched in full says so."""

import shlex
from contextlib import closing

import pytest

from provtrace.graph.unwatched import remarks_on_walk
from provtrace.graph.versions.nodes import VersionedGraph
from provtrace.questions.portrait import View
from provtrace.store import open_store
from tests.counting import Counting
from tests.graphs import library
from tests.wrapped import NOT_WATCHED, text_of
from tests.wrapped import project as project

REASON = "fit-1 (/x/fit cannot be watched)"


@pytest.fixture(autouse=True)
def _pipelines(project):
    project.shell("echo 1 >raw; echo 2 >other")
    project.run("fit-1", "rev raw raw >mid", "raw", "mid", **NOT_WATCHED)
    project.run("plot-1", "cat mid mid >out", "mid", "out")
    project.run("clean-1", "cat other other >clean", "other", "clean")


def test_every_answer_through_it_says_so_and_no_other(project):
    lab = project.lab

    def heard(ask):
        visit = library(project.store)
        visit._on_remark = (remarks := []).append
        ask(visit)
        return " ".join(remarks)

    def graphql(query):
        return text_of(lab.query(query))

    questions = [
        lambda start, end, step: text_of(lab.upstream(end)),
        lambda start, end, step: text_of(lab.downstream(start)),
        lambda start, end, step: text_of(lab.who(end)),
        lambda start, end, step: text_of(lab.recipe(end)),
        lambda start, end, step: lab.recipe_script(end).text,
        lambda start, end, step: text_of(lab.diff(end, project / "clean")),
        lambda start, end, step: text_of(lab.verify(end)),
        lambda start, end, step: text_of(lab.table(service=step)),
        lambda start, end, step: heard(lambda visit: visit.why(start, end)),
        lambda start, end, step: heard(lambda visit: visit.drawn(end, View())),
        lambda start, end, step: heard(lambda visit: visit.drawn_as("prov-json", end, View())),
        lambda start, end, step: graphql(f'{{ upstream(ids: "{end}") {{ entities {{ totalCount }} }} }}'),
        lambda start, end, step: graphql(
            f'{{ entity(id: "{end}") {{ upstream {{ entities {{ nodes {{ id }} }} }} }} }}'
        ),
        lambda start, end, step: text_of(lab.invalidate(start, "bad")),
    ]
    for number, question in enumerate(questions):
        assert REASON in question(project / "raw", project / "out", "plot"), number
        assert "incomplete" not in question(project / "other", project / "clean", "clean"), number
    assert REASON in text_of(lab.verify())
    assert REASON in text_of(lab.upstream("fit-1"))
    assert [REASON in text_of(each) for each in lab.recalls()] == [False, True]
    assert [row["caveat"] for row in lab.table()] == ["incomplete", "incomplete", None]
    assert lab.show("fit-1").warnings()[0] == "not watched in full: /x/fit cannot be watched"


def test_a_file_may_have_been_read_by_any_later_such_step(project, provtrace):
    assert "other step" not in text_of(project.lab.downstream(project / "mid"))
    project.run("late-1", "true", **NOT_WATCHED)
    (remark,) = project.lab.downstream(project / "other").remarks
    assert "1 other step," in remark
    listed = provtrace.json(*shlex.split(remark.split("`")[1])[1:])["activities"]
    assert [each["id"] for each in listed] == ["late-1"]
    assert "other step" not in text_of(project.lab.upstream(project / "clean"))


def test_a_store_without_such_steps_is_asked_once(tmp_path):
    with closing(open_store(f"{tmp_path}/empty.db")) as store:
        assert remarks_on_walk(VersionedGraph(counting := Counting(store)), pytest.fail) == []
    assert counting.counts["calls"] == 1
