"""Builds the library that watches jobs. Without a C compiler, the package is built without it."""

import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = "provtrace/recording/preload.c"
LIBRARY = "provtrace/recording/provtrace-preload.so"
# Linked without the C library, it names no symbol versions, and so loads under an older glibc too.
FLAGS = "-O2 -fPIC -shared -nostdlib -fno-stack-protector -fno-delete-null-pointer-checks"
LINKING = "-Wl,-z,now,-Bsymbolic,--no-as-needed -l:libdl.so.2 -lgcc"


class BuildLibrary(BuildHookInterface):
    def initialize(self, version, build_data):
        compiler = shlex.split(os.environ.get("CC") or "cc")
        command = [*compiler, *FLAGS.split(), "-o", LIBRARY, SOURCE, *LINKING.split()]
        Path(self.root, LIBRARY).unlink(missing_ok=True)  # a running job keeps the one that it has loaded
        try:
            subprocess.run(command, cwd=self.root, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"Jobs will not be watched, since {SOURCE} was not compiled: {error}")
        else:
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["artifacts"].append(LIBRARY)
            build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}
