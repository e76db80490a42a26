"""The library itself: references, paging, notebooks, and changes through a server."""

import io
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy
import pytest
from msgspec.structs import asdict

import provtrace as package
from provtrace.library import sighting
from provtrace.schema import files
from provtrace.schema.identity import Kind
from provtrace.schema.times import now
from provtrace.transport.http import Server
from tests.graphs import contents, message, record
from tests.servers import eventually


def token(provtrace, name, *roles):
    return provtrace("token", "add", name, *(f"--role={role}" for role in roles)).stdout.strip()


def test_a_reference_is_an_id_a_uid_a_path_or_a_node(provtrace, monkeypatch):
    monkeypatch.chdir(provtrace.folder)
    provtrace.shell("echo x > a; provtrace run -i a -o b -- cp a b")
    with package.connect() as lab:
        b = lab.show("b")
        for ref in (b, b.id, b.uid, Path("b"), b.uri, b.path):
            assert [entity.name for entity in lab.upstream(ref).entities] == ["a"]
        assert lab.who(b.generated_by[0]).contributors
        assert b in lab.downstream("a", depth=numpy.int64(1)).entities
        assert lab.find(agent=lab.upstream(b).agents[0]).activities == b.generated_by
        lab.emit("plot.1", inputs=[Path("b")], outputs="figure")
        assert [entity.label for entity in lab.upstream("figure").entities] == ["b", "a"]
        assert b.creation_date <= datetime.now(UTC)
        assert len(lab.find(since=b.creation_date, kind="entity").entities) == 2
        for wrong, error, cause in [
            (lambda: lab.upstream("c\0"), package.NotFound, "No entity or activity"),
            (lambda: lab.upstream([b]), package.UsageError, "got a list"),
            (
                lambda: lab.versions(b.generated_by[0]),
                package.NotFound,
                "is an activity, and this question takes",
            ),
            (lambda: lab.find(service=[]), package.UsageError, "one value"),
            (lambda: lab.find(parameter=("beta", 3.4)), package.UsageError, "a dict of values"),
            (lambda: lab.find(parameter="beta!=3"), package.UsageError, "no !="),
            (lambda: lab.search(3), package.UsageError, "Expected `str`"),
            (lambda: lab.import_files(["a"]), package.UsageError, "of its own"),
            (lambda: lab.find(servce="cp"), package.UsageError, "servce"),
            (lambda: lab.show("b", knd="entity"), package.UsageError, "knd"),
            (lambda: lab.upstream("b", depth=-1), package.UsageError, "negative"),
            (lambda: package.connect(stor="x"), package.UsageError, "no setting"),
            (lambda: package.connect("typo.db").find(), package.StoreUnavailable, "no store at"),
        ]:
            with pytest.raises(error, match=cause):
                wrong()


def test_a_long_answer_costs_one_request_a_page(provtrace, sqlite, monkeypatch):
    names = [f"leaf-{n:05}" for n in range(12_000)]
    record(sqlite, message(input="root", output=names))
    provtrace("invalidate", "root", "--reason", "bad")
    requests, send = [], Server.request
    monkeypatch.setattr(Server, "request", lambda *arguments: requests.append(1) or send(*arguments))
    with package.connect(provtrace.serve("api").url) as lab:
        entities = lab.downstream("root").entities
        assert (len(entities), entities[0].id, entities.types) == (12_000, names[0], {"(no type)": 12_000})
        assert len(requests) == 1
        assert [entity.id for entity in entities] == names
        assert entities[-1].recalls[0].reason == "bad"
        assert len(requests) == 3
    with package.connect() as lab:
        local = lab.downstream("root").entities
    assert [*map(asdict, local)] == [*map(asdict, pickle.loads(pickle.dumps(entities)))]  # also after closing


def test_an_answer_larger_than_a_server_sends_at_once_comes_whole(provtrace, sqlite):
    record(sqlite, message(input="root", output=list(range(500))))
    provtrace.set(max_query_nodes=70)
    remote = provtrace.json("downstream", "root", "--server", provtrace.serve("api").url)
    assert len(remote["entities"]) == 500
    assert remote == provtrace.json("downstream", "root")


def test_a_large_file_is_read_only_if_its_name_is_no_id(provtrace, sqlite, monkeypatch):
    monkeypatch.chdir(provtrace.folder)
    provtrace.shell(
        "echo x > a; provtrace run -i a -o b -- sh -c 'echo made > b'; cp b moved; cp b named; provtrace status"
    )
    record(sqlite, message(output="named"))
    read, checksum = [], files.checksum
    monkeypatch.setattr(sighting, "_QUICK_BYTES", 0)
    monkeypatch.setattr(files, "checksum", lambda file: read.append(Path(file.name).name) or checksum(file))
    with package.connect(provtrace.serve("api").url) as lab:
        assert lab.show("named").id == "named"
        assert "it is a copy of" in lab.upstream("moved").remarks[0]
        monkeypatch.setattr(files, "LARGE_BYTES", 0)
        assert lab.show("moved").name == "b"
    assert read == ["moved"]


