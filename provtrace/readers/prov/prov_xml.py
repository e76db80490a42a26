"""Lists what a PROV-XML file states."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree  # type: ignore[import-untyped]
from prov.constants import PROV, XSI

from provtrace.errors import BadFile
from provtrace.readers.prov.names import Name, Prefixes, name_in, prov_name
from provtrace.readers.prov.stated import CLASSES, Found, Stated, Text
from provtrace.readers.reader import LeftOut
from provtrace.readers.source import Source

_ID, _REF, _TYPE = f"{{{PROV.uri}}}id", f"{{{PROV.uri}}}ref", f"{{{XSI.uri}}}type"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_TYPES = CLASSES | {"bundle": PROV["Bundle"]}
_ESCAPE = re.compile("_x([0-9A-F]{4}|000[0-9A-F]{5})_")


def stated_in(source: Source) -> Iterator[Found]:
    if b"<!ENTITY" in source.document:
        raise BadFile(f"{source.name} declares XML entities, which are not read. Write them out.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(source.document, parser)
    if (tag := etree.QName(root)).namespace != PROV.uri:
        raise BadFile(
            f"{source.name} is XML with the root <{tag.localname:.60}>. "
            f"PROV-XML has a <document> in the namespace {PROV.uri}."
        )
    return _container(root, None, source.name)


def _container(container: Any, bundle: Name | None, file: str) -> Iterator[Found]:
    for element in container.iterchildren("*"):
        place, prefixes, tag = f"{file}:{element.sourceline}", _prefixes(element), etree.QName(element)
        keyword = tag.localname if tag.namespace == PROV.uri else ""
        id = name_in(text, prefixes) if (text := element.get(_ID) or element.get("id")) else None
        if keyword == "bundleContent" or (keyword == "bundle" and any(each.get(_ID) for each in element)):
            yield from _container(element, id, file)
        elif type := _TYPES.get(keyword):
            attributes = [(_key(child), _value(child)) for child in element.iterchildren("*")]
            if subtype := element.get(_TYPE):
                attributes.append((prov_name("type"), name_in(subtype, prefixes)))
            yield Stated(type, id, attributes, prefixes, bundle, place)
            known = {_ID, "id", _REF, "ref", _TYPE, _LANGUAGE}
            if others := sum(key not in known for each in (element, *element) for key in each.attrib):
                yield LeftOut("XML attributes that are not PROV's", place, others)
        else:
            yield LeftOut("XML elements that are not PROV records", place)


def _prefixes(element: Any) -> Prefixes:
    """PROV's own namespace may be the default, but then only for the tags."""
    return {prefix or "": iri for prefix, iri in element.nsmap.items() if prefix or iri != PROV.uri}


def _key(element: Any) -> Name:
    tag = etree.QName(element)
    local = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), tag.localname)
    return (
        prov_name(local)
        if tag.namespace == PROV.uri
        else Name(element.prefix or "", tag.namespace or "", local)
    )


def _value(element: Any) -> Any:
    prefixes = _prefixes(element)
    for holder in (element, *element[:1]):  # ProvToolbox wraps a member in a second element
        if reference := holder.get(_REF) or holder.get("ref"):
            return name_in(reference, prefixes)
    if len(element):
        return _nested(element)
    text, datatype = element.text or "", name_in(named, prefixes) if (named := element.get(_TYPE)) else None
    if datatype and datatype.local in ("QName", "QUALIFIED_NAME"):
        return name_in(text.strip(), prefixes)
    return Text(text, datatype, element.get(_LANGUAGE))


def _nested(element: Any) -> Any:
    """A value with elements of its own, as JSON, in which secrets can be masked."""
    if not len(element):
        return dict(element.attrib) | {"text": element.text} if element.attrib else element.text
    parts = [
        element.text,
        *(part for child in element for part in ({_key(child).written: _nested(child)}, child.tail)),
    ]
    return [part for part in parts if part and str(part).strip()]
