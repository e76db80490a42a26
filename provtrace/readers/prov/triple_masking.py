"""Masks triples. What marks a value as a secret may be in another triple: a label, or the list that it is in."""

import re
from collections import defaultdict

from provtrace.readers.prov.terms import REST, Lists, Literal, Term, Triple, is_blank
from provtrace.schema.masking import Exempt, mask, mask_id
from provtrace.schema.masking.names import is_secret_name
from provtrace.writers.prov import OURS

_LABEL = re.compile(r"[#/:](label|name|key|pairKey)$")
_VALUE = re.compile(r"[#/:]value$")


def masked_triples(triples: list[Triple], exempt: Exempt) -> list[Triple]:
    labels = {
        subject: value.value
        for subject, predicate, value, _ in triples
        if isinstance(value, Literal) and _LABEL.search(predicate) and is_secret_name(value.value, exempt)
    }
    within, in_lists = _within_secrets(triples, exempt), _masked_lists(triples, exempt)

    def masked(triple: Triple) -> Triple:
        subject, predicate, value, _ = triple
        if isinstance(value, Triple):
            return triple._replace(object=masked(value))
        if not isinstance(value, Literal):
            return triple
        if predicate == OURS["id"].uri:
            text = mask_id(value.value, exempt)
        else:
            name = within.get(subject) or (_VALUE.search(predicate) and labels.get(subject)) or predicate
            (text,) = mask({name: in_lists.get(triple, value.value)}, exempt).values()
        return triple if text == value.value else triple._replace(object=Literal(text, None, value.language))

    return [masked(triple).renamed(lambda iri: mask_id(iri, exempt)) for triple in triples]


def _within_secrets(triples: list[Triple], exempt: Exempt) -> dict[Term, str]:
    """The blank nodes that are part of the value of a property such as `password`, each with that property."""
    parts, pending = defaultdict(list), []
    for subject, predicate, value, _ in triples:
        if is_blank(value):
            parts[subject].append(value)
            if is_secret_name(predicate, exempt):
                pending.append((value, predicate))
    within: dict[Term, str] = {}
    for node, name in pending:
        if node not in within:
            within[node] = name
            pending += ((part, name) for part in parts[str(node)])
    return within


def _masked_lists(triples: list[Triple], exempt: Exempt) -> dict[Triple, str]:
    """Mask each list as a whole, since it may be a command line."""
    lists, masked = Lists(triples), dict[Triple, str]()
    for head in {value for _, predicate, value, _ in triples if predicate != REST and value in lists}:
        texts = {cell: cell.object.value for cell in lists.cells(head) if isinstance(cell.object, Literal)}
        masked.update(zip(texts, mask([*texts.values()], exempt), strict=True))
    return masked
