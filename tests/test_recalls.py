"""Recalls reach just what read the bad data, and clear when that is rebuilt."""

import pytest

import provtrace as package
from tests.graphs import ask
from tests.pipelines import Lab, names, nights, run, step, summed, table, when
from tests.shapes import file


def state(lab):
    (recall,) = lab.recalls()
    return names(recall.affected), names(recall.rebuilt), [each.id for each in recall.rerun]


def test_a_recall_clears_step_by_step(store):
    def build(night, *jobs):
        told = {"stage": (["raw"], ["stg"]), "test": (["stg"], []), "mart": (["stg"], ["mart"])}
        return [
            each
            for n, job in enumerate(jobs)
            for each in run(f"{job}-{night}", 10 * night + 2 * n, *told[job])
        ]

    (lab := Lab(store)).tell(build(1, "stage", "test", "mart"), build(2, "stage", "test", "mart"))
    lab.invalidate("stage-2", "bad")
    assert state(lab) == ("db/mart db/stg", "", ["stage-2", "test-2", "mart-2"])
    lab.tell(build(3, "stage"))
    assert state(lab) == ("db/mart", "db/stg~", ["test-2", "mart-2"])
    lab.tell(build(4, "test", "mart"))
    assert state(lab) == ("", "db/mart~ db/stg~", [])
    (recall,) = lab.recalls()
    assert (recall.is_clear, names(recall.activities)) == (True, "mart-2 stage-2 test-2")
    assert names(recall.replacements) == "db/mart db/stg"
    assert [bool(each.entity.recalls) for each in lab.versions("db/mart").versions] == [False, True, False]
    told = ask(
        store, "{ recalls { affected { entities { totalCount } } rebuilt { totalCount } rerun { id } } }"
    )
    assert told["recalls"] == [
        {"affected": {"entities": {"totalCount": 0}}, "rebuilt": {"totalCount": 2}, "rerun": []}
    ]


def test_data_is_recalled_as_far_as_it_goes_whatever_the_clock_says(lab):
    first, second, third, fourth = ([*nights(4)][2 * n : 2 * n + 2] for n in range(4))
    lab.tell(first, third)
    lab.invalidate("stock", "bad")
    lab.tell(second, fourth)
    assert state(lab)[0] == "total-1 total-2 total-3"
    assert not lab.show("stock").recalls


def test_one_version_can_be_recalled(lab):
    lab.tell(*nights(3))
    lab.invalidate("stock", "bad", as_of=when(25))
    assert state(lab) == ("total-2", "stock~", ["sum-2"])
    assert len(lab.withdraw("stock")) == 1


def test_the_recalled_checksum_does_not_clear(lab):
    lab.tell(step("w-1", 10, "a", summed("t", 1)))
    lab.invalidate("t", "bad")
    lab.tell(step("w-2", 20, "b", summed("t", 1)), step("r", 25, "t", "out"))
    assert state(lab)[0] == "out t"
    lab.tell(step("w-3", 30, "b", summed("t", 2)))
    assert state(lab)[0] == "out"


@pytest.mark.parametrize(
    ("change", "lasting", "affected"),
    [
        (None, False, ""),
        (None, True, "db/t"),
        ("OVERWRITE", True, ""),
        ("DROP", True, ""),
        ("ALTER", False, "db/t"),
    ],
)
def test_a_rewrite_clears_unless_it_may_have_kept_the_rows(lab, change, lasting, affected):
    later = table("t", lifecycleStateChange={"lifecycleStateChange": change}) if change else "t"
    lab.tell(run("load-1", 10, ["a"], ["t"]), run("load-2", 20, ["a"], [later]))
    recall = lab.invalidate("load-1", "bad", lasting=lasting)
    assert names(recall.affected) == affected
    assert bool(lab.show("db/t").recalls) == bool(affected)
    assert names(recall.replacements) == ("db/t" if (change, lasting) == (None, False) else "")


def test_a_source_as_it_was_read_on_one_day(lab):
    lab.tell(
        *(step("daemon", 10 * day, "feed", f"out-{day}") for day in (1, 2, 3)), step("other", 20, "x", "y")
    )
    assert names(lab.invalidate("feed", "bad", since=when(15), until=when(25)).affected) == "out-2"
    lab.tell(step("late", 22, "feed", "z"))
    assert [id for id in ("feed", "out-1", "out-2", "y", "z") if lab.show(id).recalls] == ["out-2", "z"]


