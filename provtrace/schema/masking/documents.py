"""Masks JSON as text, one token at a time. That needs little memory, and works on broken JSON too."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import reduce
from typing import Any

import msgspec

from provtrace.schema import lenient_json
from provtrace.schema.masking.commands import Command
from provtrace.schema.masking.credentials import mask_id
from provtrace.schema.masking.edits import Edit, edited
from provtrace.schema.masking.guesses import assigned_secret, database_login, mask_text
from provtrace.schema.masking.hints import may_hold_secret
from provtrace.schema.masking.names import MASK, Exempt, is_secret, is_secret_name

_TOKEN = r"""(?s)(?P<text>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?|[\[\]{}]|[^\s"\[\]{}:,]++"""
_SKIPPED_DEPTH = 8
_CONTAINER = reduce(
    lambda inner, _: rf"""[\[{{](?:[^"\[\]{{}}]++|"(?:[^"\\]++|\\.)*+"|{inner})*+[\]}}]""", range(4), "(?!)"
)
"""Matches a whole list or object that is nested up to four deep."""
_CUT_URL = rb"""("[^"\s]*://[^"\s/:@]*+:)(?!\d++(?:/|$))[^"\s@]++\s*$"""
_RAW = msgspec.json.Decoder(msgspec.Raw)
_MAX_ROUNDS = 4
_MAX_DEPTH = 100
_DEPTH_OF_TEXT = 10  # JSON inside a string is scanned again, so it counts as this many levels

NAMING_KEYS = {"input", "inputs", "output", "outputs", "setups", "describes", "activity", "agent"}
ID_KEYS = {
    "id",
    "uri",
    "service",
    "scenario",
    "parent",
    "wasderivedfrom",
    "wasattributedto",
    "actedonbehalfof",
}
_COLUMN_KEYS = {"fields", "columns", "columnlineage", "columnmetrics", "schema"}
_LABEL_KEYS = {"name", "key", "parameterkey", "parametername", "variable", "header"}
_VALUE_KEYS = {"value", "values", "val", "parametervalue", "default"}


class _Place(Enum):
    """Where the scanner is in a message, which decides how strictly it masks."""

    MESSAGE = auto()
    NODE = auto()
    """An entity, activity or agent, or a list of them. Text here is an id."""
    COLUMNS = auto()
    """A table's schema. A key such as `session_token` names a column here, and its value is a description."""
    VALUE = auto()

    def within(self, key: str) -> "_Place":
        if (key in NAMING_KEYS and self is _Place.MESSAGE) or (key in ID_KEYS and self is _Place.NODE):
            return _Place.NODE
        return _Place.COLUMNS if key in _COLUMN_KEYS else _Place.VALUE


def mask(value: Any, exempt: Exempt = ()) -> Any:
    """Return any JSON value with its secrets masked, at every depth."""
    data = msgspec.json.encode(value)
    masked = _masked_bytes(data, _Place.VALUE, exempt)
    return value if masked == data else msgspec.json.decode(masked)


def mask_message(body: bytes, exempt: Exempt) -> bytes:
    """Mask a message's body. Its ids change only where they have a credential's syntax."""
    return _masked_bytes(body, _Place.MESSAGE, exempt)


def mask_rejected(body: bytes, exempt: Exempt) -> bytes:
    """Mask a rejected body, which may also be in UTF-16, or be cut off in the middle of a URL."""
    if 3 * body.count(0) > len(body):
        narrow = body.replace(b"\0", b"")
        return body if (masked := mask_message(narrow, exempt)) == narrow else masked
    body = mask_message(body, exempt)
    return body[:-500] + re.sub(_CUT_URL, rb"\1" + MASK.encode(), body[-500:])


def _masked_bytes(data: bytes, place: _Place, exempt: Exempt) -> bytes:
    if not may_hold_secret(data):
        return data
    text = data.decode(errors="surrogateescape")
    for _ in range(_MAX_ROUNDS):  # in garbled text, a mask may change how the rest is read
        before, text = text, _Scanner(text, exempt).masked(place, 0)
        text = text if _is_json(text) else mask_text(text, exempt)
        if text == before:
            break
    return text.encode(errors="surrogateescape")


class _Scanner:
    def __init__(self, text: str, exempt: Exempt) -> None:
        self._text, self._exempt = text, exempt
        self._position = 0
        self._tokens = self._scan()
        self._edits: list[Edit] = []

    def masked(self, place: _Place, depth: int) -> str:
        while self._container(place, depth) < len(self._text):  # a stray bracket does not end it
            pass
        return edited(self._text, self._edits)

    def _scan(self) -> Iterator[re.Match[str]]:
        search = re.compile(_TOKEN).search
        while token := search(self._text, self._position):
            self._position = token.end()
            yield token

    def _skip_if_harmless(self, start: int, depth: int) -> int | None:
        """Pass over a list or an object that has no hint of a secret, and return where it ends."""
        whole = re.compile(_CONTAINER).match(self._text, start) if depth < _SKIPPED_DEPTH else None
        if whole is None or may_hold_secret(whole[0]):
            return None
        self._position = whole.end()
        return self._position

    def _container(self, place: _Place, depth: int, is_item: bool = False) -> int:
        """Scan the members of a list or object, and return the position of its end."""
        key: str | None = None
        command, items = Command(self._exempt), 0
        label, labelled = "", None  # as in {"name": "PASSWORD", "value": "..."}, in either order
        end = len(self._text)
        for token in self._tokens:
            if token[0] in ("]", "}"):
                end = token.end()
                break
            if token["colon"]:
                key = _decoded(token["text"])
                self._replace(token, key, self._masked_text(key, _Place.NODE, depth))
                continue
            role = "" if key is None else key.lower().replace("_", "")
            inner = place if key is None else place.within(role)
            value, span = self._member(token, key, inner, depth, command)
            if key is None:
                items += 1
                role = {1: "name", 2: "value"}.get(items, "") if is_item and place == _Place.VALUE else ""
            elif value is not None or place != _Place.COLUMNS:
                self._mask_if_secret(key, span)
            if role in _LABEL_KEYS and value is not None and is_secret_name(value, self._exempt):
                label = value
            elif role in _VALUE_KEYS:
                labelled = span
            key = None
        if label and labelled and items in (0, 2) and re.fullmatch(r"[\w .-]++", label):
            self._mask_if_secret(label, labelled)
        return end

    def _member(
        self, token: re.Match[str], key: str | None, place: _Place, depth: int, command: Command
    ) -> tuple[str | None, tuple[int, int]]:
        """Scan one value. Return its text (None for a list or object) and its position."""
        if token[0] in ("[", "{") and depth < _MAX_DEPTH:
            is_item = key is None and depth > 0
            end = self._skip_if_harmless(token.start(), depth) or self._container(place, depth + 1, is_item)
            return None, (token.start(), end)
        value = masked = _decoded(token[0])
        if place != _Place.NODE:
            if key is None:
                secret = command.secret_in(value) or assigned_secret(value, self._exempt)
            else:
                secret = database_login(key, value)
            masked = edited(value, [secret]) if secret else value
        self._replace(token, value, self._masked_text(masked, place, depth) if token["text"] else masked)
        return value, token.span()

    def _masked_text(self, text: str, place: _Place, depth: int) -> str:
        if not may_hold_secret(text):
            return text
        is_id = place == _Place.NODE
        has_json = (
            text.lstrip().startswith("[") and _is_json(text) if is_id else re.search(r'(^|[\[{])\s*"', text)
        )
        if has_json and depth < _MAX_DEPTH:
            text = _Scanner(text, self._exempt).masked(place, depth + _DEPTH_OF_TEXT)
            if _is_json(text):
                return text
        return mask_id(text, self._exempt) if is_id else mask_text(text, self._exempt)

    def _mask_if_secret(self, name: str, span: tuple[int, int]) -> None:
        if is_secret_name(name, self._exempt):
            spelled = self._text[slice(*span)]
            if is_secret(name, _decoded(spelled), self._exempt):
                self._edits.append(Edit(*span, f'"{MASK}"'))

    def _replace(self, token: re.Match[str], old: str, new: str) -> None:
        if new == old:
            return
        spelled = json.dumps(new, ensure_ascii=not _is_encodable(new))
        if token["text"]:
            is_cut = not token["text"].endswith('"')
            self._edits.append(Edit(*token.span("text"), spelled[:-1] if is_cut else spelled))
        else:
            self._edits.append(Edit(*token.span(), spelled if _is_json(old) else new))


def _decoded(token: str) -> str:
    """The content of a string token, even if its closing quote is missing. Other tokens are returned as they are."""
    if not token.startswith('"'):
        return token
    content = token[1:].removesuffix('"')
    if "\\" in content:
        with suppress(ValueError):
            return str(json.loads(f'"{content}"', strict=False))
    return content


def _is_encodable(text: str) -> bool:
    """Whether the text can be encoded again. An undecodable byte can be, but half of a surrogate pair cannot."""
    return re.search("[\ud800-\udc7f\udd00-\udfff]", text) is None


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        lenient_json.decode(text.removeprefix("\ufeff").encode(), _RAW)
        return True
    return False