def test_a_server_never_looks_at_its_own_files(provtrace):
    provtrace.shell(
        "echo x > a; provtrace run -i a -o b -- sh -c 'echo made > b'; cp b private; provtrace status"
    )
    server, query = provtrace.serve("api"), "query($id: String!) { entity(id: $id) { name } }"
    assert server.query(query, id=str(provtrace.folder / "b")) == {"entity": {"name": "b"}}
    for path in ("b", str(provtrace.folder / "private")):
        assert server.query(query, id=path) == {"entity": None}


def test_threads_share_a_library(provtrace, sqlite):
    record(sqlite, *(message(f"s.p{n}", input=n, output=n + 1) for n in range(40)))
    for address in (None, provtrace.serve("api").url):
        with package.connect(address) as lab, ThreadPoolExecutor(8) as pool:
            assert [*pool.map(lambda n: len(lab.upstream(str(n)).entities), range(40))] == [*range(40)]


def test_answers_read_well_in_a_notebook_and_text_stays_text(sqlite):
    hostile = "<img src=x onerror=a()>$x$\x1b"
    record(
        sqlite, message(input=hostile, output=list(range(30)), activity={"parameters": {hostile: hostile}})
    )
    with package.connect() as lab:
        lab.invalidate(hostile, "<b>bad</b>")
        found = lab.downstream(hostile)
        assert repr(found).startswith("Lineage(entities=[<Entity '0' RECALLED>, ")
        assert "and 24 more" in repr(found)
        assert "The first 12 of 30." in found._repr_html_()
        assert "RECALLED: &lt;b&gt;bad" in found.entities._repr_html_()
        for answer in (
            lab.show(hostile),
            lab.recipe("0"),
            lab.table(),
            lab.recalls()[0],
            lab.sql("SELECT * FROM entities"),
        ):
            assert "&lt;img" in answer._repr_html_()
            assert "<img" not in answer._repr_html_()
            assert "\x1b" not in repr(answer)


def test_changes_need_a_curator_and_record_the_token(provtrace, sqlite):
    record(sqlite, message(input="a", output="b", activity={"parameters": {"note": "hunter22"}}))
    provtrace("import", "-", input='{"routingKey": "a.b.provenance", "body": {"input": true}}', status=1)
    changes = [
        ["invalidate", "a", "--reason", "bad"],
        ["invalidate", "a", "--withdraw"],
        ["redact", "hunter22", "--yes"],
        ["rejected", "drop", "--all"],
    ]
    provtrace.set(server=provtrace.serve("api").url)
    for change in changes:  # no token is set yet
        assert "`curate`" in provtrace(*change, status=1).stderr
    del provtrace.environment["PROVTRACE_SERVER"]
    tokens = {role: token(provtrace, f"{role}er", role) for role in ("read", "send", "curate")}
    server = provtrace.serve("api")
    provtrace.set(server=server.url, token=tokens["read"])
    before = contents(sqlite)
    for change in changes:
        assert "`curate`" in provtrace(*change, status=1).stderr
    assert contents(sqlite) == before
    assert provtrace("export", "--format", "dump").stdout
    provtrace.set(token=tokens["send"])
    assert "`read`" in provtrace("show", "a", status=1).stderr

    provtrace.set(token=tokens["curate"])
    for change in changes:
        provtrace(*change)
    assert provtrace.json("query", "{ recalls { by withdrawnBy } }")["data"]["recalls"] == [
        {"by": "curateer", "withdrawnBy": "curateer"}
    ]
    assert provtrace.json("show", "process")["parameters"] == {"note": "***"}
    assert provtrace.json("rejected") == []
    assert {event["token"] for event in server.events("curated")} == {"curateer"}
    assert "hunter22" not in server.log.read_text()
    provtrace.set(token=tokens["read"])  # a dump now holds the hash of what was redacted
    assert "`curate`" in provtrace("export", "--format", "dump", "-o", "d.jsonl", status=1).stderr
    assert not (provtrace.folder / "d.jsonl").exists()


