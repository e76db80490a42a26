"""Answers are complete, whatever the graph's shape."""

from provtrace.store.sqlite import SqliteStore
from tests.graphs import SETTINGS, downstream, executor, message, record, upstream

PAGE = """query($id: String!, $after: String) { entity(id: $id) { downstream {
    entities(first: 30000, after: $after) { totalCount nodes { id } pageInfo { hasNextPage endCursor } } } } }"""


def size_for(store, size):
    """The database servers get their full sizes in `benchmarks walks`."""
    return size if isinstance(store, SqliteStore) else size // 3


def test_a_deep_chain(store):
    depth = size_for(store, 10_000)
    record(store, *(message(f"s.p{n}", input=n, output=n + 1) for n in range(depth)))
    assert upstream(store, str(depth)) == {str(n) for n in range(depth)}
    assert downstream(store, "0", "activities") == {f"p{n}" for n in range(depth)}


def test_a_wide_fan_out(store):
    names = [f"leaf-{n}" for n in range(size_for(store, 100_000))]
    record(store, message(input="root", output=names))
    execute, seen, after, more = executor(store, SETTINGS), [], None, True
    while more:
        page = execute(PAGE, {"id": "root", "after": after})["data"]["entity"]["downstream"]["entities"]
        assert page["totalCount"] == len(names)
        seen += [node["id"] for node in page["nodes"]]
        more, after = page["pageInfo"].values()
    assert sorted(seen) == sorted(names)


def test_40_stacked_diamonds(store):
    for n in range(40):
        sides = [f"left-{n}", f"right-{n}"]
        record(store, *(message(input=n, output=side) for side in sides), message(input=sides, output=n + 1))
    assert len(upstream(store, "40")) == len(downstream(store, "0")) == 120
    assert len(downstream(store, "0", depth=79)) == 119


def test_a_cycle(store):
    record(store, *(message(input=a, output=b) for a, b in ["ab", "bc", "ca", "cd", "aa"]))
    assert upstream(store, "a") == upstream(store, "a", depth=1000) == {"b", "c"}
    assert downstream(store, "a") == {"b", "c", "d"}
