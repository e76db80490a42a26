"""Records steps from Python: `with provtrace.step("fit") as s:`, or `@provtrace.step`."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from pathlib import Path
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from provtrace.client import calls
from provtrace.client.calls import Callers
from provtrace.client.job_settings import job_settings
from provtrace.client.recording import Plan, Recording
from provtrace.client.slots import Arity, Slot
from provtrace.errors import MissingOutput, UsageError

P = ParamSpec("P")
R = TypeVar("R")
PathLike = str | os.PathLike[str]
Paths = TypeVar("Paths", bound=PathLike | Iterable[PathLike])

_current: ContextVar["Step | None"] = ContextVar("provtrace.step", default=None)


class Step:
    """A context manager, for `with` or `async with`, and a decorator."""

    _recording: Recording

    def __init__(self, plan: Plan, scenario: str | None = None) -> None:
        self._plan, self._scenario = plan, scenario

    def input(
        self, paths: Paths, *, name: str | None = None, kind: str | None = None, arity: Arity | None = None
    ) -> Paths:
        """Reads the files' versions now, so call it before changing them. Returns what it was given."""
        self._recording.add_input(_slot(paths, name, kind, arity))
        return paths

    def output(
        self, paths: Paths, *, name: str | None = None, kind: str | None = None, arity: Arity | None = None
    ) -> Paths:
        """The files are read when the step ends. Returns what it was given."""
        self._recording.add_output(_slot(paths, name, kind, arity), late=True)
        return paths

    def setup(self, name: PathLike) -> None:
        self._recording.add_setup(os.fspath(name))

    def parameters(self, values: Mapping[str, object] = {}, /, **more: object) -> None:
        self._recording.parameters |= {**values, **more}

    def results(self, values: Mapping[str, object] = {}, /, **more: object) -> None:
        self._recording.results |= {**values, **more}

    def environment(self) -> dict[str, str]:
        """For a subprocess that is started from a thread or a task, so that this step is its caller."""
        return os.environ | self._recording.callers_inside.environment()

    def __enter__(self) -> Self:
        self._begin()
        self._make_current()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._restore_current()
        self._end(error)

    async def __aenter__(self) -> Self:
        await asyncio.to_thread(self._begin)
        self._make_current()
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._restore_current()
        await asyncio.to_thread(self._end, error)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        """Each call is a step. Arguments that are numbers, text or paths are its parameters."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(
                "A generator returns before it has run. Use `with provtrace.step(...)` around its use."
            )
        signature = inspect.signature(function)
        source = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", None)
        plan = replace(self._plan, name=self._plan.name or function.__name__)
        plan = replace(plan, code=Path(source)) if source else plan

        def new_step(*arguments: Any, **keywords: Any) -> Step:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            simple = {k: v for k, v in bound.arguments.items() if isinstance(v, int | float | str | Path)}
            return Step(replace(plan, parameters=simple | plan.parameters), self._scenario)

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            with new_step(*arguments, **keywords):
                return function(*arguments, **keywords)

        @wraps(function)
        async def call_async(*arguments: P.args, **keywords: P.kwargs) -> Any:
            async with new_step(*arguments, **keywords):
                return await cast(Any, function)(*arguments, **keywords)

        return cast(Callable[P, R], call_async) if inspect.iscoroutinefunction(function) else call

    def _begin(self) -> None:
        outer = _current.get()
        callers = outer._recording.callers_inside if outer else Callers.from_environment()
        self._recording = Recording(self._plan, job_settings({"scenario": self._scenario}), callers)
        self._recording.start()

    def _end(self, error: BaseException | None) -> None:
        succeeded = error is None or (isinstance(error, SystemExit) and not error.code)
        if not succeeded:
            self._recording.attributes["error"] = f"{type(error).__name__}: {error}"[:1000]
        fault = self._recording.finish(succeeded)
        if error is None or isinstance(error, Exception):  # not when the program is being stopped
            self._recording.add_large_checksums()
        if fault:
            raise MissingOutput(fault)

    def _make_current(self) -> None:
        self._token = _current.set(self)
        # Subprocesses and new threads see the environment. It is the whole process's, so only steps
        # that cannot interleave may use it.
        self._outer_callers = os.environ.get(calls.VARIABLE, "{}") if _runs_alone() else None
        if self._outer_callers is not None:
            os.environ.update(self._recording.callers_inside.environment())

    def _restore_current(self) -> None:
        _current.reset(self._token)
        if self._outer_callers is not None:
            os.environ[calls.VARIABLE] = self._outer_callers


@overload
def step(name: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def step(
    name: str = "",
    /,
    *,
    inputs: Iterable[PathLike] | PathLike = (),
    outputs: Iterable[PathLike] | PathLike = (),
    parameters: Mapping[str, object] = {},
    service: str | None = None,
    scenario: str | None = None,
    type: str | None = None,
    alias: str | None = None,
    provenance: bool | None = None,
    builds: str | None = None,
    pair: bool | Iterable[str] = False,
    verify_checksum: bool = False,
) -> Step: ...
def step(
    name: Any = "",
    /,
    *,
    inputs: Iterable[PathLike] | PathLike = (),
    outputs: Iterable[PathLike] | PathLike = (),
    parameters: Mapping[str, object] = {},
    scenario: str | None = None,
    pair: bool | Iterable[str] = False,
    **details: Any,
) -> Any:
    """Record a block or a function as a step. The options are those of `provtrace run`."""
    if callable(name):
        return step()(name)
    plan = Plan(
        name,
        code=Path(sys._getframe(1).f_code.co_filename),
        inputs=[Slot.parse(text) for text in _texts(inputs)],
        outputs=[Slot.parse(text) for text in _texts(outputs)],
        parameters=dict(parameters),
        attributes=_program(),
        pair=(() if pair else None) if isinstance(pair, bool) else _texts(pair),
        **details,
    )
    return Step(plan, scenario)


def current_step() -> Step:
    """The innermost step of this thread or task, for a decorated function to declare its files on."""
    if (found := _current.get()) is None:
        raise UsageError("No step is being recorded here.")
    return found


def _program() -> dict[str, object]:
    """How to run this program again. A notebook or a prompt has no such command."""
    is_script = hasattr(sys.modules["__main__"], "__file__") and "ipykernel" not in sys.modules
    return {"command": sys.orig_argv, "process": os.getpid()} if is_script else {}


def _slot(
    paths: PathLike | Iterable[PathLike], name: str | None, kind: str | None, arity: Arity | None
) -> Slot:
    if isinstance(paths, Iterator):
        raise UsageError("Recording would use up this iterator. Pass a list.")
    is_list = not isinstance(paths, str | os.PathLike)
    return Slot(tuple(filter(None, _texts(paths))), name, kind, arity or ("+" if is_list else None))


def _texts(paths: PathLike | Iterable[PathLike]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _runs_alone() -> bool:
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return False
    return threading.current_thread() is threading.main_thread()
