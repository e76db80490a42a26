"""Nextflow's lineage store. The records here are built in its format, since no package has Nextflow itself."""

import json
import os
from datetime import UTC, datetime

import pytest

from provtrace.readers.workflows.nextflow import _has_hash
from tests.workflow_tools import Project

RUN, ALIGN, COUNT, BROKEN = (digit * 32 for digit in "0abc")


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Store(Project):
    is_flat = False

    def put(self, key, kind, **fields):
        fields = fields if self.is_flat else {"spec": fields}
        self.write(
            f".lineage/{key}/.data.json", json.dumps({"version": "lineage/v1beta1", "kind": kind, **fields})
        )

    def file(self, key, path, source, task=None):
        status, checksum = path.stat(), {"value": key[-8:], "algorithm": "nextflow", "mode": "standard"}
        told = {
            "path": str(path),
            "size": status.st_size,
            "modifiedAt": iso(status.st_mtime),
            "checksum": checksum,
        }
        self.put(
            key,
            "FileOutput",
            **told,
            source=f"lid://{source}",
            taskRun=task and f"lid://{task}",
            workflowRun=f"lid://{RUN}",
        )

    def task(self, key, name, reads, output):
        inputs = [
            {"type": "path", "name": "f", "value": [reads]},
            {"type": "val", "name": "meta", "value": {"id": "s1"}},
        ]
        self.put(
            key,
            "TaskRun",
            name=name,
            script=f"\n    {name.lower()}\n",
            input=inputs,
            container="debian:12",
            workflowRun=f"lid://{RUN}",
        )
        code = self.write(f"work/{key[:2]}/{key[2:]}/.exitcode", "0" if output else "137")
        if output:
            self.file(f"{key}/{output}", self.write(code.with_name(output), f"{name}\n"), key, key)
        made = [{"type": "path", "name": None, "value": output and f"lid://{key}/{output}"}]
        self.put(
            f"{key}#output",
            "TaskOutput",
            taskRun=f"lid://{key}",
            createdAt=iso(datetime.now(UTC).timestamp()),
            output=made,
        )
        return code.with_name(output or "none")


@pytest.fixture(params=["25.04", "25.10"])
def store(request, tmp_path):
    store = Store(tmp_path, reads_fq="ACGT\n")
    store.is_flat = request.param == "25.04"
    facts = {
        "start": iso(datetime.now(UTC).timestamp()),
        "userName": "lab",
        "commandLine": "nextflow run main.nf",
    }
    store.put(
        RUN,
        "WorkflowRun",
        name="calm_curie",
        params=[{"type": "Integer", "name": "k", "value": 31}],
        metadata=facts,
    )
    store.aligned = store.task(
        ALIGN, "ALIGN (s1)", {"path": f"file://{tmp_path}/reads.fq", "checksum": {"value": "1"}}, "s1.bam"
    )
    store.counted = store.task(COUNT, "COUNT", f"lid://{ALIGN}/s1.bam", "counts.tsv")
    store.task(BROKEN, "PLOT", f"lid://{COUNT}/counts.tsv", None)
    store.file(f"{RUN}/copied.tsv", store.write("results/copied.tsv", "COUNT\n"), f"{COUNT}/counts.tsv")
    (tmp_path / "results/linked.bam").symlink_to(store.aligned)
    store.file(f"{RUN}/linked.bam", tmp_path / "results/linked.bam", f"{ALIGN}/s1.bam")
    return store


def test_tasks_and_published_files_are_joined_with_a_wrapped_job(provtrace, store):
    provtrace.shell("provtrace run -- sh -c 'wc results/copied.tsv > summary.txt'")
    assert store.take().accepted == 6
    assert store.upstream("summary.txt") == ["copied.tsv", "counts.tsv", "reads.fq", "s1.bam"]
    assert store.upstream("results/linked.bam") == ["reads.fq"]
    (align,) = store.runs(name="ALIGN")
    assert (align.id, align.parameters) == (ALIGN, {"meta": {"id": "s1"}})
    assert (align.attributes["command"], align.attributes["container"]) == ("align (s1)", "debian:12")
    assert [run.name for run in store.runs(status="failed")] == ["PLOT"]
    assert store.take(".lineage").accepted == 0


def test_the_lineage_outlives_the_work_folder_and_a_damaged_record(provtrace, store):
    provtrace.shell("rm -r work")
    store.write(
        f".lineage/{BROKEN}/.data.json", '{"version": "lineage/v1beta1", "kind": "TaskRun", "spec": {'
    )
    store.put("d" * 32, "Novelty")
    report = store.lab.import_files(store.folder)
    assert (report.accepted, report.rejected) == (5, 1)
    assert sorted(line.partition(":")[0] for line in report.left_out) == [
        "Left out outputs of tasks that the store does not hold",
        "Left out records of the kind Novelty",
    ]
    assert store.upstream("results/copied.tsv") == ["counts.tsv", "reads.fq", "s1.bam"]


def test_a_checksum_that_nextflow_wrote_is_of_the_path_the_size_and_the_time(tmp_path):
    """From a run of Nextflow 26.10.7 in github.com/pingedbrain/nf-agents."""

    class Recorded:
        def __str__(self):
            return "/nf-agents-fixture/work/55/9a93e75497e8bd9a41a3f24d62c228/raw.txt"

        stat = (tmp_path / "raw.txt").stat

    (tmp_path / "raw.txt").write_bytes(bytes(41))
    assert not _has_hash("b3aa1f854da93894d3ebced40a268b11", Recorded())
    os.utime(tmp_path / "raw.txt", ns=(0, 1795728328107711996))
    assert _has_hash("b3aa1f854da93894d3ebced40a268b11", Recorded())
