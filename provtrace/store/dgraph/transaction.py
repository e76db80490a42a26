"""One Dgraph transaction, and the retrying of those that abort.

Users' text reaches the server only as protobuf values and query variables. The text of a query holds nothing
but predicates, numbers and uids, which are hashes.
"""

import random
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import pydgraph
from pydgraph.proto import api_pb2 as api

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.schema.identity import Uid
from provtrace.store.protocol import DEADLINE_SECONDS

T = TypeVar("T")

_RETRIES = 30
_KEYS_PER_QUERY = 5000


class Transaction:
    """Reads the state at its first query. Unlike pydgraph's own, it can go on after a query has failed."""

    def __init__(self, client: pydgraph.DgraphClient, read_only: bool = False) -> None:
        self._client, self._read_only = client, read_only
        self._context = api.TxnContext()

    def query(
        self, blocks: str, variables: dict[str, str] | None = None, seconds: float = DEADLINE_SECONDS
    ) -> dict[str, list[Any]]:
        """The rows of each block, by its name."""
        head = f"query q({', '.join(f'{name}: string' for name in variables)})" if variables else ""
        response = self._resume().query(f"{head} {{ {blocks} }}", variables, turn.at_most(seconds))
        self._context = response.txn
        answer: dict[str, list[Any]] = msgspec.json.decode(response.json)
        return answer

    def select(self, uids: Collection[Uid], fields: str) -> list[Any]:
        """These fields of each node that exists, and its uid as `u`."""
        blocks = (f"rows(func: {among(some)}) {{ u: pt.key {fields} }}" for some in in_chunks(uids))
        return [row for block in blocks for row in self.query(block)["rows"]]

    def commit(self, mutation: api.Mutation) -> api.Response:
        return self._resume().mutate(mutation, commit_now=True, timeout=DEADLINE_SECONDS)

    def _resume(self) -> pydgraph.Txn:
        txn = self._client.txn(read_only=self._read_only)
        txn.merge_context(self._context)
        return txn


def patiently(work: Callable[[], T]) -> T:
    """Retry with back-off. Another writer can abort a transaction, or be changing the schema at the same time."""
    for attempt in range(_RETRIES):
        with suppress(pydgraph.AbortedError, pydgraph.RetriableError):
            return work()
        time.sleep(random.uniform(0, min(1, 0.01 * 2**attempt)))
    return work()


def among(uids: Collection[Uid]) -> str:
    """The function that finds the nodes with these uids."""
    return f"eq(pt.key, {msgspec.json.encode(list(uids)).decode()})"


def in_chunks(texts: Collection[str]) -> Iterator[list[str]]:
    return chunks(sorted(set(texts)), _KEYS_PER_QUERY)


def nquads(add: str = "", delete: str = "") -> api.Mutation:
    """A mutation from text, which must hold nothing of a user's."""
    return api.Mutation(set_nquads=add.encode(), del_nquads=delete.encode())