def test_graphql_makes_and_withdraws_recalls_for_a_curator_alone(provtrace, sqlite):
    record(sqlite, message(input="a", output="b"))
    reader, curator = token(provtrace, "ann", "read"), token(provtrace, "steward", "curate")
    server = provtrace.serve("api")
    recall = (
        'mutation { invalidate(id: "a", reason: "bad") {'
        " by affected { entities { nodes { id recalls { reason } } } } } }"
    )

    def post(query, secret):
        return server.post("/graphql", json={"query": query}, headers={"Authorization": f"Bearer {secret}"})

    assert post(recall, reader).status_code == 403
    by_get = server.get("/graphql", params={"query": recall}, headers={"Authorization": f"Bearer {curator}"})
    assert by_get.status_code == 400
    provtrace.set(token=curator)
    for place in ([], ["--server", server.url]):
        assert "Only a query" in provtrace("query", recall, *place, status=1).stdout
    assert provtrace.json("invalidate") == {"recalls": []}

    affected = {"entities": {"nodes": [{"id": "b", "recalls": [{"reason": "bad"}]}]}}
    assert post(recall, curator).json() == {"data": {"invalidate": {"by": "steward", "affected": affected}}}
    withdrawn = post('mutation { withdraw(id: "a") { withdrawnBy } }', curator).json()
    assert withdrawn == {"data": {"withdraw": [{"withdrawnBy": "steward"}]}}


PROV = {
    "prefix": {"ex": "https://example.org/"},
    "entity": {"ex:a": {}, "ex:b": {"ex:note": "kept"}},
    "wasDerivedFrom": {"_:d": {"prov:generatedEntity": "ex:b", "prov:usedEntity": "ex:a"}},
}


def test_an_import_through_a_server_gives_the_graph_of_a_local_one(provtrace, tmp_path):
    (tmp_path / "prov.json").write_text(json.dumps(PROV))
    (tmp_path / "lines.jsonl").write_text(
        '{"routingKey": "s.p.provenance", "body": {"timestamp": "2026-07-01 12:00"}}\nodd'
    )
    sources = [tmp_path / "prov.json", tmp_path / "lines.jsonl", tmp_path / "absent"]
    with package.connect(tmp_path / "local.db", timezone="Asia/Tokyo") as lab:
        local = lab.import_files(*sources)
        expected = sorted(lab.export(format="dump").splitlines()[:-1])
    assert (local.rejected, local.unreadable_files) == (1, 1)
    with package.connect(provtrace.serve("api").url, timezone="Asia/Tokyo") as lab:
        assert lab.import_files(*sources) == local
        assert lab.show("p").start_date.hour == 3
        dumped = sorted(lab.export(format="dump").splitlines()[:-1])
    assert [line for line in dumped if '"rejected"' not in line] == [
        x for x in expected if '"rejected"' not in x
    ]


def test_only_a_curator_restores_a_dump_or_replaces_a_template(provtrace, tmp_path):
    with package.connect(tmp_path / "old.db") as lab:
        lab.import_files(io.BytesIO(message(input="a", output="b").to_json()))
        lab.invalidate("a", "bad")
        lab.export(output=tmp_path / "old.jsonl")
    sender, curator = token(provtrace, "job", "send"), token(provtrace, "steward", "curate")
    url = provtrace.serve("api").url
    plans = [io.BytesIO(f"template: t\nsteps: {{{step}: {{}}}}".encode()) for step in "aab"]
    with package.connect(url, token=sender) as lab:
        assert lab.import_files(*plans[:2]).accepted == 2
        for source in (plans[2], tmp_path / "old.jsonl"):
            with pytest.raises(package.Forbidden, match="`curate`"):
                lab.import_files(source)
    with package.connect(url, token=curator) as lab:
        assert [*lab.template("t")["steps"]] == ["a"]
        lab.import_files(tmp_path / "old.jsonl")
        assert lab.show("b").recalls[0].reason == "bad"
        uid = lab.show("b").uid
        forged = (
            f'{{"provtraceDump":1}}\n[{{"is":"entity","uid":"{uid}","id":"b",'
            '"values":{"size":[9,"big"]}}]\n{"lines":1}'
        )
        with pytest.raises(package.ProvtraceError, match="damaged"):
            lab.import_files(io.BytesIO(forged.encode()))