def test_a_code_stays_recalled_for_later_runs(lab):
    def fit(name, minute, code):
        return step(name, minute, "a", name.replace("fit", "out"), agent={"name": code})

    lab.tell(fit("fit-1", 1, "fit 2.0"), fit("fit-2", 2, "fit 2.1"))
    recall = lab.invalidate(reason="sign error", code="fit 2.0")
    lab.tell(fit("fit-3", 3, "fit 2.0"))
    assert state(lab) == ("out-1 out-3", "", ["fit-1", "fit-3"])
    assert [bool(lab.show(f"out-{n}").recalls) for n in (1, 2, 3)] == [True, False, True]
    lab.withdraw(recall)
    with pytest.raises(package.UsageError, match="Give ids"):
        lab.invalidate(reason="of nothing")


def test_a_recall_reaches_staged_copies_of_a_source(lab):
    source = file("/archive/cal", "c")
    lab.tell(step("first", 1, source, "one"))
    lab.invalidate(source["id"], "bad")
    lab.tell(step("second", 2, file("/scratch/cal", "c"), "two"))
    assert lab.show("two").recalls
    assert names(lab.downstream(source["id"]).entities) == "one two"


def test_a_process_is_not_recalled_beside_its_clean_result(lab):
    lab.tell(
        step("daemon", 1, "good", "clean"), step("daemon", 2, "bad", "dirty"), step("job", 3, "bad", "x")
    )
    assert names(lab.invalidate("bad", "bad").rerun) == "daemon job"
    (daemon,) = lab.upstream("clean").activities
    assert (daemon.recalls, len(daemon.partial_recalls)) == ([], 1)
    assert lab.show("job", kind="activity").recalls


def test_a_failed_run_may_have_brought_recalled_rows(lab):
    lab.tell(step("w-1", 10, "a", "t"), step("w-2", 20, "bad", "t", "failed"), step("r", 30, "t", "out"))
    assert names(lab.invalidate("bad", "bad").affected) == "out? t~?"
    assert all("failed" in lab.show(id).recalls[0].uncertain for id in ("t", "out"))


def test_a_recall_of_a_version_survives_a_redaction(lab):
    lab.tell(
        *(step(f"w-{n}", 10 * n, "a", "t", note="hunter2secret") for n in (1, 2)), step("r", 15, "t", "out")
    )
    lab.invalidate("t", "bad", as_of=when(15))
    lab.redact("hunter2secret")
    assert state(lab)[:2] == ("out", "t~")


def test_a_job_that_overwrites_a_file_may_have_appended_to_it(lab):
    old, new = file("/data/log", "1"), file("/data/log", "2")
    lab.tell(step("w-1", 10, "bad", old), step("w-2", 20, "good", new), step("r", 30, new, "out"))
    recall = lab.invalidate("bad", "bad")
    assert (recall.is_clear, names(recall.replacements)) == (True, new["id"])
    assert names(lab.invalidate("bad", "bad", lasting=True).affected) == f"{new['id']} out"
    assert len(lab.show("out").recalls) == 1


def test_tables_that_share_their_databases_uri_do_not_replace_each_other(lab):
    one, two = ({"id": id, "uri": "postgres://db"} for id in ("one", "two"))
    lab.tell(step("w-1", 10, "bad", one), step("w-2", 20, "good", two))
    assert names(lab.invalidate("bad", "bad").affected) == "one"


@pytest.mark.parametrize("retracted", ["load-1", "load-2"])
def test_a_recalled_version_stays_apart_when_a_writer_is_retracted(lab, retracted):
    lab.tell(*nights(2))
    lab.invalidate("stock", "bad", as_of=when(25))
    lab.retract(retracted)
    assert bool(lab.show("stock").recalls) == bool(lab.recalls()[0].affected) == (retracted == "load-1")


def test_a_run_that_crashes_rebuilds_nothing(lab):
    old, half = file("/data/b", "1"), file("/data/b", "2")
    lab.tell(step("w-1", 10, "bad", old), step("w-2", 20, "good", half, "failed"))
    lab.invalidate("bad", "bad")
    assert state(lab) == (f"{old['id']}?", "", ["w-1"])
    assert [each.how for each in lab.versions("/data/b").versions] == ["failed", "written"]


