"""Recognises a redacted value in what arrives later, without holding the value.

Whatever lets a collector test all text quickly also lets a thief test guesses quickly. So a store holds only a
slow hash of the value, and the places where it was seen, at which a collector can afford to try that hash. The
quick test, a `Sieve`, is kept apart from the store unless the value is no password.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b, scrypt
from itertools import accumulate
from operator import sub
from typing import NamedTuple, Self
from zlib import crc32

import msgspec
from msgspec.structs import replace

_BEFORE, _AFTER = 6, 1
_CLASSES = bytes(
    ord("0" if byte.isdigit() else "a" if byte.isalpha() or not byte.isascii() else "-")
    if byte != b'"'
    else byte[0]
    for byte in (bytes([code]) for code in range(256))
)

Place = tuple[bytes, bytes]
"""The few bytes of JSON before a value, and after it."""


class Sieve(NamedTuple):
    shape: bytes
    """Whether each byte is a letter, a digit or neither."""
    check: int

    @classmethod
    def of(cls, value: bytes) -> Self:
        return cls(value.translate(_CLASSES), _check(value))

    def candidates(self, text: bytes) -> set[bytes]:
        length = len(self.shape)
        alike = {text[start : start + length] for start in _starts(text.translate(_CLASSES), self.shape)}
        return {each for each in alike if _check(each) == self.check}


class Fingerprint(msgspec.Struct, frozen=True, omit_defaults=True):
    """Stands for a value as JSON spells it."""

    length: int
    salt: str
    digest: str
    places: frozenset[Place] = frozenset()
    sieve: Sieve | None = None
    is_word: bool = False
    """It is a person's id, so a longer word that holds it is someone or something else."""

    @classmethod
    def of(cls, value: bytes, salt: str | None = None) -> Self:
        salt = salt or os.urandom(16).hex()
        return cls(len(value), salt, _slow_hash(value, salt))

    def matches(self, value: bytes) -> bool:
        return len(value) == self.length and _slow_hash(value, self.salt) == self.digest

    def candidates(self, text: bytes) -> set[bytes]:
        """The texts of the right length at its places."""
        found = set()
        for before, after in self.places:
            for start in _starts(text, before):
                if text.startswith(after, end := start + len(before) + self.length):
                    found.add(text[end - self.length : end])
        return found

    def joined(self, other: Self) -> Self:
        places, is_word = self.places | other.places, self.is_word or other.is_word
        return replace(self, places=places, sieve=self.sieve or other.sieve, is_word=is_word)


class QuickFingerprint(NamedTuple):
    """What format 1 kept of a value. It stays until the value is redacted again, since only then is that known."""

    length: int
    total: int
    salt: str
    digest: str

    def matches(self, value: bytes) -> bool:
        return blake2b(value, key=self.salt.encode(), digest_size=16).hexdigest() == self.digest

    def candidates(self, text: bytes) -> set[bytes]:
        """The texts with the right length and sum of bytes."""
        sums = [0, *accumulate(text)]
        totals = enumerate(map(sub, sums[self.length :], sums))
        return {text[start : start + self.length] for start, total in totals if total == self.total}


def places_of(value: bytes, text: bytes) -> set[Place]:
    ends = ((start, start + len(value)) for start in _starts(text, value))
    return {(text[max(0, start - _BEFORE) : start], text[end : end + _AFTER]) for start, end in ends}


def _starts(text: bytes, part: bytes) -> Iterator[int]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start


def _check(value: bytes) -> int:
    return crc32(value) >> 8


@lru_cache(100_000)
def _slow_hash(value: bytes, salt: str) -> str:
    """It takes 32 MiB and about a tenth of a second."""
    return scrypt(value, salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26, dklen=16).hex()
