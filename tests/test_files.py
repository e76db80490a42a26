"""Lineage through real files: versions, copies, folders and declarations."""

import hashlib
import os

import pytest

from provtrace.schema.files import LARGE_BYTES
from tests.graphs import ask, downstream, ids, message, record, upstream
from tests.program import ROOT


@pytest.fixture
def sh(provtrace):
    """Runs a script in which `step NAME IN OUT` records the making of one file from another."""
    step = """step() {
        provtrace run --name "$1" -i "$2" -o "$3" -- sh -c '(cat "$2"; echo "$1") >"$3"' - "$@"
    }"""
    return lambda script, **options: provtrace.shell(f"{step}\necho a >a; echo b >b\n{script}", **options)


def test_an_overwritten_file_is_a_new_version(provtrace, sh):
    sh("step first a x; step old x y; step second b x; step new x z")
    assert provtrace.names("upstream", "y", "activities") == ["first", "old"]
    assert provtrace.names("upstream", "z", "activities") == ["new", "second"]
    assert provtrace.names("upstream", "x") == ["b"]
    sh("echo by hand >x")
    assert "has changed" in provtrace("upstream", "x").stderr
    sh("rm x")
    assert provtrace.names("upstream", "x") == ["b"]
    assert provtrace.names("downstream", "x") == ["y", "z"]


@pytest.mark.parametrize("tool", ["mv", "cp", "cp -p"])
def test_lineage_survives_moving_and_copying(provtrace, sh, tool):
    sh(f"step make a x; mkdir scratch; {tool} x scratch/staged")
    assert provtrace.names("upstream", "scratch/staged") == ["a", "x"]
    sh("step use scratch/staged y")
    assert provtrace.names("upstream", "y") == ["a", "staged", "x"]
    assert provtrace.names("downstream", "a") == ["staged", "x", "y"]
    assert "inferred copy of x" in provtrace("upstream", "y").stdout


def test_a_source_is_traced_through_its_unrecorded_copies(provtrace, sh):
    sh("cp a twin; step use twin y; step other b z")
    assert provtrace.names("downstream", "a") == ["y"]


def test_an_edit_in_place(provtrace, sh):
    sh("step make a x; provtrace run --name edit -i x -o x -- sed -i s/a/A/ x")
    assert provtrace.names("upstream", "x") == ["a", "x"]
    assert provtrace.names("upstream", "x", "activities") == ["edit", "make"]


def test_jobs_that_write_the_same_marker_stay_apart(provtrace, sh):
    sh("""mkdir one two
          provtrace run --name one -i a -o x,one/done,done -- sh -c 'cp a x; echo ok | tee done >one/done'
          provtrace run --name two -i b -o y,two/done,done -- sh -c 'cp b y; echo ok | tee done >two/done'""")
    assert [provtrace.names("upstream", path) for path in ("x", "y", "one/done", "two/done")] == [
        ["a"],
        ["b"],
    ] * 2
    assert provtrace.names("upstream", "done") == ["b"]
    assert len(provtrace.json("upstream", "done", "--all-versions")["entities"]) == 2


def test_a_run_generates_only_what_it_wrote(provtrace, sh):
    sh("""mkdir out; echo 1 >out/old; echo 2 >out/rewritten; touch -d yesterday out/*
          provtrace run -i a -o 'out/*' -o empty -- \
              sh -c 'echo 2 >out/rewritten; echo 3 >out/new; chmod g+w out/*' >empty""")
    assert provtrace.names("downstream", "a") == ["empty", "new", "rewritten"]


@pytest.mark.servers
def test_a_wrapped_make_leaves_its_rules_their_outputs(provtrace, sh):
    sh(f"printf 'b\\na\\n' >words.txt; provtrace run -i a -o '*.txt' -- make -f {ROOT}/examples/Makefile")
    assert provtrace.names("upstream", "top.txt") == ["Makefile", "sorted.txt", "words.txt"]
    assert provtrace.names("upstream", "top.txt", "activities") == ["sort", "top"]
    assert provtrace.names("downstream", "a") == []


def test_folders_join_with_the_files_in_them(provtrace, sh):
    sh("""provtrace run -i a -o out -- sh -c 'mkdir -p out/deep; echo 1 >out/deep/one'
          step add b out/two; step pick out/deep/one picked
          provtrace run -i out -o all.tar -- tar cf all.tar out""")
    assert provtrace.names("upstream", "picked") == ["a", "one"]
    assert provtrace.names("upstream", "all.tar") == ["a", "b", "one", "out", "two"]
    assert provtrace.names("upstream", "out") == ["a", "b"]
    assert provtrace.names("downstream", "out") == ["all.tar", "picked"]


