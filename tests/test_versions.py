"""Each row of the rule in docs/versions.md, and the questions that use it."""

import io
import json

import pytest

import provtrace as package
from provtrace.graph import walk
from provtrace.questions import extent
from tests.graphs import ask
from tests.pipelines import Lab, at, names, nights, run, step, summed, table, when
from tests.shapes import file

WRITES = step("w-1", (10, 12), "a", "t"), step("w-2", (20, 22), "b", "t")
BY_CONTENT = [step(f"w-{n}", 10 * n, "a", summed("t", n % 2)) for n in range(1, 6)]
NUMBERED = [step(f"w-{n}", 10 * n, "a", {"id": "t", "version": n}) for n in (1, 2)]


def read(when=30, input="t", **more):
    return step("r", when, input, "out", **more)


RULE = {
    "one write, and a clock that is behind": ([WRITES[0], read(5)], "r w-1"),
    "between two writes": ([*WRITES, read(15)], "r w-1"),
    "at the moment when one ends": ([*WRITES, read(22)], "r w-2"),
    "beside a write": ([*WRITES, read((15, 21))], "r w-1 w-2?"),
    "before the record": ([*WRITES, read(5)], "r"),
    "a read with no time": ([*WRITES, read(None)], "r w-1? w-2?"),
    "a write with no time": ([WRITES[0], step("w-2", None, "b", "t"), read()], "r w-1? w-2?"),
    "two writes that end together": ([*WRITES, step("w-3", 22, "c", "t"), read()], "r w-2? w-3?"),
    "an append": ([*WRITES, step("w-3", 25, "c", {"id": "t", "appends": True}), read()], "r w-2 w-3"),
    "an update": ([*WRITES, step("w-3", 25, "t", "t"), read()], "r w-2 w-3"),
    "a failed write": ([*WRITES, step("w-3", 25, "c", "t", "failed"), read()], "r w-2 w-3?"),
    "a failed write, replaced": ([*WRITES, step("w-3", 15, "c", "t", "failed"), read()], "r w-2"),
    "a write that never ended": ([*WRITES, step("w-3", 25, "c", "t", "running"), read()], "r w-2 w-3?"),
    "a failed job's file": (
        [step("w-1", 10, "a", file("/f", 1), "failed"), read(30, file("/f", 1))],
        "r w-1",
    ),
    "a checksum": ([*BY_CONTENT[:2], read(30, summed("t", 1))], "r w-1"),
    "a checksum that several have": ([*BY_CONTENT, read(45, summed("t", 1))], "r w-3"),
    "the same, before them all": ([*BY_CONTENT, read(5, summed("t", 0))], "r w-2"),
    "a checksum that no write has": ([BY_CONTENT[0], read(30, summed("t", 2))], "r w-1?"),
    "a stated version": ([*NUMBERED, read(30, {"id": "t", "version": "1"})], "r w-1"),
    "a start that an earlier message tells": (
        [*WRITES, step("r", 15, status="running"), read(status="succeeded")],
        "r w-1 w-2?",
    ),
    "a message that is stamped after its step": (
        [WRITES[0], step("w-2", (20, 22), "b", "t", timestamp=at(40)), read()],
        "r w-2",
    ),
}


@pytest.mark.parametrize("case", RULE)
def test_what_a_use_read(lab, case):
    told, runs = RULE[case]
    lab.tell(*told)
    assert names(lab.upstream("out").activities) == runs
    reaching = {each.id: lab.downstream(each.id).entities for each in lab.find(service="w").activities}
    back = [id + "?" * bool(out.uncertain) for id in reaching for out in reaching[id] if out.id == "out"]
    assert sorted(["r", *back]) == runs.split()


def test_a_late_message_moves_a_use_to_another_version(store):
    (lab := Lab(store)).tell(*nights(12))
    assert names(lab.upstream("total-6").activities) == "load-6 sum-6"
    lab.tell(step("patch", 63, "fix", "stock"))
    assert names(lab.upstream("total-6").activities) == "patch sum-6"
    assert names(lab.downstream("load-6").entities) == "stock~"
    assert names(lab.downstream("patch").entities) == "stock~ total-6"


def test_a_long_run_is_found_among_many_short_ones(lab):
    lab.tell(*nights(100), step("slow", (5, 2000), "stock", "out"), step("fill", (15, 1500), "c", "stock"))
    assert names(lab.upstream("total-50").activities) == "fill? load-50 sum-50"
    assert names(lab.downstream("load-50").entities) == "out? stock~ total-50"


