"""PROV as people and their tools write it."""

import io
import json

import pyoxigraph as ox
import pytest

import provtrace as package
from provtrace.library.operations.receiving import _checked, _is_description
from provtrace.readers.recognise import read
from provtrace.schema.items import Facts
from provtrace.schema.nodes import Statement, encode
from tests.graphs import SETTINGS

EX = "http://example.org/"
PROV = "http://www.w3.org/ns/prov#"
PREFIXES = {
    "": EX,
    "prov": PROV,
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "wfprov": "http://purl.org/wf4ever/wfprov#",
}


def turtle(body):
    return "".join(f"@prefix {prefix}: <{iri}> . " for prefix, iri in PREFIXES.items()) + f"\n{body}"


def provn(body):
    return f"document default <{EX}> prefix ex <{EX}>\n{body}\nendDocument"


def prov_json(**records):
    return json.dumps({"prefix": {"default": EX, "ex": EX}, **records})


def prov_xml(body):
    return f'<prov:document xmlns:prov="{PROV}" xmlns:ex="{EX}">\n{body}</prov:document>'


@pytest.fixture
def lab(tmp_path):
    with package.connect(str(tmp_path / "lab.db"), on_remark=lambda _: None) as lab:
        yield lab


def load(lab, *texts, rejected=0):
    report = lab.import_files(*(io.BytesIO(text.encode()) for text in texts))
    assert (report.unreadable_files, report.rejected) == (0, rejected), report.faults
    return report


def names(nodes):
    return {node.id.rpartition("/")[2] for node in nodes}


def history(lab, name):
    found = lab.upstream(EX + name)
    return names(found.entities), names(found.activities), names(found.agents)


