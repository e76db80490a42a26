"""The workflow tools that tests run, and a plain view of the lineage that provtrace has of their projects."""

import os
from pathlib import Path

import provtrace
from tests.servers import CACHE

BIN = CACHE / "workflow-tools" / "bin"


def installed():
    return (BIN / "cwltool").exists() and (BIN / "dvc").exists()


def environment(path, folder):
    """DVC is kept from sending statistics, asking for updates and writing outside the folder."""
    return {
        "PATH": f"{path}{os.pathsep}{BIN}",
        "DVC_NO_ANALYTICS": "1",
        "DVC_TEST": "true",
        "DVC_SITE_CACHE_DIR": str(folder / ".dvc-site"),
    }


class Project:
    """A folder, and the library on the test's own store."""

    def __init__(self, folder, **files):
        self.folder, self.lab = Path(folder), provtrace.connect()
        for name, text in files.items():
            self.write(name.replace("_", "."), text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return self.folder / name

    def take(self, name="."):
        report = self.lab.import_files(self.folder / name)
        assert not report.faults, report.faults
        return report

    def upstream(self, name, **options):
        """The names of the files, with a `?` behind those that are uncertain."""
        return names(self.lab.upstream(self.folder / name, **options).entities)

    def downstream(self, name):
        return names(self.lab.downstream(self.folder / name).entities)

    def runs(self, **where):
        return sorted(self.lab.find(kind="activity", **where).activities, key=lambda run: run.end_date)


def names(entities):
    return sorted(entity.name + "?" * bool(entity.uncertain) for entity in entities)
