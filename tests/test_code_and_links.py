"""Questions about the code files, environments, appends and links that a watched job has."""

import pytest

from tests.wrapped import named
from tests.wrapped import project as project

SOFTWARE = {
    "interpreter": "python 3.11.7",
    "packages": {f"p{n}": "1" for n in range(50)},
    "programs": ["cat"],
}


def fit(project, number, **attributes):
    project.run(
        f"fit-{number}", "cat raw lib/helper.py >out", "raw", "out", "fit.py lib/helper.py", **attributes
    )


@pytest.fixture
def fitted(project, monkeypatch):
    project.shell("echo 1 >raw; echo main >fit.py; mkdir lib; echo old >lib/helper.py; echo x >other.py")
    monkeypatch.chdir(project.folder)
    fit(project, 1, software=SOFTWARE, ranks=4)
    project.run("other-1", "cat raw raw >aside", "raw", "aside", "other.py")
    return project


@pytest.mark.parametrize("path", ["fit.py", "lib/helper.py", "./lib/../lib/helper.py", "helper.py", "lib/*"])
def test_code_is_selected_by_its_path_in_every_version(fitted, path):
    fitted.shell("echo new >lib/helper.py; echo edited >fit.py")
    fit(fitted, 2)
    fitted.shell("rm fit.py")
    assert named(fitted.lab.find(code=path).activities) == ["fit-1", "fit-2"]
    assert named(fitted.lab.downstream(code=path).entities) == ["out", "out"]


@pytest.mark.parametrize("how", [{"id": "fit.py"}, {"code": "fit.py"}, {"code": "lib/helper.py"}])
def test_a_recall_of_code_clears_once_it_is_repaired(fitted, how):
    assert named(fitted.lab.invalidate(reason="bug", **how).affected) == ["out"]
    fit(fitted, 2)
    assert fitted.lab.show("out").recalls
    fitted.shell("echo new >lib/helper.py; echo edited >fit.py")
    fit(fitted, 3)
    assert not fitted.lab.show("out").recalls


def test_an_edit_makes_results_stale(fitted):
    fitted.shell("echo new >lib/helper.py")
    assert [(each.result.name, named(each.inputs)) for each in fitted.lab.verify().stale] == [
        ("out", ["helper.py"])
    ]


def test_the_environment_is_brief_in_a_recipe_and_a_diff(fitted, provtrace):
    shown = provtrace("recipe", fitted / "out").stdout
    assert all(text in shown for text in ("python 3.11.7", "and 42 more", "code files", "1 source,"))
    fitted.shell("echo new >lib/helper.py")
    fit(fitted, 2, software=SOFTWARE | {"packages": {"p0": "2", "p1": "1"}}, ranks=8)
    (step,) = fitted.lab.diff("fit-1", "fit-2").steps
    found = {each.title: each.b for each in step.differences}
    assert found.keys() == {"code files", "ranks", "software.packages", "output"}
    assert (found["ranks"], found["software.packages"]) == ([8], ["p0 2"])


def test_a_run_that_appended_is_in_a_recipe_once(project):
    project.shell("echo 0 >log")
    for n in range(1, 7):
        project.run(f"add-{n}", f"echo {n} >>log; echo {n} >part{n}", writes=f"part{n}", appends="log")
    project.run("sum-1", "cat log part? >out", "log " + " ".join(f"part{n}" for n in range(1, 7)), "out")
    steps = project.lab.recipe(project / "out").steps
    assert [step.activity.id for step in steps] == [*(f"add-{n}" for n in range(1, 7)), "sum-1"]
    assert project.lab.verify().ok


def test_the_ranks_of_a_launch_are_one_step(project):
    for rank in "01":
        project.run("sim-1", f"echo {rank} >part{rank}", writes=f"part{rank}", ranks=2, command=["sim"])
    project.run("sum-1", "cat part? >out", "part0 part1", "out")
    assert [named(step.outputs) for step in project.lab.recipe(project / "out").steps] == [
        ["part0", "part1"],
        ["out"],
    ]


def test_continuing_a_checkpoint_leaves_nothing_stale(project):
    project.shell("echo 1 >state")
    project.run("sim-1", "echo 2 >state; echo done >out", "state", "state out")
    assert project.lab.verify().ok


def test_a_pipe_is_neither_stale_nor_left_to_rebuild(project):
    def run(number):
        project.run(f"rev-{number}", ":", "raw", f"|rev-{number}")
        project.run(f"sort-{number}", "rev raw | sort >out", f"|rev-{number}", "out")

    project.shell("echo 12 >raw")
    run(1)
    assert [each.id for each in project.lab.invalidate(project / "raw", "bad").rerun] == ["rev-1", "sort-1"]
    project.shell("echo 34 >raw")
    assert [each.result.name for each in project.lab.verify().stale] == ["out"]
    run(2)
    assert project.lab.verify().ok
    assert project.lab.recalls()[0].is_clear


@pytest.fixture
def linked(project):
    project.shell("mkdir v1 v2; echo 1 >v1/d; echo 2 >v2/d; ln -s v1/d file; ln -s v1 folder")
    project.run("a-1", "cat file file >a", "@file file", "a")
    project.run("b-1", "cat folder/d v2/d >b", "@folder folder/d v2/d", "b")
    project.run("c-1", "cat v2/d v2/d >c", "v2/d", "c")
    return project


@pytest.mark.parametrize(
    ("change", "stale"),
    [
        ("ln -sfn $PWD/v1/d file", []),
        ("ln -sfn v2/d file", ["a"]),
        ("rm file; echo 3 >file", ["a"]),
        ("ln -sfn v2 folder", ["b"]),
    ],
)
def test_a_link_that_leads_elsewhere_makes_results_stale(linked, change, stale):
    linked.shell(change)
    assert [each.result.name for each in linked.lab.verify().stale] == stale


def test_downstream_of_a_link_has_its_earlier_readers_and_its_present_target(linked):
    linked.shell("ln -sfn v2/d file; ln -sfn v2 folder")
    for path in ("file", "folder/d"):
        assert named(linked.lab.downstream(linked / path).entities) == ["a", "b", "c"]
    linked.shell("rm file")
    assert named(linked.lab.downstream(linked / "file").entities) == ["a"]
