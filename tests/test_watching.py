"""What is recorded of a job that declares nothing."""

import hashlib
import json
import os
import re
import sys

import h5py
import numpy
import pytest

from provtrace.connection import open_library
from provtrace.recording.watch import shelf
from provtrace.recording.watch.scope import Bounds, Scope
from tests.jobs import compile_c, sources, steps, write

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nbm90IGEgcmVhbCBrZXk=\n-----END OPENSSH PRIVATE KEY-----\n"
C = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    char draft[] = "draftXXXXXX", byte;
    int folder = open("sub", O_RDONLY), child, flags = count - 1; /* flags that vary are fortified */
    fclose(fopen("a", "r"));
    read(openat(folder, "../b", flags), &byte, 1);
    write(mkstemp(draft), "1", 1);
    renameat(AT_FDCWD, draft, folder, "x");
    write(creat("y", 0644), "2", 1);
    freopen("z", "w", stdout), puts("3");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "c", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, "w", O_WRONLY | O_CREAT, 0644);
    posix_spawnp(&child, "cat", &actions, 0, (char *[]){"cat", 0}, environ), wait(0);
    system("cat d >v");
    execlp("cp", "cp", "a", "u", NULL);
}"""
FORTRAN = """
program p
character(9) :: word, how
call get_command_argument(1, word)
call get_command_argument(2, how)
open(10, file=word); read(10, *) word
if (how == '') how = 'asis'
open(11, file='x', position=how); write(11, *) word
end"""
PYTHON = """
import concurrent.futures, os, shutil, sqlite3, tempfile, h5py, numpy
with h5py.File("x", "w") as file: file["a"] = numpy.loadtxt("a")
with tempfile.TemporaryDirectory(dir=".") as folder:
    numpy.save(f"{folder}/t.npy", numpy.fromfile("b", "u1")); os.replace(f"{folder}/t.npy", "y")
