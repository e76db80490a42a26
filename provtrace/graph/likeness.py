"""Finds what a mistyped id or path may have meant."""

from collections.abc import Collection
from difflib import SequenceMatcher

from provtrace.graph.chronology import by_time
from provtrace.graph.lists import rough_length
from provtrace.graph.phrase import Phrase
from provtrace.graph.search import Search
from provtrace.graph.selection import Criteria
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import Named
from provtrace.schema.words import SHORTEST_START, as_typed, words_in

_WORDS = 4
_CANDIDATES = 50
_LETTERS = 100
_LEAST_LIKENESS = 0.7


def meant_by(graph: Graph, text: str, kinds: Collection[Kind], most: int) -> list[Named]:
    """What a search finds or, failing that, what has one of its rarest words and is spelled much like it."""
    if not (phrase := Phrase(text)).words:
        return []
    if found := Search(graph, text, [*kinds], Criteria(), "newest").page(most)[0]:
        return found
    starts = {part for word in phrase.words[-_WORDS:] for part in (word, *_likely_starts(word))}
    candidates = set()
    for kind in kinds:
        choices = [choice for start in sorted(starts) for choice in Phrase(start).choices(graph, kind)]
        sized = sorted((size, n) for n, choice in enumerate(choices) if (size := rough_length(graph, choice)))
        candidates |= {hit.uid for _, n in sized[:_WORDS] for hit in graph.hits(choices[n], _CANDIDATES)}
    nodes = by_time(graph.load(candidates, Named).values())

    def names(node: Named) -> list[str]:
        return node.names() + ([] if phrase.words[1:] else words_in(" ".join(node.names()))[-_WORDS:])

    likeness = {node.uid: max(_likeness(as_typed(text), name) for name in names(node)) for node in nodes}
    alike = (node for node in nodes if likeness[node.uid] >= _LEAST_LIKENESS)
    return sorted(alike, key=lambda node: -likeness[node.uid])[:most]


def _likely_starts(word: str) -> list[str]:
    """Its first letters, also with any two neighbours swapped."""
    swapped = (
        word[:n] + word[n : n + 2][::-1] + word[n + 2 :] for n in range(SHORTEST_START) if word.isalpha()
    )
    return [each[:SHORTEST_START] for each in (word, *swapped)]


def _likeness(typed: str, name: str) -> float:
    """A path is compared by as many of its last parts as both have."""
    ours, theirs = typed.casefold().split("/"), name.casefold().split("/")
    parts = min(len(ours), len(theirs))
    ends = ("/".join(each[-parts:])[-_LETTERS:] for each in (ours, theirs))
    return SequenceMatcher(None, next(ends), next(ends)).ratio()
