"""GraphQL: its fields, its batching and its limits."""

import pytest
from graphql import get_introspection_query

from provtrace.settings import Settings
from tests.counting import Counting
from tests.graphs import SETTINGS, ask, executor, ids, message, record, workload


def test_every_edge_can_be_followed_in_reverse(store):
    record(
        store,
        message(input={"id": "a", "wasAttributedTo": "ann"}, output="b", agent={"actedOnBehalfOf": "bo"}),
    )
    assert ask(
        store,
        """{ entity(id: "a") { derivatives { id } wasUsedBy { id generated { id } steps { totalCount } } }
             ann: agent(id: "ann") { entities { nodes { id } } activities { totalCount } }
             bo: agent(id: "bo") { delegates { principals { id } } activities { nodes { id } } } }""",
    ) == {
        "entity": {
            "derivatives": [{"id": "b"}],
            "wasUsedBy": [{"id": "process", "generated": [{"id": "b"}], "steps": {"totalCount": 1}}],
        },
        "ann": {"entities": {"nodes": [{"id": "a"}]}, "activities": {"totalCount": 0}},
        "bo": {"delegates": [{"principals": [{"id": "bo"}]}], "activities": {"nodes": [{"id": "process"}]}},
    }


def test_graph_gives_nodes_and_edges_together(sqlite):
    record(sqlite, message("s.p", input="a", output=["b", "sibling"]), message("t.q", input="b", output="c"))
    query = """query($way: Direction!) { graph(id: "b", direction: $way) {
        nodes { uid id } edges { source label target } } }"""

    def edges(way):
        graph = ask(sqlite, query, way=way)["graph"]
        id = {node["uid"]: node["id"] for node in graph["nodes"]}
        return {f"{id[edge['source']]} {edge['label']} {id[edge['target']]}" for edge in graph["edges"]}

    assert edges("UPSTREAM") == {"b wasGeneratedBy p", "p used a", "p wasAssociatedWith s"}
    assert edges("DOWNSTREAM") == {"c wasGeneratedBy q", "q used b", "q wasAssociatedWith t"}
    assert edges("BOTH") == edges("UPSTREAM") | edges("DOWNSTREAM")
    assert ask(sqlite, '{ graph(id: "absent") { nodes { id } } }') == {"graph": None}


@pytest.mark.parametrize(
    ("field", "total"),
    [
        ("scenarios(", 2),
        ("entities(", 32),
        ("activities(", 31),
        ('activities(scenario: "lab", ', 30),
        ("agents(", 20),
    ],
)
def test_lists_are_paged(store, field, total):
    record(store, *workload(30), message("service-0.job", "other"))
    query = f"""query($after: String) {{ list: {field}first: 7, after: $after) {{
        totalCount edges {{ cursor node {{ uid }} }} pageInfo {{ hasNextPage endCursor }} }} }}"""
    seen, after, more = [], None, True
    while more:
        page = ask(store, query, after=after)["list"]
        seen += [edge["node"]["uid"] for edge in page["edges"]]
        more, after = page["pageInfo"].values()
        assert (page["totalCount"], page["edges"][-1]["cursor"]) == (total, after)
    assert len(seen) == len(set(seen)) == total


WALK = """query($after: String) { entity(id: "root") { downstream {
    entities(first: 10, after: $after) { totalCount nodes { id } pageInfo { endCursor } } } } }"""


def test_later_pages_of_a_walk_do_not_walk_again_and_a_first_page_is_fresh(sqlite):
    record(sqlite, message(input="root", output=list(range(20))))
    store = Counting(sqlite)
    execute = executor(store, SETTINGS)

    def page(execute, after=None):
        store.counts.clear()
        return execute(WALK, {"after": after})["data"]["entity"]["downstream"]["entities"], store.counts[
            "calls"
        ]

    first, calls = page(execute)
    second, fewer_calls = page(execute, first["pageInfo"]["endCursor"])
    assert fewer_calls < calls
    assert len({*ids(first), *ids(second)}) == 20
    assert page(executor(sqlite, SETTINGS), first["pageInfo"]["endCursor"])[0] == second
    record(sqlite, message(input="root", output="late"))
    assert page(execute)[0]["totalCount"] == 21


NESTED = """query($n: Int!) { entities(first: $n) { nodes { id
    wasDerivedFrom { wasDerivedFrom { id } derivatives { id } }
    wasGeneratedBy { used { id } wasAssociatedWith { actedOnBehalfOf { id } }
                     upstream { activities { totalCount } } }
    generations { inputs { entity { id } } agents { id } }
    upstream { entities(first: 2) { totalCount nodes { id } } agents { totalCount } }
    downstream(depth: 2) { activities { nodes { id } } } } } }"""


def test_store_calls_follow_the_query_and_not_the_number_of_results(sqlite):
    record(sqlite, *workload(500))
    few, many = Counting(sqlite), Counting(sqlite)
    ask(few, NESTED, n=20)
    entities = {entity["id"]: entity for entity in ask(many, NESTED, n=510)["entities"]["nodes"]}
    assert many.counts["calls"] <= few.counts["calls"] < 40
    for n in range(500):  # asked together, each still has its own answer
        assert entities[f"data-{n}"]["upstream"]["entities"]["totalCount"] == n % 100 + 2
        assert entities[f"data-{n}"]["wasGeneratedBy"]["upstream"]["activities"]["totalCount"] == n % 100


def nested(levels):
    return '{ entity(id: "0") { ' + "derivatives { " * levels + "id" + " }" * (levels + 2)


@pytest.mark.parametrize(
    ("limit", "query"),
    [
        ("max_query_depth", nested(25)),
        ("max_query_depth", nested(1500)),
        ("max_query_aliases", "{" + " ".join(f'a{n}: entity(id: "0") {{ id }}' for n in range(101)) + "}"),
        ("max_query_tokens", '{ entity(id: "0") {' + " id" * 6000 + "} }"),
        ("max_query_nodes", nested(12)),
        ("max_query_nodes", "{ entities(first: 1000000) { nodes { id } } }"),
        ("max_query_visits", "{ entities { nodes { upstream { entities { totalCount } } } } }"),
    ],
    ids=lambda value: value[:20],
)
def test_a_runaway_query_is_told_which_limit_it_hit(sqlite, limit, query):
    record(sqlite, message(input=list(range(5)), output=list(range(5))), *workload(100))
    response = executor(sqlite, Settings(max_query_nodes=1000, max_query_visits=5000))(query)
    assert response["data"] is None
    assert f"exceeds {limit}" in response["errors"][0]["message"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ('{ entities(after: "nonsense") { totalCount } }', "not a cursor"),
        ('{ entity(id: "x") { upstream { entities(after: "1") { totalCount } } } }', "not a cursor"),
        ("{ entities(first: -1) { totalCount } }", "negative"),
        ('{ entity(id: "x") { upstream(depth: -1) { entities { totalCount } } } }', "negative"),
        ('mutation { withdraw(id: "a") { uid } }', "Only a query is run here"),
        ("", "no such query"),
        ("{", "Syntax Error"),
    ],
)
def test_a_wrong_query_is_explained(sqlite, query, cause):
    record(sqlite, message(output="x"))
    assert cause in executor(sqlite, SETTINGS)(query)["errors"][0]["message"]


def test_tools_can_read_the_schema(sqlite):
    assert "Entity" in {type["name"] for type in ask(sqlite, get_introspection_query())["__schema"]["types"]}
