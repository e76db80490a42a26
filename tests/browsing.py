"""Opens the explorer's pages in a real browser."""

import json
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.servers import CHROMIUM


@contextmanager
def chromium():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@contextmanager
def visiting(browser):
    """Gives a function that opens a page, and afterwards checks that nothing went wrong in it or left its server."""
    page, faults, roots, allowed = (
        browser.new_context(has_touch=True).new_page(),
        [],
        [],
        ["Autofocus processing"],
    )
    page.set_default_timeout(60_000)
    page.on("console", lambda said: any(text in said.text for text in allowed) or faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith((*roots,)) or faults.append(request.url))

    def visit(root, path="", expected=()):
        roots.append(root)
        allowed.extend(expected)
        page.goto(f"{root}/{path}")
        return page

    yield visit
    page.context.close()
    assert faults == []


def shape(page, title):
    return page.locator(".canvas a").filter(
        has=page.locator(f"text:text-is({json.dumps(title, ensure_ascii=False)})")
    )


def follow(page, name, exact=False):
    """Click a link or a button, and wait for the next page."""
    link, button = (page.get_by_role(role, name=name, exact=exact) for role in ("link", "button"))
    with page.expect_navigation():
        link.or_(button).first.click()


def rows(page):
    """The names in a table of nodes."""
    return page.locator("main tbody td:first-child a.node").all_inner_texts()


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path().read_text("utf-8-sig")
