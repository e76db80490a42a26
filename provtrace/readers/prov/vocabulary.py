"""What classes and properties mean in PROV's terms: PROV-O's own, well-known extensions, and a file's."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from prov import constants as prov
from prov.identifier import QualifiedName

from provtrace.readers.prov.stated import RELATIONS
from provtrace.readers.prov.terms import Triple

QUALIFIED = {f"qualified{type.localpart}": type for type in RELATIONS.values()}
PARTS = {"entity", "activity", "agent", "influencer", "hadActivity", "hadPlan", "hadGeneration", "hadUsage"}
"""The properties that lead from a qualified relation to its arguments."""
TYPES: dict[str, QualifiedName] = {type.localpart: type for type in prov.PROV_BASE_CLS}
SUBJECT_KINDS = {
    **dict.fromkeys(["startedAtTime", "endedAtTime"], prov.PROV_ACTIVITY),
    **dict.fromkeys(["generatedAtTime", "invalidatedAtTime", "value"], prov.PROV_ENTITY),
}
"""The attributes that only one kind of node has."""

_OWN = {*RELATIONS, *QUALIFIED, *PARTS, *TYPES, *SUBJECT_KINDS, "atTime", "atLocation", "hadRole"}
_INVERSES = {
    "activityOfInfluence": "activity",
    "agentOfInfluence": "agent",
    "contributed": "wasAttributedTo",
    "ended": "wasEndedBy",
    "entityOfInfluence": "entity",
    "generalizationOf": "specializationOf",
    "generated": "wasGeneratedBy",
    "generatedAsDerivation": "hadGeneration",
    "hadDelegate": "actedOnBehalfOf",
    "hadDerivation": "wasDerivedFrom",
    "hadInfluence": "influencer",
    "hadRevision": "wasRevisionOf",
    "influenced": "wasInfluencedBy",
    "informed": "wasInformedBy",
    "invalidated": "wasInvalidatedBy",
    "locationOf": "atLocation",
    "qualifiedSourceOf": "qualifiedPrimarySource",
    "qualifiedUsingActivity": "qualifiedUsage",
    "quotedAs": "wasQuotedFrom",
    "revisedEntity": "qualifiedRevision",
    "started": "wasStartedBy",
    "wasActivityOfInfluence": "hadActivity",
    "wasAssociateFor": "wasAssociatedWith",
    "wasMemberOf": "hadMember",
    "wasPlanOf": "hadPlan",
    "wasPrimarySourceOf": "hadPrimarySource",
    "wasRoleIn": "hadRole",
    "wasUsedBy": "used",
    "wasUsedInDerivation": "hadUsage",
} | {f"{name}Of": name for name in QUALIFIED}
_EXTENSIONS = {
    prov.PROV.uri: {
        "Entity": "Dictionary EmptyDictionary",
        "entity": "generalEntity",
        "wasDerivedFrom": "derivedByInsertionFrom derivedByRemovalFrom",
    },
    "https://openprovenance.org/ns/provext#": {
        **{name: name for name in ("Specialization", "Membership", "Alternate")},
        **{name: name for name in ("qualifiedSpecialization", "qualifiedMembership", "qualifiedAlternate")},
        "entity": "generalEntity member alternate",
    },
    "http://purl.org/wf4ever/wfprov#": {
        "Entity": "Artifact",
        "Activity": "ProcessRun WorkflowRun",
        "SoftwareAgent": "WorkflowEngine",
        "used": "usedInput",
        "wasGeneratedBy": "wasOutputFrom",
        "wasAssociatedWith": "wasEnactedBy",
    },
    "http://purl.dataone.org/provone/2015/01/15/ontology#": {
        "Entity": "Data Document Visualization Program Workflow",
        "Activity": "Execution",
        "Agent": "User",
    },
    "http://purl.org/pav/": {
        "wasDerivedFrom": "derivedFrom importedFrom retrievedFrom",
        "wasRevisionOf": "previousVersion",
        "wasAttributedTo": "authoredBy contributedBy createdBy createdWith curatedBy importedBy retrievedBy",
    },
}
_RDFS, _OWL = "http://www.w3.org/2000/01/rdf-schema#", "http://www.w3.org/2002/07/owl#"
LABEL = f"{_RDFS}label"
_NARROWER = f"{_RDFS}subClassOf", f"{_RDFS}subPropertyOf"
_EQUAL = f"{_OWL}equivalentClass", f"{_OWL}equivalentProperty"
_INVERSE = f"{_OWL}inverseOf"
# People misspell PROV's namespace, or in JSON-LD leave its prefix undeclared.
_LOOSELY_PROV = re.compile(r"^(https?://(www\.)?w3\.org/ns/prov(-o)?[#/]?|prov:)")


class Meaning(NamedTuple):
    term: str
    """A class or property of PROV-O, without its namespace."""
    is_inverse: bool = False


_KNOWN = {
    **{prov.PROV.uri + term: Meaning(term) for term in _OWN},
    **{prov.PROV.uri + name: Meaning(term, True) for name, term in _INVERSES.items()},
    **{
        namespace + name: Meaning(term)
        for namespace, terms in _EXTENSIONS.items()
        for term, names in terms.items()
        for name in names.split()
    },
}


class Vocabulary:
    def __init__(self, triples: Iterable[Triple]) -> None:
        heirs: dict[str, list[tuple[str, bool]]] = defaultdict(list)
        for subject, predicate, other, _ in triples:
            if isinstance(other, str) and predicate in (*_NARROWER, *_EQUAL, _INVERSE):
                heirs[other].append((subject, predicate == _INVERSE))
                if predicate not in _NARROWER:
                    heirs[subject].append((other, predicate == _INVERSE))
        self._inherited: dict[str, set[Meaning]] = defaultdict(set)
        pending = [(iri, meaning) for iri in heirs if (meaning := _known(iri))]
        for iri, (term, is_inverse) in pending:
            for heir, turns in heirs.get(iri, ()):
                meaning = Meaning(term, is_inverse != turns)
                if not _known(heir) and meaning not in self._inherited[heir]:
                    self._inherited[heir].add(meaning)
                    pending.append((heir, meaning))

    def meanings(self, iri: str) -> list[Meaning]:
        """A known term has just its own, even in a file that includes the ontology."""
        return [known] if (known := _known(iri)) else sorted(self._inherited.get(iri, ()))


def _known(iri: str) -> Meaning | None:
    return _KNOWN.get(iri) or _KNOWN.get(_LOOSELY_PROV.sub(prov.PROV.uri, iri))
