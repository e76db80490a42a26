"""`recipe --script`."""

import sys

import pytest

from tests.graphs import message, record
from tests.program import ROOT


@pytest.fixture
def remake(provtrace, tmp_path):
    """Records a pipeline in one folder, and runs the result's script in another."""
    work, again = tmp_path / "work", tmp_path / "again"

    def remake(pipeline, result, before="", status=0):
        work.mkdir()
        again.mkdir()
        provtrace.shell(pipeline, cwd=work)
        script = provtrace("recipe", work / result, "--script").stdout
        provtrace.shell(before, cwd=work)
        originals = {path: path.stat().st_mtime_ns for path in work.rglob("*")}
        done = provtrace.run(["sh", "-c", script], status, cwd=again)
        assert {path: path.stat().st_mtime_ns for path in work.rglob("*")} == originals
        assert status or (again / result).read_bytes() == (work / result).read_bytes()
        return done

    return remake


def test_the_three_step_example(remake):
    remake(f"{ROOT}/examples/shard-and-merge.sh", "total.txt")


def test_a_python_program_runs_once_for_all_its_steps(remake):
    remake(f"cp {ROOT}/examples/fit.py .; {sys.executable} fit.py", "fit.txt")


def test_own_programs_absolute_paths_redirections_and_copies(remake):
    remake(
        """printf 'b\\na\\n' >"it's \\$(raw)"; mkdir sub
           printf '#!/bin/sh\\nmkdir made && sort "$1" >made/sorted' >tool; chmod +x tool
           provtrace run -i "it's \\$(raw)" -o made/sorted ./tool "$PWD/it's \\$(raw)"
           cp made/sorted staged; cd sub
           provtrace run -i ../staged -o upper tr a-z A-Z <../staged >upper
           provtrace run -i upper -o upper sh -c "echo end >>$PWD/upper" """,
        "sub/upper",
    )


def test_control_characters_are_spelled_out_and_come_back_exactly(remake):
    done = remake(
        """name=$'in\\e[2J\\t%s'; echo 1 >"$name"
           provtrace run -i "$name" -o out sh -c 'cat "$0" >out; printf "<%s>" "$@" >>out' \\
               "$name" $'\\r\\n\\n' $'\\x017\\xc2\\x9b' $'\\xe2\\x80\\xae\\\\c\\n' $'\\x9b\\xe9' '' """,
        "out",
    )
    assert done.args[-1].replace("\n", "").isprintable()


def test_a_source_that_has_changed_stops_the_script(remake):
    done = remake(
        "echo 1 >raw; provtrace run -i raw -o out cp raw out", "out", before="echo 2 >raw", status=1
    )
    assert "raw is not as recorded" in done.stderr


def test_recorded_text_is_never_run(provtrace, sqlite, tmp_path):
    nasty = "x\n'\"; touch injected; `touch injected` $(touch injected) #"
    facts = {
        "command": ["true", nasty],
        "modules": [nasty],
        "directory": f"/{nasty}",
        "environment": {"A": nasty},
    }
    output = {"id": "out", "uri": "file:///%27%3Btouch%20injected%3B/out", "checksum": f"sha256:{nasty}"}
    record(sqlite, message(output=output, activity={"type": nasty, "attributes": facts}))
    provtrace.run(["sh", "-c", provtrace("recipe", "out", "--script").stdout], 1)
    assert not list(tmp_path.rglob("injected"))


def test_a_step_without_a_command_is_not_passed_over(provtrace, sqlite):
    record(sqlite, message(input="a", output="b"))
    script = provtrace("recipe", "b", "--script", status=1).stdout
    assert "no command was recorded for process" in provtrace.run(["sh", "-c", script], 1).stderr
