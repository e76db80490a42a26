"""Escapes characters that a terminal would obey or hide, such as control codes and direction marks."""

import json
import re
from collections.abc import Callable

_BEYOND_PLAIN_ASCII = re.compile(r"[^\n -~]+")


def python_escape(character: str) -> str:
    return repr(character)[1:-1]


def json_escape(character: str) -> str:
    return json.dumps(character)[1:-1]


def code_point_escape(character: str) -> str:
    """The escape that Turtle and YAML's double-quoted strings use."""
    return f"\\u{ord(character):04X}" if character <= "\uffff" else f"\\U{ord(character):08X}"


def xml_escape(character: str) -> str:
    return f"&#{ord(character)};"


def escape_controls(text: str, escape: Callable[[str], str] = python_escape) -> str:
    """Escape every character that is not printable, apart from line feeds."""

    def escaped(run: re.Match[str]) -> str:
        return (
            run[0] if run[0].isprintable() else "".join(c if c.isprintable() else escape(c) for c in run[0])
        )

    return _BEYOND_PLAIN_ASCII.sub(escaped, text)
