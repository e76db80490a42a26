"""The labels of the graph's edges. An edge points back in time, from a result to what it depends on."""

from enum import StrEnum

from provtrace.schema.identity import Uid


class Label(StrEnum):
    GENERATED_BY = "wasGeneratedBy"  # entity -> step, all of whose inputs it derives from
    USED = "used"  # step -> entity
    RELIED_ON = "reliedOn"  # step, or paired output -> setup

    # A "paired" output lists its own sources and derives only from those, so walks must skip its step.
    DERIVED_FROM = "wasDerivedFrom"  # entity -> entity
    PAIRED_BY = "wasPairedBy"  # entity -> step

    # An output-only step derives from all the input-only steps of its activity. Linking them through the
    # activity takes one edge for each step. Linking them directly would take one for each pair.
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
"""The edges that data flows along."""
DEPENDENCE: Labels = (*DERIVATION, Label.RELIED_ON)
"""The same, and the edges to setups such as a compiled code."""
