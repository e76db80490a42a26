"""Finds secrets in free text: after a telling name, in a well-known format, on a command line, or in a credential."""

import re
from collections.abc import Iterator

from provtrace.schema.access import TOKEN_PREFIX
from provtrace.schema.masking.commands import secrets_in_lists, secrets_in_script
from provtrace.schema.masking.credentials import ORACLE_LOGIN, USER_AND_PASSWORD, credentials
from provtrace.schema.masking.edits import Edit, edited, is_masked_at
from provtrace.schema.masking.names import Exempt, is_secret, is_secret_name, words_of
from provtrace.schema.masking.urls import HOST_AND_PORT

# A prefix alone does not make a token: `hf_trades_by_minute` is a table, and `sk-learn` a library.
_RANDOM = r"(?:[A-Za-z0-9]{30,}+|(?=[A-Za-z]*+\d)[A-Za-z0-9]{20,}+)"
# As in `owner/model@main`.
_REVISION = (
    r"(?i:main|master|head|trunk|latest|stable|release|nightly|dev|develop|v\d|[bf][fp]\d|[\da-f]{7,})\d*\b"
)
_SHAPES = (
    rf"(?<![\w-])((?:{TOKEN_PREFIX}|hf_|sk-|npm_|[sr]k_(?:live|test)_){_RANDOM}(?![\w-])"
    r"|gh[pousr]_[A-Za-z0-9]{16,}+"
    r"|(?:github_pat_|glpat-|xox[abprs]-|sk-(?:proj|ant|svcacct)-|AIza)[\w-]{16,}+"
    r"|AKIA[A-Z0-9]{16}\b|eyJ[\w-]{8,}+\.[\w.-]{4,}+)",
    r"\bBearer (?![a-z]++\b(?![.~+/=-]\w))([\w.~+/=-]{8,}+)",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[^-]++|-(?!----))++)",
    r"(?i)\b(?:identified by|(?:with|encrypted|login) password) (?!password\b|\*\*\*)('[^']*+'|\"[^\"]*+\")",
    r"\bIDENTIFIED BY (\w++)",
    r"\blogin \S++\s++password (\S++)",  # .netrc
    rf"""(?<![^\s"'=]){USER_AND_PASSWORD}@{HOST_AND_PORT}""",  # a URL without its scheme
    rf"""(?<![^\s"'=])\w++/([\w$#!%^+]{{2,}}+)@(?!{_REVISION})[A-Za-z]\w++(?![^\s"'])""",  # user/password@database
)

# name=value, Name: value, "name": "value", 'name' => 'value' and <name>value. Not a path's /name=value/.
_NAME = r"""(?<![\w./-])(?P<name>[\w.-]++)(?:\\*+["']\]?)?[ \t]*+(?:=>|=(?!=)|:(?![:/])|(?P<tag>>))[ \t]*+"""
_QUOTED = r"""'(?![,:}\]]\s*')[^']*+'|"(?![,:}\]]\s*["\]}]|[}\]]*$)(?:[^"\\]++|\\.)*+"|\\+"[^"]*+\""""
_VALUE = (
    _QUOTED
    + r"""|(?:(?i:bearer|basic|token) )?(?![\[{])(?:[^\s'"&;,)\]}\\]|[,)\]}\\](?![\w.-]{1,40}=)(?=[^\s'",)\]}\\]))++"""
)
_COOKIE = r"""[^\s'";,=]++(?:="[^\s"]*+"|=[^\s'";]*+)?"""
_HEADER_VALUE = (
    _QUOTED + rf"|(?![\[{{])(?:[A-Za-z][\w-]*+ (?![-/]|\w+://))?{_COOKIE}(?:[;,]? ?(?=[\w.-]++=){_COOKIE})*+"
)
_ELEMENT_TEXT = r"[^<>]++(?=</)"
_PLACEHOLDER = r"\$\{?[A-Z_][A-Z0-9_]*\}?|\$[({].*|\?|%s|:\w+|[\w.]+[(\[].*"
_ASSIGNMENT = r"(?s)([\w.-]++)=(?!.*[\s;&,][\w.-]++=|\*\*\*)(.+)"
_DATABASE_NAME = (
    r"(^|_)(dsn|db|database|conn|connect|connection|connection_string|userid|logon|oracle)(_ur[il])?$"
)


def mask_text(text: str, exempt: Exempt) -> str:
    shapes = (Edit(*match.span(1)) for pattern in _SHAPES for match in re.finditer(pattern, text))
    # Credentials go first, because their syntax shows most exactly where a secret ends.
    text = edited(text, [*credentials(text, exempt), *shapes])
    text = edited(text, _named_values(text, exempt))
    return edited(text, [*secrets_in_script(text, exempt), *secrets_in_lists(text, exempt)])


def assigned_secret(word: str, exempt: Exempt) -> Edit | None:
    """Find the secret in a list item `NAME=VALUE`. The value runs to the item's end, even if it has spaces."""
    match = re.fullmatch(_ASSIGNMENT, word) if "=" in word else None
    return Edit(*match.span(2)) if match and _is_literal_secret(match[1], match[2], exempt) else None


def database_login(name: str, text: str, position: int = 0) -> Edit | None:
    """Find the password in `user/password@database`.

    That looks like `owner/repository@tag`, so it counts only under a name that means a database.
    """
    login = re.compile(f"""["']?{ORACLE_LOGIN}@""").match(text, position)
    return Edit(*login.span(1)) if login and re.search(_DATABASE_NAME, words_of(name)) else None


def _named_values(text: str, exempt: Exempt) -> Iterator[Edit]:
    position = 0
    while named := re.compile(_NAME).search(text, position):
        name, position = named["name"], named.end()
        if login := database_login(name, text, position):
            yield login
        if not is_secret_name(name, exempt) or is_masked_at(text, position):
            continue
        is_header = ":" in named[0] and re.search(r"(?i)(cookie|authorization)$", name)
        syntax = _ELEMENT_TEXT if named["tag"] else _HEADER_VALUE if is_header else _VALUE
        if value := re.compile(syntax).match(text, position):
            position = value.end()
            if _is_literal_secret(name, value[0], exempt):
                yield Edit(*value.span())


def _is_literal_secret(name: str, value: str, exempt: Exempt) -> bool:
    """Whether the value is a secret itself, and not a reference such as `$TOKEN` or `b.session_token`."""
    is_reference = value.endswith(f".{name.rpartition('.')[2]}") or re.fullmatch(_PLACEHOLDER, value)
    return not is_reference and is_secret(name, value.strip("\\\"'"), exempt)