sqlite3.connect("z").execute("CREATE TABLE t (c)")
with concurrent.futures.ProcessPoolExecutor(1) as pool: pool.submit(shutil.copy, "c", "sub/w").result()
"""
JOBS = {
    "sh": "sh -c 'sort <a >t; cat t b | tee x >y; rm t; mkdir s; cp c s/z; mv s moved; ln y linked; test -f d'",
    "python": f"{sys.executable} job.py",
    "c": "./c-job",
    "c-64": "./c-job",
    "fortran": "./f-job a",
    "make": "make -s -j2",
}


@pytest.fixture
def files(tmp_path):
    write(tmp_path, a="1\n", b="2\n", c="3\n", d="4\n")
    (tmp_path / "sub").mkdir()


def listing(folder):
    return {path for path in folder.rglob("*") if path.is_file() and folder / "home" not in path.parents}


@pytest.mark.servers
@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("job", JOBS)
def test_it_sees_what_strace_sees(provtrace, tmp_path, job):
    write(tmp_path, job__py=PYTHON, Makefile="z: x y; @cat x y >z\nx: a; cp a x\ny: b; sed s/2/5/ b c >y")
    if job.startswith("c"):
        compile_c(
            tmp_path,
            "c-job",
            C,
            "-O2",
            *["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"][: 1 + (job != "c")],
        )
    if job == "fortran":
        compile_c(tmp_path, "f-job", FORTRAN, "-ffree-form", compiler="gfortran", language="f95")
    before = listing(tmp_path)
    trace = provtrace.shell(f"strace -fqqy -e trace=%file -e status=successful {JOBS[job]}").stderr
    opened = re.findall(r"= \d+<(.*)>$", trace, re.MULTILINE) + re.findall(r'execve\("\./(.*?)"', trace)
    read, made = before & {tmp_path / path for path in opened}, listing(tmp_path) - before
    provtrace.shell("rm -rf moved " + " ".join(map(str, made)))

    provtrace.shell(f"provtrace run -- {JOBS[job]}")
    (step,) = steps(provtrace)
    assert sorted(step.read + step.code) == sorted(path.name for path in read) != []
    assert step.made == sorted(path.name for path in made) != []
    assert set(step.read) <= {"a", "b", "c", "d"}
    assert step.attributes["watched"] is True


@pytest.mark.usefixtures("files")
def test_redirections_and_pipes(provtrace):
    provtrace.shell("""provtrace run -- sort <a >sorted 2>errors
        provtrace run -- cat b sorted | provtrace run -- tr 1 9 | provtrace run -- sort -o piped
        provtrace run -- yes | provtrace run -- head -n 1 >first
        { cat c; provtrace run -- cat d; :; } | provtrace run -- sort -o mixed
        cat c | provtrace run -- sort -o unknown""")
    assert "other commands may have written" in provtrace("upstream", "mixed").stderr
    assert sources(provtrace, "piped") == ["a", "b", "pipe from cat", "pipe from tr", "sorted"]
    first, *others, last = steps(provtrace)
    assert [os.path.basename(first.attributes[key]) for key in ("stdin", "stdout", "stderr")] == [
        "a",
        "sorted",
        "errors",
    ]
    assert {(step.status, step.attributes["watched"]) for step in others[:5]} == {("succeeded", True)}
    assert last.attributes["notWatched"] == ["what was piped into it is not recorded"]


ADDING = {
    "redirected": "provtrace run -- cat {} >>grown",
    "with lines between": "echo unrecorded >>grown; provtrace run -- sh job.sh {}",
    "hdf5": f"provtrace run -- {sys.executable} add.py {{}}",
    "checkpoint": "provtrace run -- sh continue.sh {}",
}


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("how", ADDING)
def test_a_file_that_is_added_to_derives_from_every_run(provtrace, tmp_path, how):
    write(
        tmp_path,
        job__sh="cat $1 >>grown",
        add__py="import h5py, sys\nh5py.File('grown', 'a')[sys.argv[1]] = open(sys.argv[1]).read()",
        continue__sh="cat grown $1 >next; mv next grown",
    )
    provtrace.shell("; ".join(map(ADDING[how].format, "abc")))
    assert [name for name in sources(provtrace, "grown") if "." not in name] == ["a", "b", "c"]
    assert all(step.attributes["watched"] for step in steps(provtrace))
    provtrace("invalidate", "a", "--reason", "wrong")
    assert "wrong" in provtrace("show", "grown").stdout


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("wait", ["wc -l <all | grep -q 3", "true"], ids=["ending together", "ending apart"])
def test_runs_that_append_at_the_same_time_are_all_upstream(provtrace, wait):
    job = f"cat $0 >>all; until {wait}; do sleep 0.02; done"
    provtrace.shell(f"for input in a b c; do provtrace run -- sh -c '{job}' $input & done; wait")
    upstream = provtrace.json("upstream", "all")["entities"]
    assert {each["name"] for each in upstream if "uncertain" not in each} >= {"a", "b", "c"}
    assert all(provtrace.names("downstream", input) for input in "abc")


@pytest.mark.usefixtures("files")
def test_appending_the_same_again_gives_the_same_history(provtrace):
    provtrace.shell("""for first in c d; do rm -f all
        provtrace run -- wc -l <$first >>all; provtrace run -- cat b >>all; done""")
    upstream = provtrace.json("upstream", "all")["entities"]
    assert sorted((each["name"], "uncertain" in each) for each in upstream) == [
        (n, False) for n in ("all", "b", "d")
    ]


@pytest.mark.usefixtures("files")
def test_a_drivers_log_casts_no_doubt(provtrace):
    provtrace.shell("(echo start; provtrace run -- sh -c 'cp a x; /bin/echo copied'; echo end) >log 2>&1")
    assert steps(provtrace)[0].attributes["watched"] is True


@pytest.mark.usefixtures("files")
def test_a_log_or_a_backup_brings_no_old_history_into_the_other_outputs(provtrace):
    job = "provtrace run -- sh -c 'mv out out.bak; sort -o out $0; cat $0 >>log'"
    provtrace.shell(f"{job} a; {job} b")
    assert provtrace.names("upstream", "out") == ["b"]
    assert "a" in sources(provtrace, "log")
    assert "a" in sources(provtrace, "out.bak")


@pytest.mark.servers
@pytest.mark.usefixtures("files")
def test_fortran_and_hdf5_replace_a_file_unless_they_are_told_to_add(provtrace, tmp_path):
    compile_c(tmp_path, "f-job", FORTRAN, "-ffree-form", compiler="gfortran", language="f95")
    write(tmp_path, new__py="import h5py, sys\nh5py.File('h', 'w')['k'] = open(sys.argv[1]).read()")
    provtrace.shell(f"""for job in './f-job a' './f-job b' './f-job c append'; do provtrace run -- $job; done
        for input in a b; do provtrace run -- {sys.executable} new.py $input; done""")
    assert sources(provtrace, "x") == ["b", "c", "f-job"]
    binary = FORTRAN.replace("file='x', position=how); write(11, *)", "file='y', access='stream'); write(11)")
    compile_c(tmp_path, "stream", binary, "-ffree-form", compiler="gfortran", language="f95")
    provtrace.shell("provtrace run -- ./stream a; provtrace run -- ./stream b")
    assert provtrace.names("upstream", "y") == ["b", "stream"]
    assert provtrace.names("upstream", "h") == ["b", "new.py"]


@pytest.mark.usefixtures("files")
def test_an_input_is_recorded_as_it_was_when_it_was_opened(provtrace, tmp_path):
    write(tmp_path, job__sh="cat b c >x; mv b sub/kept; echo more >>c", hidden__sh="sed -i s/4/7/ d")
    provtrace.shell("provtrace run -- gzip a; provtrace run -- sh job.sh; provtrace run -- sh hidden.sh")
    used = [each["checksum"] for step in provtrace.activities("used { checksum }") for each in step["used"]]
    expected = (f"sha256:{hashlib.sha256(content).hexdigest()}" for content in (b"1\n", b"2\n", b"3\n"))
    assert sorted(used, key=str) == [None, *sorted(expected)]
    assert [step.attributes.get("notWatched") for step in steps(provtrace)] == [
        None,
        None,
        ["d changed before its checksum was taken"],
    ]


@pytest.mark.usefixtures("files")
def test_code_is_an_entity_and_installed_software_a_summary(provtrace, tmp_path):
    write(
        tmp_path, fit__py="import helper, numpy, h5py\nopen('x', 'w').write(open('a').read())", helper__py=""
    )
    provtrace.environment.pop("PYTHONDONTWRITEBYTECODE", None)
    provtrace.shell(f"{sys.executable} -c 'import helper'; provtrace run -- sh -c '{sys.executable} fit.py'")
    (step,) = steps(provtrace)
    assert step[:3] == (["a"], ["fit.py", "helper.py"], ["x"])
    assert step.attributes["code"]["path"] == str(tmp_path / "fit.py")
    software = step.attributes["software"]
    assert software["interpreter"].startswith(f"python {sys.version_info.major}.{sys.version_info.minor}")
    assert software["packages"].items() >= {"numpy": numpy.__version__, "h5py": h5py.__version__}.items()
    assert "pytest" not in software["packages"]
    write(tmp_path, helper__py="edited = True")
    assert [each["result"]["name"] for each in provtrace.json("verify", status=1)["stale"]] == ["x"]
    assert provtrace.names("downstream", "helper.py") == ["x"]


@pytest.mark.servers
def test_the_users_libraries_are_code(provtrace, tmp_path):
    for name in ("liblinked.so", "plugin.so"):
        compile_c(tmp_path, name, "int f() { return 0; }", "-shared")
    source = '#include <dlfcn.h>\nint main() { dlopen("./plugin.so", RTLD_NOW); return f(); }'
    compile_c(tmp_path, "job", source, "-L.", "-llinked", "-Wl,-rpath,$ORIGIN")
    provtrace.shell("provtrace run -- xargs ./job </dev/null")
    (step,) = steps(provtrace)
    assert (step.code, step.attributes["code"]["path"]) == (
        ["job", "liblinked.so", "plugin.so"],
        f"{tmp_path}/job",
    )


@pytest.mark.usefixtures("files")
def test_neighbours_that_share_a_glob_claim_only_their_own_files(provtrace, tmp_path):
    write(tmp_path, task__sh="cp $1 sub/$1.out; until [ -e sub/a.out -a -e sub/b.out ]; do sleep 0.02; done")
    provtrace.shell("for task in a b; do provtrace run -o 'sub/*' -- sh task.sh $task & done; wait")
    assert sorted((step.read, step.made) for step in steps(provtrace)) == [
        (["a"], ["a.out"]),
        (["b"], ["b.out"]),
    ]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "job", ["cp latest/current x", "cd latest; cp current ../x", "cp $(realpath latest/current) x"]
)
def test_links_on_the_way_to_an_input_are_inputs(provtrace, job):
    provtrace.shell(f"ln -s sub latest; ln -s ../a sub/current; provtrace run -- sh -c '{job}'")
    assert sources(provtrace, "x") == ["a", "current", "latest"]


@pytest.mark.usefixtures("files")
def test_results_keep_their_history_when_their_folder_is_moved(provtrace):
    provtrace.shell("""provtrace run -- sh -c 'rev a a | tee sub/one >sub/two'
        provtrace run -- sh -c 'mv sub between; mv between final'; provtrace run -- sort -o x final/one""")
    assert sources(provtrace, "x") == ["a", "one"]


@pytest.mark.usefixtures("files")
def test_what_a_driver_had_read_is_upstream_of_its_calls(provtrace, tmp_path):
    write(
        tmp_path,
        job__sh="""sort c >unrelated; provtrace run -- cp job.sh kept; size=$(cat d)
        for input in a b; do n=$(wc -l <$input); provtrace run -- head -c $size$n $input >$input.out; done""",
    )
    provtrace.shell("provtrace run -- sh job.sh")
    assert provtrace.names("upstream", "b.out") == ["b", "d", "job.sh"]
    assert [step.status for step in steps(provtrace)] == ["succeeded"] * 4
    provtrace.shell(
        "rm d job.sh kept; mkdir again; cd again; provtrace recipe ../b.out --script >../script; sh ../script"
    )


@pytest.mark.usefixtures("files")
def test_a_virtual_environment_in_the_project_hides_none_of_its_files(provtrace):
    provtrace.shell("touch pyvenv.cfg; mkdir bin; echo 'cat a' >bin/job; provtrace run -- sh bin/job >x")
    assert sources(provtrace, "x") == ["a", "job"]


@pytest.mark.usefixtures("files")
def test_the_script_has_the_folders_and_search_paths_that_a_job_needs(provtrace, tmp_path):
    job = "set -e; mkdir made; cd sub; cd ..; tool >scratch/t; gzip <scratch/t >made/z; rm scratch/t"
    provtrace.shell(f"""mkdir scratch bin lib; echo 'print(open("a").read())' >lib/printer.py
        printf '#!/bin/sh\\n{sys.executable} -m printer' >bin/tool; chmod +x bin/tool
        PATH=$PWD/bin:$PATH PYTHONPATH=lib provtrace run -- sh -c '{job}'
        provtrace run -- gzip -N b; provtrace run -- sh -c 'zcat made/z b.gz >out'
        printf '2\\n' >b; touch -d 2001-01-01 b
        provtrace recipe out --script >script; mkdir first second""")
    assert "ONLY_THE_RESULT" in provtrace.shell("cd first; sh ../script", status=1).stderr
    provtrace.shell("cd second; ONLY_THE_RESULT=1 sh ../script")


@pytest.mark.usefixtures("files")
def test_the_script_stops_where_it_would_go_wrong(provtrace, tmp_path):
    provtrace.shell("""echo $PWD/x >setting; provtrace run -- sh -c 'cp a $(cat setting)'; echo edited >x
        cat a | provtrace run -- sort >y; provtrace recipe x --script >script; mkdir again""")
    assert "may overwrite" in provtrace.shell("cd again; sh ../script", status=1).stderr
    assert "pipe" in provtrace("recipe", "y", "--script", status=1).stderr


@pytest.mark.usefixtures("files")
def test_a_wrapped_script_and_its_wrapped_calls_make_one_lineage(provtrace, tmp_path):
    write(
        tmp_path,
        job__sh="""for input in a b; do
            echo "for $input" >setting; provtrace run -- cat setting $input >$input.out
        done
        rm setting; cat a.out >merged; echo $(provtrace run -- cat c) >>merged""",
    )
    provtrace.shell("provtrace run -- sh job.sh")
    assert provtrace.names("upstream", "a.out") == ["a", "job.sh", "setting"]
    assert provtrace.names("upstream", "b.out") == ["b", "job.sh", "setting"]
    assert sources(provtrace, "merged") == ["a", "a.out", "c", "job.sh", "setting"]
    outer, *calls = steps(provtrace)
    assert outer.made == ["merged", "setting", "setting"]
    assert all(step.attributes["watched"] for step in (outer, *calls))
    assert "click" not in outer.attributes["software"].get("packages", {})


@pytest.mark.usefixtures("files")
def test_private_files_are_neither_hashed_nor_named(provtrace, tmp_path):
    (tmp_path / ".ssh").mkdir()
    private = {".ssh/config": "Host x", ".env": "A=1", "deploy": KEY, "account.json": json.dumps({"k": KEY})}
    for name, content in private.items():
        (tmp_path / name).write_text(content)
    write(tmp_path, job__sh=f"cat a {' '.join(private)} | wc >x; cp deploy copied")
    provtrace.shell("provtrace run -- sh job.sh")
    kept = "".join(path.read_text() for path in tmp_path.glob("home/spool/**/*") if path.is_file())
    assert not re.search(
        rf"\.ssh|\.env|deploy|account|copied|{hashlib.sha256(KEY.encode()).hexdigest()}", kept
    )
    (step,) = steps(provtrace)
    assert (step.read, step.made, step.attributes["privateFiles"]) == (["a"], ["x"], 5)


@pytest.mark.usefixtures("files")
def test_settings_leave_out_and_take_in_paths(provtrace):
    provtrace.set(unwatched_paths="*.tmp,./sub", watched_paths="/etc/passwd")
    provtrace.shell("provtrace run -- sh -c 'cat a /etc/passwd /etc/group | tee x.tmp sub/y >z'")
    provtrace.shell("provtrace run --no-watch -i a -- sh -c 'test -z \"${LD_PRELOAD:-}\" && cat a b >y'")
    watched, unwatched = steps(provtrace)
    assert (watched.read, watched.made) == (["a", "passwd"], ["z"])
    assert (unwatched.read, unwatched.made, unwatched.attributes["watched"]) == (["a"], [], False)


@pytest.mark.parametrize(
    ("directory", "path", "owner"),
    [
        ("/usr/src/app", "/usr/src/app/data.csv", "user"),
        ("/usr/src/app", "/usr/lib/libm.so", "system"),
        ("/usr/src/app", "/usr/src/app/env/lib/python3.12/site-packages/a.py", "system"),
        ("/", "/etc/hosts", "system"),
        ("/work/a", "/opt/survey/table.csv", "user"),
        ("/work/a", "/opt/openmpi/lib/libmpi.so", "system"),
        ("/work/a", "/work/a/bin/solver", "user"),
        ("/work/a", "/dev/shm/staged.h5", "user"),
        ("/work/a", "/var/lib/archive/run.dat", "user"),
        ("/work/a", "/work/a/.git/index", "system"),
        ("/work/a/.snakemake/shadow/x", "/work/a/.snakemake/shadow/x/out", "user"),
        ("/work/a", "/work/a/tokenizer.json", "user"),
        ("/work/a", "/work/a/secrets.py", "user"),
        ("/work/a", "/work/a/db-password.txt", "private"),
        ("/work/a", "/tmp/x509up_u1000", "private"),
        ("/work/a", "~/.cache/pip/wheel", "system"),
        ("/home/ada", "~/.aws/config", "private"),
        ("/home/ada", "~/.config/tool/settings", "system"),
        ("/home/ada", "~/.toolrc", "system"),
        ("/home/ada", "~/table.csv", "user"),
        ("/home/ada/.work/x", "~/.work/x/table.csv", "user"),
    ],
)
def test_whose_a_file_is(monkeypatch, directory, path, owner):
    monkeypatch.setenv("HOME", "/home/ada")
    assert Scope(Bounds(directory)).owner(os.path.realpath(os.path.expanduser(path))) == owner


def test_names_that_are_not_plain(provtrace, tmp_path):
    names = [b"line\nbreak", b"\xff latin", b"-a b?#%"]
    for name in names:
        (tmp_path / os.fsdecode(name)).write_bytes(name)
    deep = "/".join(["d" * 200] * 12)
    provtrace.shell(f"mkdir -p {deep}; provtrace run -- sh -c 'cat ./*[kn%] >{deep}/x'")
    (step,) = steps(provtrace)
    assert (len(step.read), step.made, step.attributes["watched"]) == (3, ["x"], True)


def test_more_files_than_memory_holds_are_recorded_whole(provtrace, tmp_path):
    job = """import os
