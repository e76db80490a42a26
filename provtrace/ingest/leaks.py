"""Finds redacted values in what is about to be written, and keeps this machine's sieves for that."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from provtrace.disk import PRIVATE, make_private_folder, replacing
from provtrace.schema.fingerprints import Fingerprint, Sieve
from provtrace.schema.masking import MASK
from provtrace.schema.nodes import Redactions
from provtrace.schema.redaction import PSEUDONYM, Secret, unescaped
from provtrace.settings import Settings

MOST_RIVALS = 20
"""How many other texts may stand at a value's places before hashing them is a burden."""


def leaks(texts: Iterable[str], redactions: Redactions, settings: Settings) -> set[Secret]:
    whole = "\n".join(texts).encode()
    # A batch repeats most of its strings, so each is searched once, unless a value has a quote in it.
    each_once = b"\n".join(set(whole.split(b'"')))
    found: set[Secret] = set()
    for fingerprint in redactions.fingerprints.values():
        if sieve := fingerprint.sieve or _own_sieve(fingerprint, settings):
            candidates = sieve.candidates(whole if b'"' in sieve.shape else each_once)
        else:
            candidates = at_its_places(fingerprint, whole)
            if len(candidates) > MOST_RIVALS:
                _warn_of_slow_hashes()
        values = (unescaped(each.decode()) for each in candidates if fingerprint.matches(each))
        found |= {Secret(value, fingerprint.salt, fingerprint.is_word) for value in values}
    for quick in redactions.quick_fingerprints:
        candidates = quick.candidates(whole if b'\\"' in whole else each_once)
        found |= {Secret(unescaped(each.decode()), quick.salt) for each in candidates if quick.matches(each)}
    return found


def at_its_places(fingerprint: Fingerprint, text: bytes) -> set[bytes]:
    """The candidates that are worth a slow hash: those within one string, and not themselves redacted."""
    candidates = {each: each.decode(errors="replace") for each in fingerprint.candidates(text)}
    return {
        each
        for each, spelled in candidates.items()
        if not (MASK in spelled or PSEUDONYM.search(spelled) or '"' in spelled.replace('\\"', ""))
    }


def keep_sieve(fingerprint: Fingerprint, sieve: Sieve, settings: Settings) -> None:
    make_private_folder((path := _path(fingerprint, settings)).parent)
    with replacing(path, mode=PRIVATE) as file:
        file.write(msgspec.json.encode(sieve))


@cache
def _warn_of_slow_hashes() -> None:
    import logging  # few commands need it

    logging.getLogger("provtrace").warning(
        "Looking for a redacted value slows this machine's writes. Redact the value again here to mend that."
    )


def _own_sieve(fingerprint: Fingerprint, settings: Settings) -> Sieve | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_path(fingerprint, settings).read_bytes(), type=Sieve)
    return None


def _path(fingerprint: Fingerprint, settings: Settings) -> Path:
    return Path(settings.home, "sieves", fingerprint.salt.encode().hex()).expanduser()
