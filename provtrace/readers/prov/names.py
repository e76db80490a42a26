"""Turns the names in a file into IRIs. A name that is no absolute IRI means something only in its own file."""

import re
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote

from prov.constants import PROV, XSD
from prov.identifier import Namespace, QualifiedName
from prov.model import ProvException

from provtrace.schema.iris import encoded, local_name, local_root
from provtrace.schema.nodes import encode

Prefixes = Mapping[str, str]
"""The namespace of each prefix. The default one is that of the empty prefix."""

RDF = Namespace("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#")
JSON = RDF["JSON"]
"""The datatype of a value with parts, such as a list."""
UNBOUND = Namespace("name", "urn:provtrace:name:")
"""The namespace of an attribute or a type that its file gives none."""
BUILT_IN = {"prov": PROV.uri, "xsd": XSD.uri}

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_CLEARLY_IRI = re.compile(rf"{_SCHEME.pattern}//|file:/|(urn|mailto|tag|doi|ark|info|did):")
_HOST = re.compile(r"[^:]*:(//[^/]*/)?")
_PATH = re.compile(r"(?s).*[#/:]")
# In these, RDataTracker and rdtLite number the nodes of every run from 1.
_REUSED = ("http://rdatatracker.org/", "https://github.com/End-to-end-provenance/")


class Name(NamedTuple):
    prefix: str
    namespace: str
    """It may be relative, or empty if the file declares none."""
    local: str

    @property
    def written(self) -> str:
        return f"{self.prefix}:{self.local}" if self.prefix else self.local

    @property
    def iri(self) -> str:
        return self.namespace + self.local


def prov_name(local: str) -> Name:
    return Name("prov", PROV.uri, local)


def is_absolute(iri: str) -> bool:
    return bool(_SCHEME.match(iri))


def name_in(text: str, prefixes: Prefixes) -> Name:
    """Resolve a qualified name. Tools also write whole IRIs, and prefixes that they never declare."""
    prefix, local = text.split(":", 1) if ":" in text else ("", text)
    if namespace := BUILT_IN.get(prefix) or prefixes.get(prefix):
        return Name(prefix, XSD.uri if f"{namespace}#" == XSD.uri else namespace, local)
    return name_of(text, {}) if _CLEARLY_IRI.match(text) else Name("", "", text)


def name_of(iri: str, prefix_of: Mapping[str, str], is_term: bool = False) -> Name:
    """Split an IRI. With no prefix for it, a node's namespace is just its host, so that there are few of them."""
    path, host = _PATH.match(iri), _HOST.match(iri)
    if not (path and host):
        return Name("", "", iri)
    namespace = path[0] if is_term or path[0] in prefix_of else host[0]
    prefix = prefix_of.get(namespace) or f"ns{digest(namespace)[:6]}"
    return Name(prefix, namespace, iri.removeprefix(namespace))


def digest(content: object) -> str:
    return blake2b(encode(content).encode(), digest_size=8).hexdigest()


def as_term(name: Name) -> QualifiedName:
    """The name of an attribute, a type or a role, which means the same in every file."""
    if local := local_name(name.iri):
        return UNBOUND[encoded(local.removeprefix("#"))]
    if not is_absolute(name.namespace):
        return UNBOUND[encoded(name.written)]
    return _namespace(name.prefix, name.namespace)[encoded(name.local)]


def shown(iri: str) -> str:
    """The text of a term in the graph: its IRI or, if its file gave it none, the name as written."""
    return unquote(iri.removeprefix(UNBOUND.uri)) if iri.startswith(UNBOUND.uri) else iri


class Scope:
    """Names the nodes of one file."""

    def __init__(self, digest: str) -> None:
        self._own = Namespace(f"local{digest[:6]}", local_root(digest))
        self.is_used = False

    def node(self, name: Name) -> QualifiedName:
        is_reused = name.namespace.startswith(_REUSED)
        if is_absolute(name.namespace) and not is_reused:
            return _namespace(name.prefix, name.namespace)[encoded(name.local)]
        self.is_used = True
        return self._own[encoded(name.written if is_reused else name.iri)]


@lru_cache(1024)
def _namespace(prefix: str, iri: str) -> Namespace:
    """Even the default namespace gets a prefix, since an export joins documents that each may have their own."""
    try:
        return Namespace(prefix, encoded(iri))
    except ProvException:
        return Namespace("ns", encoded(iri))
