"""Describes where a step runs, and for whom: the host, the scheduler's job, the rank and the person."""

import getpass
import os
from fnmatch import fnmatchcase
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


class Rank(NamedTuple):
    number: str
    launch: str
    """The same for the ranks of one `srun` or `mpirun`, and for no others."""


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
        "job": _job(),
        "modules": [module for module in os.environ.get("LOADEDMODULES", "").split(":") if module],
        "environment": {name: os.environ[name] for name in sorted(names)},
    }
    return {key: value for key, value in facts.items() if value}


def working_folder() -> str | None:
    """The working folder, or None if it has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return None


def rank() -> Rank | None:
    """This process's rank in an `mpirun` or `srun`, or None if it was launched alone."""
    job = _job()
    if number := _first(_MPI_RANKS):
        # A launcher that names no launch, as MPICH's does not, is at least the parent of its host's ranks.
        launch = _first(_MPI_LAUNCHES) or job.get("step") or f"{os.uname().nodename} {os.getppid()}"
        return Rank(number, f"{job} {launch}")
    several = (_first(("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")) or "2") != "1"
    # A batch script has a rank too, but no step; the shell of an `salloc` has a step of the highest numbers.
    if "SLURM_PROCID" in os.environ and several and len(job.get("step", "")) in range(1, 10):
        return Rank(os.environ["SLURM_PROCID"], str(job))
    return None


def _job() -> dict[str, Any]:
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


def _first(names: tuple[str, ...]) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)