def test_where_a_question_starts(lab):
    lab.tell(*nights(3, bad=2))
    assert names(lab.upstream("stock").entities) == "raw"
    assert names(lab.upstream("stock", as_of=when(25)).entities) == "bad"
    assert names(lab.upstream(f"stock@{when(25)}").entities) == "bad"
    assert names(lab.upstream("stock", all_versions=True).entities) == "bad raw"
    assert names(lab.downstream("stock").entities) == "total-1 total-2 total-3"
    assert names(lab.downstream("stock", as_of=when(25)).entities) == "total-2"
    assert names(lab.downstream("stock", since=when(20), until=when(30)).entities) == "total-2"
    assert names(lab.show("sum-2").used) == names(lab.show("load-2").generated) == "stock~"
    assert [each.agent.id for each in lab.who("stock", as_of=when(5)).contributors] == []
    with pytest.raises(package.NotFound, match="first recorded at"):
        lab.upstream("total-3", as_of=when(25))
    with pytest.raises(package.NotFound, match="no version 'nope'"):
        lab.upstream("stock@nope")
    with pytest.raises(package.UsageError, match="as-of: 'soon' is not a time"):
        lab.upstream("stock", as_of="soon")


def test_versions_tell_what_changed_and_can_be_asked_about(lab):
    def schema(**types):
        return table("t", schema={"fields": [{"name": name, "type": type} for name, type in types.items()]})

    lab.tell(
        run("peek-1", 0, ["t"]),
        run("load-1", 10, ["a"], [schema(id="INT", fee="INT")]),
        *(run(f"use-{n}", 12 + 2 * n, ["t"]) for n in range(2)),
        run("load-2", 20, ["b"], [schema(id="TEXT", tax="INT")]),
        run("load-3", 30, ["c"], [schema(junk="INT")], "FAIL"),
    )
    listed = lab.versions("db/t").versions
    assert [(v.how, v.activity and v.activity.id, v.readers) for v in listed] == [
        ("failed", "load-3", 0),
        ("written", "load-2", 0),
        ("written", "load-1", 2),
        ("found", None, 1),
    ]
    assert [(c.name, c.before, c.after) for c in listed[1].changes] == [
        ("column fee", "INT", None),
        ("column id", "INT", "TEXT"),
        ("column tax", None, "INT"),
    ]
    now, old = lab.show("db/t"), listed[2].entity
    assert (names(now.generated_by), now.attributes) == ("load-2", listed[1].entity.attributes)
    for named in (old, old.uid, old.version.ref):
        assert names(lab.upstream(named).entities) == "db/a"
        assert names(lab.show(named).was_used_by) == "use-0 use-1"
    assert [v.how for v in lab.versions("db/t", limit=2).versions] == ["failed", "written"]


def test_a_path_has_the_versions_of_its_files(lab):
    lab.tell(*(step(f"w-{n}", 10 * n, n, file("/data/f", content)) for n, content in enumerate("xyx")))
    assert [each.activity.id for each in lab.versions("/data/f").versions] == ["w-2", "w-1", "w-0"]
    assert [names(lab.upstream("/data/f", as_of=when(t)).entities) for t in (5, 15, 25)] == ["0", "1", "2"]
    assert names(lab.upstream(f"/data/f@{when(15)}").entities) == "1"
    assert names(lab.upstream("/data/f", all_versions=True).entities) == "0 1 2"


def test_recipe_and_diff_take_a_run_or_a_version(lab):
    lab.tell(*nights(3, bad=2), step("check", 26, "stock"), step("load-4", 40, "worse", "stock", "failed"))
    for run_id in ("sum-2", "check"):
        made = lab.recipe(run_id)
        assert (made.result, made.run.id, names(made.sources)) == (None, run_id, "bad")
        assert [each.activity.id for each in made.steps] == ["load-2", run_id]
    now = lab.recipe("stock")
    assert ([each.activity.id for each in now.steps], names(now.uncertain_runs)) == (["load-3"], "load-4?")
    assert "failed" in now.remarks[0]
    for pair in (("load-1", "load-2"), (f"stock@{when(15)}", f"stock@{when(25)}")):
        (load,) = lab.diff(*pair).steps
        assert [(each.aspect, each.a, each.b) for each in load.differences] == [("input", ["raw"], ["bad"])]


