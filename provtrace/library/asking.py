"""The questions."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar, Unpack

from provtrace.errors import UsageError
from provtrace.graph.references import Reference
from provtrace.library.backend import Json
from provtrace.library.client import Client
from provtrace.library.operations import queries
from provtrace.library.options import KindName, Moment, Names, Order, Where, Which
from provtrace.library.sighting import Ref
from provtrace.questions import (
    count,
    diff,
    find,
    procedure,
    recipe,
    search,
    show,
    table,
    verify,
    versions,
    walks,
    who,
)
from provtrace.questions.answers import Entity, Node
from provtrace.questions.count import Counts
from provtrace.questions.diff import Diff
from provtrace.questions.extent import Extent
from provtrace.questions.find import Found
from provtrace.questions.recipe import Recipe
from provtrace.questions.search import Matches
from provtrace.questions.show import Shown
from provtrace.questions.table import Table
from provtrace.questions.templates import check, infer, listing, needs
from provtrace.questions.verify import Verification
from provtrace.questions.versions import Versions
from provtrace.questions.who import Who
from provtrace.schema.files import RENAMED
from provtrace.writers.script import Script, script_for

F = TypeVar("F", bound=Callable[..., Any])

GRAPHQL_FIELDS: list[Callable[..., Any]] = []
_READING_THREADS = 4


def graphql_field(method: F) -> F:
    """Give GraphQL a field with this method's name, arguments, answer and description."""
    GRAPHQL_FIELDS.append(method)
    return method


