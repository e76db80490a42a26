"""W3C PROV, out and in, and the other ways out."""

import io
import json

import pydot
import pytest
from prov.model import ProvDocument
from rocrate.rocrate import ROCrate

from provtrace.demo import campaign
from provtrace.errors import BadFile
from provtrace.graph import extract
from provtrace.graph.view import Graph
from provtrace.readers.recognise import read
from provtrace.writers import prov as prov_out
from tests.graphs import SETTINGS, ask, contents, downstream, layers, message, record, upstream
from tests.test_message import ODD_IDS, WHOLE

EX = "http://example.org/"
DOCUMENT = """document
  default <http://example.org/>
  prefix ex <http://example.org/>
  prefix xsd <http://www.w3.org/2001/XMLSchema#>
  activity(ex:flow, 2026-03-01T09:00:00Z, -, [prov:label="the workflow", prov:type='ex:A', prov:type="b"])
  used(ex:flow, ex:unrelated, -)
  wasStartedBy(ex:cut, -, ex:flow, 2026-03-01T10:00:00Z)
  wasAssociatedWith(ex:cut, ex:tool, -)
  actedOnBehalfOf(ex:tool, ex:ann, -)
  agent(ex:ann, [prov:type='prov:Person', prov:label="Ann"@en])
  used(ex:u; ex:cut, ex:inputs, -, [prov:role="all"])
  hadMember(ex:inputs, ex:raw)
  wasGeneratedBy(ex:piece, ex:cut, -)
  wasGeneratedBy(ex:piece, ex:flow, -)
  specializationOf(ex:piece, ex:content)
  specializationOf(ex:pieceAgain, ex:content)
  wasDerivedFrom(figure, ex:pieceAgain, [ex:n=1, ex:ok="true" %% xsd:boolean])
  wasInvalidatedBy(ex:raw, -, 2026-03-02T00:00:00Z)
  alternateOf(ex:raw, ex:twin)
endDocument"""


def items(text):
    return list(read(io.BytesIO(text.encode()), "f", SETTINGS))


def parsed(text, format):
    options = {"rdf_format": "trig"} if format == "turtle" else {}
    return ProvDocument.deserialize(content=text, format=prov_out.SYNTAXES[format], **options)


def exported(store, format):
    return prov_out.write(Graph(store), extract.everything(Graph(store)), format)


@pytest.mark.parametrize("format", prov_out.SYNTAXES)
def test_a_document_goes_out_as_it_came_and_its_lineage_is_followed(store, format):
    original = parsed(DOCUMENT, "prov-n")
    options = {"rdf_format": "turtle"} if format == "turtle" else {}
    text = "\ufeff" + original.serialize(format=prov_out.SYNTAXES[format], **options).replace("\n", "\r\n")
    record(store, *items(text))
    once = contents(store)
    record(store, *items(text))
    assert contents(store) == once
    assert parsed(exported(store, format), format) == original
    assert upstream(store, f"{EX}figure") == {
        EX + name for name in ("pieceAgain", "content", "piece", "inputs", "raw")
    }
    assert upstream(store, f"{EX}figure", "agents") == {f"{EX}tool", f"{EX}ann"}
    assert downstream(store, f"{EX}unrelated") == set()
    assert ask(store, f'{{ agent(id: "{EX}ann") {{ name type }} }}')["agent"] == {
        "name": "Ann",
        "type": "Person",
    }


def test_bundles_are_kept_and_a_misspelled_xsd_is_forgiven(sqlite):
    text = DOCUMENT.replace("endDocument", "bundle ex:b entity(ex:inner) endBundle endDocument")
    record(sqlite, *items(text.replace("XMLSchema#", "XMLSchema")))
    assert parsed(exported(sqlite, "prov-json"), "prov-json") == parsed(text, "prov-n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('<?xml version="1.0"?><!DOCTYPE d [<!ENTITY a "aaaa">]><d>&a;</d>', "declares XML entities"),
        (
            "document entity(ex:a, ex:b) endDocument",
            "PROV-N, but is not valid PROV: f:1: `entity` has too many",
        ),
        ('{"prefix": {}, "entity": {"ex:a"', "looks like PROV-JSON, but is not valid"),
        ('<svg xmlns="http://www.w3.org/2000/svg"/>', "is XML with the root <svg>"),
        ("<urn:a> <urn:likes> <urn:b> .", "is Turtle, but holds no PROV records"),
        (
            '{"@context": "http://127.0.0.1:9/c", "@id": "a"}',
            "JSON-LD whose @context is at .* Put the context",
        ),
        ('{"@context": {"@import": "http://127.0.0.1:9/c"}, "@id": "a"}', "looks like JSON-LD"),
        pytest.param(
            '{"@id": "a", ' + '"urn:p": {' * 150 + "}" * 151, "nested too deeply", id="deep JSON-LD"
        ),
        pytest.param(
            "<urn:a> <urn:p> " + "<<( <urn:a> <urn:p> " * 9999, "nested too deeply", id="deep quoting"
        ),
        (
            '<!DOCTYPE r [<!ENTITY b "&a;&a;">]><r xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>',
            "XML entities",
        ),
        ('{"agent": {"attributes": {}}, "input": "a"}', "format not recognised"),
        ('<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">', "RDF/XML, but is not valid"),
        ('{"entity": 7}', "not valid PROV"),
        ("@prefix ex: <http://example.org/> . ex:a ex:b", "not valid PROV"),
    ],
)
def test_a_bad_document_is_refused(text, complaint):
    with pytest.raises(BadFile, match=complaint):
        items(text)