def test_tracers_query_gets_the_current_version(lab):
    lab.tell(*nights(2, bad=1), step("load-3", 30, "worse", "stock", "failed"))
    fields = "uid version { isCurrent } wasGeneratedBy { id used { id } } wasDerivedFrom { id uncertain }"
    both = ask(
        lab.store,
        f'{{ now: entity(id: "stock") {{ {fields} }} then: entity(id: "stock", asOf: "{when(15)}") {{ {fields} }} }}',
    )
    assert both["now"]["uid"] == lab.find(id="stock").entities[0].uid != both["then"]["uid"]
    assert both["now"]["wasGeneratedBy"] == {"id": "load-2", "used": [{"id": "raw"}]}
    doubts = {each["id"]: bool(each["uncertain"]) for each in both["now"]["wasDerivedFrom"]}
    assert doubts == {"raw": False, "worse": True}
    assert both["then"]["wasDerivedFrom"] == [{"id": "bad", "uncertain": None}]
    drawn = ask(lab.store, '{ graph(id: "total-2") { nodes { uid id } edges { source target } } }')["graph"]
    assert {end for edge in drawn["edges"] for end in edge.values()} == {n["uid"] for n in drawn["nodes"]}
    assert not {"bad", "load-1", "load-3"} & {node["id"] for node in drawn["nodes"]}


def test_later_pages_keep_their_doubts(lab, monkeypatch):
    monkeypatch.setattr(extent, "FIRST_PAGE", 2)
    lab.tell(*WRITES, step("w-3", 25, [*"cdefg"], "t", "failed"))
    with package.connect(lab.store.path) as connected:
        assert names(connected.upstream("t").entities) == "b c? d? e? f? g?"


def test_a_deep_walk_still_tells_versions_apart(lab, monkeypatch):
    monkeypatch.setattr(walk, "_DEEP", 1)
    chain = (step(f"s-{n}", 100 + n, f"c{n}" if n else "total-1", f"c{n + 1}") for n in range(5))
    lab.tell(*nights(2, bad=2), *chain)
    assert names(lab.upstream("c5").entities) == "c1 c2 c3 c4 raw stock~ total-1"
    assert names(lab.downstream("load-1").entities) == "c1 c2 c3 c4 c5 stock~ total-1"


def test_several_starts_give_all_that_each_does(provtrace):
    provtrace.shell("""echo 1 > a; echo 2 > other
          provtrace run -i a -o b -- sh -c 'echo b > b'; cp b copy
          provtrace run -i b -i other -o c -- sh -c 'echo c > c'""")

    def upstream(*starts):
        return {each["name"] for each in provtrace.json("upstream", "--any", *starts)["entities"]}

    for starts in (("copy", "other"), ("b", "c")):
        assert upstream(*starts) == upstream(starts[0]) | upstream(starts[1]) >= {"a", "b"}


def test_prov_has_specialisations_and_revisions_and_reads_back_exactly(lab, tmp_path):
    lab.tell(*nights(2, bad=1), step("add", 30, "more", {"id": "stock", "appends": True}))
    with package.connect(lab.store.path) as connected:
        document = json.loads(text := connected.export())
    assert len(document["specializationOf"]) == 3
    revisions = [each for each in document["wasDerivedFrom"].values() if "Revision" in str(each)]
    assert len(revisions) == 2
    with package.connect(tmp_path / "copy.db") as copy:
        copy.import_files(io.BytesIO(text.encode()))
        for result, sources in {"total-1": {"bad"}, "total-2": {"raw"}, "stock": {"raw", "more"}}.items():
            assert {each.id for each in copy.upstream(result).entities if "stock" not in each.id} == sources


def test_a_template_is_checked_against_what_each_result_really_read(lab):
    sound = {"activity": {"parameters": {"day": 1}}}
    lab.tell(*nights(1), step("load-2", 20, "raw", "stock", **sound), step("sum-2", 25, "stock", "total-2"))
    with package.connect(lab.store.path) as connected:
        plan = b"template: daily\nsteps:\n  load: {parameters: [day]}\n  sum: {after: [load]}\n"
        connected.import_files(io.BytesIO(plan))
    (fault,) = lab.check_template("daily").faults
    assert names(fault.results) == "total-1"


