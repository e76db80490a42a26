"""Builds the library that watches jobs. Without a C compiler, the package is built without it."""

import os
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = "provtrace/recording/preload.c"
LIBRARY = "provtrace/recording/provtrace-preload.so"
# Linked without the C library, it names no symbol versions, and so loads under an older glibc too.
FLAGS = "-O2 -fPIC -shared -nostdlib -fno-stack-protector -fno-delete-null-pointer-checks"
LINKING = "-Wl,-z,now,-Bsymbolic,--no-as-needed -l:libdl.so.2 -lgcc"


class BuildLibrary(BuildHookInterface):
    def initialize(self, version, build_data):
        self.scratch = tempfile.TemporaryDirectory()
        built = Path(self.root, LIBRARY) if version == "editable" else Path(self.scratch.name, "library.so")
        compiler = shlex.split(os.environ.get("CC") or "cc")
        try:
            subprocess.run(
                [*compiler, *FLAGS.split(), "-o", built, SOURCE, *LINKING.split()], cwd=self.root, check=True
            )
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Jobs will not be watched, since {SOURCE} was not compiled: {error}")
            return
        if version != "editable":
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["force_include"][str(built)] = LIBRARY
            build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()
