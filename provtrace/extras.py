"""Imports the libraries that a plain install leaves out, or says how to install them."""

import shlex
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

import msgspec

from provtrace.errors import UsageError


class MissingExtra(UsageError):
    """The request needs a library from one of provtrace's extras, which is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an extra, as in `require("h5py", "hdf5")`."""
    try:
        return import_module(module)
    except ImportError as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == module
        state = "is not installed" if is_absent else f"does not load ({error})"
        raise MissingExtra(
            f"This needs the extra `{extra}`: {module} {state}. {how_to_install(extra)}"
        ) from error


def how_to_install(extra: str | None = None) -> str:
    """A sentence with the command that installs provtrace again, from where it came, into this Python.

    The command never gives the bare name `provtrace`, which a package index may resolve to another project.
    """
    pip, suffix = [sys.executable, "-m", "pip", "install"], f"[{extra}]" if extra else ""
    origin = _origin()
    url = urlsplit(origin.url)
    if vcs := origin.vcs_info:
        requirement = f"provtrace{suffix} @ {vcs['vcs']}+{origin.url.replace(' ', '%20')}@{vcs['commit_id']}"
        return f"Run: {shlex.join([*pip, requirement])}"
    if url.scheme == "file" and (path := Path(unquote(url.path))).exists():
        editable = ["--editable"] if origin.dir_info.get("editable") else []
        return f"Run: {shlex.join([*pip, *editable, f'{path}{suffix}'])}"
    return f"In provtrace's source folder, run: {shlex.join([*pip, f'.{suffix}'])}"


class _Origin(msgspec.Struct):
    """What pip records of where a package came from (PEP 610)."""

    url: str = ""
    vcs_info: dict[str, object] = {}
    dir_info: dict[str, object] = {}


def _origin() -> _Origin:
    from importlib import metadata  # slow to import, and needed only after a failure

    try:
        recorded = metadata.distribution("provtrace").read_text("direct_url.json")
        return msgspec.json.decode(recorded or "{}", type=_Origin)
    except (metadata.PackageNotFoundError, ValueError):
        return _Origin()
