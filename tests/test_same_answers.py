"""Every question has one answer: from Python or the command line, locally or through a server, and by GraphQL."""

import json
import os
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest

import provtrace as package
from provtrace.demo import CORRUPTED
from provtrace.library.provenance import Provenance
from tests.program import Program

JOBS = """
provtrace demo --no-serve --store "$PROVTRACE_STORE"
printf 'b\\na\\n' > raw.txt
provtrace run --service sort -p beta=3.4 -i raw.txt -o sorted.txt -- sort -o sorted.txt raw.txt
cp sorted.txt staged.txt
provtrace run --service count -i staged.txt -o out/ -- \\
    sh -c 'mkdir out; wc -l staged.txt > out/n; echo n=2 >> $PROVTRACE_REPORT'
provtrace run --service head -i sorted.txt -o first.txt -- sh -c 'head -1 sorted.txt > first.txt'
cp first.txt unrecorded.txt
echo more >> raw.txt
echo '{"routingKey": "a.b.provenance", "body": {"timestamp": "never"}}' | provtrace import - || true
provtrace emit load.l1 '{"timestamp": 1000000000, "input": "feed-1", "output": "stock"}'
provtrace emit load.l2 \\
    '{"timestamp": 1000000100, "input": "feed-2", "output": "stock", "activity": {"status": "failed"}}'
provtrace invalidate --service load --status failed --reason 'half loaded'
provtrace invalidate b340/cfg-3 --reason 'wrong plaquette'
"""
RESULT, OTHER = "b340/pion-4.h5", "b346/pion-4.h5"
SQL = "SELECT id, beta FROM sort"
SPARQL = 'SELECT ?e { ?e pt:id "b340/cfg-3" }'

# The command, and the same question in Python.
QUESTIONS = {
    f"show {CORRUPTED}": lambda lab: lab.show(CORRUPTED),
    "show staged.txt": lambda lab: lab.show("staged.txt"),
    "show openqcd-b340-4": lambda lab: lab.show("openqcd-b340-4"),
    "show alice": lambda lab: lab.show("alice"),
    "find --parameter beta=3.4 --kind entity": lambda lab: lab.find(parameter={"beta": 3.4}, kind="entity"),
    "find --service hadrons --oldest-first --limit 3": lambda lab: lab.find(
        service="hadrons", order="oldest", limit=3
    ),
    "count --by service --by day": lambda lab: lab.count(by=["service", "day"]),
    "search b340/pion": lambda lab: lab.search("b340/pion"),
    "upstream out": lambda lab: lab.upstream("out"),
    "upstream unrecorded.txt": lambda lab: lab.upstream("unrecorded.txt"),
    f"upstream {RESULT} {OTHER}": lambda lab: lab.upstream(RESULT, OTHER),
    f"upstream {RESULT} {OTHER} --any --depth 1": lambda lab: lab.upstream(RESULT, OTHER, any=True, depth=1),
    "downstream raw.txt --why first.txt": lambda lab: lab.downstream("raw.txt", why="first.txt"),
    "downstream --parameter kappa": lambda lab: lab.downstream(parameter="kappa"),
    "versions stock": lambda lab: lab.versions("stock"),
    "upstream stock": lambda lab: lab.upstream("stock"),
    "upstream stock --as-of 1000000050": lambda lab: lab.upstream("stock", as_of="1000000050"),
    "who raw.txt": lambda lab: lab.who("raw.txt"),
    "who hadrons-b340-4": lambda lab: lab.who("hadrons-b340-4"),
    "recipe out/n": lambda lab: lab.recipe("out/n"),
    "recipe pion-correlators": lambda lab: lab.template_recipe("pion-correlators"),
    f"diff {RESULT} {OTHER}": lambda lab: lab.diff(RESULT, OTHER),
    "table --type qcd:Measurement": lambda lab: lab.table(type="qcd:Measurement").rows,
    "verify": lambda lab: lab.verify(),
    "verify first.txt": lambda lab: lab.verify("first.txt"),
    "template list": lambda lab: lab.templates(),
    "template show lattice-qcd": lambda lab: lab.template("lattice-qcd"),
    "template infer --type qcd:": lambda lab: lab.infer_template(type="qcd:"),
    "template check pion-correlators": lambda lab: lab.check_template("pion-correlators"),
    "invalidate": lambda lab: {"recalls": lab.recalls()},
    "rejected": lambda lab: lab.rejected(),
    "status": lambda lab: lab.status(),
    f"query --sql '{SQL}'": lambda lab: list(lab.sql(SQL)),
    f"query --sparql '{SPARQL}'": lambda lab: lab.sparql(SPARQL),
    "query '{ scenarios { totalCount } }'": lambda lab: lab.query("{ scenarios { totalCount } }"),
}
TEXTS = {
    "recipe first.txt --script": lambda lab: lab.recipe_script("first.txt").text,
    "export first.txt --format prov-n": lambda lab: lab.export("first.txt", format="prov-n"),
    "export --format dump": lambda lab: lab.export(format="dump"),
}

