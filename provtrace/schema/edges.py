"""The labels of the graph's edges. An edge points back in time, from a result to what it depends on."""

from collections.abc import Collection
from enum import StrEnum

from provtrace.schema.identity import Uid


class Label(StrEnum):
    """SQLite stores a label as its place in this list, so new ones go at the end."""

    # PROV's relations
    USED = "used"  # activity -> entity
    GENERATED_BY = "wasGeneratedBy"  # entity -> activity
    DERIVED_FROM = "wasDerivedFrom"  # entity -> entity
    ASSOCIATED_WITH = "wasAssociatedWith"  # activity -> agent
    ATTRIBUTED_TO = "wasAttributedTo"  # entity -> agent
    ACTED_FOR = "actedOnBehalfOf"  # agent -> agent

    # Relations that PROV has no single word for
    RELIED_ON = "reliedOn"  # activity -> setup
    DONE_FOR = "wasDoneFor"  # activity -> an agent that its agent acted for
    CALLED_BY = "wasCalledBy"  # activity -> activity

    # Walks go through steps, since a long-lived activity's outputs do not all derive from all its inputs.
    PART_OF = "wasPartOf"  # step -> activity
    WRITTEN_BY = "wasWrittenBy"  # entity -> step, all of whose inputs it derives from
    READ = "read"  # step -> entity
    NEEDED = "needed"  # step, or paired output -> setup

    # A "paired" output lists its own sources and derives only from those, so walks must skip its step.
    MADE_FROM = "wasMadeFrom"  # entity -> entity
    PAIRED_BY = "wasPairedBy"  # entity -> step

    # An output-only step derives from all the input-only steps of its activity. Linking them through the
    # activity takes one edge for each step. Linking them directly would take one for each pair.
    DREW_ON = "drewOn"  # output-only step -> activity
    FED_BY = "wasFedBy"  # activity -> input-only step

    MENTIONS = "mentions"  # record -> a node that it describes, and that no other edge leads from to it

    ALSO_NAMED = "alsoNamed"  # entity -> entity that is the same data under another name


Labels = tuple[Label, ...]
Edge = tuple[Uid, Label, Uid]

DERIVATION: Labels = (Label.WRITTEN_BY, Label.READ, Label.MADE_FROM, Label.DREW_ON, Label.FED_BY)
"""The edges that data flows along."""
DEPENDENCE: Labels = (*DERIVATION, Label.NEEDED)
"""The same, and the edges to setups such as a compiled code."""
DESCRIBING: Labels = (Label.ATTRIBUTED_TO, Label.ACTED_FOR, Label.ALSO_NAMED)
"""The edges that can be stated without a step."""

MAX_PAIRS = 100
"""`wasDerivedFrom` spells out what the edges in `DERIVATION` imply, for people who query a graph database
themselves. It takes an edge for each pair of an output and an input, so a step with more pairs gets none."""


def derivations(outputs: Collection[Uid], inputs: Collection[Uid]) -> list[Edge]:
    if len(outputs) * len(inputs) > MAX_PAIRS:
        return []
    return [(output, Label.DERIVED_FROM, input) for output in outputs for input in inputs if output != input]
