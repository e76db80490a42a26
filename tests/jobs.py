"""Helpers for the tests of watched jobs."""

import subprocess
from collections import namedtuple

Step = namedtuple("Step", "read code made status attributes")


def write(folder, **files):
    """A double underscore in a name stands for a dot."""
    for name, content in files.items():
        (folder / name.replace("__", ".")).write_text(content)


def compile_c(folder, name, source, *flags, compiler="gcc", language="c"):
    command = [compiler, "-w", "-o", name, "-x", language, "-", "-x", "none", *flags]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)


def steps(program):
    """Each activity with the sorted names of its files, in the order in which they started."""
    found = program.activities("status attributes used { name } setups { name } generated { name }")
    return [
        Step(
            *(sorted(each["name"] for each in activity[key]) for key in ("used", "setups", "generated")),
            activity["status"],
            activity["attributes"],
        )
        for activity in found
    ]


def sources(program, result):
    """The names of what is upstream, apart from the result's own earlier versions."""
    return sorted(set(program.names("upstream", result)) - {result.rpartition("/")[2]})