def test_a_step_with_very_many_files_keeps_its_lineage(provtrace, sh):
    provtrace.set(max_message_bytes=2**21)
    sh("""mkdir in out; for n in $(seq 3000); do echo $n >in/c$n; done
          provtrace run -i a -i 'in/*' -o 'out/*' -o log --pair -- \
              sh -c 'echo >log; for n in $(seq 3000); do echo m$n >out/m$n; done'""")
    assert provtrace.names("upstream", "out/m2999") == ["a", "c2999"]
    assert len(provtrace.names("upstream", "log")) == 3001


def test_a_large_file_gets_its_checksum_after_its_step_and_once(provtrace, sh, tmp_path):
    size = LARGE_BYTES + 1
    sh(f"provtrace run --skip-large-checksums -i a -o big -- truncate -s {size} big")
    before = provtrace.json("show", "big")
    assert (before["size"], before["checksum"]) == (size, None)
    sh("provtrace run -i big true")
    after = provtrace.json("show", "big")
    assert (after["id"], after["checksum"]) == (
        before["id"],
        f"sha256:{hashlib.sha256(bytes(size)).hexdigest()}",
    )
    assert len(after["generatedBy"]) == len(after["wasUsedBy"]) == 1

    written = (tmp_path / "big").stat().st_mtime_ns
    with (tmp_path / "big").open("r+b") as file:
        file.write(b"silent corruption")
    os.utime(tmp_path / "big", ns=(written, written))
    sh("provtrace run -i big true")
    assert provtrace.json("show", "big")["checksum"] == after["checksum"]
    assert "has changed" in sh("provtrace run --verify-checksum -i big true", status=2).stderr


def test_the_shard_and_merge_example(provtrace):
    provtrace.run([ROOT / "examples/shard-and-merge.sh"])
    assert provtrace.names("upstream", "counts/01") == ["01", "words.txt"]
    assert len(provtrace.names("upstream", "total.txt")) == 7
    assert provtrace.activities("results")[-1] == {"results": {"words": 3}}


@pytest.mark.parametrize(
    ("inputs", "outputs", "last_sources"),
    [
        ("cnfg/run1n7,cnfg/run1n17", "m/pion_017.h5,m/pion_007.h5", ["a", "run1n7"]),
        ("cnfg/x_up.cfg,cnfg/x_down.cfg", "m/x_up.h5,m/x_down.h5", ["a", "x_down.cfg"]),
        ("cnfg/1,cnfg/2", "m/1,m/summary", ["1", "2", "a"]),
    ],
)
def test_outputs_are_paired_by_name(provtrace, sh, inputs, outputs, last_sources):
    sh(f"""mkdir cnfg m; touch {inputs.replace(",", " ")}
           provtrace run --pair -i a -i {inputs} -o {outputs} -- touch {{outputs}}""")
    assert provtrace.names("upstream", outputs.split(",")[-1]) == last_sources


def test_lists_and_globs_resolve_in_order_without_duplicates(sh):
    done = sh(
        "touch s10 s2 ./-s1; ln -s a link;"
        "provtrace run -i 'all+=b,*s[0-9]*,a,link,b' -i 'none*=x*' echo {all} {none} {x}"
    )
    assert done.stdout == "b ./-s1 s2 s10 a {x}\n"