def test_harvest_and_emit_reach_a_server(provtrace, sqlite, tmp_path):
    (tmp_path / "rules.yaml").write_text(
        "- files: '(?P<n>\\w+)\\.log'\n  service: sim\n  outputs: [{path: '{n}.out'}]\n"
    )
    (folder := tmp_path / "runs").mkdir()
    for name in ("a.log", "a.out"):
        (folder / name).write_text(name)
    with package.connect(provtrace.serve("api").url, home=str(tmp_path / "laptop")) as lab:
        assert len(lab.harvest(folder, rules=[str(tmp_path / "rules.yaml")]).runs) == 1
        lab.emit("plot.1", inputs=[lab.show(folder / "a.out")], outputs=["figure"], parameters={"dpi": 300})
        assert [step.activity.service for step in lab.recipe("figure").steps] == ["sim", "plot"]
    assert not (tmp_path / "laptop/provtrace.db").exists()


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("nothing", "{}", "no call"),
        ("show", "[", "argument is wrong"),
        ("find", '{"selection": {}, "kind": null, "extent": {"limit": 0}}', "at least 1"),
    ],
)
def test_a_wrong_call_is_explained(provtrace, name, body, cause):
    response = provtrace.serve("api").post(f"/api/v1/call/{name}", content=body)
    assert response.status_code == 400
    assert cause in response.json()["errors"][0]["message"]


def test_a_recalls_reason_is_masked(sqlite):
    record(sqlite, message(output="a"))
    with package.connect() as lab:
        assert lab.invalidate("a", "see postgres://bo:hunter2@db/x").reason == "see postgres://bo:***@db/x"


def test_nothing_that_a_sender_imports_breaks_an_export_or_outranks_the_future(provtrace):
    def dump(node):
        return io.BytesIO(f'{{"provtraceDump":1}}\n{json.dumps([node])}\n{{"lines":1}}'.encode())

    odd = {"is": "statement", "scenario": "s", "record": {"entity": 5}, "about": []}
    odd["uid"] = Kind.STATEMENT.uid("s", '[{"entity":5},[]]')
    late = {
        "is": "entity",
        "uid": Kind.ENTITY.uid("a"),
        "id": "a",
        "values": {"name": [4 * 10**15, "forged"]},
    }
    remarks = []
    with package.connect(provtrace.serve("api").url, on_remark=remarks.append) as lab:
        with pytest.raises(package.ProvtraceError, match="damaged"):
            lab.import_files(dump(odd))
        with pytest.raises(package.Forbidden, match="Restoring a dump"):
            lab.import_files(dump(late))
        lab.import_files(io.BytesIO(json.dumps(PROV | {"used": {"_:u": {"prov:entity": "ex:a"}}}).encode()))
        assert "kept" in lab.export(format="turtle")
        assert "used" in json.loads(lab.export())
    assert remarks == ["Left out: 1 imported relation with no subject, which RDF cannot express."]


def test_an_import_fits_itself_to_the_servers_limit_and_keeps_the_users_zone(provtrace, tmp_path):
    provtrace.set(max_message_bytes=2000, timezone="Asia/Tokyo")
    (tmp_path / "utc.yaml").write_text("timezone: UTC")
    messages = [
        message(f"s.p{n}", timestamp="2026-03-01 12:00", output="x" * size)
        for n, size in enumerate([900] * 30 + [9000])
    ]
    with package.connect(provtrace.serve("api").url, config=str(tmp_path / "utc.yaml")) as lab:
        report = lab.import_files(io.BytesIO(b"\n".join(each.to_json() for each in messages)))
        assert (report.accepted, report.rejected) == (30, 1)
        assert "was not sent" in report.faults[0]
        assert lab.show("p0").start_date.hour == 12


def test_a_curators_template_stands_though_their_clock_is_slow(provtrace, monkeypatch):
    secret = token(provtrace, "steward", "curate")
    with package.connect(provtrace.serve("api").url, token=secret) as lab:
        lab.import_files(io.BytesIO(b"template: t\nsteps: {a: {}}"))
        monkeypatch.setattr("provtrace.readers.plans.now", lambda: now() - 300 * 10**6)
        lab.import_files(io.BytesIO(b"template: t\nsteps: {b: {}}"))
        assert [*lab.template("t")["steps"]] == ["b"]


def test_a_curator_runs_cypher_and_listens_through_a_server(brokered, neo4j):
    brokered.set(store=neo4j.empty())
    reader, curator = token(brokered, "ann", "read"), token(brokered, "steward", "curate")
    url, cypher = brokered.serve().url, "MATCH (e:Entity {id: $id}) RETURN e.id AS id"
    scenario = f"{brokered.settings.scenario}-more"
    with package.connect(url, token=curator) as lab:
        assert lab.listen(scenario).state == "listening"
        brokered.publish([message(scenario=scenario, output="a")])
        assert eventually(lambda: list(lab.cypher(cypher, {"id": "a"}))) == [{"id": "a"}]
        assert scenario in lab.status().broker["scenarios"]
    with package.connect(url, token=reader) as lab, pytest.raises(package.Forbidden):
        lab.cypher(cypher, {"id": "a"})
