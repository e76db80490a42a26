"""Masks the values of a job's secret environment variables.

By the time that provtrace sees a command, the shell has expanded `$MY_TOKEN`, and no name marks the value.
"""

import os
from typing import Any

from provtrace.schema.masking.credentials import mask_id
from provtrace.schema.masking.names import MASK, Exempt, is_exempt, is_secret

_SHORTEST = 6
_SHORTEST_IN_PATH = 12  # a password may be `postgres`, and so may a scheme or a host


def mask_known(value: Any, exempt: Exempt) -> Any:
    """Mask, anywhere in a JSON value, the values of the variables whose names mark them as secret."""
    return _without(value, _secrets(exempt, suffixes=("_KEY",)))


def mask_url(url: str, exempt: Exempt) -> str:
    """Mask a URL that a job declares. It is an id, so before the `?` only long, unmistakable values are masked."""
    path, mark, query = mask_id(url, exempt).partition("?")
    unmistakable = [secret for secret in _secrets(exempt) if len(secret) >= _SHORTEST_IN_PATH]
    return f"{_without(path, unmistakable)}{mark}{mask_known(query, exempt)}"


def _secrets(exempt: Exempt, suffixes: tuple[str, ...] = ()) -> list[str]:
    """The values of the secret variables, longest first, since one may contain another."""
    values = (
        value
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST and not value.startswith("/")
        if is_secret(name, value, exempt) or (name.endswith(suffixes) and not is_exempt(name, exempt))
    )
    return sorted(values, key=len, reverse=True)


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value
