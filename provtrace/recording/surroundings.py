"""Describes where a step runs, and for whom: the host, the scheduler's job, the rank and the person."""

import getpass
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from provtrace.settings import Settings

_ALWAYS_RECORDED = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "CUDA_VISIBLE_DEVICES",
    "CONDA_DEFAULT_ENV",
    "VIRTUAL_ENV",
    "SLURM_ARRAY_TASK_ID",
    "PBS_ARRAY_INDEX",
    "PYTHONPATH",
    "PERL5LIB",
    "LD_LIBRARY_PATH",
    "APPTAINER_CONTAINER",
)
# For each scheduler, the variables that may hold each fact, best first.
_SCHEDULERS = {
    "slurm": {
        "id": ("SLURM_JOB_ID", "SLURM_JOBID"),
        "cluster": ("SLURM_CLUSTER_NAME",),
        "attempt": ("SLURM_RESTART_COUNT",),
        "arrayId": ("SLURM_ARRAY_JOB_ID",),
        "arrayTask": ("SLURM_ARRAY_TASK_ID",),
        "step": ("SLURM_STEP_ID", "SLURM_STEPID"),
        "nodes": ("SLURM_JOB_NODELIST", "SLURM_NODELIST"),
    },
    "pbs": {
        "id": ("PBS_JOBID",),
        "cluster": ("PBS_SERVER",),
        "arrayId": ("PBS_ARRAY_ID",),
        "arrayTask": ("PBS_ARRAY_INDEX", "PBS_ARRAYID"),
    },
}
_MPI_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID")
_MPI_LAUNCHES = ("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID", "PMI_KVSNAME", "PALS_APID")
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")
_ATTEMPT = ("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_RESTART_COUNT", "PBS_JOBID")
LAUNCH_VARIABLES = (*_MPI_RANKS, *_MPI_LAUNCHES, *_SIZES, *_ATTEMPT, "SLURM_PROCID", "SLURM_STEP_ID")
MODULES = "LOADEDMODULES"


class Rank(NamedTuple):
    number: str
    launch: str
    """The same for the ranks of one `srun` or `mpirun`, and for no others."""
    size: int
    """How many ranks the launch has, or 0 if it does not say."""
    launcher: str


def person(settings: Settings) -> str:
    try:
        return settings.person or getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user with no name
        return f"uid-{os.getuid()}"


def surroundings(settings: Settings) -> dict[str, Any]:
    allowed = (*_ALWAYS_RECORDED, *settings.recorded_variables)
    patterns = [pattern for pattern in allowed if "*" in pattern]
    names = [name for name in os.environ if name in allowed or any(fnmatchcase(name, p) for p in patterns)]
    facts = {
        "host": os.uname().nodename,
        "directory": working_folder(),
        "job": job(),
        "modules": modules(os.environ),
        "container": _container(),
        "environment": {name: os.environ[name] for name in sorted(names)},
    }
    return {key: value for key, value in facts.items() if value}


def modules(environment: Mapping[str, str]) -> list[str]:
    return [module for module in environment.get(MODULES, "").split(":") if module]


def working_folder() -> str | None:
    """The working folder, or None if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return None


def rank() -> Rank | None:
    """This process's rank in an `mpirun` or `srun`, or None if it was launched alone."""
    # A launcher that names no launch, as MPICH's does not, is at least the parent of its host's ranks.
    found = rank_in(os.environ, f"{os.uname().nodename} {os.getppid()}")
    return found if found and found.size != 1 else None


def rank_in(environment: Mapping[str, str], unnamed: str) -> Rank | None:
    """The rank that these variables tell of. `unnamed` stands for its launch, if they do not name that."""
    step = environment.get("SLURM_STEP_ID", "")
    # A batch script has a rank too, but no step; the shell of an `salloc` has a step of the highest numbers.
    by_srun = environment.get("SLURM_PROCID") if len(step) in range(1, 10) else None
    if not (number := _first(_MPI_RANKS, environment) or by_srun):
        return None
    launch = [*map(environment.get, _ATTEMPT), _first(_MPI_LAUNCHES, environment) or step or unnamed]
    size = _first(_SIZES, environment) or ""
    launcher = "srun" if by_srun == number and "OMPI_COMM_WORLD_RANK" not in environment else "mpirun"
    return Rank(number, str(launch), int(size) if size.isdecimal() else 0, launcher)


def _container() -> str | None:
    return _first(("APPTAINER_CONTAINER", "SINGULARITY_CONTAINER")) or _container_image()


@cache
def _container_image() -> str | None:
    """Podman may name the image. Docker does not."""
    with suppress(OSError):
        image = re.search(
            r'^image="(.+)"', Path("/run/.containerenv").read_text(errors="replace"), re.MULTILINE
        )
        return image[1] if image else "podman"
    return "docker" if os.path.exists("/.dockerenv") else None


def job() -> dict[str, Any]:
    for scheduler, variables in _SCHEDULERS.items():
        job = {fact: value for fact, names in variables.items() if (value := _first(names))}
        if "id" in job:
            return {"scheduler": scheduler, **_pbs_nodes(), **job}
    return {}


def _pbs_nodes() -> dict[str, str]:
    try:
        return {"nodes": ",".join(dict.fromkeys(Path(os.environ["PBS_NODEFILE"]).read_text().split()))}
    except (KeyError, OSError):
        return {}


def _first(names: tuple[str, ...], environment: Mapping[str, str] = os.environ) -> str | None:
    return next((environment[name] for name in names if environment.get(name)), None)
