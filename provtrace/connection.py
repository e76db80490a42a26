"""Opens the library on a store or a server."""

import os
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from provtrace.disk import database_file
from provtrace.errors import UsageError
from provtrace.library.backend import Notify
from provtrace.library.provenance import Provenance
from provtrace.schema.controls import escape_controls
from provtrace.settings import Settings, load_settings

if TYPE_CHECKING:
    from provtrace.library.local import GraphQL
    from provtrace.store import Store


def connect(
    address: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    on_remark: Notify | None = None,
    **settings: Any,
) -> Provenance:
    """Connect to a store's URL or path, to a server's URL, or by default to the one in the settings.

    Other keywords are settings, such as `config` or `timezone`, and override the `PROVTRACE_` variables. Each
    remark on an answer is passed to `on_remark`, which by default logs it as a warning.
    """
    if unknown := settings.keys() - set(Settings.__struct_fields__):
        raise UsageError(f"There is no setting {min(unknown)!r}.")
    if address is not None:
        text = os.fspath(address)
        settings["server" if text.lower().startswith(("http://", "https://")) else "store"] = text
    loaded = load_settings({**settings, "token": token})
    if loaded.store and (file := database_file(loaded.store)):  # a notebook may change its folder later
        loaded = replace(loaded, store=str(file))
    return open_library(loaded, "store" in settings, on_remark or _log_remark)


def open_library(settings: Settings, store_was_named: bool, on_remark: Notify) -> Provenance:
    """Only the backend that is needed is imported."""
    if settings.server:
        from provtrace.library.remote import Remote

        return Provenance(Remote(settings, settings.server), on_remark)
    from provtrace.library.local import Local

    return Provenance(Local(settings, store_was_named, _graphql_on, on_remark), on_remark)


def _graphql_on(store: "Store", settings: Settings) -> "GraphQL":
    from provtrace.api.executor import Executor  # slow to import
    from provtrace.library.hosting import Host

    return Executor(Host(store, settings))


def _log_remark(remark: str) -> None:
    import logging  # the command line has no use for it

    logging.getLogger("provtrace").warning("%s", escape_controls(remark))
