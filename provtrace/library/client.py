"""What the methods of `Provenance` share: naming nodes, calling the backend and passing on its remarks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from inspect import signature
from typing import IO, Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, cast

from msgspec.structs import replace

from provtrace.errors import UnreadFile, UsageError
from provtrace.graph.reading import Reading
from provtrace.graph.references import Effort, Reference
from provtrace.graph.selection import Selection
from provtrace.library.backend import Answerer, Backend, Notify, Reply
from provtrace.library.options import Which, selection
from provtrace.library.sighting import Ref, code_paths, look_closer, reference
from provtrace.questions.paths import recorded_as_code
from provtrace.questions.served import SERVED
from provtrace.settings import without_password
from provtrace.transport.spool import WATCHING

A = TypeVar("A")
P = ParamSpec("P")


class Client:
    def __init__(self, backend: Answerer, on_remark: Notify) -> None:
        self._backend, self.settings, self._on_remark = backend, backend.settings, on_remark

    def _named(self, ref: Ref, **which: Unpack[Which]) -> Reference:
        if unknown := which.keys() - Which.__optional_keys__:
            raise UsageError(f"There is no argument {min(unknown)!r}. Use kind, scenario, service or as_of.")
        as_of = None if which.get("as_of") is None else str(which["as_of"])
        return replace(reference(ref, self._backend.sees_user_files), **{**which, "as_of": as_of})

    def _selection(self, where: Mapping[str, Any]) -> Selection:
        """A `code` that is the path of recorded code, from the user's working folder, becomes absolute."""
        chosen = selection(where)
        if self._backend.sees_user_files and (paths := code_paths(chosen.get("code", []))):
            recorded = self._ask(recorded_as_code, [*paths.values()])
            chosen["code"] = [paths[text] if paths.get(text) in recorded else text for text in chosen["code"]]
        return chosen

    def _ask(self, function: Callable[Concatenate[Reading, P], A], /, *args: P.args, **kwargs: P.kwargs) -> A:
        return self._ask_into(None, function, *args, **kwargs)

    def _ask_into(
        self,
        output: IO[bytes] | None,
        function: Callable[Concatenate[Reading, P], A],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> A:
        """Deliver what waits in the spool, run a served function, and attach the remarks of both to its answer."""
        remarks = self._catch_up()
        reply = self._call(output, function, *args, **kwargs)
        remarks += self._remarked(reply.remarks)
        if hasattr(reply.answer, "remarks"):
            reply.answer.remarks = remarks
        return cast(A, reply.answer)

    def _catch_up(self) -> list[str]:
        return self._remarked(self._backend.catch_up())

    def _call(
        self,
        output: IO[bytes] | None,
        function: Callable[Concatenate[Reading, P], Any],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Reply:
        """Run a served function where the store is, and read more of a file if its side needs that."""
        arguments = dict([*signature(function).bind(None, *args, **kwargs).arguments.items()][1:])
        while True:
            try:
                return self._backend.call(SERVED[function.__name__], arguments, output)
            except UnreadFile as unread:
                if not _read_more(str(unread), [*_references(arguments)]):
                    raise

    def _remarked(self, remarks: Iterable[str]) -> list[str]:
        """Pass each on as it comes, since it may explain a failure that follows."""
        passed = []
        for remark in remarks:
            self._on_remark(remark)
            passed.append(remark)
        return passed


class Connected(Client):
    """A client of a store or a server that a user has connected to."""

    _backend: Backend

    def _catch_up(self) -> list[str]:
        return super()._catch_up() + self._remarked(self._open_steps())

    def _open_steps(self) -> list[str]:
        """What a watched step has read and written reaches no store before it ends."""
        if not any((self.settings.spool_folder / WATCHING).glob("*")):
            return []
        from provtrace.recording.killed import OpenSteps  # few questions need the recorder

        return OpenSteps(self.settings).remarks()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = self.settings.server or self.settings.store_address
        return f"<{type(self).__name__} at {without_password(place)}>"

    def close(self) -> None:
        """Free the store or the connections. A later call opens them again."""
        self._backend.close()


def _references(arguments: dict[str, Any]) -> Iterator[Reference]:
    for value in arguments.values():
        yield from (
            each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Reference)
        )


def _read_more(uri: str, references: list[Reference]) -> bool:
    """Whether there was more to read. A server can ask only about a path that the user has named."""
    for each in references:
        if (seen := each.sighting) and seen.uri == uri and seen.effort < Effort.CONTENT:
            closer = look_closer(seen)
            for other in references:
                other.sighting = closer if other.sighting == seen else other.sighting
            return True
    return False
