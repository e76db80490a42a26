"""The five questions. What is expected follows from how the demo campaign is built."""

import pytest

from provtrace.demo import CORRUPTED, campaign
from tests.graphs import ask, ids, layers, library, message, record


@pytest.fixture
def demo(store):
    record(store, *campaign(), *layers())
    return store


def products(ensemble, *numbers):
    names = ("cfg-{}", "cfg-{}.xml", "cfg-{}.ok", "pion-{}.xml", "pion-{}.h5")
    return {f"{ensemble}/{name.format(number)}" for name in names for number in numbers} - {"b355/cfg-4.ok"}


def impact(store, where):
    return set(
        ids(
            ask(store, f"{{ impact(where: {{{where}}}) {{ entities {{ nodes {{ id }} }} }} }}")["impact"][
                "entities"
            ]
        )
    )


def test_what_an_error_affects(demo):
    answer = ask(
        demo,
        """query($bad: String!) { entity(id: $bad) { downstream { entities { nodes { id } } } }
           why(cause: $bad, effect: "b340/pion-4.h5") { id } not: why(cause: $bad, effect: "b346/pion-4.h5") { id }
           sharedAncestors(ids: ["b340/pion-3.h5", "b340/cfg-2.ok"]) { entities { nodes { id } } } }""",
        bad=CORRUPTED,
    )
    assert set(ids(answer["entity"]["downstream"]["entities"])) == products("b340", 3, 4) - {CORRUPTED}
    assert [node["id"] for node in answer["why"]] == [
        CORRUPTED,
        "openqcd-b340-4",
        "b340/cfg-4",
        "hadrons-b340-4",
        "b340/pion-4.h5",
    ]
    assert answer["not"] == []
    shared = ["b340/cfg-1", "b340/cfg-2", "b340/run.in", "bin/qcd1-2.0", "src/openQCD-2.0.tar.gz"]
    assert ids(answer["sharedAncestors"]["entities"]) == shared
    upgraded = products("b346", 3, 4) | products("b355", 1, 2, 3, 4)
    assert impact(demo, 'code: ["openQCD", "2.4"]') == upgraded - {
        "b355/pion-4.xml"
    }  # made with no certificate
    # Two builds take an hour each and a configuration ten in all, so this falls in the fourth generation.
    assert impact(demo, 'since: "2026-03-03T19:00Z", until: "2026-03-03T20:00Z"') == products("b340", 4)


def test_what_a_parameter_affects(demo):
    assert impact(demo, 'parameter: "beta=3.4"') == products("b340", 1, 2, 3, 4)
    steps = ask(
        demo,
        '{ diff(a: "b346/pion-2.h5", b: "b346/pion-3.h5") { steps { step runsA runsB differences { aspect a b } } } }',
    )
    differing = {step.pop("step"): step for step in steps["diff"]["steps"]}
    assert [found["aspect"] for found in differing["qcd:Measurement"]["differences"]] == [
        "attribute",
        "output",
    ]
    generation = differing["qcd:Generation"]
    assert (generation["runsA"], generation["runsB"]) == (2, 3)
    assert [found for found in generation["differences"] if found["aspect"] in ("code", "setup")] == [
        {"aspect": "code", "a": ["openQCD 2.0"], "b": ["openQCD 2.0", "openQCD 2.4"]},
        {"aspect": "setup", "a": [], "b": ["bin/qcd1-2.4"]},
    ]


def test_who_was_involved(demo):
    def deeds(result, person):
        everyone = ask(
            demo, "query($id: String!) { who(id: $id) { agent { id } deeds { role what } } }", id=result
        )["who"]
        return {
            f"{d['role']} {d['what']}"
            for each in everyone
            if each["agent"]["id"] == person
            for d in each["deeds"]
        }

    assert deeds("b340/cfg-2", "charly") == deeds("b340/cfg-2", "bob") == set()
    assert deeds("b355/cfg-2", "charly") == {"answered for qcd:Generation"}
    assert deeds("b355/cfg-2", "alice") == {"answered for qcd:Build", "authored qcd:Parameters"}
    assert deeds("b355/run.in", "alice") == {"authored qcd:Parameters"}


