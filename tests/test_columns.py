"""OpenLineage's facets for names, versions and columns."""

import pytest

import provtrace as package
from tests.graphs import ask
from tests.pipelines import Lab, names, run, table


def also(name, other):
    return table(name, symlinks={"identifiers": [{"namespace": "db", "name": other, "type": "TABLE"}]})


def made(name, shared=(), **columns):
    def fields(text):
        pairs = (each.split(".") for each in text)
        return [{"namespace": "db", "name": source, "field": field} for source, field in pairs]

    told = {column: {"inputFields": fields(sources.split())} for column, sources in columns.items()}
    return table(name, columnLineage={"fields": told, "dataset": fields(shared)})


def columns(answer):
    return " ".join(
        sorted(f"{names([c.entity])[3:]}.{c.name or '*'}{'?' * bool(c.uncertain)}" for c in answer.columns)
    )


def test_the_names_of_one_table_share_its_versions(store):
    (lab := Lab(store)).tell(
        run("write-1", 10, ["a"], [also("path", "view")]),
        run("read-1", 15, ["view"], ["one"]),
        run("write-2", 20, ["b"], ["view"]),
        run("read-2", 25, ["path"], ["two"]),
    )
    assert [names(lab.upstream(f"db/{id}").activities) for id in ("one", "two", "path")] == [
        "read-1 write-1",
        "read-2 write-2",
        "write-2",
    ]
    assert names(lab.upstream("db/one", all_versions=True).activities) == "read-1 write-1 write-2"
    assert names(lab.downstream("db/path").activities) == "read-1 read-2"
    assert (len(lab.versions("db/view").versions), lab.versions("db/view").other_names) == (2, ["db/path"])
    lab.retract("write-1")
    assert names(lab.upstream("db/two").activities) == "read-2"


def test_a_source_is_recalled_under_all_its_names(lab):
    lab.tell(run("read-1", 10, [also("path", "view")], ["one"]), run("read-2", 20, ["view"], ["two"]))
    assert names(lab.invalidate("db/path", "bad").affected) == "db/one db/two"
    assert all(lab.show(id).recalls for id in ("db/one", "db/two"))


def test_a_version_facet_pins_a_read(lab):
    def snapshot(number):
        return table("t", version={"datasetVersion": str(number)})

    lab.tell(*(run(f"write-{n}", 10 * n, ["a"], [snapshot(n)]) for n in range(30)))
    lab.tell(run("travel", 500, [snapshot(3)], ["out"]))
    assert names(lab.upstream("db/out").activities) == "travel write-3"
    assert names(lab.downstream("db/t@3").entities) == "db/out"


def test_a_rename_takes_the_version_of_its_moment(lab):
    previous = {"namespace": "db", "name": "tmp"}
    renamed = table(
        "t", lifecycleStateChange={"lifecycleStateChange": "RENAME", "previousIdentifier": previous}
    )
    lab.tell(
        run("build-1", 10, ["a"], ["tmp"]), run("swap", 15, [], [renamed]), run("build-2", 20, ["b"], ["tmp"])
    )
    assert names(lab.upstream("db/t").entities) == "db/a db/tmp~"
    assert [each.how for each in lab.versions("db/tmp").versions] == ["written", "dropped", "written"]


def test_a_name_that_was_renamed_away_holds_no_bad_data(lab):
    def renamed(old):
        change = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": "db", "name": old}}
        return table("t", lifecycleStateChange=change)

    for night in (1, 2):
        lab.tell(run(f"w-{night}", 10 * night, ["a"], [f"tmp{night}"]))
        lab.tell(run(f"mv-{night}", 10 * night + 5, [], [renamed(f"tmp{night}")]))
    assert lab.invalidate("w-1", "bad").is_clear
    assert lab.show("mv-1").recalls
    assert lab.verify().ok


def test_two_locations_of_one_table_stay_apart(lab):
    lab.tell(*(run(f"w-{n}", 10 * n, ["a"], [also(f"path{n}", "view")]) for n in (1, 2)))
    lab.tell(run("old", 30, ["path1"], ["x"]), run("new", 30, ["view"], ["y"]))
    assert [names(lab.upstream(f"db/{id}").activities) for id in "xy"] == ["old w-1", "new w-2"]
    assert names(lab.downstream("w-1").activities) == "old"


