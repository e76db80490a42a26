"""Splits text into the words by which `search` finds a node. Letter case and accents are ignored."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import unquote

from provtrace.schema.identity import Kind
from provtrace.schema.iris import local_name
from provtrace.schema.terms import term

SHORTEST_START = 3
"""Fewer letters than this start too many words to look them all up."""

_LONGEST = 32
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, in which each sign counts as a word
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_INNER_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")
_STROKED = str.maketrans("łŁøØđĐħĦ\u0131", "lLoOdDhHi")  # Unicode does not take these apart
_DIGEST = re.compile("[0-9a-f]{8,}")


def words_in(text: str) -> list[str]:
    """Its runs of letters and digits, in order."""
    return [word.casefold()[:_LONGEST] for word in _split(text)]


def searchable_words(text: str) -> set[str]:
    """Its words, and their ends from where a number or a capital starts: `SRR6357070` also gives `6357070`."""
    found = set()
    for word in _split(text):
        if word.isdigit():
            found.add(word[:_LONGEST])
        else:
            found.update(_with_ends(word))
    return found


def word_term(kind: Kind, word: str) -> str:
    return f"{kind}~={word}" if word.isascii() else term(kind, "~", word)


def as_typed(id: str) -> str:
    """An id or a URI as someone would type it: a file's path without its version, and with no percent signs."""
    if id.startswith("file:"):
        return unquote(id[5:].partition("?")[0].removeprefix("//"))
    return unquote(local_name(id) or id) if "://" in id else id


def _split(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    letters = unicodedata.normalize("NFKD", text).translate(_STROKED)
    return _WORD.findall("".join(each for each in letters if not unicodedata.category(each).startswith("M")))


@lru_cache(4096)
def _with_ends(word: str) -> tuple[str, ...]:
    is_random = len(word) > _LONGEST or _DIGEST.fullmatch(word)
    ends = () if is_random else (word[found.start() :] for found in _INNER_START.finditer(word))
    return word.casefold()[:_LONGEST], *(end.casefold() for end in ends if len(end) >= SHORTEST_START)