NEEDS = """{ templateRecipe(name: "pion-correlators") { data steps { step codes {
    name count } experts { agent { id } runs } } } }"""


def test_what_it_takes_to_repeat_a_template_before_and_after_its_runs(store):
    record(store, *layers())
    before = ask(store, NEEDS)["templateRecipe"]
    assert before["data"] == ["qcd:MeasurementParameters", "qcd:Parameters"]
    assert before["steps"][0] == {
        "step": "generate",
        "codes": [{"name": "openQCD", "count": 0}],
        "experts": [],
    }
    changes = ask(store, '{ impact(where: {parameter: "kappa"}) { changes { kinds { name } } } }')["impact"][
        "changes"
    ]
    assert changes["kinds"] == [{"name": "qcd:XmlInput"}, {"name": "qcd:Correlator"}]
    record(store, *campaign())
    generate = ask(store, NEEDS)["templateRecipe"]["steps"][0]
    assert [tuple(code.values()) for code in generate["codes"]] == [("openQCD 2.0", 6), ("openQCD 2.4", 6)]
    assert [(expert["agent"]["id"], expert["runs"]) for expert in generate["experts"]] == [
        ("alice", 8),
        ("charly", 4),
    ]


def recipe(store, id):
    query = """query($id: String!) { recipe(id: $id) { sources { id } regenerated { id } steps {
        activity { id } parameters } } }"""
    found = ask(store, query, id=id)["recipe"]
    return (
        ids(found["sources"]),
        [step["activity"]["id"] for step in found["steps"]],
        ids(found["regenerated"]),
    )


def test_how_a_result_is_made_again(demo):
    later = ["metadata", "verifier", "xml-generator", "hadrons"]
    assert recipe(demo, "b340/pion-2.h5") == (
        ["b340/run.in", "pion.toml", "src/openQCD-2.0.tar.gz"],
        ["build-2.0", "openqcd-b340-1", "openqcd-b340-2", *(f"{service}-b340-2" for service in later)],
        [],
    )


@pytest.mark.parametrize(("used", "maker"), [(10, "first"), (15, "first"), (25, "second")])
def test_a_recipe_takes_the_generation_before_each_use(sqlite, used, maker):
    makers = {"first": 10, "second": 20}
    record(
        sqlite,
        *(
            message(f"s.{name}", timestamp=time, input=f"for-{name}", output="x")
            for name, time in makers.items()
        ),
    )
    record(sqlite, message("s.use", timestamp=used, input="x", output="y"))
    assert recipe(sqlite, "y") == ([f"for-{maker}"], [maker, "use"], ["x"])


def test_a_recipe_follows_derivation_and_survives_cycles(sqlite):
    record(
        sqlite,
        message("s.pair", input=["c1", "c2"], output=[{"id": "m1", "wasDerivedFrom": "c1"}, "log"]),
        message("s.late", input="m1"),
        message("s.late", output="r"),
        message("s.edit", input="r", output="r"),
        *(message(f"s.{a}{b}", input=a, output=b) for a, b in ["ab", "ba"]),
    )
    assert recipe(sqlite, "r")[0] == ["c1"]
    assert sorted(recipe(sqlite, "a")[1]) == ["ab", "ba"]


def test_a_deep_history_is_no_trouble(sqlite):
    record(sqlite, *(message(f"s.p{n}", input=n, output=n + 1) for n in range(3000)))
    assert recipe(sqlite, "3000")[:2] == (["0"], [f"p{n}" for n in range(3000)])


