"""The backend for a store that this process opens itself."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from provtrace.disk import database_file
from provtrace.errors import ProvtraceError, StoreUnavailable
from provtrace.graph.reading import Reading
from provtrace.ingest.messages import Prepared, commit
from provtrace.ingest.suspects import ingest_past_culprits
from provtrace.library import wire
from provtrace.library.backend import Json, Load, Notify, Reply, Taken, kept_out
from provtrace.library.migration import open_upgraded
from provtrace.library.session import let_fetch, run
from provtrace.questions.served import Served
from provtrace.settings import Settings
from provtrace.store import Store
from provtrace.transport.spool import Spool
from provtrace.wording import counted

GraphQL = Callable[[str, Json], Json]


class Local:
    sees_user_files = True

    def __init__(
        self,
        settings: Settings,
        was_named: bool,
        graphql: Callable[[Store, Settings], GraphQL],
        notify: Notify,
    ) -> None:
        """`was_named` if the store was typed for this one use, and so may be mistyped."""
        self.settings, self._was_named, self._graphql_on = settings, was_named, graphql
        self._notify = notify
        self._graphql: GraphQL | None = None
        self._store: Store | None = None
        self._lock = threading.Lock()

    def catch_up(self) -> Iterator[str]:
        """Store this store's messages from the spool, since nothing else may be running to do so."""
        settings, spool = self.settings, Spool.of(self.settings)
        file = None if self._store else database_file(settings.store_address)
        is_new = file is not None and _is_missing(file)
        waiting = _waiting(spool, settings)
        # A mistyped store must not get the messages whose store is not known.
        own = spool.for_store(waiting, or_unknown=not (is_new and self._was_named))
        yield from spool.describe(sorted(set(waiting) - set(own)))
        if is_new and not own and file != database_file(replace(settings, store=None).store_address):
            raise StoreUnavailable(
                f"There is no store at {file}, and no message waits for one there. "
                "Correct --store, PROVTRACE_STORE or `store` in the config file, or record something there first."
            )
        if own:
            for batch in spool.batches(settings.batch_size):
                rejected, retracted = ingest_past_culprits(self._open(), batch.messages, settings)
                if retracted:
                    yield kept_out(retracted)
                if rejected:
                    yield f"{counted(len(rejected), 'message')} in the spool rejected. See: provtrace rejected"
                batch.acknowledge()

    def call(self, served: Served, arguments: Json, output: IO[bytes] | None) -> Reply:
        arguments = wire.decode_arguments(served, wire.encode_arguments(arguments))  # as a server checks them
        reply = run(Reading(self._open(), self.settings), served, arguments, output)
        let_fetch(reply.answer, self.call)
        return reply

    def graphql(self, query: str, variables: Json) -> Json:
        self._graphql = self._graphql or self._graphql_on(self._open(), self.settings)
        return self._graphql(query, variables)

    def take(self, batches: Iterable[Load]) -> Iterator[Taken]:
        from provtrace.ingest.pipeline import Pipeline  # slow to import

        store, done = self._open(), deque[Taken]()

        def commit_one(batch: Load, prepared: Prepared) -> None:
            outcome = commit(store, batch.items, prepared, self.settings, batch.file)
            done.append(Taken.of(batch.items, *outcome))

        with Pipeline(self.settings) as pipeline:
            for batch in batches:
                pipeline.submit(batch.items, partial(commit_one, batch))
                while done:
                    yield done.popleft()
        yield from done

    def create(self) -> None:
        self._open()

    def close(self) -> None:
        with self._lock:
            store, self._store, self._graphql = self._store, None, None
        if store:
            store.close()

    def _open(self) -> Store:
        with self._lock:
            self._store = self._store or open_upgraded(self.settings, self._notify)
            return self._store


def _waiting(spool: Spool, settings: Settings) -> list[Path]:
    """With a broker, someone who only reads may have no usable spool."""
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