os.mkdir("draft")
for n in range(2100): open(f"draft/{n}", "w").write("out" + open(f"in/{n}").read())
os.rename("draft", "out")"""
    (tmp_path / "in").mkdir()
    write(tmp_path / "in", **{str(n): str(n) for n in range(2100)})
    small = (
        f"import {shelf.__name__} as shelf; shelf._IN_MEMORY = 300; from provtrace.cli import main; main()"
    )
    provtrace.run([sys.executable, "-c", small, "run", "--", sys.executable, "-c", job])
    assert "2,100 entities" in provtrace("upstream", "out/7").stdout
    assert "2,100 entities" in provtrace("downstream", "in/2099").stdout


@pytest.mark.usefixtures("files")
def test_the_script_makes_an_undeclared_pipeline_again_after_edits_and_a_move(provtrace, tmp_path):
    provtrace.shell("""mkdir project; mv a b c project; cd project; ln -s b current; echo 'tr 12 56' >map.sh
        git init -q; git add map.sh; git -c user.name=test -c user.email=t@test commit -qm all
        provtrace run -- cat a current | provtrace run -- sh map.sh >>log
        provtrace run -- rev <c >>log; provtrace run -- sort -r log -o out
        echo 'exit 1' >map.sh; mkdir old; mv a old; ln -sfn c current
        cd ..; mv project elsewhere; provtrace moved project elsewhere
        mkdir again; cd again; provtrace recipe ../elsewhere/out --script >../script; sh ../script""")
    assert (tmp_path / "again/out").read_text() == "6\n5\n3\n"


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("arrow", [">", ">>"])
def test_a_file_that_is_read_while_its_writer_runs_has_a_history(provtrace, arrow):
    writer = f"rev a a {arrow}live; touch ready; until [ -e copied ]; do sleep 0.02; done; rev b {arrow}live"
    provtrace.shell(f"""provtrace run -- sh -c '{writer}' &
        until [ -e ready ]; do sleep 0.02; done; provtrace run -- sort -o early live; sleep 0.1; touch copied; wait""")
    assert provtrace.names("upstream", "early") == ["a", "live"]


@pytest.mark.usefixtures("files")
def test_a_file_that_a_step_renamed_is_not_missing(provtrace):
    provtrace.shell("provtrace run -- sh -c 'provtrace run -- rev a b >draft && mv draft x'")
    assert provtrace("verify").stdout == "3 files intact\n"
    assert sources(provtrace, "x") == ["a", "b", "draft"]


@pytest.mark.usefixtures("files")
def test_every_engine_follows_watched_jobs(provtrace, tmp_path, empty_store):
    provtrace.set(store=empty_store())
    provtrace.shell("""mkdir old; cd old; echo 'rev $1 $1 >>log' >add.sh
        provtrace run -- sh add.sh ../a; provtrace run -- sh add.sh ../b; provtrace run -- env -i /bin/sort log -o x
        cd ..; mv old new; provtrace moved old new; echo >>new/add.sh""")
    with open_library(provtrace.settings, False, print) as lab:
        history = lab.upstream(tmp_path / "new/x")
        assert {entity.name for entity in history.entities} == {"a", "b", "add.sh", "log"}
        assert "sort ran unseen" in history.remarks[0]
        assert len(lab.downstream(code=str(tmp_path / "new/add.sh")).activities) == 3
        assert sorted(stale.result.name for stale in lab.verify().stale) == ["log", "x"]
