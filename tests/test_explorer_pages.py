"""What a visitor can do in the explorer, in a real browser, on SQLite and on Dgraph."""

import csv
import io
from contextlib import closing
from functools import partial

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from provtrace.demo import CORRUPTED, campaign
from provtrace.ingest.messages import ingest
from provtrace.library.tokens import Tokens
from tests.browsing import downloaded, follow, rows, shape
from tests.graphs import SETTINGS, layers, library, message, record
from tests.pipelines import at, run, step, table, when
from tests.program import Program
from tests.shapes import file

SCRIPT = "sort \\\n  tile.txt\nuniq -c"
SEED = 2**62 + 1
PREFIX = "WORKFLOW_MAIN.PREPARE_WIDE_MEASUREMENTS"


def survey():
    """108 tiles that are merged, a scan of a parameter, and a chain of steps with long names."""
    for n in range(108):
        told = {"attributes": {"command": f"{SCRIPT} {n}"}, "status": "failed" if n % 9 == 0 else "succeeded"}
        yield message(
            f"tile.t{n:03}",
            "survey",
            timestamp=at(n),
            input=f"sky-{n:03}",
            output=f"tile-{n:03}",
            activity=told,
        )
    yield message("merge.m", "survey", input=[f"tile-{n:03}" for n in range(108)], output="mosaic")
    for n in range(6):
        told = {"parameters": {"gain": n, "seed": SEED}, "results": {"noise": 10 - n}}
        yield message(
            f"scan.s{n}",
            "survey",
            timestamp=at(n),
            input=["dark", "flat"][: 1 + n % 2],
            output=f"scan-{n}",
            activity=told,
        )
    for n, name in enumerate(["WWW_MMM_SUMMARY", "INDEX", "INDEX_2"]):
        yield message(
            f"w.w{n}", "survey", input=f"w-{n}", output=f"w-{n + 1}", activity={"type": f"{PREFIX}.{name}"}
        )


def files():
    """One name in two folders and in two versions, a copy, and a step that was not watched."""
    for n, folder in enumerate("abb"):
        told = {"attributes": {"command": ["sh", "-c", f"fit {folder}/setup.in"], "watched": n != 2}}
        used, made = file(f"/lab/{folder}/setup.in", f"{n}a"), file(f"/lab/{folder}/fit.out", f"{n}b")
        yield step(f"sh-{n}0123456789abcde", (n, n + 1), used, made, activity=told)
    yield step("plot-1", 9, file("/home/fit.copy", "0b"), "figure")


