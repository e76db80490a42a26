"""The library as GraphQL and the explorer have it, with the summaries that only pages need."""

import io

from provtrace.library.asking import Questions
from provtrace.library.curating import Curation
from provtrace.library.operations import exporting
from provtrace.library.sighting import Ref
from provtrace.questions import overview, portrait
from provtrace.questions.answers import Entity, Node
from provtrace.questions.overview import LatestRejected, Overview, ScenarioSummary
from provtrace.questions.portrait import Context, Drawn, View
from provtrace.schema.identity import Kind


class Views(Questions, Curation):
    def overview(self) -> Overview:
        return self._ask(overview.overview)

    def latest_rejected(self) -> LatestRejected:
        return self._ask(overview.latest_rejected)

    def recent_result(self) -> Entity | None:
        return self._ask(overview.recent_result)

    def scenario(self, name: str) -> ScenarioSummary:
        return self._ask(overview.scenario_summary, name)

    def node(self, id: Ref, *kinds: Kind) -> Node:
        """The node without its neighbours."""
        return self._ask(portrait.bare_node, self._named(id), list(kinds))

    def drawn(self, id: Ref, view: View) -> Drawn:
        return self._ask(portrait.drawn, self._named(id), view)

    def drawn_as(self, format: str, id: Ref, view: View) -> bytes:
        self._ask_into(written := io.BytesIO(), exporting.export_picture, format, self._named(id), view)
        return written.getvalue()

    def context(self, id: Ref) -> Context:
        return self._ask(portrait.context, self._named(id))

    def alike(self, id: Ref) -> list[Entity]:
        return self._ask(portrait.alike, self._named(id))