def test_one_run_under_two_job_names_is_one_write(lab):
    start, _ = run("r", 10, ["a"], ["t"], job="draft")
    _, end = run("r", 10, ["a"], ["t"], job="final")
    lab.tell(start, end)
    assert names(lab.upstream("db/t").entities) == names(lab.recipe("db/t").sources) == "db/a"
    assert names(lab.downstream("db/a").entities) == "db/t"
    assert (names(lab.show("r").used), names(lab.show("r").generated)) == ("db/a", "db/t")


@pytest.fixture
def shop(lab):
    lab.tell(
        run("price-1", 10, ["sales", "fx"], [made("prices", usd="sales.net fx.rate", sku="sales.sku")]),
        run("sum-1", 15, ["prices"], [made("sums", ["prices.sku"], total="prices.USD")]),
        run("price-2", 20, ["sales"], [made("prices", usd="sales.net", sku="sales.sku")]),
        run("list-1", 25, ["prices"], [made("skus", sku="prices.sku")]),
        run("dump-1", 30, ["prices"], ["backup"]),
    )
    return lab


def test_columns_are_walked_by_version(shop):
    assert columns(shop.upstream("db/prices", column="usd")) == "sales.net"
    assert columns(shop.upstream("db/sums", column="total")) == (
        "fx.rate prices~.USD prices~.sku sales.net sales.sku"
    )
    assert columns(shop.upstream("db/sums", column="TOTAL", depth=1)) == "prices~.USD prices~.sku"
    assert names(shop.upstream("db/skus", column="sku").activities) == "list-1 price-2"
    assert columns(shop.downstream("db/fx", column="rate")) == "prices~.usd sums.total"
    assert columns(shop.downstream("db/sales", column="net")) == "backup.*? prices.usd prices~.usd sums.total"
    told = ask(shop.store, '{ columns(id: "db/prices", column: "usd") { name entity { id } } }')
    assert told["columns"] == [{"name": "net", "entity": {"id": "db/sales"}}]


def test_a_misspelt_column_is_an_error(shop):
    for walk in (shop.upstream, shop.downstream):
        with pytest.raises(package.NotFound, match=r"no column 'uds'. Its recorded columns are .*usd"):
            walk("db/prices", column="uds")


def test_a_column_can_be_recalled(shop):
    recall = shop.invalidate("db/sales", "in cents", column="net")
    assert (names(recall.affected), columns(recall)) == (
        "db/backup? db/prices db/sums",
        "backup.*? prices.usd sums.total",
    )
    marks = {
        id: [bool(each.uncertain) for each in shop.show(f"db/{id}").recalls]
        for id in ("sums", "skus", "backup")
    }
    assert marks == {"sums": [False], "skus": [], "backup": [True]}


def changed(name, change, **more):
    return table(name, lifecycleStateChange={"lifecycleStateChange": change, **more})


def test_a_renamed_table_keeps_its_columns(lab):
    renamed = changed("t", "RENAME", previousIdentifier={"namespace": "db", "name": "tmp"})
    lab.tell(run("load", 10, ["s"], [made("tmp", a="s.x", b="s.y")]), run("move", 20, [], [renamed]))
    lab.tell(run("use", 30, ["t"], [made("u", c="t.a", d="t.b")]))
    assert columns(lab.upstream("db/u", column="c")) == "s.x t.a tmp~.a"
    reached = columns(lab.downstream("db/s", column="x")).split()
    assert [each for each in reached if not each.startswith("tmp")] == ["t.a", "u.c"]


@pytest.mark.parametrize(
    ("inputs", "written", "reached"),
    [([], changed("t", "APPEND"), "t.a t~.a u.c"), (["t"], "t", "t.*? t.a t~.a u.c u.d?")],
)
def test_a_write_that_names_no_columns_mixes_them_only_if_it_reads_them(lab, inputs, written, reached):
    lab.tell(run("load", 10, ["s"], [made("t", a="s.x", b="s.y")]), run("more", 20, inputs, [written]))
    lab.tell(run("use", 30, ["t"], [made("u", c="t.a", d="t.b")]))
    assert columns(lab.downstream("db/s", column="x")).replace("?.", ".") == reached
    assert ("s.*?" in columns(lab.upstream("db/u", column="c"))) == bool(inputs)
