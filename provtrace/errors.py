"""Errors meant for users. Each message names the cause and, where there is one, the fix."""

from collections.abc import Collection


class ProvtraceError(Exception):
    """A failure that is shown as a sentence, never as a traceback."""


class UsageError(ProvtraceError):
    """A wrong call or setting."""


class Refused(UsageError):
    """A step that may not start as it was declared."""


class MissingOutput(ProvtraceError):
    """A step that ended well, but without an output that it must have."""


class NotFound(ProvtraceError):
    """Nothing recorded has that id, path or name."""


class UnknownName(NotFound):
    """The same, with what it takes to suggest something else: the name, and the prefixes of the kinds wanted."""

    def __init__(self, problem: str, name: str = "", kinds: Collection[str] = (), advice: str = "") -> None:
        self.problem, self.name, self.kinds, self.advice = problem, name, kinds, advice

    def __str__(self) -> str:
        return f"{self.problem} {self.advice}".strip()


class Ambiguous(ProvtraceError):
    """An id that several nodes share."""


class Forbidden(ProvtraceError):
    """The token is missing or unknown, or its role does not allow this."""


class BadMessage(ProvtraceError):
    """A message that cannot enter the graph."""


class BadFile(ProvtraceError):
    """A file that cannot be read as any known format."""


class BrokerUnavailable(ProvtraceError):
    """The broker did not answer: try again."""


class ServerUnavailable(ProvtraceError):
    """The provtrace server did not answer: try again."""


class StoreUnavailable(ProvtraceError):
    """The store did not answer, or cannot write for now: try again."""


class TransactionFailed(StoreUnavailable):
    """A database server failed during a write. It may be away, or this very change may be too much for it."""


class OutdatedStore(ProvtraceError):
    """A store in an earlier format, or one whose migration is not finished."""

    def __init__(self, store: object) -> None:
        super().__init__(
            f"The store {store} has an earlier format. Stop its collectors and servers, and run: provtrace migrate"
        )


class Unstorable(ProvtraceError):
    """The store will never take this change."""


class UnreadFile(ProvtraceError):
    """The store's side needs more of a file's content to tell its version. The argument is the file's URI."""


class Abandoned(BaseException):
    """Ends a question at once. After an `Exception`, GraphQL would go on to every other field."""

    def __init__(self, message: str, code: str) -> None:
        self.message, self.code = message, code


def root_cause(error: BaseException) -> str:
    """Drivers wrap the system's error, which is the one that says what to fix, in several of their own."""
    inner = getattr(error, "exceptions", None) or [
        error.__cause__,
        getattr(error, "exception", None),
        *error.args[:1],
    ]
    wrapped = [candidate for candidate in inner if isinstance(candidate, BaseException)]
    return root_cause(wrapped[-1]) if wrapped else str(error) or type(error).__name__
