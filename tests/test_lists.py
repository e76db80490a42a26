"""The order of lists, their pages and their counts, on every engine."""

import random

import pytest

import provtrace as package
from provtrace.graph import paging
from provtrace.graph.meter import Meter
from provtrace.ingest import writer
from provtrace.questions import extent
from provtrace.schema.identity import Kind
from provtrace.settings import Settings
from tests.graphs import ask, executor, library, message, record

DAY = 86_400


def reader(n, time, **activity):
    return message(f"s{n % 2}.r{n:03}", timestamp=time, input="hub", output=f"out{n:03}", activity=activity)


def numbers(nodes):
    return [int((node["id"] if isinstance(node, dict) else node.id)[-3:]) for node in nodes]


def test_lists_go_by_time_and_then_by_id(store):
    record(store, reader(4, None), reader(3, 20), reader(0, 10), reader(2, 30), reader(1, 20))
    for order, expected in {"newest": [2, 1, 3, 0, 4], "oldest": [4, 0, 1, 3, 2]}.items():
        lab, argument = library(store), f"order: {order.upper()}"
        data = ask(
            store,
            f"""{{ activities({argument}) {{ nodes {{ id }} }} agents({argument}) {{ nodes {{ id }} }}
                entity(id: "hub") {{ wasUsedBy({argument}) {{ id }} derivatives({argument}) {{ id }} }}
                search(text: "out", {argument}) {{ nodes {{ id }} }} }}""",
        )
        for nodes in (
            lab.show("hub", order=order).was_used_by,
            lab.find(scenario="lab", order=order).activities,
            lab.find(scenario="lab", order=order).entities,
            lab.downstream("hub", order=order).entities,
            data["activities"]["nodes"],
            data["search"]["nodes"],
            *data["entity"].values(),
        ):
            assert numbers(nodes) == expected
        assert data["agents"]["nodes"] == [{"id": "s0"}, {"id": "s1"}]


CONNECTIONS = [
    "list: activities(PAGE) {NODES}",
    'agent(id: "s0") { list: activities(PAGE) {NODES} }',
    'find(where: {scenario: "lab", service: "s0"}) { list: activities(PAGE) {NODES} }',
    'find(where: {parameter: "even=true"}) { list: entities(PAGE) {NODES} }',
    'entity(id: "hub") { downstream { list: activities(PAGE) {NODES} } }',
    'entity(id: "hub") { list: wasUsedBy(PAGE) { id uid time cursor } }',
]


def page_of(execute, field, **arguments):
    query = field.replace("PAGE", "first: $first, after: $after, order: $order")
    query = query.replace("NODES", "nodes { id uid time cursor }")
    response = execute(f"query($first: Int!, $after: String, $order: Order!) {{ {query} }}", arguments)
    assert "errors" not in response, response
    data = response["data"]
    while isinstance(data, dict):
        (data,) = data.values()
    return data


@pytest.mark.parametrize(("order", "long"), [("NEWEST", 10), ("OLDEST", 10_000)])
def test_cursors_outlast_writes_and_removals(store, order, long, monkeypatch):
    monkeypatch.setattr(paging, "LONG", long)
    pick = random.Random(1).randrange
    record(store, *(reader(n, 10 + pick(4), parameters={"even": n % 2 == 0}) for n in range(60)))
    execute = executor(store)
    for late, field in enumerate(CONNECTIONS):
        whole = {node["id"]: node["uid"] for node in page_of(execute, field, first=1000, order=order)}
        seen = page_of(execute, field, first=2, order=order)
        unseen = min(whole.keys() - {node["id"] for node in seen})
        writer.remove(store, [seen[-1]["uid"], whole.pop(unseen)])
        record(
            store,
            reader(100 + 2 * late, 90 + late if order == "NEWEST" else 9 - late, parameters={"even": True}),
        )
        while page := page_of(
            execute, field, first=(len(seen) % 9) + 2, after=seen[-1]["cursor"], order=order
        ):
            seen += page
        assert sorted(node["id"] for node in seen) == sorted(whole), field
        times = [node["time"] for node in seen]
        assert times == sorted(times, reverse=order == "NEWEST")


def test_a_long_walk_is_sorted_once_the_index_no_longer_serves(sqlite, monkeypatch):
    monkeypatch.setattr(paging, "LONG", 10)
    monkeypatch.setattr(paging, "SHORT", 1)
    between = [message(timestamp=5, output=[*range(300)])]
    record(
        sqlite, *(reader(n, 9 if n < 10 else 5) for n in range(20)), *between, reader(20, 5), reader(21, 1)
    )
    execute, field = executor(sqlite), 'downstream(ids: "hub") { list: entities(PAGE) {NODES} }'
    seen = page_of(execute, field, first=2, order="NEWEST")
    while page := page_of(execute, field, first=2, after=seen[-1]["cursor"], order="NEWEST"):
        seen += page
    assert (sorted(numbers(seen)), numbers(seen)[-1]) == ([*range(22)], 21)


def test_a_cursor_keeps_to_its_order(sqlite):
    record(sqlite, reader(0, 1), reader(1, 2))
    cursor = ask(sqlite, "{ activities(first: 1) { pageInfo { endCursor } } }")["activities"]["pageInfo"]
    query = "query($endCursor: String) { activities(after: $endCursor, order: OLDEST) { totalCount } }"
    assert "order NEWEST" in executor(sqlite)(query, cursor)["errors"][0]["message"]


