"""The ids of imported PROV: IRIs, some of which stand for a name that means something only in its own file."""

import re
from urllib.parse import quote

SERVICE = "prov"
"""The service of imported activities. It is no program, so it never stands in for their agent."""

_LOCAL = re.compile("local://[0-9a-f]*/")
# What no qualified name can hold: all but XML's name characters and the punctuation that PROV-N allows.
_UNWRITABLE = re.compile(
    r"%(?![0-9A-Fa-f]{2})|^[\xb7\u0300-\u036f\u203f\u2040]"
    r"|[^!#-;=?-\[\]_a-z~\xb7\xc0-\xd6\xd8-\xf6\xf8-\u037d\u037f-\u1fff\u200c\u200d\u203f\u2040"
    r"\u2070-\u218f\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\U00010000-\U000effff]"
)


def encoded(name: str) -> str:
    """Percent-encode what some syntax of PROV could not write, such as a space."""
    return _UNWRITABLE.sub(lambda found: quote(found[0], errors="replace"), name)


def local_root(scope: str) -> str:
    """How the ids of one file's own names start. `scope` is a digest of what the file says."""
    return f"local://{scope}/"


def local_name(iri: str) -> str | None:
    """The name as its file has it, if it is local to one."""
    return iri[root.end() :] if (root := _LOCAL.match(iri)) else None
