"""Runs commands, and builds the messages that `provtrace run` sends for a job that it has watched."""

import json
import subprocess
from contextlib import closing

import pytest

from provtrace.connection import connect
from provtrace.schema.files import PIPE_TYPE, file_version, link_entity
from provtrace.schema.times import iso, now
from tests.graphs import message, record

NOT_WATCHED = {"watched": False, "notWatched": ["/x/fit cannot be watched"]}


class Project:
    """A folder with real files, and the library on the store that has their steps."""

    def __init__(self, store, folder):
        self.store, self.folder, self.lab = store, folder, connect()
        folder.mkdir()

    def move(self, name):
        """Rename the folder, and say so."""
        old, self.folder = self.folder, self.folder.rename(self.folder.with_name(name))
        self.lab.moved(old, self.folder)
        return self.folder

    def __truediv__(self, name):
        return self.folder / name

    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.folder, check=True)

    def entities(self, names):
        """From paths in the folder. A `@` marks a link, and a `|` the pipe from a step."""

        def entity(name):
            if name.startswith("|"):
                return {"id": f"pipe:{name[1:]}", "name": f"pipe from {name[1:]}", "type": PIPE_TYPE}
            return link_entity(self / name[1:]) if name[0] == "@" else file_version(self / name).entity()

        return [*map(entity, names.split())]

    def run(self, name, script, reads="", writes="", code="", appends="", parent=None, **attributes):
        """Run the script, and record it. Its recorded `command` is the script, unless another is given."""
        inputs, earlier, start = self.entities(reads), self.entities(appends), now()
        setups = [each | {"role": "code"} for each in self.entities(code)]
        self.shell(script)
        for stream in attributes.keys() & {"stdin", "stdout", "stderr"}:
            attributes[stream] = str(self / attributes[stream])
        usual = {
            "command": ["sh", "-c", script],
            "directory": str(self.folder),
            "host": "n1",
            "watched": True,
        }
        usual["code"] = {"path": str(self / code.split()[0]) if code else "/usr/bin/sh"} | attributes.pop(
            "git", {}
        )
        times = {"startDate": iso(start), "endDate": iso(now()), "status": "succeeded"}
        caller = {"parent": {"service": parent.partition("-")[0], "id": parent}} if parent else {}
        key, activity = (
            f"{name.partition('-')[0]}.{name}",
            times | caller | {"attributes": usual | attributes},
        )
        outputs = self.entities(f"{writes} {appends}")
        messages = [message(key, activity=activity, inputs=inputs, setups=setups, outputs=outputs)]
        for old, new in zip(earlier, self.entities(appends), strict=True):
            derived = new | {"wasDerivedFrom": [old["id"]]}
            messages.append(message(key, activity=times, inputs=[old], outputs=[derived]))
        record(self.store, *messages)


@pytest.fixture
def project(sqlite, tmp_path):
    with closing((project := Project(sqlite, tmp_path / "work")).lab):
        yield project


def named(nodes):
    return sorted(node.name or node.id for node in nodes)


def text_of(answer):
    return json.dumps(answer.get("extensions", {}) if isinstance(answer, dict) else answer.remarks)
