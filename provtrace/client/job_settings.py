"""Settings for a job, which has to run even if they are wrong."""

import os
from collections.abc import Mapping
from typing import Any

from provtrace.client.warn import warn
from provtrace.errors import UsageError
from provtrace.settings import Settings, load_settings


def job_settings(flags: Mapping[str, Any] = {}) -> Settings:
    """A typo in a group's config file must not fail a thousand queued jobs."""
    try:
        return load_settings(flags)
    except UsageError as error:
        places = {
            name: os.environ.get(name, "")
            for name in ("PROVTRACE_HOME", "PROVTRACE_SPOOL", "PROVTRACE_SCENARIO")
        }
        settings = load_settings({"scenario": flags.get("scenario") or None}, places)
        warn(f"{error} Recording to {settings.spool_folder}, with default settings.")
        return settings
