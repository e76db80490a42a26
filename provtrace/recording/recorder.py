"""Records steps from Python: `with provtrace.step("fit") as s:`, or `@provtrace.step`."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import ContextVar, Token
from dataclasses import replace
from functools import wraps
from pathlib import Path
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from provtrace.errors import MissingOutput, Refused, UsageError
from provtrace.recording import calls
from provtrace.recording.calls import Callers
from provtrace.recording.declaration import Declaration
from provtrace.recording.job_settings import job_settings
from provtrace.recording.lifecycle import Recording
from provtrace.recording.preload import paused
from provtrace.recording.slots import Arity, Slot
from provtrace.recording.threads import off_the_loop
from provtrace.recording.warn import tolerated, warn
from provtrace.recording.watch.python import PythonWatcher

P = ParamSpec("P")
R = TypeVar("R")
PathLike = str | os.PathLike[str]
Paths = TypeVar("Paths", bound=PathLike | Iterable[PathLike])

_current: ContextVar["Step | None"] = ContextVar("provtrace.step", default=None)


def _boundary(part: str = "the step") -> AbstractContextManager[None]:
    """Turn the recorder's own failures into warnings. The program's code never runs inside this."""
    return tolerated(f"{part} is not recorded", unless=(Refused, MissingOutput))


class Step:
    """A step of a Python program. Use it with `with` or `async with`, or as a decorator."""

    def __init__(self, declaration: Declaration | None = None, scenario: str | None = None) -> None:
        """Use `provtrace.step` to make one. Without a declaration, it records nothing."""
        self._declaration, self._scenario = declaration, scenario
        self._recording: Recording | None = None
        self._token: Token[Step | None] | None = None
        self._outer_callers: str | None = None
        self._listening = ExitStack()

    def input(
        self, paths: Paths, *, name: str | None = None, kind: str | None = None, arity: Arity | None = None
    ) -> Paths:
        """Declare files that the step reads, and return `paths` unchanged.

        Their checksums are taken now, so call this before changing them.
        """
        self._add("an input", lambda recording: recording.add_input(_slot(paths, name, kind, arity)))
        return paths

    def output(
        self, paths: Paths, *, name: str | None = None, kind: str | None = None, arity: Arity | None = None
    ) -> Paths:
        """Declare files that the step writes, and return `paths` unchanged. They are read when it ends."""
        self._add(
            "an output", lambda recording: recording.add_output(_slot(paths, name, kind, arity), late=True)
        )
        return paths

    def setup(self, name: PathLike) -> None:
        """Declare a setup that the step relies on: a path, or the name under which a step built it."""
        self._add("a setup", lambda recording: recording.add_setup(os.fspath(name)))

    def parameters(self, values: Mapping[str, object] = {}, /, **more: object) -> None:
        """Record parameters, given as a mapping or as keywords."""
        self._add("one of the parameters", lambda recording: recording.parameters.update({**values}))
        self._add("one of the parameters", lambda recording: recording.parameters.update(more))

    def results(self, values: Mapping[str, object] = {}, /, **more: object) -> None:
        """Record results, given as a mapping or as keywords."""
        self._add("one of the results", lambda recording: recording.results.update({**values}))
        self._add("one of the results", lambda recording: recording.results.update(more))

    def environment(self) -> dict[str, str]:
        """The environment that makes this step a subprocess's caller. Pass it as `env` from a thread or task."""
        variables = dict(os.environ)
        self._add("a call", lambda recording: variables.update(recording.callers_inside.environment()))
        return variables

    def __enter__(self) -> Self:
        with _boundary():
            self._begin()
        with _boundary("a call"):
            self._make_current()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        with _boundary("a call"):
            self._restore_current()
        with _boundary("the step's end"):
            self._end(error)

    async def __aenter__(self) -> Self:
        with _boundary():
            await off_the_loop(self._begin)
        with _boundary("a call"):
            self._make_current()
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, GeneratorExit):  # a coroutine that is being closed may not wait
            return self.__exit__(kind, error, traceback)
        with _boundary("a call"):
            self._restore_current()
        with _boundary("the step's end"):
            await off_the_loop(lambda: self._end(error))
        return None

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        """Make each call of a function a step. Arguments that are numbers, text or paths are its parameters."""
        with _boundary("the function"):
            return self._decorated(function)
        return function

    def _decorated(self, function: Callable[P, R]) -> Callable[P, R]:
        if self._declaration is None:
            return function
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(
                "A generator returns before it has run. Use `with provtrace.step(...)` around its use."
            )
        source = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", None)
        declaration = replace(
            self._declaration,
            name=self._declaration.name or getattr(function, "__name__", type(function).__name__),
        )
        declaration = replace(declaration, code=Path(source)) if source else declaration

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            with self._for_call(declaration, function, arguments, keywords):
                return function(*arguments, **keywords)

        @wraps(function)
        async def call_async(*arguments: P.args, **keywords: P.kwargs) -> Any:
            async with self._for_call(declaration, function, arguments, keywords):
                return await cast(Any, function)(*arguments, **keywords)

        return cast(Callable[P, R], call_async) if inspect.iscoroutinefunction(function) else call

    def _for_call(
        self, declaration: Declaration, function: Callable[..., object], arguments: Any, keywords: Any
    ) -> "Step":
        with _boundary("an argument"):
            bound = inspect.signature(function).bind(*arguments, **keywords)
            bound.apply_defaults()
            simple = {k: v for k, v in bound.arguments.items() if isinstance(v, int | float | str | Path)}
            declaration = replace(declaration, parameters=simple | declaration.parameters)
        return Step(declaration, self._scenario)

    def _add(self, part: str, add: Callable[[Recording], None]) -> None:
        with _boundary(part), paused():
            if self._recording:
                with self._recording.gaps.tolerating(part, unless=Refused):
                    add(self._recording)
            elif self._declaration:
                warn(f"{part} is not recorded: its step is not being recorded.")

    @paused()
    def _begin(self) -> None:
        self._recording = None
        if self._declaration:
            outer = _current.get()
            callers = (
                outer._recording.callers_inside if outer and outer._recording else Callers.from_environment()
            )
            settings = job_settings({"scenario": self._scenario})
            self._recording = recording = Recording(self._declaration, settings, callers)
            if recording.is_recorded and recording.is_watched:
                with recording.gaps.tolerating("what was seen"):
                    recording.watch_with(
                        PythonWatcher(recording.frame, recording.history, settings, _runs_alone())
                    )
            recording.start()

    @paused()
    def _end(self, error: BaseException | None) -> None:
        if (recording := self._recording) is None:
            return
        succeeded = error is None or (isinstance(error, SystemExit) and error.code in (None, 0))
        if error is not None and not succeeded:
            with recording.gaps.tolerating("the error"):
                recording.add_error(error)
        fault = recording.finish(succeeded)
        if error is None or isinstance(error, Exception):  # not when the program is being stopped
            recording.add_large_checksums()
        if fault:
            raise MissingOutput(fault)

    def _make_current(self) -> None:
        self._token = _current.set(self)
        if self._recording and isinstance(watcher := self._recording.watcher, PythonWatcher):
            self._listening.enter_context(watcher.listening())
        # Subprocesses and new threads see the environment. It is the whole process's, so only steps
        # that cannot interleave may use it.
        if self._recording and _runs_alone():
            self._outer_callers = os.environ.get(calls.VARIABLE, "{}")
            os.environ.update(self._recording.callers_inside.environment())

    def _restore_current(self) -> None:
        token, outer_callers, self._token, self._outer_callers = self._token, self._outer_callers, None, None
        if outer_callers is not None:
            os.environ[calls.VARIABLE] = outer_callers
        if token:
            _current.reset(token)
        self._listening.close()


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
    watch: bool = True,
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
    with _boundary():
        declaration = Declaration(str(name), code=Path(sys._getframe(1).f_code.co_filename), **details)
        with declaration.gaps.tolerating("an input", unless=Refused):
            declaration.inputs = [Slot.parse(text) for text in _texts(inputs)]
        with declaration.gaps.tolerating("an output", unless=Refused):
            declaration.outputs = [Slot.parse(text) for text in _texts(outputs)]
        with declaration.gaps.tolerating("the pairing"):
            declaration.pair = (() if pair else None) if isinstance(pair, bool) else _texts(pair)
        with declaration.gaps.tolerating("one of the parameters"):
            declaration.parameters = dict(parameters)
        with declaration.gaps.tolerating("the command"):
            declaration.attributes = _program()
        return Step(declaration, scenario)
    return Step()


