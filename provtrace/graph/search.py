"""Reads the matches of a phrase, a page at a time.

Ranking every match would cost as much as there are. So the lists that hold them are read in stretches of a few
hundred, newest first, and each stretch is ranked on its own.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from provtrace.errors import UsageError
from provtrace.graph import runs
from provtrace.graph.chronology import Order, time_rank
from provtrace.graph.lists import NodeList, narrowest
from provtrace.graph.lookup import KINDS
from provtrace.graph.paging import Window, packed, page_of, unpacked
from provtrace.graph.phrase import Phrase
from provtrace.graph.relations import generators, step_activity
from provtrace.graph.selection import Criteria, Found
from provtrace.graph.view import Graph
from provtrace.schema.identity import Kind, Uid, is_uid
from provtrace.schema.nodes import Activity, Named, Step
from provtrace.schema.terms import Span
from provtrace.store import Index

SEARCHED = (Kind.SCENARIO, Kind.PLAN, Kind.AGENT, Kind.ENTITY, Kind.ACTIVITY)
"""In the order of those that match equally well."""

_STRETCH = 200
_STRETCHES_A_PAGE = 15
_NO_CURSOR = "`after` is not a cursor of this search. Pass the `cursor` of the page before."


class Place(NamedTuple):
    """Where a search goes on."""

    cursors: list[str | None]
    """Where the stretch starts in each list: "" at its front, and None past its end."""
    past: str = ""
    """The rank of the last match that was given from this stretch."""


class Search:
    def __init__(
        self, graph: Graph, text: str, kinds: Sequence[Kind], criteria: Criteria, order: Order
    ) -> None:
        self._graph, self._phrase, self._order = graph, Phrase(text), order
        self._criteria, self._found = criteria, Found(graph, criteria, with_inputs=True)
        self._parameter = next((each for each in criteria.conditions if each.group == "parameters"), None)
        self._kinds = [kind for kind in kinds if kind in KINDS or not criteria]
        # An old node with just that name must not wait behind all the newer ones that have its words.
        self._sources = [(kind, True) for kind in self._kinds if text and kind in KINDS]
        self._sources += [(kind, False) for kind in self._kinds if self._phrase.words or not text]
        self._lists: dict[tuple[Kind, bool], NodeList] = {}

    def page(self, size: int, after: str | None = None) -> tuple[list[Named], str | None]:
        """Some matches, and a cursor unless they are the last. It gives up early if few candidates match."""
        text = self._phrase.text
        if is_uid(text) and text[:3] in self._kinds and (named := self._graph.load([text], Named)):
            return [*named.values()], None
        place: Place = unpacked(after, Place, _NO_CURSOR) if after else Place([""] * len(self._sources))
        if len(place.cursors) != len(self._sources):
            raise UsageError(_NO_CURSOR)
        found: list[Named] = []
        for _ in range(max(_STRETCHES_A_PAGE, size // _STRETCH + 2)):
            matches, following = self._stretch(place)
            for rank in sorted(rank for rank in matches if rank > place.past):
                if len(found) == size:
                    return found, packed(place)
                found.append(matches[rank])
                place = place._replace(past=rank)
            if not any((place := following).cursors):
                return found, None
        return found, packed(place)

    def _stretch(self, place: Place) -> tuple[dict[str, Named], Place]:
        """Its matches by their ranks, and where the next starts."""
        matches, cursors = {}, list[str | None]()
        for (kind, is_exact), cursor in zip(self._sources, place.cursors, strict=True):
            if cursor is None:
                cursors.append(None)
                continue
            page = page_of(self._list(kind, is_exact), Window.of(_STRETCH, cursor, self._order))
            cursors.append(page.next_cursor)
            nodes = self._graph.load(self._reached(kind, page.places), Named)
            undated = [uid for uid, node in nodes.items() if isinstance(node, Activity) and not node.interval]
            for node in map(nodes.__getitem__, nodes.keys() - runs.placeholders(self._graph, undated)):
                if self._phrase.is_exact(node) == is_exact and (fit := self._phrase.fit(node)) is not None:
                    when = time_rank(node.listed_at(), self._order)
                    matches[f"{fit:d}{SEARCHED.index(kind)}{when}{node.id:.100}\0{node.uid}"] = node
        return matches, Place(cursors)

    def _list(self, kind: Kind, is_exact: bool) -> NodeList:
        if (kind, is_exact) not in self._lists:
            self._lists[kind, is_exact] = self._candidates(kind, is_exact)
        return self._lists[kind, is_exact]

    def _candidates(self, kind: Kind, is_exact: bool) -> NodeList:
        graph, phrase = self._graph, self._phrase
        if self._criteria and (kind == Kind.AGENT or not (phrase.text or self._parameter)):
            return self._found.listed(kind)
        choices = [phrase.exact_spans(kind)] if is_exact else phrase.choices(graph, kind)
        stating: list[Index] = [*self._parameter.spans(Kind.STEP)] if self._parameter else []
        if (indexes := narrowest(graph, [stating, *choices] if stating else choices)) is stating:
            return NodeList.within(graph, stating)
        if self._criteria:
            return self._found.filtering(kind, indexes)
        return NodeList.within(graph, indexes or [Span.of(kind)])

    def _reached(self, kind: Kind, listed: Collection[Uid]) -> Collection[Uid]:
        """A parameter is indexed by the steps that state it. Those lead to their activities, and on to the outputs."""
        if not (self._parameter and (steps := Kind.STEP.among(listed))):
            return listed
        graph, holds = self._graph, self._parameter.holds
        siblings = (~step_activity).of_each(graph, step_activity(graph, steps))
        loaded = graph.load({uid for own in siblings.values() if len(own) <= _STRETCH for uid in own}, Step)

        def is_its_turn(own: list[Uid]) -> bool:
            """An activity comes with just one of its steps. One with very many may come again."""
            stating = [uid for uid in own if uid in loaded and holds(loaded[uid].parameters)]
            return not stating or min(stating) in steps

        activities = {uid for uid, own in siblings.items() if is_its_turn(own)}
        return self._found.among(
            kind, activities if kind == Kind.ACTIVITY else (~generators)(graph, activities)
        )
