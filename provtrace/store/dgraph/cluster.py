"""A Dgraph cluster as a store's home: sets it up on first use, checks its format, and translates errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc
import pydgraph
from pydgraph.proto import api_pb2 as api

from provtrace.errors import OutdatedStore, StoreUnavailable, Unstorable
from provtrace.store.dgraph.alphas import Alphas
from provtrace.store.dgraph.predicates import SCHEMA, STORE_KEY
from provtrace.store.dgraph.transaction import Transaction, nquads, patiently
from provtrace.store.protocol import DEADLINE_SECONDS, FORMAT_VERSION, Stamp, check_format


class Cluster:
    """Connects on first use, so a service can start before its store does. A failure moves it to the next alpha."""

    def __init__(self, address: str, migrating: bool) -> None:
        self._alphas, self._is_migrating = Alphas(address), migrating
        self._is_prepared = False

    @contextmanager
    def session(self, failure: type[StoreUnavailable] = StoreUnavailable) -> Iterator[None]:
        """Prepare the store if need be, and translate the driver's errors."""
        with self.translated_errors(failure):
            if not self._is_prepared:
                self.prepare()
            yield

    @contextmanager
    def translated_errors(self, failure: type[StoreUnavailable] = StoreUnavailable) -> Iterator[None]:
        server = self._alphas.current
        try:
            yield
        except (
            grpc.RpcError,
            pydgraph.AbortedError,
            pydgraph.RetriableError,
            pydgraph.ConnectionError,
        ) as error:
            inner = getattr(error, "exception", error)  # pydgraph wraps some of gRPC's errors
            cause = inner.details() if isinstance(inner, grpc.Call) else str(error) or type(error).__name__
            # Reject a message only for an error that is known to be permanent. Others are retried.
            if "NQuad count in the request" in cause:
                raise Unstorable(f"Dgraph refuses it: {cause}. Split the message") from error
            self._is_prepared = False  # what comes back may be an empty cluster
            self._alphas.move_on_from(server)
            raise failure(f"Cannot use Dgraph at {server}: {cause}.") from error

    def begin(self, read_only: bool = False) -> Transaction:
        return Transaction(self._alphas.client(), read_only)

    def alter(self, **operation: str) -> None:
        patiently(lambda: self._alphas.client().alter(api.Operation(**operation), timeout=DEADLINE_SECONDS))

    def prepare(self) -> None:
        patiently(self._prepare)
        self._is_prepared = True

    def stamp(self, txn: Transaction) -> Stamp:
        """Read the stamp, and refuse a newer format."""
        rows = txn.query("rows(func: has(pt.format)) { version: pt.format stage: pt.migration }")["rows"]
        stamp = max((Stamp(row["version"], row.get("stage")) for row in rows), default=Stamp(0, None))
        check_format(stamp.version, self._name())
        return stamp

    def create(self, txn: Transaction, migration: str | None = None) -> None:
        """Make the store's node. Of several transactions that found none, the key lets only one commit."""
        values = {"pt.key": STORE_KEY, "pt.format": FORMAT_VERSION, "pt.migration": migration}
        self.alter(schema=SCHEMA)
        txn.commit(nquads("\n".join(f'_:s <{name}> "{value}" .' for name, value in values.items() if value)))

    def close(self) -> None:
        self._alphas.close()

    def _prepare(self) -> None:
        stamp = self.stamp(self.begin(read_only=True))
        if stamp.is_outdated and not self._is_migrating:
            raise OutdatedStore(self._name())
        if not stamp.version and not self.stamp(txn := self.begin()).version:
            self.create(txn)

    def _name(self) -> str:
        return f"dgraph://{self._alphas.current}"