class Questions(Client):
    def show(
        self, id: Ref, *, order: Order = "newest", limit: int | None = None, **which: Unpack[Which]
    ) -> Shown:
        """An entity, activity or agent, with its neighbours. `order` and `limit` apply to each list."""
        return self._ask(show.show, self._named(id, **which), Extent(order, limit))

    def find(
        self,
        *,
        kind: KindName | None = None,
        order: Order = "newest",
        limit: int | None = None,
        **where: Unpack[Where],
    ) -> Found:
        """The entities, activities and agents that match, `newest` or `oldest` first, and of each at most `limit`.

        `where` takes `id`, `name`, `type`, `scenario`, `service`, `status`, `agent`, `host`, `since`, `until`,
        `parameter`, `attribute`, `result` and `code`.

        An entity matches a parameter, scenario, agent or status if the step that generated it does.
        """
        return self._ask(find.find, self._selection(where), kind, Extent(order, limit))

    @graphql_field
    def count(self, *, by: Names = None, **where: Unpack[Where]) -> Counts:
        """How many activities match, grouped by any of `scenario`, `service`, `status` and `day`."""
        return self._ask(count.count, self._selection(where), [by] if isinstance(by, str) else list(by or ()))

    @graphql_field
    def search(
        self,
        text: str,
        *,
        kind: str | None = None,
        limit: int = 50,
        order: Order = "newest",
        after: str | None = None,
        **where: Unpack[Where],
    ) -> Matches:
        """What has these words, or words that start so, in its id, name, path, type or command. The best come first.

        `kind` is `entity`, `activity`, `agent`, `scenario` or `template`. `where` takes the criteria of `find`, and
        `after` the `cursor` of the page before.
        """
        asked = text, kind, self._selection(where)
        found = self._ask(search.search, *asked, limit, order, after)
        while found.cursor and found.size < limit:
            found = found.followed_by(
                self._ask(search.search, *asked, limit - found.size, order, found.cursor)
            )
        return found

    def upstream(
        self,
        *ids: Ref,
        depth: int | None = None,
        as_of: Moment = None,
        all_versions: bool = False,
        column: str | None = None,
        any: bool = False,
        why: Ref | bool = False,
        kind: KindName | None = None,
        order: Order = "newest",
        limit: int | None = None,
        **where: Unpack[Where],
    ) -> walks.Lineage:
        """All that a result came from, within `depth` derivations if that is given.

        Of several results, it gives the ancestors that they share or, with `any`, those of any. With no id, it
        starts from the steps that `where` selects. `why` adds the path to that entity or, if True, to each.
        It takes the current version, or that of the moment `as_of`. `all_versions` gives the union of all history.
        With `column`, it follows only what that column was made from.
        """
        return self._ask(
            walks.lineage,
            self._starts(ids, kind, as_of, where),
            self._selection(where),
            False,
            depth,
            all_versions,
            column,
            not any,
            self._end(why),
            Extent(order, limit),
        )

    def downstream(
        self,
        *ids: Ref,
        depth: int | None = None,
        as_of: Moment = None,
        all_versions: bool = False,
        column: str | None = None,
        why: Ref | bool = False,
        kind: KindName | None = None,
        order: Order = "newest",
        limit: int | None = None,
        **where: Unpack[Where],
    ) -> walks.Lineage:
        """All that depends on data or a step, within `depth` derivations if that is given.

        An id stands for every version so far, and a path for every version recorded at or under it. With `where`,
        it starts from the selected steps, or those of them that read the data, and adds `changes`.
        """
        return self._ask(
            walks.lineage,
            self._starts(ids, kind, as_of, where),
            self._selection(where),
            True,
            depth,
            all_versions,
            column,
            False,
            self._end(why),
            Extent(order, limit),
        )

    @graphql_field
    def columns(
        self,
        id: Ref,
        column: str,
        *,
        downstream: bool = False,
        depth: int | None = None,
        as_of: Moment = None,
    ) -> list[walks.Column]:
        """The columns that a table's column was made from or, with `downstream`, that were made from it."""
        walk = self.downstream if downstream else self.upstream
        return walk(id, column=column, depth=depth, as_of=as_of).columns or []

    @graphql_field
    def why(self, cause: Ref, effect: Ref) -> list[Node]:
        """A shortest way from one entity to another that depends on it. Empty if there is none."""
        return self._ask(walks.why, self._named(cause), self._named(effect))

    def who(
        self, id: Ref, *, order: Order = "newest", all_versions: bool = False, **which: Unpack[Which]
    ) -> Who:
        """Who was involved in an entity or activity, and how."""
        return self._ask(who.who, self._named(id, **which), order, all_versions)

    @graphql_field
    def recipe(
        self, id: Ref, *, as_of: Moment = None, scenario: str | None = None, service: str | None = None
    ) -> Recipe:
        """What it takes to make an entity or a version again, or to repeat a run."""
        return self._ask(recipe.recipe, self._named(id, as_of=as_of, scenario=scenario, service=service))

    def recipe_script(self, id: Ref, **which: Unpack[Which]) -> Script:
        """A shell script that makes an entity again, in an empty folder."""
        return script_for(self._ask(procedure.procedure, self._named(id, **which)))

    @graphql_field
    def versions(self, id: Ref, *, order: Order = "newest", limit: int | None = None) -> Versions:
        """An entity's versions, or those at a path: when and by which run each was made, and what it changed."""
        return self._ask(versions.versions, self._named(id), Extent(order, limit))

    @graphql_field
    def diff(self, a: Ref, b: Ref) -> Diff:
        """Where the histories of two results, versions or runs differ."""
        return self._ask(diff.diff, self._named(a), self._named(b))

    @graphql_field
    def table(self, *, superseded: bool = False, **where: Unpack[Where]) -> Table:
        """One row a run, with its parameters, its results and the parameters of the steps upstream of it.

        Runs whose outputs have since been replaced are left out, unless `superseded` is true. `where` takes
        `service`, `scenario`, `type`, `status`, `parameter`, `result`, `since` and the other criteria of `find`.
        """
        return self._ask(table.table, self._selection(where), superseded)

    def verify(self, *ids: Ref, progress: Callable[[int, int], object] | None = None) -> Verification:
        """Reread the files in these results' histories, or all recorded files, on this machine.

        `progress` is called with how many have been read, and how many there are.
        """
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        results = [*map(self._named, ids)]
        recorded = self._ask(verify.recorded_files, results, [])
        files, found = [*recorded.latest, *recorded.twins], defaultdict[verify.State, list[Entity]](list)
        with ThreadPoolExecutor(_READING_THREADS) as pool:
            for done, (file, state) in enumerate(
                zip(files, pool.map(verify.state_on_disk, files), strict=True), 1
            ):
                found[state].append(file)
                if progress:
                    progress(done, len(files))
        if found["changed"]:
            recorded = self._ask(verify.recorded_files, results, [file.uid for file in found["changed"]])
        renamed = {str(file.attributes.get(RENAMED)) for file in files}
        missing = [file for file in found["missing"] if file.id not in renamed]
        faults = found["unchecked"], missing, found["changed"], found["unreadable"]
        return Verification(len(found["intact"]), *faults, recorded.stale, remarks=recorded.remarks)

    def templates(self) -> list[Json]:
        """Every workflow and template, in the form of its file."""
        return self._ask(listing.templates)

    def template(self, name: str) -> Json:
        """One workflow or template, in the form of its file."""
        return self._ask(listing.template, name)

    def infer_template(self, title: str = "inferred", /, **where: Unpack[Where]) -> Json:
        """A template that sums up the selected activities, in the form of its file."""
        return self._ask(infer.infer_template, title, self._selection(where))

    def check_template(self, name: str, *, order: Order = "newest") -> check.Conformance:
        """The runs that lack a step, an input or a parameter that the template names."""
        return self._ask(check.check_template, name, order)

    @graphql_field
    def template_recipe(self, name: str) -> needs.Needs:
        """The codes, experts, data and parameters that it takes to repeat a template or a workflow."""
        return self._ask(needs.template_recipe, name)

    def sql(self, query: str) -> queries.Rows:
        """The rows of a SELECT over the views of an SQLite store."""
        return self._ask(queries.sql, query)

    def sparql(self, query: str) -> Any:
        """SPARQL's standard JSON results over the PROV-O view or, for CONSTRUCT and DESCRIBE, the triples."""
        return self._ask(queries.sparql, query)

    def cypher(self, query: str, variables: Json | None = None) -> queries.Rows:
        """The rows of a Cypher query over a Neo4j store. Through a server it needs the role `curate`."""
        return self._ask(queries.cypher, query, variables or {})

    def _starts(
        self, ids: tuple[Ref, ...], kind: KindName | None, as_of: Moment, where: Where
    ) -> list[Reference]:
        if as_of and not ids:
            raise UsageError(
                "`as_of` picks a version of data, so it needs an id. Select steps with `since` and `until`."
            )
        scenario, service = where.get("scenario"), where.get("service")
        return [self._named(id, kind=kind, scenario=scenario, service=service, as_of=as_of) for id in ids]

    def _end(self, why: Ref | bool) -> Reference | bool:
        return why if isinstance(why, bool) else self._named(why)