def warehouse():
    def columns(*names):
        return {"fields": [{"name": name, "type": "INT"} for name in names]}

    made_from = {
        "fields": {"total": {"inputFields": [{"namespace": "db", "name": "sales", "field": "price"}]}}
    }
    for night in range(3):
        yield from run(
            f"load-{night}", 10 * night, [f"feed{night}"], [table("sales", schema=columns("price", "tax"))]
        )
        made = table("summary", schema=columns(*["total", "day"][: 1 + night // 2]), columnLineage=made_from)
        yield from run(f"sum-{night}", 10 * night + 5, ["sales"], [made])
    yield from run("load-3", 40, ["feed3"], ["sales"], ending="FAIL")


@pytest.fixture(scope="module", params=["sqlite", "dgraph"])
def site(request, tmp_path_factory, browser):
    """One server for all these tests. Anyone may read, and `ann` may curate."""
    with closing(Program(folder := tmp_path_factory.mktemp("site"))) as program:
        program.set(home=folder, allow_anonymous=True)
        if request.param == "dgraph":
            program.set(store=request.getfixturevalue("dgraph").empty())
        with program.store() as store:
            record(store, *campaign(), *layers(), *survey(), *files(), *warehouse())
            ingest(store, [message(f"bad.{n}", timestamp=f"never {n}") for n in range(25)], SETTINGS)
            library(store).invalidate(CORRUPTED, "wrong plaquette")
            program.secret = Tokens(store).add("ann", ["curate"])
        program.url = program.serve("api").url
        yield program


@pytest.fixture
def open_page(site, visit):
    return partial(visit, site.url)


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    follow(page, "Sign in")


def test_from_a_suggestion_to_the_questions(open_page):
    page = open_page()
    page.get_by_label("Search").press_sequentially("PION-4.h5 b340")
    expect(page.get_by_role("option")).to_have_text(["b340/pion-4.h5 recalled"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Recall", exact=True)).to_contain_text(
        "b340/cfg-3 → openqcd-b340-4 → b340/cfg-4"
    )
    expect(page.locator(".shape.start")).to_be_in_viewport(ratio=1)

    page.get_by_label("Direction").select_option("up")
    page.get_by_label("Depth").select_option("1")
    follow(page, "Draw")
    expect(page.locator(".shape.entity")).to_have_count(3)
    page.go_back()
    expect(page.get_by_label("Depth")).to_have_value("")
    shape(page, "b340/cfg-4").dispatch_event("click")
    expect(page.get_by_role("heading", level=1)).to_contain_text("b340/cfg-4")
    assert [shape(page, id).locator(".recalled").count() for id in (CORRUPTED, "b340/run.in")] == [1, 0]

    follow(page, "Who made it")
    expect(page.locator("main")).to_contain_text("alice")
    follow(page, "What it affects")
    expect(page.locator("section > h2")).to_have_text(
        ["Entities downstream 4", "Activities downstream 4", "Agents downstream 7"]
    )


def test_search_pages_filters_and_suggests_what_was_meant(open_page):
    page = open_page("search?q=tile")
    page.get_by_label("Kind").select_option("entity")
    follow(page, "Search")
    found = rows(page)
    while page.get_by_role("link", name="Next").count():
        follow(page, "Next")
        found += rows(page)
    assert found == [f"tile-{n:03}" for n in reversed(range(108))]

    follow(open_page(), "and earlier failures")
    page.get_by_label("Scenario").fill("survey")
    page.get_by_label("Until").fill(when(50)[:10])
    page.get_by_label("Since").fill(when(50))
    follow(page, "Search")
    assert rows(page) == [f"t{n:03}" for n in range(99, 50, -9)]
    follow(open_page("node?id=mosiac", expected=["404"]), "mosaic")


def test_things_are_told_apart_and_labels_stay_in_their_shapes(open_page):
    page = open_page("search?q=setup.in")
    assert rows(page) == [
        "b/setup.in",
        "b/setup.in",
        "a/setup.in",
        "fit b/setup.in",
        "fit b/setup.in",
        "fit a/setup.in",
    ]
    assert len(set(page.locator("tbody tr").all_inner_texts())) == 6
    overflowing = """shapes => shapes.filter(shape => [...shape.querySelectorAll(":scope > text")].some(
        text => text.getBBox().width > shape.querySelector(".body").getBBox().width - 8))"""
    open_page("node?id=w-3")
    assert page.locator(".shape").evaluate_all(overflowing) == []
    details = page.locator(".activity .detail").all_text_contents()
    assert {text.rpartition(".")[2].strip("…") for text in details} == {"INDEX", "INDEX_2", "WWW_MMM_SUMMARY"}


def test_a_group_opens_in_place_and_ends_in_a_list(open_page):
    page = open_page("node?id=mosaic")
    expect(page.locator(".picture .notice")).to_contain_text("324 of 326 nodes are folded into 3 groups")
    page.get_by_role("button", name="Zoom in").click()
    before = shape(page, "108 × tile").bounding_box()
    for title in ("108 × tile", "103 more × tile", "88 more × tile"):
        with page.expect_navigation():
            shape(page, title).click()
        focused = page.locator(".canvas a:focus")
        box = focused.bounding_box()
        assert (box["y"], box["height"]) == pytest.approx((before["y"], before["height"]), abs=2)
    with page.expect_navigation():
        focused.press("Enter")
    assert rows(page) == [f"t{n:03}" for n in range(107, 59, -1)]
    page.get_by_label("Filter").fill("FAILED")
    follow(page, "Filter")
    assert (
        [row["id"] for row in csv.DictReader(io.StringIO(downloaded(page, "CSV")))]
        == rows(page)
        == ["t099", "t090", "t081", "t072", "t063"]
    )


def test_a_recipe_keeps_its_commands_and_cuts_nothing_off(open_page):
    page = open_page("recipe?id=mosaic")
    assert page.locator("pre").first.inner_text() == f"{SCRIPT} 0"
    expect(page.get_by_role("heading", name="1. tile")).to_contain_text("108 times 12 failed")
    follow(page, "and 88 more")
    follow(page, "Next")
    follow(page, "Next")
    assert rows(page) == [f"sky-{n}" for n in range(100, 108)]
    expect(open_page("recipe?id=figure").locator("aside")).to_contain_text("fit.copy is a copy of fit.out")


def test_a_table_has_versions_columns_and_doubts(open_page):
    page = open_page("node?id=db/summary")
    follow(page, "Versions", exact=True)
    expect(page.locator(".marks circle")).to_have_count(3)
    expect(page.locator("tbody tr").first).to_contain_text("column day: (none) → INT")
    with page.expect_navigation():
        page.locator("tbody a.entity").last.click()
    expect(shape(page, "db/feed0")).to_have_count(1)
    follow(page, "total")
    expect(page.get_by_label("It was made from").locator("li").first).to_contain_text("price")

    open_page("node?id=db/summary").get_by_label("As of").fill(when(17))
    follow(page, "Draw")
    assert [shape(page, f"db/feed{n}").count() for n in range(3)] == [0, 1, 0]
    expect(open_page("node?id=db/sales").locator(".shape.uncertain", has_text="feed3")).to_have_count(1)
    expect(open_page("node?id=/lab/b/fit.out").locator(".shape.unwatched")).to_have_count(1)
    follow(open_page("node?id=load-1"), "Run history")
    assert [row.split()[1:2] for row in page.locator(".runs tbody td:first-child").all_inner_texts()][:2] == [
        ["failed"],
        [],
    ]


def test_what_data_affects_covers_all_its_versions(open_page):
    page = open_page("node?id=/lab/b/setup.in&direction=down")
    expect(page.get_by_role("heading", name="Activities downstream")).to_contain_text("2")
    follow(page, "Only this one")
    expect(page.get_by_role("heading", name="Activities downstream")).to_contain_text("1")
    expect(
        open_page("column?id=db/sales&name=price")
        .get_by_label("Made from it")
        .locator("li", has_text="total")
    ).to_have_count(3)


def test_compare_leads_with_what_differs(open_page):
    page = open_page("diff?id=scan-0")
    page.get_by_label("Compare with").fill("SCAN 1")
    with page.expect_navigation():
        page.get_by_role("option", name="scan-1").click()
    expect(page.locator("main .card").first.locator(".difference")).to_contain_text(
        ["1 of 1 step differs", "gain", "Both have dark", "noise"]
    )
    page.set_viewport_size({"width": 400, "height": 800})
    expect(page.locator("mark", has_text="flat")).to_be_in_viewport(ratio=1)
    open_page("diff?id=b340/cfg-1&other=cfg-4")
    follow(page, "b340/cfg-4")
    expect(page.get_by_role("heading", level=2).first).to_have_text("qcd:Generation 1 run against 4")


def test_a_scenario_shows_faults_steps_and_results(open_page):
    page = open_page("scenario?id=lattice-campaign")
    expect(page.get_by_label("Check of pion-correlators")).to_contain_text("prepare lacks the step verify")
    expect(page.get_by_label("Check of pion-correlators")).to_contain_text("11 of 12 runs")
    expect(page.get_by_role("heading", name="outside any template")).to_be_visible()
    expect(page.locator(".timeline rect")).to_have_count(61)
    shape(page, "verify").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs of verify in pion-correlators 11")

    expect(open_page("scenario?id=survey").locator(".canvas")).to_have_count(3)
    follow(page, "Runs and results")
    points = page.get_by_label("noise against gain").locator("circle")
    places = points.evaluate_all("all => all.map(each => [each.cx.baseVal.value, each.cy.baseVal.value])")
    assert len(places) == 6
    assert sorted(places) == sorted(places, key=lambda place: place[1])  # less noise is lower on the page
    expect(page.locator(".runs tbody tr").first).to_contain_text(str(SEED))


def test_a_curator_makes_and_withdraws_a_recall(site, open_page):
    page = open_page("node?id=/lab/b/setup.in", expected=["401"])
    follow(page, "Recall it")
    follow(page, "Sign in")
    sign_in(page, site.secret)
    page.get_by_label("Reason").fill("wrong units")
    page.get_by_label("Every version so far").check()
    page.get_by_role("button", name="Recall").click()
    expect(page.locator(".figures li")).to_have_text(
        ["2 recalled", "1 affected now", "1 to run again", "0 rebuilt"]
    )
    parts = [row["part"] for row in csv.DictReader(io.StringIO(downloaded(page, "Download all")))]
    assert parts[:2] == ["recalled", "recalled"]

    page.context.clear_cookies()
    follow(page, "Withdraw")
    expect(page.locator(".notice")).to_contain_text("nothing was changed")
    sign_in(page, site.secret)
    follow(page, "Withdraw")
    expect(page.locator("main")).to_contain_text("Withdrawn by ann")
    follow(page, "Sign out")
    assert page.context.cookies() == []


def test_rejected_messages_are_paged_and_retried(site, open_page):
    with site.store() as store:
        too_strict = replace(SETTINGS, max_message_entities=2)
        ingest(store, [message("big.one", output=[*"pqrs"])], too_strict)
    page = open_page("sign-in?next=rejected?")
    sign_in(page, site.secret)
    follow(page, "Next")
    expect(page.locator("article")).to_have_count(6)
    page.get_by_label("Filter").fill("BIG.one")
    follow(page, "Filter")
    follow(page, "Retry", exact=True)
    expect(page.get_by_role("status")).to_have_text("1 message stored.")


def test_the_picture_works_by_keyboard_and_by_touch(open_page):
    page, views = open_page(f"node?id={CORRUPTED}"), set()
    page.locator(".canvas").focus()
    for key in ("+", "ArrowRight", "ArrowDown", "-"):
        page.keyboard.press(key)
        views.add(page.locator(".drawing").get_attribute("viewBox"))
    assert len(views) == 4

    width, box = page.locator(".shape.start").bounding_box()["width"], page.locator(".canvas").bounding_box()
    touch = partial(page.context.new_cdp_session(page).send, "Input.dispatchTouchEvent")
    for kind, gap in ("touchStart", 50), ("touchMove", 100), ("touchEnd", None):
        fingers = [{"x": box["x"] + 200 + side * gap, "y": box["y"] + 100} for side in (-1, 1) if gap]
        touch({"type": kind, "touchPoints": fingers})
    page.wait_for_function(
        f"() => document.querySelector('.shape.start').getBoundingClientRect().width > {1.9 * width}"
    )
    page.locator(".canvas").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("b340/cfg-1")


def test_the_console_keeps_drafts_and_digits(open_page):
    page = open_page("console")
    query = "query($id: String!) { activity(id: $id) { parameters } }"
    page.get_by_label("Query").fill(query)
    page.get_by_label("Variables").fill('{"id": "s1"}')
    for example in page.locator("[data-example]").all():
        with page.expect_response("**/graphql") as answered:
            example.press("Enter")
        assert "errors" not in answered.value.json()
    page.reload()
    expect(page.get_by_label("Query")).to_have_value(query)
    page.get_by_label("Query").press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text(f'"seed": {SEED}')

    held = []
    page.route("**/graphql", lambda route: held.append(route), times=1)
    with page.expect_request("**/graphql"):
        page.get_by_role("button", name="Run").click()
    page.get_by_role("button", name="Scenarios").click()
    expect(page.get_by_role("status")).to_contain_text("survey")
    with page.expect_event("requestfinished"):
        held[0].continue_()
    page.locator(".reference a", has_text="Order").first.click()
    expect(page.locator("#type-Order")).to_contain_text("OLDEST", use_inner_text=True)
    assert "survey" in page.get_by_role("status").inner_text()


def test_no_page_overflows_a_narrow_window(open_page):
    result, page = "id=b340/pion-4.h5", open_page("recalls")
    page.set_viewport_size({"width": 360, "height": 700})
    follow(page, "wrong plaquette")
    paths = [
        page.url.rpartition("/")[2],
        "rejected",
        "console",
        "scenario?id=survey",
        "runs?scenario=survey",
        "node?id=alice",
    ]
    paths += [
        "template?id=pion-correlators",
        "versions?id=db/sales",
        "node?id=db/summary",
        f"diff?{result}&other=b346/cfg-1",
    ]
    for path in [*paths, *(f"{name}?{result}" for name in ("node", "who", "recipe")), "", "search?q=t099"]:
        assert open_page(path).evaluate("document.documentElement.scrollWidth") <= 360, path
    expect(page.locator("tbody .badge.failed")).to_be_in_viewport(ratio=1)
