"""Lists what a PROV-N file states.

The `prov` library's parser gives up on the whole file at a stray character, and drops every record with an
undeclared prefix. This one takes a statement at a time.
"""

import re
from collections.abc import Iterator
from typing import Any

from prov.constants import PROV_BASE_CLS

from provtrace.readers.prov.names import Name, Prefixes, name_in, name_of, prov_name
from provtrace.readers.prov.stated import CLASSES, ELEMENTS, Found, Stated, Text, arguments_of, unreadable
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source
from provtrace.schema.values import from_text

_STRING = r'"""(?:\\.|"(?!"")|[^"\\])*+"""|"(?:\\.|[^"\\\r\n])*+"'
_COMMENT = r"(?<![^\s,()\[\]>])(?://[^\r\n]*+|/\*.*?\*/)"
_OPENING = r"[\w:]++[ \t]*+\("
_PART = re.compile(
    rf"""(?sx) [\s;]++ | {_COMMENT} | \#[^\r\n]*+
    | (?: prefix \s++ (?P<prefix>[^\s<:]++) :? | default ) \s*+ <(?P<namespace>[^>\r\n]*+)>
    | bundle \s++ (?P<bundle>[^\s(]++) (?!\()
    | (?P<mark> startDocument | document | endDocument | endBundle ) \b
    | (?P<keyword>[\w:]++) \s*+ \( (?P<body> (?:
        {_STRING} | {_COMMENT} | \\. | \([^()]*+\) | (?! [\r\n][ \t]*+ {_OPENING} ) [^"()\\]
      )*+ ) \)
    | (?P<stray> /\*.* | .+? (?= [\r\n] | \s {_OPENING} | \s end[DB] | \Z ) )"""
)
_STRING_OR_COMMENT = re.compile(rf"(?s)({_STRING})|{_COMMENT}")
_BODY = re.compile(rf'(?s)((?:{_STRING}|\\.|[^\["])*+)(?:\[(.*)\]\s*+)?')
_ARGUMENT = re.compile(rf'(?s)((?:{_STRING}|<[^>]*+>|\\.|[^,;"])*+)([,;]|\Z)')
_ATTRIBUTE = re.compile(
    rf"""(?sx) (?P<key> (?: \\. | [^=,"\\] )++ ) = \s*+
    (?: (?P<text>{_STRING}) (?: @(?P<language>[\w-]++) | \s*+ %% \s*+ (?P<datatype>[^\s,]++) )?
      | '(?P<name> (?: \\. | [^'\\] )++ )' | (?P<bare>[^,"'=]++) )
    \s*+ (?: , \s*+ | \Z )"""
)
# A time, or two arguments without a comma.
_NO_NAME = re.compile(r"\d{4}-\d\d-\d\dT|.*\s([A-Za-z][\w-]*:|-$)")
_ESCAPE = re.compile(r"""\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|[tbnrf"'\\])""")
_ESCAPE_IN_NAME = re.compile(r"\\([='(),:;\[\].-])")
_LINE_END = re.compile(r"\r\n?|\n")


def stated_in(source: Source) -> Iterator[Found]:
    prefixes: dict[str, str] = {}
    outer, bundle, is_open, line = prefixes, None, False, 1
    for part in _PART.finditer(source.document.decode()):
        place = f"{source.name}:{line}"
        line += len(_LINE_END.findall(part[0]))
        if part["namespace"] is not None:
            prefixes[part["prefix"] or ""] = part["namespace"]
        elif part["bundle"]:
            prefixes, bundle = dict(outer), part["bundle"]
        elif part["mark"] == "endBundle":
            prefixes, bundle = outer, None
        elif part["mark"]:
            is_open = part["mark"] != "endDocument"
            if not is_open:  # another document may follow
                prefixes = outer = {}
                bundle = None
        elif part["stray"]:
            yield unreadable(place, "not a statement of PROV-N. Check its brackets and quotes")
        elif part["keyword"]:
            yield _statement(part, prefixes, bundle, place)
    if is_open:
        yield unreadable(f"{source.name}:{line}", "`endDocument` is missing, so the file may be cut short")


def _statement(part: re.Match[str], prefixes: Prefixes, bundle: str | None, place: str) -> Found:
    keyword = part["keyword"].removeprefix("prov:")
    if keyword not in CLASSES:
        if ":" in part["keyword"]:
            return LeftOut("statements of extensions to PROV-N", place)
        return unreadable(place, f"PROV-N has no statement `{keyword:.60}`")
    try:
        id, attributes = _parsed(
            keyword, _STRING_OR_COMMENT.sub(lambda it: it[1] or " ", part["body"]), prefixes
        )
        within = _name(bundle, prefixes) if bundle else None
    except ValueError as error:
        return unreadable(place, error)
    return Stated(CLASSES[keyword], id, attributes, prefixes, within, place)


def _parsed(keyword: str, body: str, prefixes: Prefixes) -> tuple[Name | None, list[tuple[Name, Any]]]:
    if not (halves := _BODY.fullmatch(body)):
        raise ValueError("its attributes must come last, in square brackets")
    fields = _ARGUMENT.findall(halves[1])
    words = [word.strip() for word, _ in fields]
    while words and not words[-1]:
        words.pop()
    has_id = PROV_BASE_CLS[CLASSES[keyword]] in ELEMENTS or fields[0][1] == ";"
    id, expected = words.pop(0) if has_id and words else "-", arguments_of(CLASSES[keyword])
    if len(words) > len(expected):
        raise ValueError(f"`{keyword}` has too many arguments")
    arguments = [
        (prov_name(argument), word.strip('"') if argument.lower().endswith("time") else _name(word, prefixes))
        for argument, word in zip(expected, words, strict=False)
    ]
    return _name(id, prefixes), [*arguments, *_attributes((halves[2] or "").strip(), prefixes)]


def _attributes(text: str, prefixes: Prefixes) -> Iterator[tuple[Name, Any]]:
    position = 0
    while position < len(text):
        if not ((pair := _ATTRIBUTE.match(text, position)) and (key := _name(pair["key"].strip(), prefixes))):
            raise ValueError('expected attributes such as [ex:a="text", ex:b=1]')
        position = pair.end()
        if pair["text"]:
            datatype = _name(pair["datatype"], prefixes) if pair["datatype"] else None
            yield key, Text(_string(pair["text"]), datatype, pair["language"])
        else:
            yield key, _name(pair["name"], prefixes) if pair["name"] else _bare(pair["bare"].strip())


def _bare(word: str) -> Any:
    return int(word) if re.fullmatch("-?[0-9]+", word) else from_text(word)


def _name(word: str, prefixes: Prefixes) -> Name | None:
    if word in ("", "-"):
        return None
    if word[0] + word[-1] == "<>":
        return name_of(word[1:-1], {})
    if word[0] + word[-1] in ('""', "''"):
        word = word[1:-1]
    elif _NO_NAME.match(word):
        raise ValueError(f"expected a name, and found {word!r:.60}")
    name = name_in(word, prefixes) if re.search(r"(?<!\\):", word) else Name("", prefixes.get("", ""), word)
    return name._replace(local=_ESCAPE_IN_NAME.sub(r"\1", name.local))


def _string(quoted: str) -> str:
    text = quoted[3:-3] if quoted.startswith('"""') else quoted[1:-1]
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text)
