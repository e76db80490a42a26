"""Finds credentials by their syntax, in URLs and connection strings. Only these are ever masked in an id."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

from provtrace.schema.masking.edits import Edit, edited, is_masked_at
from provtrace.schema.masking.hints import may_hold_secret
from provtrace.schema.masking.names import Exempt, is_exempt, is_secret, words_of
from provtrace.schema.masking.urls import url_passwords

ORACLE_LOGIN = r"""[\w$#]++/("[^"@]++"|[^\s"'@]{1,200}+)"""
USER_AND_PASSWORD = r"""[\w.-]++:(?![\w:+]{0,30}//)([^\s"'@]{1,200}+)"""  # and not a scheme
_LOGINS = (
    rf"(?i:\boracle:(?:thin:|oci8?:|//)?){ORACLE_LOGIN}@",
    # Unless the address is plainly Oracle's, this may be `owner/model@revision`.
    rf"""(?<![^\s"'=]){ORACLE_LOGIN}@(?://|\(|[\w.-]++:15\d\d\b)""",
    rf"""(?<![^\s"'=]){USER_AND_PASSWORD}@(?:tcp|unix)\(""",  # Go's MySQL driver
)

_SETTING = r"(?<![^?&#;:,(\s])([\w.-]++)=(?!=)"
_KEY_IN_QUERY = r"[?&](?:key|AWSAccessKeyId)=(AIza[\w-]{30,}+|AKIA[A-Z0-9]{16})"
_SIGNATURE = r"sig|signature|x_(amz|goog)_(signature|credential)"
_CONNECTION_PASSWORD = r"(password|passwd|pwd|(account|access)_?key|shared_access_signature)$"
_QUOTED = r"""(?:\{(?:[^{}]|\}\})*+\}|'(?:[^'\\]|\\.)*+'|"[^"]*+")\w*+|"""
_VALUE_IN_QUERY = r"""(?:[^\s"'&#;]|[#;'](?![\w.-]++=)(?=[^\s"',)\]]))++"""
_VALUE_IN_LIST = _QUOTED + r"""[^;="'\n]++(?=;)|[^\s"';]++"""
_VALUE_AMONG_WORDS = _QUOTED + r"""(?:[^\s"';,)]|[;,](?![\w .-]{1,40}=)(?=[^\s"'])|\)(?=\w))++"""

_MOST_SPELLINGS = 32
_LONGEST_TRIED = 4000


def mask_id(id: str, exempt: Exempt = ()) -> str:
    """Mask the credentials in an id, and nothing else."""
    if not ("@" in id or "=" in id) or not may_hold_secret(id):
        return id
    return edited(id, credentials(id, exempt))


@lru_cache(64)
def stored_spellings(id: str) -> tuple[str, ...]:
    """List the ids under which a store may hold this one, starting with the id itself.

    Each credential in it may have been masked, or left because it was exempt or not yet recognised. Its mask may
    also have stopped at a `/`, where an OpenLineage namespace was joined to a name.
    """
    if len(id) > _LONGEST_TRIED or mask_id(id) == id:
        return tuple({id: None, mask_id(id): None})
    choices = [
        [edit, None, *(Edit(edit.start, end) for end in range(edit.start, edit.end) if id[end] == "/")]
        for edit in credentials(id, ())
    ]
    spellings = (edited(id, filter(None, edits)) for edits in islice(product(*choices), _MOST_SPELLINGS))
    return tuple(dict.fromkeys([id, *spellings]))


def credentials(text: str, exempt: Exempt) -> Iterator[Edit]:
    if "@" in text:
        yield from url_passwords(text)
        yield from (Edit(*login.span(1)) for pattern in _LOGINS for login in re.finditer(pattern, text))
    if "=" in text:
        yield from _in_settings(text, exempt)
        yield from (Edit(*key.span(1)) for key in re.finditer(_KEY_IN_QUERY, text))


def _in_settings(text: str, exempt: Exempt) -> Iterator[Edit]:
    """Find secrets in `?name=value&` (URLs), `;name=value;` (ODBC and JDBC) and `name=value ` (libpq)."""
    position = 0
    while setting := re.compile(_SETTING).search(text, position):
        name, position = setting[1], setting.end()
        if not may_hold_secret(setting[0]) or is_exempt(name, exempt) or is_masked_at(text, position):
            continue
        separator, words = text[setting.start() - 1 : setting.start()], words_of(name)
        if separator in ("?", "&", "#", ";"):
            syntax = _VALUE_IN_LIST if separator == ";" else _VALUE_IN_QUERY
            name = "token" if re.fullmatch(_SIGNATURE, words) else name
        elif re.search(_CONNECTION_PASSWORD, words):  # `token=a/day=1` may be a table's partition
            syntax = _VALUE_AMONG_WORDS
        else:
            continue
        if separator == ";" and words == "pwd":  # in a connection string, it is always a password
            name = "password"
        if is_secret(name, "?", ()) and (value := re.compile(syntax).match(text, position)):
            position = value.end()
            if is_secret(name, value[0], ()):
                yield Edit(*value.span())
