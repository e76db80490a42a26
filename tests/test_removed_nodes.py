"""While records are being removed, what is left may name nodes that are gone. Every question still answers."""

from msgspec.structs import replace

import provtrace as package
from provtrace.ingest import writer
from provtrace.schema.identity import Kind
from provtrace.schema.nodes import decode
from tests.graphs import SETTINGS, message, record

EVERYTHING = """{
    recalls { targets { id } rerun { id } affected { entities { totalCount nodes { id } } } }
    agents { nodes { actedOnBehalfOf { id } } }
    who(id: "b") { agent { id } }
    graph(id: "b") { nodes { uid } edges { source target } }
    entity(id: "b") {
        wasGeneratedBy { id } upstream { agents { totalCount nodes { id } } }
        generations { agents { id } activity { wasAssociatedWith { id } } } } }"""


def test_names_of_removed_nodes_break_no_answer(provtrace, sqlite):
    record(sqlite, message("s.p", timestamp=1, input="a", output="b"), message("t.q", "other", output="gone"))
    with package.connect() as lab:
        lab.invalidate("gone", "bad")
        lab.retract(scenario="other")
        nobody, chief = Kind.AGENT.uid("nobody"), Kind.AGENT.uid("chief")
        dangling = {
            "b": {"generator": Kind.ACTIVITY.uid("lab", "x", "y")},
            "p": {"agent": nobody, "delegation": [nobody, chief]},
            "s": {"principal": chief, "registered_for": chief},
        }
        for id, values in dangling.items():
            (node,) = map(decode, sqlite.load([lab.show(id).uid]).values())
            writer.write(
                sqlite, [replace(node, values={key: (10**9, uid) for key, uid in values.items()})], SETTINGS
            )

        assert [each.agent.id for each in lab.who("b").contributors] == ["s"]
        assert [agent.id for agent in lab.upstream("b").agents] == ["s"]
        assert (len(lab.recalls()[0].targets), len(lab.recipe("b").steps), len(lab.table())) == (0, 1, 1)
        assert "wasAssociatedWith" in lab.export("b", format="prov-n")
        response = lab.query(EVERYTHING)
    assert "errors" not in response
    graph = response["data"]["graph"]
    assert {uid for edge in graph["edges"] for uid in edge.values()} == {
        node["uid"] for node in graph["nodes"]
    }
    assert "something that has been removed" in provtrace("invalidate").stdout
    server = provtrace.serve("api")
    pages = ["/", "/scenario?id=lab", *(f"/{page}?id=b" for page in ("node", "who", "recipe", "diff"))]
    for page in (*pages, "/node?id=p", "/node?id=s", "/download?id=b&format=json"):
        assert server.get(page).status_code == 200, page