def test_pruning_takes_a_tables_old_nights(lab):
    lab.tell(*(run(f"load-{n}", 10 * n, ["a"], ["t"]) for n in range(1, 6)))
    lab.tell(run("slow", 60, ["t"], ["out"]), step("old", (25, 100), "db/t", "kept"))
    before = names(lab.upstream("db/out").activities)
    lab.prune(when(55))
    assert names(lab.upstream("db/out").activities) == before == "load-5 slow"
    assert names(lab.find(service="etl/load").activities) == "load-2 load-3 load-4 load-5"
    assert "pruned" in lab.upstream("db/t", as_of=when(15)).remarks[0]


def stale(lab):
    return {each.result.id: (names(each.inputs), names(each.partial)) for each in lab.verify().stale}


def test_a_result_is_stale_if_any_path_is(lab):
    old, new = file("/absent/src", "1"), file("/absent/src", "2")
    lab.tell(step("l", 1, old, "left"), step("r", 2, new, "right"), step("f", 3, ["left", "right"], "final"))
    assert stale(lab) == dict.fromkeys(("left", "final"), (new["id"], ""))
    lab.tell(step("l-2", 4, new, "left"))
    assert stale(lab) == {"final": (f"{new['id']} left", "")}
    lab.tell(step("f-2", 5, ["left", "right"], "final"), step("edit", 6, "final", "final"))
    assert stale(lab) == {}


def test_the_same_content_again_outdates_nothing(lab):
    old, new, same = file("/absent/src", "1"), file("/absent/src", "2"), file("/absent/mid", "m")
    lab.tell(step("m-1", 1, old, same), step("f", 2, same, "final"), step("m-2", 3, new, same))
    assert stale(lab) == {}


def test_a_result_of_a_failed_steps_output_is_stale(lab):
    half = file("/absent/half", "1")
    lab.tell(step("w", 1, "a", half, "failed"), step("f", 2, half, "final"))
    assert stale(lab) == {"final": ("", half["id"])}


def test_a_read_of_an_old_version_does_not_change_the_current_one(lab):
    lab.tell(*BY_CONTENT[:2], read(30, summed("t", 1)))
    assert lab.show("t").checksum == "md5:0"
    assert [(each.before, each.after) for each in lab.versions("t").versions[0].changes] == [
        ("md5:1", "md5:0")
    ]
    assert stale(lab) == {"out": ("t", "")}


@pytest.mark.parametrize("count", [3, 40])
def test_both_directions_agree_on_a_step_that_a_reused_process_left_open(lab, count):
    lab.tell(
        step("main", 1, "x", "first", "succeeded"),
        step("main", 12, "stock", "out", "running"),
        *nights(count),
    )
    versions = [each.entity.version.ref for each in lab.versions("stock").versions]
    read = [each.version.ref for each in lab.upstream("out", depth=1).entities]
    assert read == [ref for ref in versions if "out" in [each.id for each in lab.downstream(ref).entities]]
    assert read == versions[-1:]


def test_a_failure_undoes_only_the_writes_of_its_own_run(lab):
    told = [("t", None), ((), "succeeded"), ("t", None), ((), "failed"), ("t", None)]
    lab.tell(*(step("main", minute, (), output, status) for minute, (output, status) in enumerate(told)))
    assert [each.how for each in lab.versions("t").versions] == ["written", "failed", "written"]


def test_pruning_keeps_what_tells_a_sources_versions_apart(lab):
    one, two = ({"id": "s", "version": n} for n in (1, 2))
    lab.tell(step("r-1", 1, one, "x"), step("r-2", 2, "s", "kept"), step("r-3", 3, two, "x"))
    lab.tell(step("r-4", 4, "y", "x"), step("late", 9, "kept", "z"))
    lab.prune(before=when(5))
    assert names(lab.upstream("z").entities) == "kept s? s~?"
    assert [each.result.id for each in lab.verify().stale] == ["kept", "z"]


def test_a_source_that_is_put_back_as_it_was_stands_there_again(store):
    lab = Lab(store)
    contents = [
        {"id": f"file:///gain?{each}", "uri": "file:///gain", "checksum": f"md5:{each}"} for each in "ababa"
    ]
    lab.tell(
        *(step(f"fit-{n}", (10 * n, 10 * n + 15), content, f"fit{n}") for n, content in enumerate(contents))
    )
    assert [lab.show("/gain", as_of=when(10 * n + 6)).checksum[-1] for n in range(5)] == [*"ababa"]
    assert [each.entity.checksum for each in lab.versions("/gain").versions] == ["md5:a", "md5:b"]