@pytest.mark.parametrize(
    "empty_store", ["sqlite"], indirect=True
)  # it only combines what the contract covers
def test_the_front_of_a_search_is_that_of_the_whole(store):
    pick = random.Random(2).randrange
    record(
        store,
        *(
            message(
                f"s{pick(2)}.p{pick(80)}",
                timestamp=10**6 * (n + 1),
                output={"id": f"e{pick(120)}", "type": f"t{pick(2)}"},
                agent={"id": f"a{pick(2)}"},
                activity={"status": ["succeeded", "failed"][pick(5) == 0], "parameters": {pick(2): pick(3)}},
            )
            for n in range(200)
        ),
    )
    for where in (
        {"status": "failed"},
        {"service": "s1", "agent": "a0"},
        {"parameter": "0=1", "since": "1971-01-01", "until": "1975-01-01"},
        {"parameter": ["0<2", "1"], "service": "s*"},
        {"type": "t1", "agent": "a1"},
    ):
        for order in ("newest", "oldest"):
            whole, front = (library(store).find(order=order, limit=n, **where) for n in (None, 3))
            assert len(whole.entities) > 3
            assert (front.entities, front.activities) == (whole.entities[:3], whole.activities[:3]), where
            assert "limit of 3" in front.remarks[0]
            assert not whole.remarks


def test_a_long_list_is_complete_though_it_changes_while_it_is_read(sqlite, monkeypatch):
    monkeypatch.setattr(extent, "FIRST_PAGE", 3)
    record(sqlite, *(reader(n, 10 + n) for n in range(50)))
    with package.connect() as lab:
        used_by, made = lab.show("hub").was_used_by, lab.find(id="out*", kind="entity").entities
        everything, walked = lab.find(kind="entity").entities, lab.downstream("hub").entities
        assert (len(used_by), len(used_by.uids), numbers(used_by[2:5])) == (50, 3, [47, 46, 45])
        record(sqlite, message(timestamp=99, output="out007"))  # it moves past what has been read
        writer.remove(sqlite, [Kind.ENTITY.uid("out020")])
        assert numbers(used_by) == [*range(49, -1, -1)]
        for nodes in (made, walked, [each for each in everything if each.id != "hub"]):
            assert sorted(numbers(nodes)) == [n for n in range(50) if n != 20]
            assert len(nodes) == 49
        with pytest.raises(IndexError):
            walked[49]


def test_the_terminal_says_when_a_list_is_cut(provtrace, sqlite):
    record(sqlite, *(reader(n, 10 + n, status="failed") for n in range(30)))
    done = provtrace("find", "--status=failed", "--kind=activity", "--limit=2", "--oldest-first")
    assert [line.split() for line in done.stdout.splitlines()[2:]] == [
        ["r000", "1970-01-01T00:00:10Z", "s0", "failed"],
        ["r001", "1970-01-01T00:00:11Z", "s1", "failed"],
        ["...", "and", "more."],
    ]
    assert "more than 2 activities" in done.stdout
    assert "limit of 2" in provtrace.json("downstream", "hub", "--limit=2")["remarks"][0]


def test_recalls_and_rejected_messages_come_newest_first(provtrace, sqlite):
    record(sqlite, reader(0, 1))
    with package.connect() as lab:
        for name in ("hub", "out000"):
            lab.invalidate(name, name)
            provtrace("import", "-", input=f'{{"routingKey": "{name}", "body": {{}}}}', status=1)
        assert [each.reason for each in lab.recalls()] == ["out000", "hub"]
        assert [each.reason for each in lab.recalls(order="oldest", limit=1)] == ["hub"]
        assert [each.routing_key for each in lab.rejected()] == ["out000", "hub"]
    assert [each["routingKey"] for each in provtrace.json("rejected", "--oldest-first", "--limit=1")] == [
        "hub"
    ]


def test_counts_in_groups(store):
    late_evening = DAY - 600
    record(
        store,
        *(reader(n, late_evening + DAY * (n // 20), status="failed" if n < 3 else None) for n in range(40)),
        reader(41, None),
    )

    def groups(by, zone="UTC", where="{}"):
        query = f"{{ count(by: [{by}], where: {where}) {{ total groups {{ day service status count }} }} }}"
        counts = executor(store, Settings(timezone=zone))(query)["data"]["count"]
        assert not by or counts["total"] == sum(group["count"] for group in counts["groups"])
        return [" ".join(str(v) for v in group.values() if v) for group in counts["groups"]] or counts[
            "total"
        ]

    assert groups("") == 41
    assert groups('"service" "status"') == ["s0 18", "s0 failed 2", "s1 20", "s1 failed 1"]
    assert groups('"day"') == ["1970-01-02 20", "1970-01-01 20", "1"]
    assert groups('"day" "service"', "Asia/Tokyo", '{status: "failed"}') == [
        "1970-01-02 s0 2",
        "1970-01-02 s1 1",
    ]
    assert groups('"service"', where='{since: "1970-01-02"}') == ["s0 10", "s1 10"]
    with pytest.raises(package.UsageError, match="Nothing is grouped by 'week'"):
        library(store).count(by="week")


def test_an_attempt_within_another_cannot_outspend_it():
    meter = Meter()
    ways = [lambda: meter.visit(10**6) or "dear", lambda: meter.visit(5000) or "cheap"]
    assert meter.attempt(4999, lambda: meter.cheapest(ways)) is None
    assert meter.attempt(10**7, lambda: meter.cheapest(ways)) == "cheap"