@pytest.mark.parametrize(
    "name", ["a,b", "k:v", "x[1].dat", "beta=3.4", "n:K+=v", "50%*", "caf\udce9 ?#"], ids=ascii
)
def test_punctuation_in_a_real_name_is_just_a_name(provtrace, sh, name):
    sh("")
    provtrace("run", "-i", "a", "-o", name, "--", "cp", "a", name)
    provtrace("run", "-i", f"both+=b,{name}", "-o", "z", "--", "touch", "z")
    assert len(provtrace.names("upstream", "z")) == 3
    assert provtrace.names("upstream", name) == ["a"]


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("-i absent", "'absent' does not exist"),
        ("-i a,absent", "'absent' does not exist"),
        ("-i 'x+=none*'", "matches nothing"),
        ("-i 'x=[ab]'", "is exactly one, but matches 2"),
        ("-i ''", "is empty"),
        ("-i x:Table=", "is empty"),
        ("-o x:Table=", "is empty"),
        ("-i x:Table=a", "no recorded step wrote it"),
        ("-i x:qcd:Plot=table", "must be a qcd:Plot, but was recorded as Table"),
        ("-i x:Table=changed --verify-checksum", "has changed since it was produced"),
        ("--setup absent", "no recorded step has built it"),
        ("--parameters absent.json", "'absent.json' does not exist"),
    ],
)
def test_a_wrong_declaration_is_refused_before_the_command_starts(sh, tmp_path, declaration, complaint):
    made = "provtrace run -o :Table+=table,changed sh -c 'echo 1 >table; echo 2 >changed'; echo 3 >changed"
    assert complaint in sh(f"{made}; provtrace run {declaration} touch ran", status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_a_kind_survives_staging_and_is_only_verified_on_request(provtrace, sh):
    sh("""provtrace run -o :Table=table cp a table; cp table staged; echo edited >>table
          provtrace run --verify-checksum -i :Table=staged true; provtrace run -i :Table=table true""")
    assert [activity["status"] for activity in provtrace.activities()] == ["succeeded"] * 3


def test_a_missing_output_fails_the_step(provtrace, sh):
    assert "'y' does not exist" in sh("provtrace run -o x,y -o 'logs*=*.log' touch x", status=1).stderr
    assert provtrace.activities("status generated { name }") == [
        {"status": "failed", "generated": [{"name": "x"}]}
    ]


def test_a_pipe_is_left_for_the_command_to_read(sh):
    assert sh("provtrace run -i data=<(echo piped) cat {data}").stdout == "piped\n"


def test_upstream_follows_setups(provtrace, sh):
    sh("""provtrace run --name install --builds tools -i b -p cc=gcc true
          provtrace run --name compile -i a -o solver sh -c 'echo "touch \\$1" >solver; chmod +x solver'
          provtrace run --name solve --setup tools -o x ./solver x""")
    assert provtrace.names("upstream", "x", "activities") == ["compile", "install", "solve"]
    solve = provtrace.activities("used { id } setups { name } generated { wasDerivedFrom { id } }")[-1]
    assert solve == {
        "used": [],
        "setups": [{"name": "solver"}, {"name": "tools"}],
        "generated": [{"wasDerivedFrom": []}],
    }


def file(path, content="sha256:1", size=1):
    return {"id": path, "uri": f"file:///{path}", "checksum": content, "size": size}


MADE = message("s.make", timestamp=1000, input="raw", output=file("made"))


def used_at(time, copy=None):
    return message("s.use", timestamp=time, input=copy or file("copy"), output="result")


def test_a_copy_is_inferred_both_ways_and_shown_as_such(store):
    record(store, used_at(2000), MADE)
    assert upstream(store, "result") == upstream(store, "result", depth=3) == {"copy", "made", "raw"}
    assert downstream(store, "raw") == downstream(store, "raw", depth=3) == {"made", "copy", "result"}
    answer = ask(
        store, '{ entity(id: "copy") { inferredCopyOf { id } } graph(id: "result") { edges { label } } }'
    )
    assert ids(answer["entity"]["inferredCopyOf"]) == ["made"]
    assert {"label": "inferredCopyOf"} in answer["graph"]["edges"]


@pytest.mark.parametrize(
    "messages",
    [
        [used_at(1000)],
        [used_at(None)],
        [used_at(2000, file("copy", "sha256:2"))],
        [used_at(2000, file("copy", size=0))],
        [used_at(2000), message(timestamp=500, input="copy")],
        [used_at(2000), message(timestamp=1500, output="copy")],
        [used_at(2000), message(timestamp=1500, output=file("rival"))],
    ],
    ids=[
        "not before",
        "no time",
        "other content",
        "empty",
        "seen earlier",
        "generated after all",
        "two paths",
    ],
)
def test_near_misses_of_a_copy(sqlite, messages):
    record(sqlite, MADE, *messages)
    assert (upstream(sqlite, "result"), downstream(sqlite, "raw")) == ({"copy"}, {"made"})


def test_candidates_are_listed_and_a_later_one_is_none(sqlite):
    def candidates():
        return ids(
            ask(sqlite, '{ entity(id: "copy") { copyCandidates { id } } }')["entity"]["copyCandidates"]
        )

    record(sqlite, MADE, used_at(2000), message(timestamp=3000, output=file("later")))
    assert candidates() == ["made"]
    record(sqlite, message(timestamp=1500, output=file("rival")))
    assert candidates() == ["made", "rival"]