NODE = "uid id name type attributes time"
ENTITY = f"{NODE} uri checksum size creationDate recalls {{ reason by time }}"
ACTIVITY = f"{NODE} status startDate endDate parameters results recalls {{ reason }}"
PARTS = f"entities {{ nodes {{ {ENTITY} }} }} activities {{ nodes {{ {ACTIVITY} }} }} agents {{ nodes {{ {NODE} }} }}"
# A field, and the part of the library's answer that it gives. HERE stands for the jobs' folder.
FIELDS = {
    f'entity(id: "HERE/first.txt") {{ {ENTITY} wasDerivedFrom {{ id }} }}': lambda lab: lab.show("first.txt"),
    f'find(where: {{parameter: "beta=3.4"}}) {{ {PARTS} }}': lambda lab: lab.find(parameter="beta=3.4"),
    'count(by: "status") { total groups { status count } }': lambda lab: lab.count(by="status"),
    'versions(id: "stock") { versions { how readers entity { uid id } } }': lambda lab: lab.versions("stock"),
    'search(text: "b340/pion") { isComplete nodes { id } }': lambda lab: lab.search("b340/pion"),
    f'upstream(ids: "HERE/out/n") {{ {PARTS} }}': lambda lab: lab.upstream("out/n"),
    f'upstream(ids: ["{RESULT}", "{OTHER}"], any: true) {{ {PARTS} }}': lambda lab: lab.upstream(
        RESULT, OTHER, any=True
    ),
    f'sharedAncestors(ids: ["{RESULT}", "{OTHER}"]) {{ {PARTS} }}': lambda lab: lab.upstream(RESULT, OTHER),
    f'downstream(ids: "HERE/raw.txt") {{ {PARTS} }}': lambda lab: lab.downstream("raw.txt"),
    f'impact(where: {{parameter: "kappa"}}) {{ {PARTS} changes {{ steps {{ name count }} }} }}': lambda lab: (
        lab.downstream(parameter="kappa")
    ),
    f'why(cause: "{CORRUPTED}", effect: "{RESULT}") {{ id }}': lambda lab: lab.downstream(
        CORRUPTED, why=RESULT
    ).paths[0],
    'who(id: "hadrons-b340-4") { agent { id } deeds { role what nodes { id } } }': lambda lab: (
        lab.who("hadrons-b340-4").contributors
    ),
    f'recipe(id: "HERE/out/n") {{ sources {{ {ENTITY} }} '
    "copies { copy { id } } steps { code parameters } }": lambda lab: lab.recipe("out/n"),
    'recipeScript(id: "HERE/first.txt")': lambda lab: lab.recipe_script("first.txt").text,
    'templateRecipe(name: "lattice-qcd") { data steps { step runs } }': lambda lab: lab.template_recipe(
        "lattice-qcd"
    ),
    f'diff(a: "{RESULT}", b: "{OTHER}") {{ steps {{ step runsA differences {{ name a b }} }} }}': lambda lab: (
        lab.diff(RESULT, OTHER)
    ),
    'table(where: {type: "qcd:Measurement"}) { columns rows remarks }': lambda lab: lab.table(
        type="qcd:Measurement"
    ),
    'inferredTemplate(where: {type: "qcd:"})': lambda lab: lab.infer_template(type="qcd:"),
    'plan(name: "pion-correlators") { conformance { runs faults { name results { id } } } }': lambda lab: {
        "conformance": lab.check_template("pion-correlators")
    },
    "recalls { uid reason by time targets { id } rerun { id } }": lambda lab: lab.recalls(),
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with closing(Program(folder)) as program:
        program.environment = {k: v for k, v in program.environment.items() if not k.startswith("PROVTRACE_")}
        program.set(home=folder.parent / f"{folder.name}-home", store=folder.parent / f"{folder.name}.db")
        program.shell(JOBS)
        yield SimpleNamespace(program=program, url=(server := program.serve("api")).url, server=server)


@pytest.fixture
def places(world, monkeypatch):
    """The store and the server, each as a flag and as a library."""
    monkeypatch.chdir(world.program.folder)
    addresses = {"--store": world.program.settings.store, "--server": world.url}
    home = world.program.settings.home
    labs = {f"{flag} {address}": package.connect(address, home=home) for flag, address in addresses.items()}
    yield labs
    for lab in labs.values():
        lab.close()


def as_json(answer):
    return json.loads(msgspec.json.encode(answer, enc_hook=list))


def printed(world, command):
    return world.program.shell(f"provtrace {command} || test $? = 1")


@pytest.mark.parametrize("command", QUESTIONS)
def test_python_and_the_command_line_agree_locally_and_through_a_server(world, places, command):
    answers = [as_json(QUESTIONS[command](lab)) for lab in places.values()]
    answers += [json.loads(printed(world, f"{command} {flag} --json").stdout) for flag in places]
    assert answers[0]
    assert answers[1:] == answers[:1] * 3


@pytest.mark.parametrize(
    "command", ["show staged.txt", "upstream raw.txt", "table", "who nothing", "invalidate"]
)
def test_the_terminal_shows_the_same(world, places, command):
    local, remote = (printed(world, f"{command} {flag}") for flag in places)
    assert local.stdout or local.stderr
    assert (local.stdout, local.stderr) == (remote.stdout, remote.stderr)


@pytest.mark.parametrize("command", TEXTS)
def test_scripts_and_exports_agree(world, places, command):
    texts = [TEXTS[command](lab) for lab in places.values()]
    texts += [printed(world, f"{command} {flag}").stdout for flag in places]
    assert len(texts[0]) > 500
    assert [sorted(text.splitlines()) for text in texts[1:]] == [sorted(texts[0].splitlines())] * 3


def selected(answer, shape):
    """The library's answer, cut down to what GraphQL was asked for."""
    if isinstance(shape, dict) and isinstance(answer, list):
        return {"nodes": selected(answer, shape["nodes"])}
    if isinstance(shape, dict):
        return {
            key: selected(answer.get(key, [] if key == "recalls" else "absent"), shape[key]) for key in shape
        }
    if isinstance(shape, list):
        return [selected(item, each) for item, each in zip(answer, shape, strict=True)]
    return answer


@pytest.mark.parametrize("field", FIELDS, ids=lambda field: field[:30])
def test_graphql_agrees(world, places, field):
    answer = world.server.query(f"{{ answer: {field.replace('HERE', os.getcwd())} }}")["answer"]
    assert answer
    for lab in places.values():
        assert selected(as_json(FIELDS[field](lab)), answer) == answer


def test_every_command_has_a_method():
    from provtrace.cli import main

    renamed = {"import": "import_files", "token": "tokens"}
    processes = {"serve", "collect", "api", "demo", "run"}
    for command in set(main.list_commands(None)) - processes:
        assert getattr(Provenance, renamed.get(command, command)).__doc__
