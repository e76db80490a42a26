"""`provtrace moved`."""

import pytest

from provtrace.errors import NotFound, UsageError
from tests.wrapped import named
from tests.wrapped import project as project


def pipeline(project, number):
    project.run(f"fit-{number}", "sh fit.sh; : >flag", "raw", "mid flag", "fit.sh")
    project.run(f"plot-{number}", "cat mid mid >out", "mid", "out")


def started(project, data="12", number=1):
    project.shell(f"echo {data} >raw; echo 'rev raw >mid' >fit.sh")
    pipeline(project, number)


@pytest.mark.parametrize("stops", [["b"], ["b", "c d"], ["b", "work"]])
def test_paths_resolve_again(project, stops):
    started(project)
    for stop in stops:
        project.move(stop)
    lab = project.lab
    upstream = lab.upstream(project / "out")
    assert {each.path for each in upstream.entities} == {str(project / n) for n in ("raw", "mid", "fit.sh")}
    assert not upstream.remarks
    assert lab.show(project / "out").label == str(project / "out")
    assert named(lab.downstream(project.folder).activities) == ["fit-1", "plot-1"]
    assert named(lab.find(code=str(project / "fit.sh")).activities) == ["fit-1"]
    assert len(lab.search(str(project.folder)).nodes) == lab.verify().intact == 5


def test_using_moved_files_outdates_nothing_and_keeps_their_history(project):
    started(project)
    project.move("b")
    project.run("late-1", "cat raw mid flag >late", "raw mid flag", "late")
    project.run("last-1", "echo last >last", "flag", "last")
    lab = project.lab
    assert lab.verify().ok
    assert named(lab.upstream(project / "last").activities) == ["fit-1", "last-1"]
    assert "last" in named(lab.downstream("fit-1").entities)
    assert [row["caveat"] for row in lab.table(service="plot")] == [None]
    project.shell("echo 34 >raw")
    assert {"out", "late"} <= {each.result.name for each in lab.verify().stale}


@pytest.mark.parametrize("data", ["12", "34"])
def test_a_rerun_in_the_new_place_supersedes(project, data):
    started(project)
    project.move("b")
    project.shell(f"echo {data} >raw")
    project.run("fit-2", "sh fit.sh; : >flag", "raw", "mid flag", "fit.sh")
    lab = project.lab
    assert [row["id"] for row in lab.table(service="fit")] == ["fit-2"]
    assert [each.activity.id for each in lab.versions(project / "mid").versions] == ["fit-2", "fit-1"]
    assert [each.result.name for each in lab.verify().stale] == ["out"] * (data != "12")


@pytest.mark.parametrize("data", ["12", "34"])
def test_a_new_project_at_the_old_path(project, data):
    started(project)
    old, lab = project.folder, project.lab
    new = project.move("b")
    project.folder = old
    old.mkdir()
    started(project, data, 2)
    assert named(lab.upstream(new / "out").activities) == ["fit-1", "plot-1"]
    assert named(lab.upstream(old / "out").activities) == ["fit-2", "plot-2"]
    assert (lab.verify().ok, lab.verify().intact) == (True, 10)
    (new / "fit.sh").write_text("edited")
    assert [file.path for file in lab.verify().changed] == [str(new / "fit.sh")]


def test_a_recall_of_code_follows_it(project):
    started(project)
    project.run("use-1", "echo 1 >used", writes="used", code="raw fit.sh")
    project.lab.invalidate(reason="bug", code=str(project / "fit.sh"))
    project.move("b")
    assert project.lab.show(project / "used").recalls


def test_one_file_and_undoing_it(project, provtrace):
    started(project)
    project.shell("mkdir attic; mv raw attic")
    move = provtrace.json("moved", project / "raw", project / "attic")
    assert (move["new"], project.lab.verify().ok) == (str(project / "attic/raw"), True)
    project.lab.retract(move["id"])
    assert named(project.lab.verify().missing) == ["raw"]


def test_mistakes_are_named(project):
    started(project)
    project.shell("cp -r . ../copy; mkdir ../empty")
    for old, new, text in [
        (".", "../nowhere", "nothing at"),
        ("../copy", ".", "Nothing is recorded"),
        (".", "../empty", "none of the files"),
        (".", "../copy", "still has"),
        (".", ".", "the same"),
    ]:
        with pytest.raises((UsageError, NotFound), match=text):
            project.lab.moved(project / old, project / new)