@pytest.mark.parametrize("format", prov_out.SYNTAXES)
def test_our_own_graph_keeps_its_lineage_through_every_syntax(sqlite, empty_store, provtrace, format):
    odd = [message("odd.p", input=[id], output="odd", activity={"parameters": {id: id}}) for id in ODD_IDS]
    record(sqlite, *campaign(), *layers(), message(**WHOLE), *odd)
    provtrace("export", "--format", format, "-o", "all")
    provtrace.set(store=empty_store())
    provtrace("import", "all")
    with provtrace.store() as store:
        for result in ("b346/pion-4.h5", "cfg-7"):
            assert upstream(store, result) == upstream(sqlite, result)
        assert len({id for id in upstream(store, "odd") if not id.startswith("odd@")}) == len(ODD_IDS)


def test_an_export_covers_a_lineage_or_a_scenario_with_templates_as_plans(provtrace, sqlite):
    record(sqlite, *campaign(), *layers(), *items(DOCUMENT))
    entities = json.loads(provtrace("export", "b340/cfg-1").stdout)["entity"].values()
    assert {entity.get("pt:id") or entity["prov:label"] for entity in entities} == {
        *("b340/cfg-1", "b340/run.in", "bin/qcd1-2.0", "src/openQCD-2.0.tar.gz"),
        "generate",
    }
    assert parsed(provtrace("export", "--scenario", "default").stdout, "prov-json") == parsed(
        DOCUMENT, "prov-n"
    )
    part = provtrace("export", f"{EX}piece", "--format", "prov-n").stdout
    assert ("hadMember(ex:inputs, ex:raw)" in part, "unrelated" in part) == (True, False)


def test_a_run_crate_reads_back(provtrace, tmp_path):
    provtrace.shell("echo 1 >raw; provtrace run --person ann -p n=2 -i raw -o out cp raw out")
    provtrace("export", "out", "--format", "ro-crate", "-o", "crate")
    crate = ROCrate(tmp_path / "crate")
    (action,) = crate.root_dataset["mentions"]
    assert "wfrun/process" in crate.root_dataset["conformsTo"].id
    assert (action.type, action["agent"]["name"], action["instrument"].type) == (
        "CreateAction",
        "ann",
        "SoftwareApplication",
    )
    assert [[thing["name"] for thing in action[side]] for side in ("object", "result")] == [
        ["raw", "n"],
        ["out"],
    ]


def test_dot_keeps_text_as_text(provtrace, sqlite):
    record(sqlite, message(input=['"]; evil [label="', "\\"], output="x"))
    (drawn,) = pydot.graph_from_dot_data(provtrace("export", "--format", "dot").stdout)
    assert (sum(node.get_name() != "node" for node in drawn.get_nodes()), len(drawn.get_edges())) == (5, 4)


def test_sparql_reads_the_prov_view_and_nothing_else(provtrace, sqlite):
    record(sqlite, *campaign())
    query = """SELECT ?service { ?r pt:id "b346/cfg-1" ; prov:wasGeneratedBy ?a .
               ?a parameter:beta ?beta ; pt:service ?service FILTER (?beta > 3.4) }"""
    assert provtrace("query", "--sparql", query).stdout.split() == ["service", "openqcd"]
    for refused in [
        "SELECT * { sErViCe <http://127.0.0.1:9/> { ?s ?p ?o } }",
        "LOAD <http://127.0.0.1:9/>",
        "CLEAR ALL",
    ]:
        assert "Only queries are run" in provtrace("query", "--sparql", refused, status=1).stderr


TOO_DEEP = {
    "parentheses": "ASK { FILTER(" + "(" * 20_000 + "1" + ")" * 20_000 + ") }",
    "unclosed": "ASK " + "{" * 20_000,
    "brackets": "ASK { ?a ?b " + "[ ?p " * 20_000 + "1" + "]" * 20_000 + " }",
    "path": "ASK { ?a a" + "|a" * 50_000 + " ?b }",
    "operators": "ASK { FILTER(" + "!" * 50_000 + "1) }",
    "unions": "ASK { {}" + " UNION {}" * 50_000 + " }",
    "exponential": "ASK { FILTER(" + "SUBSTR(" * 40 + "1" + ", 1)" * 40 + ") }",
}


@pytest.mark.parametrize("shape", TOO_DEEP)
def test_sparql_that_the_engine_cannot_bear_is_refused(provtrace, shape):
    done = provtrace("query", "--sparql", "-", input=TOO_DEEP[shape], status=1, timeout=120)
    assert "nested too deeply" in done.stderr


def test_long_and_ordinarily_nested_sparql_is_answered(provtrace, sqlite):
    record(sqlite, message(output="(" * 5000))
    names = " ".join(f'"{name}"' for name in [*range(20_000), "(" * 5000])
    query = f"ASK {'{' * 30} VALUES ?id {{ {names} }} ?e pt:id ?id {'}' * 30}"
    assert provtrace.json("query", "--sparql", "-", input=query)["boolean"]