@pytest.mark.parametrize("pin", ["checksum", "version"])
def test_a_source_that_is_read_with_new_pins_has_a_new_version(lab, pin):
    lab.tell(step("r-1", 10, {"id": "s", pin: "aa"}, "x"))
    lab.invalidate("s", "bad")
    lab.tell(step("r-2", 20, "s", "y"), step("r-3", 30, {"id": "s", pin: "bb"}, "z"))
    assert state(lab) == ("x y?", "s~", ["r-1", "r-2"])
    assert [(each.how, each.readers) for each in lab.versions("s").versions] == [("found", 2)] * 2
    assert [each.result.id for each in lab.verify().stale] == ["x", "y"]


def test_a_run_that_only_calls_others_stands_for_them(lab):
    for night, source in (1, "bad"), (2, "good"):
        called = {"activity": {"parent": {"id": f"build-{night}", "service": "build"}}}
        lab.tell(
            step(f"build-{night}", (10 * night, 10 * night + 5)),
            step(f"w-{night}", 10 * night + 1, source, "t", **called),
        )
    assert names(lab.upstream("build-1").entities) == "bad"
    assert [each.a for step in lab.diff("build-1", "build-2").steps for each in step.differences] == [["bad"]]
    lab.invalidate("build-1", "bad")
    assert state(lab) == ("", "t~", [])


def test_each_night_is_run_again_in_turn(lab):
    lab.tell(*nights(2))
    recall = lab.invalidate("stock", "bad")
    assert [each.id for each in recall.rerun] == ["load-1", "sum-1", "load-2", "sum-2"]
    assert names(recall.unreplaced) == "stock"


def numbered(version):
    return {"id": "s", "version": version}


@pytest.mark.parametrize("event", ["an earlier reader", "a retraction", "a first write", "a redaction"])
def test_a_recall_of_a_sources_version_holds_whatever_comes(lab, event):
    lab.tell(
        step("r-1", 10, numbered(7), "x", note="hunter2secret"),
        step("r-2", 15, numbered(7), "y"),
        step("r-3", 20, numbered(8), "z"),
    )
    lab.invalidate("s@7", "bad")
    happen, affected = {
        "an earlier reader": (lambda: lab.tell(step("r-0", 5, numbered(7), "w")), "w x y"),
        "a retraction": (lambda: lab.retract("r-1"), "y"),
        "a first write": (lambda: lab.tell(step("w", 30, "a", numbered(9))), "x y z?"),
        "a redaction": (lambda: lab.redact("hunter2secret"), "x y"),
    }[event]
    happen()
    assert state(lab)[0] == affected
    (target,) = lab.recalls()[0].targets
    assert target.id == "s"
    assert [each.uid for each in lab.overview().recalls[0].targets] == [target.uid]
    asked = ask(lab.store, "{ recalls { targets { uid } } }")
    assert asked == {"recalls": [{"targets": [{"uid": target.uid}]}]}
    assert lab.show("y").recalls[0].uncertain is None


def test_the_only_version_so_far_can_be_named(lab):
    lab.tell(step("r-1", 10, numbered(7), "x"))
    lab.invalidate("s@7", "bad")
    lab.tell(step("r-2", 20, numbered(8), "y"))
    assert state(lab)[0] == "x"


def test_readers_from_before_the_only_write_are_downstream(lab):
    lab.tell(step("r", 10, numbered(7), "x"), step("w", 20, "a", numbered(8)))
    assert names(lab.downstream("s").entities) == names(lab.invalidate("s", "bad").affected) == "x"


@pytest.mark.parametrize(
    ("selection", "stated"),
    [
        ({"parameter": "key=hunter2secret"}, {"activity": {"parameters": {"key": "hunter2secret"}}}),
        ({"name": "a hunter2secret"}, {"activity": {"name": "a hunter2secret"}}),
        ({"code": "hunter2secret 2"}, {"agent": {"id": "x", "name": "hunter2secret 2"}}),
        ({"agent": "hunter2secret"}, {"agent": "hunter2secret"}),
    ],
)
def test_a_selection_survives_a_redaction(lab, selection, stated):
    lab.tell(step("w", 10, "a", "t", **stated), step("other", 20, "a", "u"))
    lab.invalidate(reason="bad", **selection)
    lab.redact("hunter2secret")
    assert state(lab)[0] == "t"


