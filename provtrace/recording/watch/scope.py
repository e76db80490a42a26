"""Tells the user's own files from those of the system, of installed packages and of caches, and from private ones."""

import glob
import os
import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from provtrace.disk import database_file
from provtrace.recording.surroundings import working_folder
from provtrace.settings import Settings

Owner = Literal["user", "system", "private"]

PACKAGE = str(Path(__file__).resolve().parents[2])

_SYSTEM = re.compile(
    r"/(usr|lib\w*|s?bin|etc|proc|sys|run(?!/media/)|boot|snap|nix|gnu/store|\.singularity\.d|dev(?!/shm/)"
    r"|var/(cache|db|run|lock|lib/(apt|dpkg|rpm|sss|locales|texmf|slurm\w*)|spool/(slurm|pbs|torque)[^/]*))/"
)
_CACHE = re.compile(
    r"/(__pycache__|(site|dist)-packages|node_modules|lib(64)?/python\d\.\d+t?|[^/]+\.(egg|dist)-info"
    r"|\.(git|hg|svn|\w+_cache|hypothesis|ipynb_checkpoints|snakemake|nextflow|dvc)"
    r"|ompi\.[^/]+|openmpi-sessions-[^/]+|(spmix_appdir|pmix|hsperfdata)[_.-][^/]+)/"
)
_TRANSIENT = re.compile(
    r"/dev/shm/(sem\.|psm|(vader|sm)_segment|ucx|nccl|mpich|Intel_MPI|__KMP|torch_|open_mpi|osc_)"
    r"|.*/(pyvenv\.cfg|\.python-version|\.nfs[0-9a-f]{8,}|slurm_script)$"
)
_PRIVATE = re.compile(
    r"/(\.(ssh|gnupg|aws|azure|kube|docker|globus|password-store)|secrets)/"
    r"|/(id_(rsa|dsa|ecdsa|ed25519)[\w-]*|[._](netrc|pgpass|my\.cnf|npmrc|pypirc|s3cfg|git-credentials|htpasswd)"
    r"|\.env(\.[^/]*)?|[^/]*\.(key|p12|pfx|jks|kdbx|keytab|ppk)|krb5cc_[^/]*|x509up_[^/]*|bt_u\d+"
    r"|\.?([\w-]*[_-])?(credentials?|secrets?|passwords?|token|api[_-]?key)(\.(json|ya?ml|toml|ini|txt|cfg|conf))?)$",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[rn])+[\w+/:-]{8}")
_INSTALLED_PART = re.compile(
    r"/(s?bin|lib(32|64|exec)?|include|share|etc|ssl|conda-meta|[^/]+-linux-gnu)(?=/)"
)
_INSTALLATION_SIGNS = ("pyvenv.cfg", "conda-meta", ".spack", "easybuild", "lib/R/bin", "bin/python3-config")
_SITE_VARIABLES = ("XDG_CACHE_HOME", "SLURM_CONF", "MODULEPATH", "MODULESHOME", "SSL_CERT_FILE")


class Bounds(NamedTuple):
    directory: str
    """The job's working folder. Its files are the user's, also under /usr/src or ~/.work."""
    taken_in: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


class Scope:
    def __init__(self, bounds: Bounds) -> None:
        self._directory = bounds.directory + "/"
        self._taken_in, self._left_out = _Paths(bounds.taken_in), _Paths(bounds.left_out)
        self._hidden = os.path.realpath(os.path.expanduser("~")).rstrip("/") + "/."
        self.owner = lru_cache(2**14)(self._owner)
        self._is_system = lru_cache(4096)(self._holds_system_files)

    def _owner(self, path: str) -> Owner:
        folder, _, name = path.rpartition("/")
        if path in self._left_out:
            return "system"
        if path in self._taken_in:
            return "user"
        if self._is_system(folder + "/"):
            return "private" if path.startswith(self._hidden) and _PRIVATE.search(path) else "system"
        if _PRIVATE.search(path):
            return "private"
        is_a_setting = name[:1] == "." and f"{folder}/." == self._hidden
        return "system" if is_a_setting or _TRANSIENT.match(path) else "user"

    def _holds_system_files(self, folder: str) -> bool:
        """A rule that the working folder meets itself does not apply to what is in that."""
        is_inside = folder.startswith(self._directory) and self._directory.count("/") > 2
        if _CACHE.search(folder, len(self._directory) - 1 if is_inside else 0):
            return True
        if self._is_reserved(folder) and not (is_inside and self._is_reserved(self._directory)):
            return True
        # A virtual environment that was made in the project's own folder shares `bin` and `lib` with the user.
        parts = (folder[: part.start()] for part in _INSTALLED_PART.finditer(folder))
        prefixes = (prefix for prefix in parts if not self._directory.startswith(f"{prefix}/"))
        return any(
            (prefix.startswith("/opt/") and not is_inside) or _is_installation(prefix) for prefix in prefixes
        )

    def _is_reserved(self, folder: str) -> bool:
        return _SYSTEM.match(folder) is not None or folder.startswith(self._hidden)


def holds_private_key(content: bytes) -> bool:
    return b"PRIVATE KEY" in content and _PRIVATE_KEY.search(content) is not None


def bounds(settings: Settings) -> Bounds:
    """What the settings take in and leave out. provtrace's own files are left out too, and those of the site."""
    directory, store = working_folder() or "/", database_file(settings.store_address)
    named = (path for name in _SITE_VARIABLES for path in os.environ.get(name, "").split(":"))
    paths = settings.spool_folder, Path(settings.home).expanduser(), settings.config, PACKAGE, store, *named
    real = (os.path.realpath(path) for path in paths if path)
    own = [glob.escape(path) for path in real if not Path(directory).is_relative_to(path)]
    own += [f"{glob.escape(str(store))}-*"] if store else []
    return Bounds(directory, _patterns(settings.watched_paths), (*_patterns(settings.unwatched_paths), *own))


def _patterns(given: Iterable[str]) -> tuple[str, ...]:
    """Make the paths and globs of a setting absolute. One with no slash is a name, in any folder."""
    expanded = map(os.path.expanduser, given)
    return tuple(os.path.realpath(each) if "/" in each else f"*/{each}" for each in expanded)


class _Paths:
    """Some paths and globs, with all that is under them."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        globs = [each for each in patterns if glob.has_magic(each)]
        self._plain = tuple(f"{each.rstrip('/')}/" for each in patterns if each not in globs)
        self._globs = re.compile("|".join(translate(f"{each}/*") for each in globs) or "(?!)")

    def __contains__(self, path: str) -> bool:
        return (folder := f"{path}/").startswith(self._plain) or self._globs.match(folder) is not None


@lru_cache(1024)
def _is_installation(prefix: str) -> bool:
    return any(os.path.exists(f"{prefix}/{sign}") for sign in _INSTALLATION_SIGNS)
