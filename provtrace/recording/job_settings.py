"""Loads the settings for a job, which must run even if they are wrong."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from provtrace.errors import UsageError
from provtrace.recording.warn import warn
from provtrace.settings import Settings, layered, load_settings, read_config
from provtrace.transport.destination import UNKNOWN_STORE


def job_settings(flags: Mapping[str, Any]) -> Settings:
    """Load the settings, with a temporary home for a user who has none, as in some containers."""
    try:
        settings = _tolerant_settings(flags)
        Path(settings.home).expanduser()
    except RuntimeError:
        return _tolerant_settings({**flags, "home": _temporary_home()})
    return settings


@cache
def _temporary_home() -> str:
    import tempfile

    home = tempfile.mkdtemp(prefix="provtrace-home-")
    warn(f"there is no home folder. Using {home} for now; set PROVTRACE_HOME.")
    return home


def _tolerant_settings(flags: Mapping[str, Any]) -> Settings:
    """Load the settings, and warn of those that are wrong instead of failing.

    A typo in a group's config file must not fail a thousand queued jobs, nor send their records to the wrong
    store.
    """
    try:
        return load_settings(flags)
    except UsageError as error:
        settings = _valid_settings(flags)
        warn(f"{error} Recording to {settings.spool_folder}, with the settings that are valid.")
        return settings


def _valid_settings(flags: Mapping[str, Any]) -> Settings:
    """Load only the valid settings.

    If a wrong one may have named the store or server, the destination is marked as unknown. The records then go
    wherever the settings point once they are corrected.
    """
    config = flags.get("config") or os.environ.get("PROVTRACE_CONFIG") or None
    in_file = _stated_in(config) if config else {}
    variables = {key: os.environ.get(f"PROVTRACE_{key.upper()}") for key in Settings.__struct_fields__}
    sources = in_file, variables, flags
    valid = [*map(_valid, sources)]
    settings = load_settings(layered(*valid), {})
    may_name_a_store = config and not (in_file and in_file.keys() <= variables.keys())
    stated_server = layered(*({k: v for k, v in source.items() if v} for source in sources)).get("server")
    if stated_server and not _valid({"server": stated_server}):
        settings = replace(settings, server=None, store=UNKNOWN_STORE)
    elif may_name_a_store and settings.store is None:
        settings = replace(settings, store=UNKNOWN_STORE)
    return replace(settings, config=config, overridden=frozenset(valid[1] | valid[2]))


def _stated_in(config: str) -> dict[str, Any]:
    with suppress(UsageError):
        return {key: value for _, key, value in read_config(config)}
    return {}


def _valid(stated: Mapping[str, Any]) -> dict[str, Any]:
    valid = {}
    for key, value in stated.items():
        with suppress(UsageError):
            if key != "config" and value not in (None, "") and load_settings({key: value}, {}).overridden:
                valid[key] = value
    return valid
