"""What someone has typed into a search: which nodes it matches, how well, and where they are indexed."""

import re
from enum import IntEnum

from provtrace.graph.moves import moves_in, spans_at
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind
from provtrace.schema.masking import mask_id, stored_spellings
from provtrace.schema.nodes import Described, Entity, Named
from provtrace.schema.terms import Span, content_term
from provtrace.schema.words import SHORTEST_START, as_typed, searchable_words, word_term, words_in
from provtrace.store import Index

_MOST_WORDS_LOOKED_UP = 6


class Fit(IntEnum):
    """How well a node matches, from best to worst."""

    EXACT = 0
    ENDS_A_NAME = 1
    IN_A_NAME = 2
    STARTS_WORDS_OF_A_NAME = 3
    IN_DETAILS = 4
    STARTS_WORDS = 5


class Phrase:
    """A node matches if each word of the phrase starts one of its own.

    A short number must be a whole word, so that `cfg-3` does not find `cfg-30`. So must a short word, unless a
    longer one narrows the search.
    """

    def __init__(self, text: str) -> None:
        self.text, self._spellings = text, stored_spellings(text)
        self.words = words_in(as_typed(mask_id(text)))
        self._long = {word for word in self.words if len(word) >= SHORTEST_START}
        self._whole = {word for word in {*self.words} - self._long if word.isdigit() or not self._long}
        self._folded = text.casefold()
        self._names = {*self._spellings, self._folded}
        is_digest = re.fullmatch(r"(sha256:)?[0-9a-f]{64}", text.lower())
        self._checksum = f"sha256:{text[-64:].lower()}" if is_digest else None

    def exact_spans(self, kind: Kind) -> list[Index]:
        """The lists of the nodes that have it as their id, name, file name or checksum."""
        spans: list[Index] = [Span.of(kind, key, each) for key in ("id", "name") for each in self._names]
        if kind == Kind.ENTITY:
            spans.append(Span.of(kind, "last", self._folded))
            terms = [content_term(self._checksum, made) for made in (True, False) if self._checksum]
            spans += (Span(term, term) for term in terms)
        return spans

    def is_exact(self, node: Named) -> bool:
        """Whether it is in `exact_spans`."""
        if not (self.text and isinstance(node, Described)):
            return False
        if isinstance(node, Entity) and (node.content == self._checksum or node.file_name == self._folded):
            return True
        return not self._names.isdisjoint([node.id, node.value("name")])

    def choices(self, graph: Graph, kind: Kind) -> list[list[Index]]:
        """For some of its words, the lists that hold every match."""
        by_promise = sorted(self._long | self._whole, key=lambda word: (word.isalpha(), -len(word), word))
        return [self._spans(graph, kind, word) for word in by_promise[:_MOST_WORDS_LOOKED_UP]]

    def fit(self, node: Named) -> Fit | None:
        """None if it does not match."""
        if not self.text or self.is_exact(node):
            return Fit.EXACT
        if not (self.words and self._starts(own := node.words())):
            return None
        typed = f" {' '.join(self.words)} "
        names = [f" {' '.join(words_in(name))} " for name in node.names()]
        if typed in names:
            return Fit.EXACT
        if any(typed in name for name in names):
            ends = self.words[1:] and any(name.endswith(typed) for name in names)
            return Fit.ENDS_A_NAME if ends else Fit.IN_A_NAME
        if self._starts(searchable_words(" ".join(node.names()))):
            return Fit.STARTS_WORDS_OF_A_NAME
        return Fit.IN_DETAILS if own.issuperset(self.words) else Fit.STARTS_WORDS

    def _starts(self, own: set[str]) -> bool:
        return all(self._has(own, word) for word in self.words)

    def _has(self, own: set[str], word: str) -> bool:
        return word in own or (word not in self._whole and any(each.startswith(word) for each in own))

    def _spans(self, graph: Graph, kind: Kind, word: str) -> list[Index]:
        """The whole word has a list of its own, since that is in order and may be very long."""
        spans: list[Index] = [Span(whole := word_term(kind, word), whole)]
        if word in self._long:
            longer = Span.starting(kind, "~", word)
            spans.append(longer._replace(low=f"{longer.low}0"))
        for move in moves_in(graph) if kind == Kind.ENTITY else ():  # the index has where files used to be
            if self._has(searchable_words(as_typed(move.new)), word):
                spans += spans_at(graph, move.new, is_prefix=True)
        return spans
