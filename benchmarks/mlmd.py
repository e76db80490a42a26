"""ML Metadata's side of the benchmarks, on SQLite. It needs another protobuf, so it runs in its own Python.

python mlmd.py DATABASE import STEPS | wide LEAVES | traces FOLDER   prints the seconds that it took
"""

import json
import sys
import time
from pathlib import Path

from ml_metadata import metadata_store
from ml_metadata.proto import metadata_store_pb2 as pb

BATCH = 1000


def write(store, steps):
    """With its batch calls. Each step is (name, inputs, outputs). It has no agents, so it stores less."""
    data, job = (
        store.put_artifact_type(pb.ArtifactType(name="data")),
        store.put_execution_type(pb.ExecutionType(name="job")),
    )
    ids = {}
    for start in range(0, len(steps), BATCH):
        some = steps[start : start + BATCH]
        new = list({name: 0 for _, inputs, outputs in some for name in inputs + outputs if name not in ids})
        ids.update(
            zip(new, store.put_artifacts([pb.Artifact(type_id=data, name=n) for n in new]), strict=True)
        )
        jobs = store.put_executions([pb.Execution(type_id=job, name=name) for name, _, _ in some])
        store.put_events(
            [
                pb.Event(execution_id=id, artifact_id=ids[name], type=type)
                for id, (_, inputs, outputs) in zip(jobs, some, strict=True)
                for names, type in ((inputs, pb.Event.INPUT), (outputs, pb.Event.OUTPUT))
                for name in names
            ]
        )
    return ids


def tasks_in(folder):
    for number, path in enumerate(sorted(Path(folder).glob("*.json"))):
        for task in json.loads(path.read_bytes())["workflow"]["specification"]["tasks"]:
            files = ([f"{number}/{id}" for id in task[key]] for key in ("inputFiles", "outputFiles"))
            yield f"{number}/{task['id']}", *files


def main(database, job, size):
    store = metadata_store.MetadataStore(
        pb.ConnectionConfig(sqlite=pb.SqliteMetadataSourceConfig(filename_uri=database))
    )
    if job == "traces":
        started = time.perf_counter()
        write(store, list(tasks_in(size)))
    elif job == "import":
        steps = [
            (
                f"job-{n}",
                [f"data-{n - 1}" if n % 100 else f"raw-{n // 100}", f"settings-{n // 100}"],
                [f"data-{n}"],
            )
            for n in range(size)
        ]
        started = time.perf_counter()
        write(store, steps)
    else:
        root = write(store, [(f"job-{n}", ["root"], [f"leaf-{n}"]) for n in range(size)])["root"]
        options = pb.LineageSubgraphQueryOptions(
            max_num_hops=2, direction=pb.LineageSubgraphQueryOptions.DOWNSTREAM
        )
        options.starting_artifacts.filter_query = f"id = {root}"
        started = time.perf_counter()
        assert len(store.get_lineage_subgraph(options, ["artifacts"]).artifacts) == size + 1
    print(time.perf_counter() - started)


main(sys.argv[1], sys.argv[2], sys.argv[3] if sys.argv[2] == "traces" else int(sys.argv[3]))
