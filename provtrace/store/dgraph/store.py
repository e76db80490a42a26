"""The Dgraph engine. Each document is a Dgraph node, and each edge label a predicate.

Users' text reaches the server only as protobuf values and query variables. Only labels and uids, which are
hashes, are written into the text of a query.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import grpc
import msgspec
import pydgraph
from pydgraph.proto import api_pb2 as api

from provtrace import turn
from provtrace.chunks import chunks
from provtrace.errors import StoreUnavailable, TransactionFailed, Unstorable
from provtrace.schema.edges import Label, Labels
from provtrace.schema.identity import Uid
from provtrace.schema.terms import Span
from provtrace.store.dgraph.alphas import Alphas
from provtrace.store.protocol import (
    DEADLINE_SECONDS,
    FORMAT_VERSION,
    Change,
    Documents,
    Hit,
    check_format,
    closure,
)

_RETRIES = 30
_KEYS_PER_QUERY = 5000
_EVERY_VALUE = api.Value(default_val="_STAR_ALL")
# The prefix lets other applications share the cluster.
_SCHEMA = {
    "pt.format": "int",
    "pt.uid": "string @index(exact) @upsert",
    "pt.document": "string",
    "pt.terms": "[string] @index(exact)",
    **{f"pt.{label}": "[uid] @reverse" for label in Label},
}


class DgraphStore:
    """Connects on first use, so a service can start before its store does. A failure moves it to the next alpha."""

    def __init__(self, address: str) -> None:
        self._alphas = Alphas(address)
        self._prepared = False

    def update(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        with self._session(TransactionFailed):
            _patiently(lambda: self._attempt(uids, change))

    def load(self, uids: Collection[Uid]) -> Documents:
        with self._session():
            return {row["u"]: row["d"] for row in _select(self._reader(), uids, "d: pt.document")}

    def edges(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> dict[Uid, list[Uid]]:
        predicates = _predicates(labels, reverse)
        with self._session():
            rows = _select(self._reader(), uids, " ".join(f"{name} {{ u: pt.uid }}" for name in predicates))
        ends = {row["u"]: [far["u"] for name in predicates for far in row.get(name, ())] for row in rows}
        return {uid: far for uid, far in ends.items() if far}

    def reach(self, uids: Collection[Uid], labels: Labels, reverse: bool = False) -> set[Uid]:
        if not uids:
            return set()
        with self._session():
            txn = self._reader()
            hops = {
                f"v{number}": name for number, name in enumerate(_predicates(_in_use(txn, labels), reverse))
            }
            # Outside a `var` block, @recurse answers with a tree, which doubles at every diamond.
            query = f"""{{
                var(func: {_among(uids)}) @recurse {{ {" ".join(f"{v} as {name}" for v, name in hops.items())} }}
                rows(func: uid({",".join(hops)})) {{ u: pt.uid }} }}"""
            try:
                return {row["u"] for row in _rows(txn, query)} if hops else set()
            except grpc.RpcError as error:
                if "Exceeded query edge limit" not in str(error):
                    raise
        return closure(uids, lambda level: set().union(*self.edges(level, labels, reverse).values()))

    def find(self, span: Span, limit: int, after: int = 0) -> list[Hit]:
        rows = self._within(span, f", first: {limit}, after: {after:#x}", "uid u: pt.uid") if limit else []
        return [Hit(int(row["uid"], 16), row["u"]) for row in rows]

    def having(self, terms: Collection[str]) -> dict[str, list[Uid]]:
        wanted, found = set(terms), defaultdict(set)
        with self._session():
            for chunk in _chunks(wanted):
                variables = {f"$t{number}": term for number, term in enumerate(chunk)}
                block = f"rows(func: eq(pt.terms, [{','.join(variables)}])) {{ u: pt.uid t: pt.terms }}"
                for row in _rows(self._reader(), _with_variables(block, variables), variables):
                    for term in wanted.intersection(row["t"]):
                        found[term].add(row["u"])
        return {term: list(uids) for term, uids in found.items()}

    def count(self, span: Span, limit: int | None = None) -> int:
        count: int = self._within(span, f", first: {limit}" if limit else "", "count(uid)")[0]["count"]
        return count

    def purge(self) -> None:
        """Do nothing: Dgraph drops old versions when it compacts, and cannot be told to do so now."""

    def close(self) -> None:
        self._alphas.close()

    def _attempt(self, uids: Collection[Uid], change: Callable[[Documents], Change]) -> None:
        txn = self._alphas.client().txn()
        rows = _select(txn, uids, "uid d: pt.document")
        wanted = change({row["u"]: row["d"] for row in rows})
        mutation = build_mutation(wanted, {row["u"]: row["uid"] for row in rows})
        # Dgraph has no way to delete a node's edges but by naming them.
        incoming = " ".join(f"~pt.{label} {{ uid }}" for label in Label)
        for row in _select(txn, wanted.remove, f"uid {incoming}"):
            for name in _SCHEMA:
                _deletions(mutation).add(subject=row["uid"], predicate=name, object_value=_EVERY_VALUE)
                for source in row.get(f"~{name}", ()):
                    _deletions(mutation).add(subject=source["uid"], predicate=name, object_id=row["uid"])
        if mutation.set or _deletions(mutation):
            txn.mutate(mutation, commit_now=True, timeout=DEADLINE_SECONDS)

    def _within(self, span: Span, paging: str, fields: str) -> list[Any]:
        if span.low == span.high:
            function, variables = "eq(pt.terms, $low)", {"$low": span.low}
        else:
            function, variables = "between(pt.terms, $low, $high)", {"$low": span.low, "$high": span.high}
        query = _with_variables(f"rows(func: {function}{paging}) {{ {fields} }}", variables)
        with self._session():
            return _rows(self._reader(), query, variables)

    def _reader(self) -> pydgraph.Txn:
        return self._alphas.client().txn(read_only=True)

    def _prepare(self) -> None:
        versions = [
            row["v"] for row in _rows(self._reader(), "{ rows(func: has(pt.format)) { v: pt.format } }")
        ]
        check_format(max(versions, default=0), f"dgraph://{self._alphas.current}")
        if not versions:
            schema = "\n".join(f"<{name}>: {definition} ." for name, definition in _SCHEMA.items())
            self._alphas.client().alter(api.Operation(schema=schema), timeout=DEADLINE_SECONDS)
            stamp = f'_:store <pt.format> "{FORMAT_VERSION}" .'
            self._alphas.client().txn().mutate(set_nquads=stamp, commit_now=True, timeout=DEADLINE_SECONDS)
        self._prepared = True

    @contextmanager
    def _session(self, failure: type[StoreUnavailable] = StoreUnavailable) -> Iterator[None]:
        """Prepare the store if need be, and translate the driver's errors."""
        server = self._alphas.current
        try:
            if not self._prepared:
                _patiently(self._prepare)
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
            self._prepared = False  # what comes back may be an empty cluster
            self._alphas.move_on_from(server)
            raise failure(f"Cannot use Dgraph at {server}: {cause}.") from error


