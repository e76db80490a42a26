"""What the commands that read have in common: opening the graph, and naming a node in it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from provtrace.cli.output import counted, note
from provtrace.errors import ProvtraceError
from provtrace.lineage.graph import CachedGraph, Graph
from provtrace.lineage.lookup import KINDS, lookup
from provtrace.lineage.paths import Start, version_at, versions_at
from provtrace.schema.files import as_text, path_of
from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from provtrace.store import Store, open_store
from provtrace.transport.spool import Spool


@contextmanager
def open_graph(settings: Settings) -> Iterator[CachedGraph]:
    """With no broker, nothing else may be running to bring in the spool, so it is done here."""
    with closing(open_store(settings.store_address)) as store:
        if settings.broker is None:
            _drain_spool(store, settings)
        yield CachedGraph(store)


def _drain_spool(store: Store, settings: Settings) -> None:
    for batch in Spool(settings.spool_folder).batches(settings.batch_size):
        from provtrace.ingest.messages import ingest  # pydantic is slow to import, and seldom needed here

        if rejected := ingest(store, batch.messages, settings):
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
