"""Finds passwords on command lines, given as a list of words or as shell text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from provtrace.schema.masking.credentials import ORACLE_LOGIN
from provtrace.schema.masking.edits import Edit
from provtrace.schema.masking.names import Exempt, is_secret

_ALL = r"(?s)(.+)"
_AFTER_USER = r"(?s)(?!\d+:\d+$)[\w.@\\-]*+:(?!//)(.+)"
_USER_OPTIONS = ("-u", "--user", "--proxy-user")


class _Options(NamedTuple):
    """The options through which a program takes a password."""

    names: tuple[str, ...]
    secret: str = _ALL
    """A pattern whose first group is the secret part of the option's value."""
    may_stand_apart: bool = True
    """Whether the value may be the next word, as in `-p secret`, and not only joined, as in `-psecret`."""


_OF_ANY_PROGRAM = _Options(_USER_OPTIONS, _AFTER_USER)
_PROGRAMS = {
    r"mysql\w*|mariadb[\w-]*|7z[ar]?|(un)?rar": _Options(
        ("-p",), r"(?s)(?!\d+:\d+$)(.+)", may_stand_apart=False
    ),
    r"sshpass|login|mongo(sh|dump|restore|export|import|stat|top|files)?|cqlsh|cypher-shell|beeline"
    r"|rabbitmqadmin": _Options(("-p",)),
    r"(redis|valkey|keydb)-(cli|benchmark)": _Options(("-a", "AUTH")),
    r"aws": _Options(("aws_secret_access_key", "aws_session_token")),
    r"sqlcmd|bcp|[iot]sql|mosquitto_[ps]ub|ipmitool|(un)?zip": _Options(("-P",)),
    r"ldap(search|add|modify|delete|whoami|passwd)": _Options(("-w",)),
    r"openssl": _Options(("-k",)),
    r"curl": _Options((*_USER_OPTIONS, "-U"), _AFTER_USER),
    r"https?": _Options(("-a",), _AFTER_USER),
    r"smbclient|rpcclient": _Options(("-U", "--user"), r"(?s)[^%]*+%(.+)"),
    r"lftp": _Options(("-u",), r"(?s)[^,]*+,(.+)"),
    r"ssh|scp|sftp|rsync|docker|podman|sudo": _Options(()),  # their -p and -u mean something else
}
_ORACLE_PROGRAMS = r"sql(plus|ldr|cl)?|(exp|imp)(dp)?|rman|(?i:conn(ect)?)"

_WORD = r"""(?s)(?<!\\)\n|[;|&]|(?:[^\s;|&'"\\]++|\\\S|(?<=\S)\\ (?!-)|'[^']*+'|"(?:[^"\\]++|\\.)*+")++"""
_PRINTED_LIST = r"[\[(]'[^']*+'(?:, '[^']*+')++"
_QUOTED = r"""(?s)\\.|'([^']*+)'|"((?:[^"\\]++|\\.)*+)\""""


class Command:
    """Scans one command. Call `secret_in` with each of its words in order."""

    def __init__(self, exempt: Exempt) -> None:
        self._exempt = exempt
        self._options = _OF_ANY_PROGRAM
        self._oracle_login: str | None = None
        self._previous = ""

    def secret_in(self, word: str) -> Edit | None:
        """The part of this word to mask, given the words before it."""
        previous, self._previous = self._previous, word
        if secret := self._after(previous, word) or self._within(word):
            self._previous = ""
            return secret
        self._note_program(re.split(r"""[/\\"'`(]""", word[-40:])[-1].removesuffix(".exe"))
        return None

    def _after(self, option: str, word: str) -> Edit | None:
        if word.startswith("--"):
            return None
        if option in self._options.names and self._options.may_stand_apart:
            return _group(self._options.secret, word)
        if not option.startswith("-"):
            return None
        if option == "-b" and "-U" in self._options.names and "=" in word:  # curl's cookies
            return Edit(0, len(word))
        is_switch = re.match(r"--?(no|use|ask|with|without)-", option)
        if re.fullmatch(r"[\w.-]++", option) and not is_switch and is_secret(option, word, self._exempt):
            return Edit(0, len(word))
        return None

    def _within(self, word: str) -> Edit | None:
        for option in self._options.names if word.startswith("-") else ():
            if word.startswith(joined := f"{option}=" if option.startswith("--") else option):
                return _group(self._options.secret, word, len(joined))
        if self._oracle_login and (login := _group(self._oracle_login, word)):
            self._oracle_login = None
            return login
        return None

    def _note_program(self, name: str) -> None:
        if options := _options_of(name):
            self._options = options
        elif re.fullmatch(_ORACLE_PROGRAMS, name):
            self._oracle_login = f"(?i:userid=)?{ORACLE_LOGIN}" + ("(?:@|$)" if name == "sqlplus" else "@")


def secrets_in_script(text: str, exempt: Exempt, start: int = 0, end: int | None = None) -> Iterator[Edit]:
    """Find the passwords in shell text, including scripts quoted inside it."""
    command, end = Command(exempt), len(text) if end is None else end
    for word in re.compile(_WORD).finditer(text, start, end):
        if word[0] in ";|&\n":
            command = Command(exempt)
            continue
        quoted = re.compile(_QUOTED).fullmatch(text, *word.span())
        first, last = quoted.span(quoted.lastindex or 0) if quoted else word.span()
        if secret := command.secret_in(text[first:last]):
            yield Edit(first + secret.start, first + secret.end)
        elif "'" in word[0] or '"' in word[0]:  # it may hold a script of its own, as in `sh -c '...'`
            for inner in re.compile(_QUOTED).finditer(text, *word.span()):
                if inner.lastindex:
                    yield from secrets_in_script(text, exempt, *inner.span(inner.lastindex))


def secrets_in_lists(text: str, exempt: Exempt) -> Iterator[Edit]:
    """Find the passwords in commands that Python printed as lists, as in `['mysql', '-p...']`."""
    for printed in re.finditer(_PRINTED_LIST, text):
        command = Command(exempt)
        for word in re.compile(r"'([^']*+)'").finditer(text, *printed.span()):
            if secret := command.secret_in(word[1]):
                yield Edit(word.start(1) + secret.start, word.start(1) + secret.end)


@lru_cache(1024)
def _options_of(program: str) -> _Options | None:
    return next((options for names, options in _PROGRAMS.items() if re.fullmatch(names, program)), None)


def _group(pattern: str, word: str, start: int = 0) -> Edit | None:
    match = re.compile(pattern).match(word, start)
    return Edit(*match.span(1)) if match else None
