"""What is kept of a message that cannot enter the graph: all but its secrets."""

import re

from provtrace.errors import ProvtraceError
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.files import as_text
from provtrace.schema.identity import Kind
from provtrace.schema.masking import MASK, mask, mask_rejected
from provtrace.schema.nodes import Rejected
from provtrace.schema.times import now
from provtrace.settings import Settings

_QUOTATION = re.compile(r"""(?<!\w)(['"])(.+?)(?:\1|$)""", re.DOTALL)


def rejection(message: Envelope | Unreadable, reason: str, settings: Settings) -> Rejected:
    """The body is never parsed whole, since it may be one that exhausts memory."""
    names = (message.exchange, message.routing_key) if isinstance(message, Envelope) else ("", "")
    address = Envelope(*names, b"").masked(settings.not_secret)
    body = mask_rejected(message.body, settings.not_secret)
    reason = mask(as_text(reason), settings.not_secret)
    if body != message.body:
        reason = _quoting_only(body, reason)
    parts = address.exchange, address.routing_key, body
    return Rejected(Kind.REJECTED.uid(*parts), *parts, reason, now())


def reason_for(error: Exception) -> str:
    if isinstance(error, ProvtraceError | ValueError | RecursionError):
        return str(error)
    return f"provtrace failed on it ({type(error).__name__}: {error}). Please report that"


def _quoting_only(body: bytes, reason: str) -> str:
    """A reason may quote just a piece of a secret, which no rule can know for one."""

    def checked(quotation: re.Match[str]) -> str:
        return quotation[0] if quotation[2].encode() in body else MASK

    return _QUOTATION.sub(checked, reason)
