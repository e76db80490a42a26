"""The class that `provtrace.connect` returns."""

from provtrace.library.asking import Questions
from provtrace.library.backend import Json
from provtrace.library.curating import Curation
from provtrace.library.moving import Moving
from provtrace.library.operating import Operations
from provtrace.library.transferring import Transfers


class Provenance(Questions, Curation, Transfers, Moving, Operations):
    """A store or a server, with a method for every question and change. Threads may share it.

    Wherever a method takes an id, it also takes a uid, a path, or a node from an earlier answer. A failure is a
    `ProvtraceError`, whose text names the cause and the fix.
    """

    def query(self, graphql: str, variables: Json | None = None) -> Json:
        """The response to a GraphQL query: its `data`, and any `errors`. It can change nothing."""
        self._catch_up()
        return self._backend.graphql(graphql, variables or {})
