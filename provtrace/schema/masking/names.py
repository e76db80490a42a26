"""Tells by its name whether a value is a secret."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from provtrace.schema.masking.hints import may_hold_secret

MASK = "***"

Exempt = tuple[str, ...]
"""The setting `not_secret`: names and patterns."""

# Patterns in this package are compiled on first use, because most jobs never need them.

# Only the end of a name counts, so `token_count`, `max_tokens` and `password_file` are left alone.
_PASSWORD = (
    r"(pass_?(words?|wd|phrase|code)(_?\d+)?|(ssh|store|key)pass|secrets?|credentials?|authorization|cookies?"
    r"|(api|access|account|app|auth|secret|private|signing|encryption|master|subscription)_?key"
    r"|secret_key_base|shared_access_signature)$"
)
_TOKEN = r"(token|bearer|jwt)$"
_DOUBTFUL = r"(^|_)(pass|pwd?|auth)$"
_LOOKALIKE = (
    r"(^|_)((bos|eos|pad|unk|sep|cls|mask|start|end|stop|per|page|next|continuation|resume|sync)_?token"
    r"|(high|low|band|first|second|single|multi|forward|backward|qc|filter)_pass)$"
)

_NOTHING = frozenset({"", MASK, "null", "none", "true", "false", "[]", "{}"})
_NUMBERS = r"(?:[\s\[\],]|[-+]?(?:\d*+\.\d++|\d{1,5}+(?!\d))(?:e[-+]?\d++)?)*+"
# As in `pass=2`, `PWD=/home/ann` and `auth=kerberos`. An object's members are judged by their own names.
_ORDINARY = (
    rf"(?s){_NUMBERS}|[/{{].*|yes|no|on|off|ok|pass|fail|first|second|last|final"
    r"|basic|digest|bearer|token|password|kerberos|ldap|oauth2?|iam"
)
_LONGEST_NAME = 200


def is_secret(name: str, value: str, exempt: Exempt) -> bool:
    """Whether a value with this name is a secret. A value that is not text is given as JSON."""
    if not is_secret_name(name, exempt) or (value := value.lower()) in _NOTHING:
        return False
    words = words_of(name)
    if re.search(_PASSWORD, words):
        return True
    return not re.fullmatch(_NUMBERS if re.search(_TOKEN, words) else _ORDINARY, value)


def is_secret_name(name: str, exempt: Exempt) -> bool:
    return _looks_secret(name[-_LONGEST_NAME:]) and not is_exempt(name, exempt)


def is_exempt(name: str, exempt: Exempt) -> bool:
    """Whether `not_secret` lists the name. Case, `-` for `_`, and prefixes such as `--` or `model.` are ignored."""
    if not exempt:
        return False
    whole = _folded(name[-_LONGEST_NAME:])
    spellings = whole, re.split(r"[./#:]", whole)[-1]
    return any(fnmatchcase(spelling, _folded(pattern)) for spelling in spellings for pattern in exempt)


def words_of(name: str) -> str:
    """Normalise a name: `X-Api-Key`, `xApiKey` and `x.api.key` all become `x_api_key`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name[-_LONGEST_NAME:]).strip("_").lower()


@lru_cache(4096)
def _looks_secret(name: str) -> bool:
    if "=" in name or not may_hold_secret(name):
        return False
    words = words_of(name)
    return bool(re.search(f"{_PASSWORD}|{_TOKEN}|{_DOUBTFUL}", words)) and not re.search(_LOOKALIKE, words)


def _folded(name: str) -> str:
    return name.lstrip("-").replace("-", "_").lower()