def quads(text, format=ox.RdfFormat.TRIG):
    dataset = ox.Dataset(ox.parse(text, format))
    dataset.canonicalize(ox.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


RUNS = {
    "inverse": turtle(
        ":raw prov:wasUsedBy :run . :run prov:generated :out . :ann prov:wasAssociateFor :run ."
    ),
    "qualified": turtle(
        """:run prov:qualifiedUsage [ prov:entity :raw ] ; prov:qualifiedAssociation :as . :as prov:agent :ann .
        :out prov:qualifiedInfluence [ a prov:Generation ; prov:influencer :run ] ."""
    ),
    "qualified and inverse": turtle(
        """[] prov:qualifiedUsingActivity :run ; prov:entity :raw . :run prov:activityOfInfluence _:g .
        _:g prov:qualifiedGenerationOf :out . :run prov:wasAssociatedWith :ann ."""
    ),
    "relations that name both ends": turtle(
        """[] a prov:Usage ; prov:activity :run ; prov:entity :raw . :run prov:wasAssociatedWith :ann .
        :g a prov:Generation ; prov:entity :out ; prov:activity :run ."""
    ),
    "the file's own properties": turtle(
        """:read rdfs:subPropertyOf :took . :took rdfs:subPropertyOf prov:used , :read .
        :wrote owl:inverseOf prov:wasGeneratedBy . prov:wasAssociatedWith owl:equivalentProperty :by .
        :run :read :raw ; :wrote :out ; :by :ann ."""
    ),
    "a known vocabulary": turtle(
        ":run wfprov:usedInput :raw ; wfprov:wasEnactedBy :ann . :out wfprov:wasOutputFrom :run ."
    ),
    "lists and graphs": turtle(
        ":g { :run prov:used ( :raw ) } :run prov:generated ( :out ) ; prov:wasAssociatedWith :ann ."
    ),
    "a derivation's activity in Turtle": turtle(
        ":out prov:qualifiedRevision [ prov:entity :raw ; prov:hadActivity :run ] . :run prov:wasAssociatedWith :ann ."
    ),
    "a derivation's activity": provn("wasDerivedFrom(out, raw, run, -, -) wasAssociatedWith(run, ann, -)"),
    "JSON-LD with names as strings": json.dumps(
        {
            "@context": {"prov": PROV, "ex": EX},
            "@id": "ex:out",
            "prov:wasGeneratedBy": {
                "@id": "ex:run",
                "prov:used": "ex:raw",
                "prov:wasAssociatedWith": f"{EX}ann",
            },
        }
    ),
    "PROV-JSONLD": json.dumps(
        {
            "@context": [{"ex": EX}, "https://openprovenance.org/prov-jsonld/context.jsonld"],
            "@graph": [
                {"@type": "Usage", "activity": "ex:run", "entity": "ex:raw"},
                {"@type": "prov:Generation", "activity": "ex:run", "entity": "ex:out"},
                {"@type": "Association", "activity": "ex:run", "agent": "ex:ann"},
            ],
        }
    ),
    "PROV-N with no wrapper": f"""// a run
        prefix ex <{EX}>
        used(ex:run, ex:raw) /* no time */
        wasGeneratedBy(ex:out, ex:run, 2026-03-01 12:00:00, [n=1.5, dot:hide="a)b"]);
        wasAssociatedWith(ex:run, <{EX}ann>)""",
    "loose PROV-JSON": prov_json(
        used={"_:u": {"activity": "run", "entity": [f"{EX}raw"], "prov:time": None, "loss": float("nan")}},
        wasGeneratedBy={"_:g": {"prov:entity": {"$": "ex:out", "type": "xsd:QName"}, "prov:activity": "run"}},
    )[:-1]
    + ', "used": {}, "wasAssociatedWith": {"_:a": {"prov:activity": "run", "prov:agent": "ann"}}}',
    "PROV-XML": prov_xml(
        """<prov:wasRevisionOf><prov:generatedEntity prov:ref="ex:out"/><prov:usedEntity prov:ref="ex:raw"/>
        <prov:activity prov:ref="ex:run"/><bare>1</bare></prov:wasRevisionOf>
        <prov:wasAssociatedWith><prov:activity prov:ref="ex:run"/><prov:agent prov:ref="ex:ann"/>
        </prov:wasAssociatedWith>"""
    ),
}


@pytest.mark.parametrize("way", RUNS)
def test_each_way_to_tell_of_a_run_gives_its_lineage(lab, way):
    assert load(lab, RUNS[way]).left_out == []
    assert history(lab, "out") == ({"raw"}, {"run"}, {"ann"})
    assert names(lab.downstream(f"{EX}raw").entities) == {"out"}


def test_every_kind_of_derivation_is_followed(lab):
    load(
        lab,
        turtle(
            """:a prov:wasRevisionOf :raw . :b prov:wasQuotedFrom :raw . :c prov:hadPrimarySource :raw .
            :raw prov:hadDerivation :d ; prov:influenced :e , :ann ; prov:alternateOf :twin .
            :ann a prov:Person . :purge prov:invalidated :raw ."""
        ),
    )
    assert names(lab.downstream(f"{EX}raw").entities) == set("abcde")
    assert lab.show(f"{EX}purge").kind == "activity"


def test_an_activity_keeps_its_derivations_apart_unless_it_is_said_to_use_more(lab):
    pairs = "wasDerivedFrom(x, a, run, -, -) wasDerivedFrom(y, b, run, -, -) wasGeneratedBy(log, run, -)"
    load(lab, provn(f"{pairs} used(fit, c, -) wasDerivedFrom(z, d, fit, -, -)"))
    assert [history(lab, name)[0] for name in ("x", "y", "log", "z")] == [
        {"a"},
        {"b"},
        {"a", "b"},
        {"c", "d"},
    ]


def test_the_agents_are_those_that_the_file_names(lab):
    both = "wasGeneratedBy(raw, make, -) wasAssociatedWith(make, ann, -) wasAssociatedWith(make, bob, -)"
    load(lab, provn(f"{both} used(run, raw, -) wasGeneratedBy(out, run, -)"))
    assert (
        history(lab, "out")[2]
        == names(each.agent for each in lab.who(f"{EX}out").contributors)
        == {"ann", "bob"}
    )
    assert len(lab.sql("SELECT id FROM agents").rows) == 2
    asked = lab.query(f'{{ activity(id: "{EX}run") {{ wasAssociatedWith {{ id }} agents {{ id }} }} }}')
    assert asked == {"data": {"activity": {"wasAssociatedWith": None, "agents": []}}}
    for format in ("dot", "svg", "ro-crate"):
        assert "run" in lab.export(f"{EX}out", format=format)


DESCRIBED = """
    :Map rdfs:subClassOf :Image . :Image rdfs:subClassOf prov:Entity . :Chief rdfs:subClassOf prov:Person .
    :map a :Map ; rdfs:label "Karte"@de ; :size 007 ; :shape ( 2 3.50 ) ; :fit [ :rate 1.0e-1 ; :ok true ] .
    :mask a :Mask ; rdfs:label "mask" . :spare a :Mask ; rdfs:label "spare" . :ann a :Chief .
    :run prov:used :mask , [ rdfs:label "noise" ] ; :note "two\\nlines \\"q\\" \\u00e9"^^:Odd ;
        prov:startedAtTime "2026-03-01T12:00:00.000+01:00"^^xsd:dateTime ;
        prov:qualifiedUsage [ a prov:Usage ; prov:entity :mask ; prov:hadRole [ :rank 1 ] ] .
    :cat a :Animal ; :likes [ :likes _:self ] , () . _:self :is _:self .
"""


def test_nodes_keep_their_attributes_whatever_their_class(lab):
    load(lab, turtle(DESCRIBED))
    shown = {name: lab.show(EX + name) for name in ("map", "mask", "spare", "ann")}
    assert [(node.kind, node.name, node.type) for node in shown.values()] == [
        ("entity", "Karte", f"{EX}Map"),
        ("entity", "mask", f"{EX}Mask"),
        ("entity", "spare", f"{EX}Mask"),
        ("agent", None, "Person"),
    ]
    assert [shown["map"].attributes[EX + key] for key in ("size", "shape", "fit")] == [
        7,
        [2, 3.5],
        {f"{EX}rate": 0.1, f"{EX}ok": True},
    ]
    assert len(json.loads(lab.export())["used"]) == 2  # the plain and the qualified use of the mask are one


@pytest.mark.parametrize("syntax", ["TURTLE", "TRIG", "N_TRIPLES", "N_QUADS", "RDF_XML", "JSON_LD"])
def test_rdf_goes_out_with_every_triple_and_goes_in_once(lab, syntax):
    format = getattr(ox.RdfFormat, syntax)
    graphs = ":g { :map prov:wasDerivedFrom :mask ; :size 1 } _:g { :cat :age 3 }" * format.supports_datasets
    text = ox.serialize(ox.parse(turtle(DESCRIBED + graphs), ox.RdfFormat.TRIG), format=format).decode()
    load(lab, text)
    once = lab.export(format="dump")
    load(lab, text.replace("\n", "\r\n") if syntax != "RDF_XML" else text)
    assert lab.export(format="dump") == once
    assert quads(lab.export(format="turtle")) == quads(text, format)


def test_triples_survive_a_dump_and_a_server_and_other_formats_say_what_they_lack(lab, tmp_path):
    text = turtle(DESCRIBED + ':map :seenBy :cat {| :when "today"@en--ltr |} .')
    load(lab, text)
    remarks = []
    with package.connect(str(tmp_path / "copy.db"), on_remark=remarks.append) as copy:
        load(copy, lab.export(format="dump"))
        assert quads(copy.export(format="turtle")) == quads(text)
        copy.export(format="prov-n")
    assert remarks == ["Left out: 10 imported triples outside PROV's terms, which only `turtle` can hold."]
    facts = [item for item in read(io.BytesIO(text.encode()), "f", SETTINGS) if isinstance(item, Facts)]
    assert all(_is_description(_checked(encode(node))) for each in facts for node in each.nodes)
    with pytest.raises(package.ProvtraceError, match="damaged"):
        _checked(encode(Statement.of("lab", {}, [], [], [["urn:a", "urn:p", 7, None]])))


def test_secrets_in_triples_are_masked_redacted_and_retracted(lab, tmp_path):
    text = turtle(
        """<db://bob:hunter2@h/t> prov:wasUsedBy :run . :cat :password "hunter2" ; :secret ( [ :is "hunter2" ] ) .
        :run :command ( "mysql" "--password" "hunter2" ) ; :note "sunshine" ;
            :setting [ :name "api_key" ; :value "hunter2" ] . :sunshine :is :warm . :a :password "hunter2" oops ."""
    )
    (path := tmp_path / "a.ttl").write_text(text)
    lab.import_files(path)
    stored = lab.export(format="turtle")
    load(lab, text.replace("hunter2", "letmein"), rejected=1)
    assert lab.export(format="turtle") == stored
    lab.redact("sunshine")
    assert [word for word in ("hunter2", "sunshine", "***") if word in lab.export(format="dump")] == ["***"]
    assert len(quads(lab.export(format="turtle"))) == len(quads(stored))
    lab.retract(scenario="default")
    assert quads(lab.export(format="turtle")) == set()


OWN_NAMES = {
    "a relative namespace": "prefix p <phase> default <trial_> used(p:train, IN, -) wasGeneratedBy(OUT, p:train, -)",
    "no namespace": "used(train, IN, -) wasGeneratedBy(OUT, train, -)",
    "an undeclared prefix": "used(my:train, IN, -) wasGeneratedBy(OUT, my:train, -)",
    "rdtLite": "prefix r <http://rdatatracker.org/> used(r:p1, IN, -) wasGeneratedBy(OUT, r:p1, -)",
    "relative IRIs": turtle("<#train> prov:used <IN> ; prov:generated <OUT> ."),
    "blank nodes": turtle("_:train prov:used <IN> ; prov:generated <OUT> ."),
}


@pytest.mark.parametrize("way", OWN_NAMES)
def test_names_that_are_no_absolute_iris_do_not_join_files(lab, way):
    load(lab, *(OWN_NAMES[way].replace("IN", f"data{n}").replace("OUT", f"model{n}") for n in (0, 1, 1)))
    start = "trial_" * (way == "a relative namespace")
    assert names(lab.upstream(f"{start}model1").entities) == {f"{start}data1"}
    assert len(lab.sql("SELECT id FROM activities").rows) == 2


def test_a_name_that_two_files_have_is_ambiguous(lab):
    load(lab, "wasDerivedFrom(model, a)", "wasDerivedFrom(model, b)")
    with pytest.raises(package.ProvtraceError, match="matches 2 nodes"):
        lab.upstream("model")


@pytest.mark.parametrize(
    "text",
    [
        prov_json(
            entity={"old notes ×": {"title": "x"}},
            wasDerivedFrom={"_:d": {"generatedEntity": "new", "usedEntity": "old notes ×"}},
        ),
        provn('entity(ex:old notes ×, [title="x"]) wasDerivedFrom(new, "old notes ×")'),
        turtle(f':new prov:wasDerivedFrom <{EX}old notes ×> . <{EX}old notes ×> :title "x" .'),
    ],
    ids=["json", "provn", "turtle"],
)
def test_an_id_may_have_any_character(lab, text):
    load(lab, text)
    assert lab.show(f"{EX}old notes ×").name == "x"
    for format in ("prov-json", "prov-n", "prov-xml", "turtle"):
        load(lab, lab.export(format=format))
    assert history(lab, "new")[0] == {"old%20notes%20%C3%97"}


def test_attributes_need_no_prefix_and_may_have_parts(lab):
    values = {
        "learning rate": 0.1,
        "my:layers": {"sizes": [3, 4]},
        "n": {"$": 2, "type": "xsd:integer"},
        "tags": [],
        "name": None,
    }
    load(lab, json.dumps({"prefix": {"ex": EX}, "entity": {"ex:a": values}}))
    node = lab.show(f"{EX}a")
    assert (node.name, node.attributes) == (None, values | {"n": 2})


def test_xml_spells_out_a_control_character_that_came_in(lab):
    load(lab, turtle(':a a prov:Entity ; :note "\\u001b[1m" .'))
    assert "\\x1b[1m" in lab.export(format="prov-xml")


def test_times_are_read_in_any_clear_spelling(lab):
    clear = [
        "2026-03-01 12:00:00",
        "2026/03/01 13:00+0100",
        1772366400,
        "Sun, 01 Mar 2026 07:00:00 EST",
        "Sun Mar  1 12:00:00 2026",
    ]
    unclear = ["01/03/2026", "1 Mar 2026 1:00 PM"]
    runs = {f"run{n}": {"prov:startTime": time} for n, time in enumerate(clear + unclear)}
    (note,) = load(lab, prov_json(activity=runs)).left_out
    assert "unclear" in note and "2, the first at -, activity run5" in note  # noqa: PT018
    starts = [row[0] and row[0][:16] for row in lab.sql("SELECT started FROM activities ORDER BY id").rows]
    assert starts == ["2026-03-01T12:00"] * len(clear) + [None] * len(unclear)


IRREGULAR = {
    "-:2: PROV-N has no statement `wasDerivdFrom`": provn("wasDerivdFrom(a, b)\nwasDerivedFrom(out, raw)"),
    "-:2: not a statement": provn('entity(a, [b="open])\nwasDerivedFrom(out, raw)'),
    "-:3: not a statement": provn("\nentity(a\nwasDerivedFrom(out, raw)"),
    "expected a name": provn("used(ex:a ex:b) wasDerivedFrom(out, raw)"),
    "may be cut short": provn("wasDerivedFrom(out, raw)").removesuffix("endDocument"),
    "has prov:source, but no prov:usedEntity": prov_json(
        wasDerivedFrom={
            "_:1": {"prov:generatedEntity": "a", "prov:source": "b"},
            "_:2": {"prov:generatedEntity": "out", "prov:usedEntity": "raw"},
        }
    ),
    "-:2: An identifier is missing": prov_xml(
        """<prov:entity/><prov:wasDerivedFrom><prov:generatedEntity prov:ref="ex:out"/>
        <prov:usedEntity prov:ref="ex:raw"/></prov:wasDerivedFrom>"""
    ),
    "-:2: The prefix no: has not been declared": turtle(":a no:p :b .\n:out prov:wasDerivedFrom :raw ."),
    "rest of the line": f"<urn:a> <urn:p> .\n<{EX}out> <{PROV}wasDerivedFrom> <{EX}raw> .",
}


@pytest.mark.parametrize("fault", IRREGULAR)
def test_an_irregular_record_costs_only_itself(lab, fault):
    assert fault in load(lab, IRREGULAR[fault], rejected=1).faults[0]
    assert history(lab, "out")[0] == {"raw"}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (turtle(":a a prov:Entity ; prov:wasDerivedfrom :b ."), f"attributes: 1, the first at -, {EX}a"),
        (
            provn('entity(a)\nprov:hadDictionaryMember(a, b, "k")'),
            "extensions to PROV-N: 1, the first at -:3",
        ),
        (prov_json(entity={"a": {}}, metadata={"v": 1}), "not PROV-JSON's: 1, the first at -, metadata"),
        (prov_xml('<prov:entity prov:id="ex:a"/><prov:other/>'), "not PROV records: 1, the first at -:2"),
        (
            json.dumps({"@id": "urn:a", "@type": f"{PROV}Entity", "used": "b"}),
            "attributes: 1, the first at -, used",
        ),
    ],
    ids=["misspelled", "provn", "json", "xml", "jsonld"],
)
def test_what_is_left_out_is_counted(lab, text, note):
    (said,) = load(lab, text).left_out
    assert note in said


def test_rdf_xml_may_have_plain_entities_and_odd_node_ids(lab):
    load(
        lab,
        f"""<!DOCTYPE rdf:RDF [<!ENTITY ex "{EX}">]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:prov="{PROV}">
        <prov:Entity rdf:about="&ex;out"><prov:qualifiedDerivation rdf:nodeID="urn:uuid:1"/></prov:Entity>
        <rdf:Description rdf:nodeID="urn:uuid:1"><prov:entity rdf:resource="&ex;raw"/></rdf:Description></rdf:RDF>""",
    )
    assert history(lab, "out")[0] == {"raw"}