def _patiently(work: Callable[[], None]) -> None:
    """Retry with back-off. Another writer can abort a transaction, or be creating the schema at the same time."""
    for attempt in range(_RETRIES):
        with suppress(pydgraph.AbortedError, pydgraph.RetriableError):
            return work()
        time.sleep(random.uniform(0, min(1, 0.01 * 2**attempt)))
    return work()


def build_mutation(change: Change, subjects: dict[Uid, str]) -> api.Mutation:
    """Build the N-Quads for a change, apart from its removals. `subjects` maps known uids to Dgraph's own ids."""
    mutation = api.Mutation()
    add, delete = mutation.set.add, _deletions(mutation).add
    for uid, document in change.put.items():
        if uid not in subjects:
            subjects[uid] = f"_:{len(subjects)}"
            add(subject=subjects[uid], predicate="pt.uid").object_value.str_val = uid
        add(subject=subjects[uid], predicate="pt.document").object_value.str_val = document
    for source, label, target in change.link:
        add(subject=subjects[source], predicate=f"pt.{label}", object_id=subjects[target])
    for quad, index in ((add, change.index), (delete, change.unindex)):
        for uid, terms in index.items():
            for term in terms:
                quad(subject=subjects[uid], predicate="pt.terms").object_value.str_val = term
    return mutation


def _deletions(mutation: api.Mutation) -> Any:
    return getattr(mutation, "del")


def _select(txn: pydgraph.Txn, uids: Collection[Uid], fields: str) -> list[Any]:
    queries = (f"{{ rows(func: {_among(chunk)}) {{ u: pt.uid {fields} }} }}" for chunk in _chunks(uids))
    return [row for query in queries for row in _rows(txn, query)]


def _in_use(txn: pydgraph.Txn, labels: Labels) -> Labels:
    """The labels that some edge has. @recurse runs a task for each label at each level, even an unused one."""
    blocks = " ".join(f"{label}(func: has(pt.{label}), first: 1) {{ uid }}" for label in labels)
    found = msgspec.json.decode(txn.query(f"{{ {blocks} }}", timeout=turn.at_most(DEADLINE_SECONDS)).json)
    return tuple(label for label in labels if found[label])


def _chunks(texts: Collection[str]) -> Iterator[list[str]]:
    return chunks(sorted(texts), _KEYS_PER_QUERY)


def _with_variables(block: str, variables: dict[str, str]) -> str:
    return f"query q({', '.join(f'{name}: string' for name in variables)}) {{ {block} }}"


def _rows(txn: pydgraph.Txn, query: str, variables: dict[str, str] | None = None) -> list[Any]:
    response = txn.query(query, variables, turn.at_most(DEADLINE_SECONDS))
    rows: list[Any] = msgspec.json.decode(response.json)["rows"]
    return rows


def _among(uids: Collection[Uid]) -> str:
    return f"eq(pt.uid, {msgspec.json.encode(list(uids)).decode()})"


def _predicates(labels: Labels, reverse: bool) -> list[str]:
    return [f"{'~' if reverse else ''}pt.{label}" for label in labels]
