"""Builds the record of a rejected message, which keeps everything but its secrets."""

import re

from msgspec.structs import replace

from provtrace.errors import ProvtraceError
from provtrace.schema.envelope import Envelope, Unreadable
from provtrace.schema.files import as_text
from provtrace.schema.identity import Kind
from provtrace.schema.masking import MASK, Exempt, mask, mask_rejected
from provtrace.schema.nodes import Rejected
from provtrace.schema.times import now
from provtrace.settings import Settings

_QUOTATION = re.compile(r"""(?<!\w)(['"])(.+?)(?:\1|$)""", re.DOTALL)


def rejection(message: Envelope | Unreadable, reason: str, settings: Settings) -> Rejected:
    """Mask the message and the reason. The body is not parsed, since parsing may be what exhausted the memory."""
    names = (message.exchange, message.routing_key) if isinstance(message, Envelope) else ("", "")
    try:
        kept, reason = _masked(Envelope(*names, message.body), as_text(reason), settings.not_secret)
    except MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - it must neither leak nor stop the messages behind it
        kept = Envelope("", "", b"")
        reason = (
            f"a message could not be masked, and is not kept ({type(error).__name__}). Please report that"
        )
    parts = kept.exchange, kept.routing_key, kept.body
    return Rejected(Kind.REJECTED.uid(*parts), *parts, reason, now())


def reason_for(error: Exception) -> str:
    """The reason to record for an error. An unexpected one is reported as provtrace's own fault."""
    if isinstance(error, ProvtraceError | ValueError | RecursionError):
        return str(error)
    return f"provtrace failed on it ({type(error).__name__}: {error}). Please report that"


def _masked(message: Envelope, reason: str, exempt: Exempt) -> tuple[Envelope, str]:
    address, body = replace(message, body=b"").masked(exempt), mask_rejected(message.body, exempt)
    reason = mask(reason, exempt)
    return replace(address, body=body), reason if body == message.body else _quoting_only(body, reason)


def _quoting_only(body: bytes, reason: str) -> str:
    """Mask each quotation in the reason that is not in the masked body, since it may be part of a secret."""

    def checked(quotation: re.Match[str]) -> str:
        return quotation[0] if quotation[2].encode() in body else MASK

    return _QUOTATION.sub(checked, reason)
