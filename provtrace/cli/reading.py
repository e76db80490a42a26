"""What the commands that read have in common: opening the graph, and naming a node in it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from provtrace.cli.output import counted, note
from provtrace.cli.waiting import note_waiting
from provtrace.disk import database_file
from provtrace.errors import ProvtraceError, StoreUnavailable
from provtrace.graph.lookup import KINDS, lookup
from provtrace.graph.paths import Start, version_at, versions_at
from provtrace.graph.view import CachedGraph, Graph
from provtrace.schema.files import as_text, path_of
from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from provtrace.store import Store, open_store
from provtrace.transport.spool import Spool

_MAY_BEGIN_A_STORE = {"harvest"}


@contextmanager
def open_graph(settings: Settings) -> Iterator[CachedGraph]:
    """Open the store, and bring in its messages from the spool, since nothing else may be running to do so."""
    spool, file = Spool.of(settings), database_file(settings.store_address)
    is_new = file is not None and _is_missing(file)
    waiting = _waiting(spool, settings)
    # A mistyped flag must not get the messages whose store is not known.
    taken = spool.for_store(waiting, or_unknown=not (is_new and store_flag()))
    note_waiting(spool, set(waiting) - set(taken))
    if is_new and not taken and not _may_begin(file, settings):
        raise StoreUnavailable(
            f"There is no store at {file}, and no message waits for one there. "
            "Correct --store, PROVTRACE_STORE or `store` in the config file, or record something there first."
        )
    with closing(open_store(settings.store_address)) as store:
        if taken:
            _drain(spool, store, settings)
        yield CachedGraph(store)


def store_flag() -> str | None:
    """What was passed as --store, before the command or after it."""
    context = click.get_current_context()
    flag: str | None = context.params.get("store") or context.obj["store"]
    return flag


def _waiting(spool: Spool, settings: Settings) -> list[Path]:
    """With a broker, one who only reads may have no usable spool."""
    try:
        return spool.waiting()
    except ProvtraceError:
        if settings.broker:
            return []
        raise


def _is_missing(file: Path) -> bool:
    """A file that cannot be looked at is left for the store to explain."""
    with suppress(OSError):
        return not file.exists()
    return False


def _may_begin(file: Path | None, settings: Settings) -> bool:
    default = database_file(replace(settings, store=None).store_address)
    return file == default or click.get_current_context().command.name in _MAY_BEGIN_A_STORE


def _drain(spool: Spool, store: Store, settings: Settings) -> None:
    from provtrace.ingest.suspects import ingest_past_culprits  # it loads pydantic, which is slow

    for batch in spool.batches(settings.batch_size):
        if rejected := ingest_past_culprits(store, batch.messages, settings):
            note(f"{counted(len(rejected), 'message')} in the spool rejected. See: provtrace rejected")
        batch.acknowledge()


class Naming(NamedTuple):
    """The options that settle which node an id means."""

    kind: str | None
    scenario: str | None
    service: str | None

    def find(
        self, graph: Graph, id: str, kinds: Collection[Kind] = KINDS, every_version: bool = False
    ) -> Start:
        """By id or, failing that, as a path."""
        kinds = [kind for kind in kinds if self.kind in (None, kind.name.lower())]
        if id == as_text(id) and (node := lookup(graph, id, kinds, self.scenario, self.service)):
            return Start([node.uid])
        if Kind.ENTITY in kinds and id:
            with suppress(OSError):
                start = (versions_at if every_version else version_at)(graph, path_of(id) or Path(id))
                if start.remark:
                    note(start.remark)
                if start.uids:
                    return start
        wanted = " or ".join(kind.name.lower() for kind in kinds) or "such node"
        raise ProvtraceError(
            f"No {wanted} has the id or path {id!r:.200}. `provtrace status` shows the store in use."
        )


kind_option = click.option(
    "--kind", type=click.Choice([k.name.lower() for k in KINDS]), help="Only nodes of this kind."
)


def naming_options(function: Callable[..., None]) -> Callable[..., None]:
    @kind_option
    @click.option("--scenario", metavar="NAME", help="The scenario of the activity that is meant.")
    @click.option("--service", metavar="NAME", help="The service of the activity that is meant.")
    @wraps(function)
    def call(
        settings: Settings, kind: str | None, scenario: str | None, service: str | None, **rest: Any
    ) -> None:
        function(settings, naming=Naming(kind, scenario, service), **rest)

    return call