def test_diff_sees_the_same_values_in_another_order(sqlite):
    for name, values in {"a": (1, 2), "b": (2, 1)}.items():
        for n, value in enumerate(values):
            record(
                sqlite,
                message(
                    f"s.{name}{n}",
                    input=f"{name}{n}" if n else "raw",
                    output=f"{name}{n + 1}",
                    activity={"parameters": {"k": value}},
                ),
            )
    (step,) = ask(sqlite, '{ diff(a: "a2", b: "b2") { steps { differences { name a b } } } }')["diff"][
        "steps"
    ]
    assert step["differences"] == [{"name": "k", "a": [1, 2], "b": [2, 1]}]


def test_a_step_is_selected_by_its_own_values(store):
    def made(output, time, **stated):
        return message(
            timestamp=time, output=output, activity={"parameters": stated}, agent={"name": f"solver {time}"}
        )

    record(store, made("x", 1, beta=3.4), made("y", 2, beta=3.6), message(timestamp=3, output="silent"))
    assert (impact(store, 'parameter: "beta=3.4"'), impact(store, 'parameter: "beta=3.6"')) == (
        {"x"},
        {"y", "silent"},
    )
    assert impact(store, 'code: "solver 1"') == {"x"}


def test_each_layer_leads_to_the_others(demo):
    answer = ask(
        demo,
        """{ plan(name: "lattice-qcd") { refinedBy { results { totalCount } }
               steps { name refinedBy { name } activities { totalCount } } }
             activity(id: "verifier-b340-1") { templateSteps { name after { name } refines {
                 name plan { name } } } } }""",
    )
    assert answer["plan"]["refinedBy"] == [{"results": {"totalCount": 12}}]
    curation = {
        "name": "curation",
        "refinedBy": [{"name": "extract"}, {"name": "verify"}],
        "activities": {"totalCount": 23},
    }
    assert answer["plan"]["steps"][1] == curation
    refined = {"name": "curation", "plan": {"name": "lattice-qcd"}}
    assert answer["activity"]["templateSteps"] == [
        {"name": "verify", "after": [{"name": "extract"}], "refines": refined}
    ]


def test_conformance_names_what_is_missing_and_the_runs_it_reaches(demo):
    sloppy = {"type": "qcd:Generation", "parameters": {"beta": 3.4}}
    same = {"id": "b340/cfg-4", "checksum": library(demo).show("b340/cfg-4").checksum}
    record(demo, message("openqcd.again", input="b340/run.in", output=same, activity=sloppy))
    query = """{ plan(name: "pion-correlators") { conformance { runs conforming faults {
        step missing name results { id } } } } }"""
    report = ask(demo, query)["plan"]["conformance"]
    assert (report["runs"], report["conforming"]) == (12, 10)
    assert [(f["step"], f["missing"], f["name"], *ids(f["results"])) for f in report["faults"]] == [
        ("generate", "parameter", "tau", "b340/pion-4.h5"),
        ("prepare", "step", "verify", "b355/pion-4.h5"),
        ("prepare", "input", "qcd:Certificate", "b355/pion-4.h5"),
    ]


def test_an_inferred_template_can_be_imported_and_fits_its_runs(provtrace, sqlite):
    record(sqlite, *campaign())
    provtrace.shell("provtrace template infer mine >mine.yaml; provtrace import mine.yaml")
    steps = provtrace.json("template", "show", "mine")["steps"]
    assert [step["count"] for step in steps.values()] == [2, 12, 12, 11, 12, 12]
    assert steps["qcd:Measurement"]["after"] == ["qcd:Generation", "qcd:Preparation"]
    assert provtrace.json("template", "check", "mine")["conforming"] == 12


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("template: t\nsteps: {a: {input: x}}", "steps.a: Object contains unknown field `input`"),
        ("template: t\nsteps: {a: {after: b}}", "no step 'b'"),
        ("steps: {a: {}}", "`template: NAME`"),
        ("template: t\nsteps: [a]", "$.steps"),
    ],
)
def test_mistakes_in_a_template_are_named(provtrace, text, complaint):
    assert complaint in provtrace("import", "-", input=text, status=1).stderr
