"""Sums up the installed software that a job used: its interpreter, packages and programs."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

_MOST_PROGRAMS = 40
_PYTHON_PACKAGE = re.compile(
    r"(.*/(?:site|dist)-packages)/(?:__pycache__/)?(\w+)(?:/|\.(?:[\w.-]+\.)?(?:pyc?|so)$)"
)
_PYTHON_LIBRARY = re.compile(r"(.*)/lib(?:64)?/python(\d\.\d+t?)/(?:__pycache__/)?(?:os|encodings)[./]")
_R_PACKAGE = re.compile(r"(.*/([\w.]+))/Meta/package\.rds$")
_IS_NO_PACKAGE = re.compile(r"_distutils_hack|__editable__|_virtualenv|sitecustomize")
_COMMUNICATES = re.compile(
    r"/lib(mpi|pmi|nccl|rccl|gasnet|oshmem|torch|tensorflow|caf_)|/(jaxlib|horovod|mpi4py|torch)/"
)


class Software:
    def __init__(self) -> None:
        self.programs: set[str] = set()
        self.communicates = False
        """Whether it loaded a library with which ranks pass data to each other."""
        self._packages: dict[str, set[str]] = defaultdict(set)
        self._r_packages: dict[str, str] = {}
        self._python: tuple[str, str] | None = None

    def note_library(self, path: str) -> None:
        self.communicates = self.communicates or _COMMUNICATES.search(path) is not None

    def take(self, path: str) -> None:
        self.note_library(path)
        if "-packages/" in path:
            if (found := _PYTHON_PACKAGE.match(path)) and not _IS_NO_PACKAGE.match(found[2]):
                self._packages[found[1]].add(found[2])
        elif found := _R_PACKAGE.match(path):
            self._r_packages[found[2]] = _stated(f"{found[1]}/DESCRIPTION", r"^Version:\s*(\S+)") or ""
        elif not self._python and (found := _PYTHON_LIBRARY.match(path)):
            self._python = found[1], found[2]

    def update(self, other: "Software") -> None:
        self.communicates |= other.communicates
        self._python = self._python or other._python
        for folder, modules in other._packages.items():
            self._packages[folder] |= modules

    def summary(self) -> dict[str, Any]:
        packages = dict(self._r_packages)
        interpreters = [f"R {packages.pop('base')}"] if "base" in packages else []
        if self._python:
            interpreters.append(f"python {_python_version(*self._python)}")
        for folder, modules in self._packages.items():
            packages.update(pair for module in modules for pair in _distributions(folder, module))
        programs = sorted(self.programs)
        more = [f"and {len(programs) - _MOST_PROGRAMS:,} more"] * (len(programs) > _MOST_PROGRAMS)
        facts = {
            "interpreter": ", ".join(interpreters),
            "packages": dict(sorted(packages.items())),
            "programs": programs[:_MOST_PROGRAMS] + more,
        }
        return {key: value for key, value in facts.items() if value}


def _python_version(prefix: str, series: str) -> str:
    header = f"{prefix}/include/python{series}/patchlevel.h"
    return _stated(header, r'define PY_VERSION\s+"(.+)"') or series


@lru_cache(1024)
def _distributions(folder: str, module: str) -> list[tuple[str, str]]:
    """The name and version of each that provides a top-level module. importlib.metadata takes far longer."""
    installed = _installed(folder)
    named = [info for info, (name, _) in installed.items() if name.lower() == module.lower()]
    named = named or [info for info in installed if module in _modules_of(f"{folder}/{info}")]
    return [installed[info] for info in named] or [(module, "")]


@lru_cache(16)
def _installed(folder: str) -> dict[str, tuple[str, str]]:
    with suppress(OSError):
        infos = (
            re.fullmatch(r"([^-]+)-([^-]+?)(-py[\d.]+)?\.(dist|egg)-info", name)
            for name in os.listdir(folder)
        )
        return {info[0]: (info[1], info[2]) for info in infos if info}
    return {}


@lru_cache(1024)
def _modules_of(info: str) -> set[str]:
    for listing in ("top_level.txt", "RECORD"):
        with suppress(OSError):
            return set(
                re.findall(r"\n(\w+)(?![\w-])", "\n" + Path(info, listing).read_text(errors="replace"))
            )
    return set()


@lru_cache(256)
def _stated(path: str, pattern: str) -> str | None:
    with suppress(OSError):
        found = re.search(pattern, Path(path).read_text(errors="replace"), re.MULTILINE)
        return found[1] if found else None
    return None
