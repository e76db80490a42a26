"""The library as GraphQL and the explorer have it, with the summaries that only pages need."""

import io
from typing import Unpack, cast

from provtrace.graph.lists import COUNTED
from provtrace.library.asking import Questions
from provtrace.library.curating import Curation
from provtrace.library.operations import exporting
from provtrace.library.options import Moment, Where
from provtrace.library.sighting import Ref
from provtrace.questions import (
    context,
    overview,
    portrait,
    recalls,
    rejected,
    run_history,
    scenario,
    search,
    versions,
)
from provtrace.questions.answers import Activity, Entity, Node
from provtrace.questions.context import Context
from provtrace.questions.extent import Extent
from provtrace.questions.overview import Overview
from provtrace.questions.paged import Nodes
from provtrace.questions.portrait import Drawn, View
from provtrace.questions.recalls import Standing
from provtrace.questions.rejected import RejectedPage
from provtrace.questions.search import Matches
from provtrace.questions.versions import Versions
from provtrace.schema.identity import Kind

__all__ = ["COUNTED", "Views"]


class Views(Questions, Curation):
    def overview(self) -> Overview:
        return self._ask(overview.overview)

    def recent_result(self) -> Entity | None:
        return self._ask(overview.recent_result)

    def quick_search(
        self, text: str, kind: str | None, limit: int, after: str | None = None, **where: Unpack[Where]
    ) -> Matches:
        """Like `search`, but the page is left short if few candidates match."""
        return self._ask(search.search, text, kind, self._selection(where), limit, "newest", after)

    def near_misses(self, text: str, *kinds: Kind) -> Matches:
        return self._ask(search.near_misses, text, list(kinds))

    def standing_recalls(self, start: int, size: int, text: str) -> list[Standing]:
        return self._ask(recalls.standing_recalls, start, size, text)

    def rejected_page(self, text: str, after: str | None) -> RejectedPage:
        return self._ask(rejected.rejected_page, text, after)

    def scenario_summary(self, name: str, checks_all: bool) -> scenario.ScenarioSummary:
        return self._ask(scenario.scenario_summary, name, checks_all)

    def template_summary(self, name: str, checks_all: bool) -> scenario.Layer:
        return self._ask(scenario.template_summary, name, checks_all)

    def planned_runs(self, template: str, step: str, within: str | None) -> Nodes[Activity]:
        return self._ask(scenario.planned_runs, template, step, within)

    def recent_steps(self, within: str) -> list[tuple[str, str]]:
        return self._ask(run_history.recent_steps, within)

    def runs(self, size: int, after: str | None, **where: Unpack[Where]) -> run_history.RunHistory:
        return self._ask(run_history.run_history, self._selection(where), size, after)

    def latest_versions(self, id: Ref, count: int) -> Versions:
        """Without a remark that there are more."""
        reply = self._call(None, versions.versions, self._named(id), Extent(limit=count, glance=count))
        return cast(Versions, reply.answer)

    def node(self, id: Ref, *kinds: Kind) -> Node:
        """The node without its neighbours."""
        return self._ask(context.bare_node, self._named(id), list(kinds))

    def drawn(self, id: Ref, view: View, as_of: Moment = None) -> Drawn:
        return self._ask(portrait.drawn, self._named(id, as_of=as_of), view)

    def drawn_as(self, format: str, id: Ref, view: View, as_of: Moment = None) -> bytes:
        named = self._named(id, as_of=as_of)
        self._ask_into(written := io.BytesIO(), exporting.export_picture, format, named, view)
        return written.getvalue()

    def context(self, id: Ref) -> Context:
        return self._ask(context.context, self._named(id))

    def alike(self, id: Ref) -> list[Node]:
        return self._ask(context.alike, self._named(id))
