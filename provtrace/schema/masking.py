"""Masks passwords and tokens before they leave the process."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

MASK = "***"

# A name counts by its end, so `token_count`, `max_tokens` and `password_file` are left alone.
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase)|secret|token|credentials?|authorization|cookie"
    r"|(api|access|account|secret|private|auth)[-_.]?key)$",
    re.IGNORECASE,
)
# These also name quantities, as in `high_pass=0.1`, so a number is left alone.
_DOUBTFUL_NAME = re.compile(r"(^|[-_.])(pass|pwd?|auth|sig|signature)$", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d{1,5}|\d*\.\d+)(e[-+]?\d+)?", re.IGNORECASE)

# name=value, "name": "value", Name: value and --name value
_NAME_IN_TEXT = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]++)(?:["']?[=:]\s*+|(?P<spaced>\s++)(?!--))""")
_VALUE_IN_TEXT = re.compile(r"""'[^']*'|"[^"]*"|(?:(?i:bearer|basic|token) )?[^\s'"&;]+""")
_SHAPES = re.compile(
    r"(?<=://)([^/@:\s]*+:)[^\s/]*(?=@)"  # a URL's password
    r"|(?<=://)[\w-]{20,}+(?=@)"  # a token as a URL's user
    r"|\b(Bearer )[\w.~+/=-]{8,}"
    r"|((?:^|\s)(?:-u|--user)[ =]?['\"]?[\w.@-]+:)(?!\d+\b)[^\s'\"]+"  # curl
    r"|(\b(?:mysql\w*|mariadb)\b[^|;&]{0,200}? -p|\bsshpass -p ?|\b(?:docker|podman) login\b[^|;&]{0,200}? -p )\S+"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|sk-|AKIA|eyJ)[\w.-]{16,}"
)


def mask_command(words: Sequence[str]) -> list[str]:
    masked = [mask(word) for word in words]
    for place in range(1, len(words)):
        option, word = words[place - 1], words[place]
        name, equals, value = word.partition("=")
        if option.startswith("-") and not word.startswith("--") and is_secret(option, word):
            masked[place] = MASK
        elif equals and re.fullmatch(r"[\w.-]+", name) and is_secret(name, value):
            masked[place] = f"{name}={MASK}"
        elif option in ("-u", "--user") and ":" in word and not word.replace(":", "").isdigit():
            masked[place] = f"{word.partition(':')[0]}:{MASK}"
    programs = {PurePath(word).name for word in words}
    for place, word in enumerate(words):  # where -p is a password
        if word.startswith("-p") and (programs & {"mysql", "mysqldump", "mariadb"} and word != "-p"):
            masked[place] = f"-p{MASK}"
        elif place and words[place - 1] == "-p" and programs & {"sshpass", "login"}:
            masked[place] = MASK
    return masked


def mask(value: Any) -> Any:
    """Any JSON value, with its secrets masked at every depth."""
    if isinstance(value, dict):
        return {key: MASK if is_secret(key, item) else mask(item) for key, item in value.items()}
    if isinstance(value, list):
        return mask_command(value) if all(isinstance(item, str) for item in value) else list(map(mask, value))
    return _mask_text(value) if isinstance(value, str) else value


def is_secret(name: str, value: object) -> bool:
    if value is None or isinstance(value, bool):
        return False
    return bool(
        _SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and not _NUMBER.fullmatch(str(value)))
    )


def secrets_in_environment() -> list[str]:
    """A shell has already put these in place of `$MY_TOKEN`, where no name gives them away."""
    named = (
        name for name in os.environ if _SECRET_NAME.search(name) or name.endswith(("_KEY", "_PASS", "_PWD"))
    )
    values = (value for name in named if len(value := os.environ[name]) >= 6 and not value.startswith("/"))
    return sorted(values, key=len, reverse=True)


def mask_known(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {key: mask_known(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_known(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value


def _mask_text(text: str) -> str:
    text = _SHAPES.sub(lambda match: "".join(filter(None, match.groups())) + MASK, text)
    kept, position = [], 0
    for match in _NAME_IN_TEXT.finditer(text):
        name = match["name"]
        is_named = (
            match.end() >= position and (not match["spaced"] or name.startswith("-")) and is_secret(name, "")
        )
        if is_named and (value := _VALUE_IN_TEXT.match(text, match.end())) and is_secret(name, value[0]):
            kept += [text[position : value.start()], MASK]
            position = value.end()
    return "".join(kept) + text[position:]
