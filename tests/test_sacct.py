"""The layouts of sacct's output, and texts that look like its syntax."""

import json

import pytest

from provtrace.errors import BadFile
from tests.graphs import ask, message, record
from tests.test_import import left_out, messages

COLUMNS = ["JobID", "JobName", "User", "State", "Start", "NodeList", "WorkDir", "SubmitLine"]


def activities(text):
    return [json.loads(each.body)["activity"] for each in messages(text)]


@pytest.mark.parametrize(("delimiter", "end"), [("|", ""), ("|", "|"), (",", ""), ("\t", "\t"), ("::", "")])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("sort|uniq", "sbatch --wrap a | b"),
        ("a,b", "sbatch -p x,y"),
        ("two\nlines", "srun sh -c a |\n b\n\n  c"),
        ("JobID", "srun sacct -o JobID|State"),
        ("a\nJobID|State", "sbatch x"),
        ("FAILED|7", "srun echo\nMar  1 12:00:00 h fit: hello"),
    ],
)
def test_names_and_commands_stay_whole(delimiter, end, name, command):
    rest = ["kim", "CANCELLED by 7", "2026-03-01T10:00:00", "n[1,3],gpu2", "/home/kim"]
    rows = [
        COLUMNS,
        ["1", name, *rest, command],
        ["1.batch", "batch", *rest, ""],
        ["2", name, *rest, command],
    ]
    found = activities("".join(delimiter.join(row) + end + "\n" for row in rows))
    assert [(a["attributes"]["jobname"], a["attributes"].get("submitline")) for a in found] == [
        (name, command),
        ("batch", None),
        (name, command),
    ]
    assert {(a["attributes"]["workdir"], a["attributes"]["job"]["nodes"]) for a in found} == {
        (rest[4], rest[3])
    }


def test_a_row_that_could_be_split_in_two_ways_is_not_guessed():
    bad, good, junk = messages("JobID|JobName|Comment|State\n1|a|b|c|FAILED\n2|a|b|FAILED\nsacct: oops")
    assert ("--delimiter" in bad.reason, junk.reason[:3], good.routing_key) == (
        True,
        "f:4",
        "slurm.2.provenance",
    )


def test_texts_in_the_first_column_and_side_by_side():
    found = activities("JobName|JobID|State\na|1|FAILED\nb\nc|2|FAILED")
    assert [each["attributes"]["jobname"] for each in found] == ["a", "b\nc"]
    (job,) = activities("JobID|WorkDir|SubmitLine\n1|/a|b|sbatch c|d")
    assert (job["attributes"]["workdir"], job["attributes"]["submitline"]) == ("/a|b", "sbatch c|d")


def test_states():
    states = {"STAGE_OUT": "running", "STOPPED": "running", "OUT_OF_MEMORY": "failed", "REVOKED": None}
    text = "$ sacct\nJobID|State\n1_[2-9%2]|PENDING\n2|REQUEUE_HOLD\n" + "".join(f"3|{s}\n" for s in states)
    assert [each["status"] for each in activities(text)] == [*states.values()]
    assert [each.place for each in left_out(text)] == ["f:1", "f:3", "f:4"]


def test_a_resized_job_ends_with_its_last_record(sqlite):
    header, job = "JobID|State|Start|End\n", {"scheduler": "slurm", "id": "5"}
    record(
        sqlite, message("s.p", activity={"status": "running", "startDate": "2026-03-01T10:30Z", "job": job})
    )
    record(sqlite, *messages(header + "5|RUNNING|2026-03-01T10:00:00|Unknown"))
    rows = "5|RESIZING|2026-03-01T10:00:00|2026-03-01T11:00:00\n5|TIMEOUT|2026-03-01T11:00:00|2026-03-01T12:00:00"
    record(sqlite, *messages(header + rows))
    found = ask(sqlite, "{ activities { nodes { id status } } }")["activities"]["nodes"]
    assert {each["id"]: each["status"] for each in found} == {
        "5@2026-03-01T10:00:00": None,
        "5@2026-03-01T11:00:00": "failed",
        "p": "failed",
    }


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("JobID           State \n------------ ---------- \n12345678901+  COMPLETED \n", "in fixed columns"),
        ("1|fit|COMPLETED|0:0\n", "without its header"),
        ('{\n "meta": {"plugin": {"type": "openapi\\/dbv0.0.37"}},\n "jobs": []}', "as JSON"),
    ],
)
def test_other_layouts_are_refused_by_name(text, layout):
    with pytest.raises(BadFile, match=f"sacct's output {layout}.* --parsable2"):
        messages(text)
