"""Errors meant for users. Each message names the cause and, where there is one, the fix."""


class ProvtraceError(Exception):
    """A failure that is shown as a sentence, never as a traceback."""


class UsageError(ProvtraceError):
    """A wrong call or setting."""


class Refused(UsageError):
    """A step that may not start as it was declared."""


class MissingOutput(ProvtraceError):
    """A step that ended well, but without an output that it must have."""


class BadMessage(ProvtraceError):
    """A message that cannot enter the graph."""


class BadFile(ProvtraceError):
    """A file that cannot be read as any known format."""


class BrokerUnavailable(ProvtraceError):
    """The broker did not answer: try again."""


class StoreUnavailable(ProvtraceError):
    """The store did not answer, or cannot write for now: try again."""


class Unstorable(ProvtraceError):
    """The store will never take this change."""
