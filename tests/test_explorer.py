"""The explorer, in a real browser."""

import csv
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from provtrace.demo import CORRUPTED, campaign
from provtrace.schema.identity import Kind
from tests.graphs import layers, message, record
from tests.servers import CHROMIUM

NASTY = ["<script>alert(1)</script>", "javascript:x", "a/../b?c#d", "=cmd()", '"><img src=x>\x00\\N']


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that nothing went wrong in it or left its server."""
    context, faults = browser.new_context(), []
    expect.set_options(timeout=60_000)

    def visit(root, path="", expected=()):
        page = context.new_page()
        expected = (*expected, "Autofocus processing")  # a test may reach a field before the browser does
        page.on(
            "console", lambda said: any(text in said.text for text in expected) or faults.append(said.text)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        page.goto(f"{root}/{path}")
        return page

    yield visit
    context.close()
    assert faults == []


@pytest.fixture
def demo(provtrace, sqlite):
    record(sqlite, *campaign(), *layers())
    provtrace("invalidate", CORRUPTED, "--reason", "wrong plaquette")
    return provtrace


def shape(page, title):
    return page.locator(".canvas a").filter(
        has=page.locator(f"text:text-is({json.dumps(title, ensure_ascii=False)})")
    )


def test_from_a_search_to_a_recall_and_the_questions(demo, visit):
    page = visit(demo.serve().url)
    expect(page.locator(".alarm")).to_contain_text("wrong plaquette")
    page.get_by_label("Search").fill("b340/pion-4")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="b340/pion-4.h5").click()
    expect(page.get_by_label("Recall", exact=True)).to_contain_text(
        "b340/cfg-3 → openqcd-b340-4 → b340/cfg-4"
    )

    page.get_by_label("Direction").select_option("up")
    page.get_by_label("Depth").select_option("1")
    page.get_by_role("button", name="Draw").click()
    expect(page.locator(".shape.entity")).to_have_count(3)
    shape(page, "b340/cfg-4").click()
    expect(shape(page, CORRUPTED).locator(".recalled")).to_have_count(1)
    expect(shape(page, "b340/run.in").locator(".recalled")).to_have_count(0)

    for tab, text in {
        "Who made it": "alice",
        "Recipe": "beta=3.4",
        "What it affects": "b340/pion-4.h5",
    }.items():
        page.get_by_role("link", name=tab).click()
        expect(page.locator("main")).to_contain_text(text)
    page.get_by_role("link", name="Compare").click()
    page.get_by_role("link", name="b346/cfg-4").click()
    expect(page.get_by_role("row").filter(has_text="beta")).to_contain_text("3.46")

    page.get_by_role("link", name="provtrace").click()
    page.get_by_role("link", name="lattice-campaign").click()
    expect(page.get_by_role("heading", level=2)).to_contain_text(["Workflow", "Template", "Timeline"])
    expect(page.locator(".timeline rect")).to_have_count(61)


def test_a_large_lineage_is_folded_and_a_group_opens(provtrace, sqlite, visit):
    parts = [f"part-{n}" for n in range(2000)]
    record(sqlite, *(message(f"map.{part}", input="raw", output=part) for part in parts))
    record(sqlite, message("reduce.all", input=parts, output="total"))
    page = visit(provtrace.serve().url, "node?id=total")
    expect(page.locator(".shape")).to_have_count(5)
    expect(page.locator(".notice")).to_contain_text("4,000 of 4,003 nodes are folded into 2 groups")
    shape(page, "2,000 × map").click()
    expect(shape(page, "1,995 more × map")).to_have_count(1)
    shape(page, "part-1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("part-1")


def test_the_picture_and_the_console_work_by_keyboard(demo, visit):
    page = visit(demo.serve().url, f"node?id={CORRUPTED}")
    views = set()
    page.locator(".canvas").focus()
    for key in ("+", "ArrowRight", "ArrowDown", "-"):
        page.keyboard.press(key)
        views.add(page.locator(".drawing").get_attribute("viewBox"))
    assert len(views) == 4
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("b340/cfg-1")

    page.get_by_role("link", name="GraphQL").press("Enter")
    for example in page.locator("[data-example]").all():
        with page.expect_response("**/graphql") as answered:
            example.press("Enter")
        assert "errors" not in answered.value.json()
    page.get_by_label("Query").fill('{ agent(id: "bob") { type } }')
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text('"type": "Person"')


def test_no_page_overflows_a_narrow_window(demo, visit):
    root = demo.serve().url
    result = "id=b340/pion-4.h5"
    pages = ["", "search?q=b", "rejected", "console", "scenario?id=lattice-campaign", "node?id=alice"]
    for path in [
        *pages,
        *(f"{page}?{result}" for page in ("node", "who", "recipe")),
        f"diff?{result}&other=b346/cfg-1",
    ]:
        page = visit(root, path)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_ids_stay_text(provtrace, sqlite, visit):
    for text in NASTY:
        stated = {"id": text, "type": text, "parameters": {text: text}, "startDate": 0}
        record(
            sqlite,
            message(
                scenario=text, input={"id": text, "uri": text}, output="out", activity=stated, agent=text
            ),
        )
    api = provtrace.serve()
    for path in ["", "search?q=java", *(f"{page}?id=out" for page in ("node", "who", "recipe"))]:
        page = visit(api.url, path)
        assert page.locator("main script, main img, [href^='javascript']").count() == 0
    for link in range(len(NASTY)):
        page = visit(api.url)
        page.locator("aside a[href^=scenario]").nth(link).click()
        expect(page.locator(".timeline rect")).to_have_count(1)
    page = visit(api.url, "node?id=out&agents=hide")
    shape(page, "a/../b?c#d").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("a/../b?c#d")

    cells = {
        cell for row in csv.reader(io.StringIO(api.get("/download?id=out&format=csv").text)) for cell in row
    }
    assert {"'=cmd()", "javascript:x"} <= cells
    assert "=cmd()" not in cells
    picture = ElementTree.fromstring(api.get("/download?id=out&format=svg").text)
    assert NASTY[0] in picture.itertext()


def test_behind_a_proxys_prefix_and_with_a_token(demo, visit):
    demo.set(token="s3cret")
    upstream = demo.serve().url

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix("/lab/provenance")
            answer = httpx.request(
                self.command, upstream + path, headers=dict(self.headers), content=body, trust_env=False
            )
            self.send_response(answer.status_code)
            for header in answer.headers.multi_items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer.content)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        page = visit(
            f"http://127.0.0.1:{proxy.server_port}/lab/provenance", "node?id=alice", expected=["401"]
        )
        for token, heading in {"guess": "Sign in", "s3cret": "alice"}.items():
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(".notice").or_(page.locator(".canvas")).first).to_be_visible()
            expect(page.get_by_role("heading", level=1)).to_have_text(heading)
        page.get_by_role("link", name="GraphQL").click()
        page.get_by_role("button", name="Scenarios").click()
        expect(page.get_by_role("status")).to_contain_text("lattice-campaign")
        assert [cookie["path"] for cookie in page.context.cookies()] == ["/lab/provenance"]
        proxy.shutdown()
    assert httpx.get(f"{upstream}/download?id=alice&format=csv", trust_env=False).status_code == 401


def test_downloads_and_the_command_line_draw_the_same_picture(demo):
    api = demo.serve()
    query = "/download?id=b340/pion-4.h5&direction=up&format="
    assert api.get(f"{query}svg").text == demo("export", "b340/pion-4.h5", "--format", "svg").stdout
    assert f"pt:{Kind.ENTITY.uid(CORRUPTED)}" in api.get(f"{query}json").json()["entity"]
    assert "default-src 'none'" in api.get("/").headers["content-security-policy"]


def test_an_empty_store_and_wrong_addresses_are_explained(provtrace):
    api = provtrace.serve()
    assert "Nothing is recorded yet" in api.get("/").text
    provtrace("emit", "s.p", "-o", "x")
    api.wait_for("committed")
    wrong = {"node?id=y": 404, "scenario?id=y": 404, "node?id=x&depth=-1": 400, "node?id=x&direction=y": 400}
    fine = dict.fromkeys(
        ["console", "search?q=%3D", "recipe?id=x", "diff?id=x", "node?id=x&depth=0&page=9"], 200
    )
    assert {path: api.get(f"/{path}").status_code for path in wrong | fine} == wrong | fine


def test_a_long_chain_of_unlike_steps_is_cut_and_says_so(provtrace, sqlite):
    record(sqlite, *(message(f"s{n}.p{n}", input=n, output=n + 1) for n in range(500)))
    assert "881 nodes further away are not drawn" in provtrace.serve().get("/node?id=500").text
