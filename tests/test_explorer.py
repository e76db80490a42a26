"""The explorer's safety: users' text, proxies, tokens, other sites' forms and wrong addresses."""

import csv
import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import httpx
import pytest
from playwright.sync_api import expect

from provtrace.demo import CORRUPTED, campaign
from provtrace.library.tokens import Tokens
from provtrace.schema.identity import Kind
from tests import shapes
from tests.browsing import follow, shape
from tests.graphs import layers, library, message, record

NASTY = ["<script>alert(1)</script>", "javascript:x", "a/../b?c#d", "=cmd()", '"><img src=x>\x00\\N']


@pytest.fixture
def demo(provtrace, sqlite):
    record(sqlite, *campaign(), *layers())
    provtrace("invalidate", CORRUPTED, "--reason", "wrong plaquette")
    return provtrace


def test_ids_stay_text(provtrace, sqlite, visit):
    for text in NASTY:
        stated = {
            "id": text,
            "type": text,
            "parameters": {text: text},
            "startDate": 0,
            "attributes": {"command": text},
        }
        record(
            sqlite,
            message(
                scenario=text, input={"id": text, "uri": text}, output="out", activity=stated, agent=text
            ),
        )
    recall = library(sqlite).invalidate(NASTY[2], NASTY[0], kind="entity")
    api = provtrace.serve()
    others = ["", "search?q=java", "recalls", f"recall?id={recall.uid}", "runs?scenario=javascript:x"]
    for path in [*others, *(f"{page}?id=out" for page in ("node", "who", "recipe", "versions", "diff"))]:
        page = visit(api.url, path)
        assert page.locator("body script, body img:not(header *), [href^='javascript']").count() == 0
    page.get_by_label("Search").fill("script alert")
    expect(page.get_by_role("option").first).to_contain_text(NASTY[0])
    for link in range(len(NASTY)):
        page = visit(api.url)
        page.locator("aside a[href^=scenario]").nth(link).click()
        expect(page.locator(".timeline rect")).to_have_count(1)
    page = visit(api.url, "node?id=out&agents=hide")
    shape(page, "a/../b?c#d").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("a/../b?c#d recalled")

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


def test_the_empty_stores_example_works_as_pasted(provtrace, visit, tmp_path):
    api = provtrace.serve("api", "--store", f"{tmp_path}/elsewhere.db")
    page = visit(api.url)
    provtrace.shell(page.locator("pre").inner_text(), env=provtrace.environment | {"TMPDIR": str(tmp_path)})
    page.reload()
    follow(page, "sort -o sorted.txt raw.txt")
    expect(shape(page, "raw.txt")).to_be_visible()


def test_wrong_addresses_are_explained(provtrace, sqlite, visit):
    record(sqlite, message(output="x"))
    api = provtrace.serve()
    missing = ["node?id=y", "scenario?id=y", "template?id=y", "recall?id=y", "node?id=x&list=y", "api/v9"]
    wrong = [
        "node?id=x&depth=-1",
        "node?id=x&direction=y",
        "node?id=x&as_of=y",
        "search?since=y",
        "search?after=y",
        "runs",
    ]
    fine = [
        "console",
        "search?q=%3D",
        "search",
        "recipe?id=x",
        "diff?id=x&other=y",
        "node?id=x&depth=0",
        "versions?id=x&start=9",
    ]
    expected = dict.fromkeys(missing, 404) | dict.fromkeys(wrong, 400) | dict.fromkeys(fine, 200)
    assert {path: api.get(f"/{path}").status_code for path in expected} == expected
    page = visit(api.url, "no/such/page", expected=["404"])
    expect(page.get_by_role("heading", level=1)).to_have_text("There is no such page")
    page.get_by_label("Search").fill("x")
    with page.expect_navigation():
        page.get_by_role("option", name="x").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("x")


def test_only_a_curators_own_form_changes_anything(provtrace, sqlite):
    record(sqlite, message(output="x"))
    secrets = {role: Tokens(sqlite).add(role, [role]) for role in ("read", "curate")}
    api = provtrace.serve()
    cookies = {
        role: {"Cookie": f"provtrace={api.post('/sign-in', data={'token': secret}).cookies['provtrace']}"}
        for role, secret in secrets.items()
    }
    proof = re.search(
        r'name="proof" value="(\w+)"', api.get("/recall?target=x", headers=cookies["curate"]).text
    )[1]
    assert "proof" not in api.get("/recall?target=x", headers=cookies["read"]).text

    def status(headers, **form):
        return api.post(
            "/invalidate", headers=headers, data={"id": "x", "reason": "bad", "proof": proof} | form
        ).status_code

    refused = [
        status({"Cookie": ""}),
        status(cookies["read"]),
        status(cookies["curate"], proof=""),
        status(cookies["curate"] | {"Sec-Fetch-Site": "same-site"}),
        api.get("/invalidate?id=x&reason=bad", headers=cookies["curate"]).status_code,
    ]
    assert (refused, library(sqlite).recalls()) == ([401, 403, 403, 403, 405], [])
    assert status(cookies["curate"]) == 303
    assert [each.by for each in library(sqlite).recalls()] == ["curate"]
    for onward in ("//elsewhere.example/?", "https://elsewhere.example/?"):
        assert (
            api.post("/sign-in", data={"token": secrets["read"], "next": onward}).headers["location"] == "./"
        )


def test_a_lineage_too_large_to_draw_shows_its_nearest_part_and_lists_the_rest(provtrace, sqlite):
    shapes.hub(sqlite, 300)
    record(sqlite, message("make.first", input="seed", output="hub"))
    provtrace.set(max_query_nodes=400)
    api = provtrace.serve()
    for path in (
        "node?id=hub&depth=1",
        "node?id=seed",
        "node?id=seed&whole=1",
        "download?id=seed&format=svg",
    ):
        assert "too large to draw" in api.get(f"/{path}").raise_for_status().text
    assert "fit-0<" in api.get("/node?id=seed&list=All+entities+downstream&start=250").text
    assert [api.get(f"/download?id=seed&format={each}").status_code for each in ("csv", "json")] == [400, 400]


def test_a_long_chain_of_unlike_steps_is_cut_and_says_so(provtrace, sqlite):
    record(sqlite, *(message(f"s{n}.p{n}", input=n, output=n + 1) for n in range(500)))
    assert "881 nodes further away are not drawn" in provtrace.serve().get("/node?id=500").text
