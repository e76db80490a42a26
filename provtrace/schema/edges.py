"""Edges point from what came later to what it rests on."""

from enum import StrEnum

from provtrace.schema.identity import Uid


class Label(StrEnum):
    GENERATED_BY = "wasGeneratedBy"  # entity -> step, all of whose inputs it derives from
    USED = "used"  # step -> entity
    RELIED_ON = "reliedOn"  # step, or paired output -> setup

    # An output that names its own sources derives from those alone, so walks must not enter its step.
    DERIVED_FROM = "wasDerivedFrom"  # entity -> entity
    PAIRED_BY = "wasPairedBy"  # entity -> step

    # Steps without inputs derive from their activity's input-only steps. Meeting at the activity
    # takes one edge a step, where joining them directly would take one a pair.
    DREW_ON = "drewOn"  # output-only step -> activity
    FED_BY = "wasFedBy"  # activity -> input-only step

    PART_OF = "wasPartOf"  # step -> activity
    CALLED_BY = "wasCalledBy"  # activity -> activity
    ASSOCIATED_WITH = "wasAssociatedWith"  # activity -> agent
    ATTRIBUTED_TO = "wasAttributedTo"  # entity -> agent
    ACTED_FOR = "actedOnBehalfOf"  # agent -> agent


Labels = tuple[Label, ...]
Edge = tuple[Uid, Label, Uid]

DERIVATION: Labels = (Label.GENERATED_BY, Label.USED, Label.DERIVED_FROM, Label.DREW_ON, Label.FED_BY)
DEPENDENCE: Labels = (*DERIVATION, Label.RELIED_ON)