def test_a_selection_says_what_it_cannot_tell_or_leaves_out(lab):
    called = {"parent": {"id": "dag", "service": "dag"}, "parameters": {"password": "opensesame"}}
    lab.tell(step("dag", (10, 20)), step("w", 11, "a", "t", activity=called))
    (remark,) = lab.invalidate(reason="bad", parameter="password=opensesame").remarks
    assert "Secrets are not stored" in remark
    assert "leaves out 1" in lab.invalidate(reason="bad", service="dag").remarks[0]


def test_a_run_with_no_state_rebuilds_nothing(lab):
    lab.tell(run("load-1", 10, ["bad"], ["t"]))
    lab.invalidate("db/bad", "bad")
    *started, other = run("load-2", 20, ["good"], ["t"], "OTHER")
    for told in (other, started):
        lab.tell(told)
        assert state(lab)[:2] == ("db/t", "")


@pytest.mark.parametrize(
    ("ending", "rerun"), [("succeeded", []), ("failed", ["test-1"]), ("running", ["test-1"])]
)
def test_a_test_is_repeated_only_by_one_that_passes(lab, ending, rerun):
    lab.tell(step("w-1", 10, "bad", "t"), step("test-1", 15, "t"))
    lab.tell(step("w-2", 20, "good", "t"), step("test-2", 25, "t", status=ending))
    lab.invalidate("bad", "bad")
    assert state(lab)[2] == rerun


def test_a_cleared_recall_stays_clear(lab):
    for night, source in enumerate(["bad", "good", "good"], 1):
        lab.tell(step(f"w-{night}", 10 * night, source, "t"), step(f"test-{night}", 10 * night + 5, "t"))
    lab.tell(step("w-4", 40, "good", "t"))
    assert lab.invalidate("bad", "bad").is_clear
    lab.prune(before=when(50))
    assert lab.recalls()[0].is_clear


@pytest.mark.parametrize(
    ("read", "written", "status", "affected"),
    [
        ("s", "s", None, "y"),
        ("s", "s", "failed", "x? y?"),
        (summed("s", 1), summed("s", 2), None, "y"),
        (summed("s", 1), summed("s", 1), None, "x y"),
    ],
)
def test_a_source_is_repaired_by_its_first_write(lab, read, written, status, affected):
    lab.tell(step("r-1", 10, read, ["x", "y"]))
    lab.invalidate("s", "bad")
    lab.tell(step("fix", 20, "good", written, status), step("r-2", 30, "s", "x"))
    assert state(lab)[0] == affected
    assert [id for id in "xy" if lab.show(id).recalls] == affected.replace("?", "").split()


@pytest.mark.parametrize("change", ["DROP", "TRUNCATE"])
def test_no_rows_outlive_an_emptying_that_lists_its_table_as_an_input(lab, change):
    emptied, added = (
        table("t", lifecycleStateChange={"lifecycleStateChange": x}) for x in (change, "APPEND")
    )
    lab.tell(run("load-1", 10, ["bad"], ["t"]), run("empty", 20, ["t"], [emptied]))
    assert names(lab.invalidate("db/bad", "bad").affected) == ""
    lab.tell(run("load-2", 30, ["good"], [added]))
    assert (names(lab.upstream("db/t").entities), state(lab)[0]) == ("db/good", "")


def test_a_dropped_staging_table_is_made_again_for_its_reader(lab):
    gone = table("tmp", lifecycleStateChange={"lifecycleStateChange": "DROP"})
    lab.tell(run("stage", 10, ["a"], ["tmp"]), run("mart", 20, ["tmp"], ["t"]), run("tidy", 30, [], [gone]))
    assert [each.id for each in lab.invalidate("stage", "bad").rerun] == ["stage", "mart"]


def test_a_run_that_truncates_may_load_from_what_it_does_not_name(lab):
    lab.tell(run("load", 10, [], [table("t", lifecycleStateChange={"lifecycleStateChange": "TRUNCATE"})]))
    assert names(lab.invalidate("load", "bad").affected) == "db/t"
