"""`provtrace import` of a Snakemake project, at two sizes, and once more with nothing new."""

import hashlib
import json
import os
import time
from base64 import urlsafe_b64encode

from benchmarks.report import seconds
from tests.program import Program


def run(folder, scale):
    print("| Outputs | First import | A second one |\n|---|---|---|")
    for outputs in (int(5_000 * scale), int(50_000 * scale)):
        (project := folder / str(outputs)).mkdir()
        _write_project(project, outputs // 2)
        program = Program(project)
        program.set(home=project / ".home")
        first, second = (seconds(program, "import", ".") for _ in range(2))
        print(f"| {outputs:,} | {first:.1f} s | {second:.1f} s |")


def _write_project(project, samples):
    """Two jobs for each sample, which all read one large reference. Half of the files between them are gone."""
    (metadata := project / ".snakemake/metadata").mkdir(parents=True)
    (project / "reference.fa").write_bytes(os.urandom(100 * 2**20))

    def job(rule, output, checksums):
        start, inputs = time.time(), [*checksums, "reference.fa"]
        (project / output).write_bytes(content := os.urandom(2000))
        os.utime(project / output, (start, end := time.time()))
        record = {
            "rule": rule,
            "input": inputs,
            "input_checksums": checksums,
            "code": f"{rule} -k {{params.k}} {{input}} > {{output}}",
            "shellcmd": f"{rule} -k 31 {' '.join(inputs)} > {output}",
            "params": ["31"],
            "starttime": start,
            "endtime": end,
        }
        (metadata / urlsafe_b64encode(output.encode()).decode()).write_text(json.dumps(record))
        return {output: f"sha256:{hashlib.sha256(content).hexdigest()}"}

    for sample in range(samples):
        job("call", f"{sample}.vcf", job("align", f"{sample}.bam", {}))
        if sample % 2:
            (project / f"{sample}.bam").unlink()
