"""Masks a PROV document. Its records are stored as they are, so they miss the masking that messages get."""

import re
from collections.abc import Iterator
from typing import Any

from prov import constants as prov
from prov.identifier import Identifier, Namespace, QualifiedName
from prov.model import Literal, ProvDocument, ProvRecord

from provtrace.readers.prov.names import JSON
from provtrace.schema.masking import Exempt, mask, mask_id
from provtrace.schema.values import plain
from provtrace.writers.prov import OURS


def masked_document(document: ProvDocument, exempt: Exempt) -> ProvDocument:
    """Return the document with its secrets masked, or the very same object if it has none."""
    bundles = (document, *document.bundles)
    records = [(bundle, record) for bundle in bundles for record in bundle.get_records()]
    stated = [(bundle.identifier, record.identifier, record.attributes) for bundle, record in records]
    masked = [
        (_name(bundle.identifier, exempt), _name(record.identifier, exempt), [*_attributes(record, exempt)])
        for bundle, record in records
    ]
    if masked == stated:
        return document
    rebuilt = ProvDocument()
    holders = {name: rebuilt.bundle(name) if name else rebuilt for name in {name for name, _, _ in masked}}
    for (_, record), (bundle_name, name, attributes) in zip(records, masked, strict=True):
        holders[bundle_name].new_record(record.get_type(), name, attributes)
    return rebuilt


def _attributes(record: ProvRecord, exempt: Exempt) -> Iterator[tuple[QualifiedName, Any]]:
    attributes = record.attributes
    labels = [str(_content(value)) for key, value in attributes if key == prov.PROV_LABEL]
    for key, value in attributes:
        if isinstance(value, Identifier):
            yield _name(key, exempt), _name(value, exempt)
            continue
        content = _content(value)
        if key == OURS["id"]:
            masked = mask_id(content, exempt) if isinstance(content, str) else content
        else:
            name = labels[0] if labels and key == prov.PROV_VALUE else key.uri
            (masked,) = mask({name: content}, exempt).values()
        if isinstance(value, Literal) and value.datatype == JSON and masked != content:
            masked = Literal(masked, JSON)
        yield _name(key, exempt), value if masked == content else masked


def _content(value: object) -> Any:
    content = value.value if isinstance(value, Literal) else value
    return content if isinstance(content, str) else plain(content)


def _name(name: Any, exempt: Exempt) -> Any:
    """Mask an identifier. A credential may lie in its namespace, in its local part, or across both."""
    if name is None or (iri := mask_id(name.uri, exempt)) == name.uri:
        return name
    if not isinstance(name, QualifiedName):
        return Identifier(iri)
    namespace = re.sub(r"(?<!\w)\w++$", "", iri)
    return Namespace(name.namespace.prefix or "ns", namespace)[iri.removeprefix(namespace)]