def current_step() -> Step:
    """Return the innermost step of this thread or task, on which a decorated function can declare files."""
    if (found := _current.get()) is None:
        warn("no step is being recorded here, so what is declared on it is left out.")
    return found or Step()


def _program() -> dict[str, object]:
    """The attributes that say how to run this program again. A notebook has only its path."""
    is_script = hasattr(sys.modules["__main__"], "__file__") and "ipykernel" not in sys.modules
    if is_script:
        return {"command": sys.orig_argv, "process": os.getpid()}
    return {"notebook": notebook} if "ipykernel" in sys.modules and (notebook := _notebook()) else {}


def _notebook() -> str | None:
    """The path of the notebook that this kernel runs, as its editor tells it, or its runner's command."""
    told = vars(sys.modules["__main__"])
    names = [told.get("__vsc_ipynb_file__"), told.get("__session__"), os.environ.get("JPY_SESSION_NAME")]
    with suppress(OSError):
        runner = Path(f"/proc/{os.getppid()}")
        words = os.fsdecode((runner / "cmdline").read_bytes()).split("\0")
        names += [str(runner / "cwd" / word) for word in words]
    return next((os.path.realpath(name) for name in names if name and name.endswith(".ipynb")), None)


def _slot(
    paths: PathLike | Iterable[PathLike], name: str | None, kind: str | None, arity: Arity | None
) -> Slot:
    if isinstance(paths, Iterator):
        raise UsageError("Recording would use up this iterator. Pass a list.")
    is_list = not isinstance(paths, str | bytes | os.PathLike)
    return Slot(tuple(filter(None, _texts(paths))), name, kind, arity or ("+" if is_list else None))


def _texts(paths: PathLike | Iterable[PathLike]) -> list[str]:
    return [
        os.fsdecode(path) for path in ([paths] if isinstance(paths, str | bytes | os.PathLike) else paths)
    ]


def _runs_alone() -> bool:
    """Whether this is the main thread with no event loop, where no other step can interleave."""
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        return False
    return threading.current_thread() is threading.main_thread()
