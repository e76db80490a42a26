"""Search terms: short ASCII strings that every engine sorts alike."""

from hashlib import blake2b
from typing import NamedTuple, Self

from provtrace.schema.identity import Kind

_MAX_LENGTH = 200


class Span(NamedTuple):
    """The terms from `low` to `high`, both included."""

    low: str
    high: str

    @classmethod
    def of(cls, kind: Kind, field: str = "", value: str = "") -> Self:
        """The nodes of a kind, or those of them that have this value."""
        only = term(kind, field, value) if field else kind
        return cls(only, only)

    @classmethod
    def starting(cls, kind: Kind, field: str, prefix: str) -> Self:
        """Those whose value starts like this. Past the length of a term it matches more, so check them."""
        low = term(kind, field, prefix)[:_MAX_LENGTH]
        return cls(low, low + "\x7f")


def term(kind: Kind, field: str, value: str) -> str:
    text = f"{kind}{field}={value}".encode("unicode_escape")
    if len(text) > _MAX_LENGTH:
        return text[:_MAX_LENGTH].decode() + blake2b(text, digest_size=16).hexdigest()
    return text.decode()


def content_term(checksum: str, generated: bool) -> str:
    return term(Kind.ENTITY, "made" if generated else "found", checksum)


FILES = term(Kind.ENTITY, "is", "file")
