"""What sacct's records tell of wrapped steps."""

import io

import pytest

from provtrace.readers.recognise import read
from tests.graphs import SETTINGS, ask, message

START, END = "2026-03-01T10:00:00", "2026-03-01T11:00:00"


def sacct(*rows):
    lines = ["Cluster|JobID|JobIDRaw|State|Start|End", *(f"c|{row}|{START}|{END}" for row in rows)]
    return list(read(io.BytesIO("\n".join(lines).encode()), "sacct", SETTINGS))


def wrapped(name, status="running", start="2026-03-01T10:00:05", end=None, **attributes):
    activity = {"status": status, "startDate": start, "endDate": end, "attributes": attributes}
    return message(f"fit.{name}", activity=activity)


def job(id, **more):
    return {"scheduler": "slurm", "cluster": "c", "id": id, **more}


@pytest.mark.parametrize("order", [1, -1])
def test_a_step_whose_job_is_over_is_no_longer_running(lab, order):
    steps = [
        wrapped("killed", job=job("1")),
        wrapped("silent", job=job("2")),
        wrapped("alive", job=job("3")),
        wrapped("requeued", start="2026-03-01T11:05:00", job=job("4", attempt="1")),
    ]
    for told in [steps, sacct("1|1|TIMEOUT", "2|2|COMPLETED", "3|3|RUNNING", "4|4|REQUEUED")][::order]:
        lab.tell(told)

    def found(**where):
        return sorted(each.id for each in lab.find(**where).activities if each.service == "fit")

    assert (found(status="running"), found(status="failed")) == (["alive", "requeued"], ["killed"])
    assert found(service="fit", since="2026-03-02") == ["alive", "requeued"]
    assert "killed" in [each.id for each in lab.overview().failed]
    assert lab.count(status="running").total == 3
    assert {g.status: g.count for g in lab.count(by="status").groups} == {
        "running": 3,
        "failed": 3,
        "succeeded": 1,
        None: 1,
    }
    assert [(row["id"], row["ended"]) for row in lab.table(service="fit", status="failed")] == [
        ("killed", f"{END}Z")
    ]
    assert ask(lab.store, '{ activity(id: "killed") { status } }')["activity"]["status"] == "failed"

    lab.tell(wrapped("killed", "succeeded", end="2026-03-01T10:30:00", job=job("1")))
    assert (lab.show("killed").status, lab.show("killed").end_date.minute) == ("succeeded", 30)


def test_a_submission_leads_to_its_jobs_and_back(lab):
    lab.tell(
        wrapped("array", "succeeded", submitted=job("12")),
        wrapped("years-ago", "succeeded", start="2020-01-01T00:00:00", submitted=job("12")),
        wrapped("elsewhere", "succeeded", submitted=job("12", cluster="d")),
        sacct("12_0|13|COMPLETED", "12_1|12|FAILED", "12_1.batch|12.batch|FAILED", "120|120|COMPLETED"),
    )
    jobs = lab.show("array").submitted_jobs
    assert sorted(each.name for each in jobs) == ["job 12", "job 13"]
    assert [each.id for job in jobs for each in lab.show(job).submitted_by] == ["array", "array"]
    assert not lab.show("years-ago").submitted_jobs
