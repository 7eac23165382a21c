"""Chromium, headless, with the console open in it."""

import contextlib
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, Page, expect, sync_playwright

from tools.program import Server

PATIENCE_MS = 60_000


@contextlib.contextmanager
def start_browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise RuntimeError("no chromium is on PATH: install it")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser can leave this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[rules, "--disable-quic"])


def open_console(browser: Browser, server: Server) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 800}, timezone_id="UTC")
    page.set_default_timeout(PATIENCE_MS)
    page.goto(server.url)
    return page


def sign_in(page: Page, secret: str, client_id: str = "") -> None:
    page.get_by_label("Token or client secret").fill(secret)
    page.get_by_label("Client id").fill(client_id)
    page.get_by_role("button", name="Sign in").click()


def settle(page: Page) -> None:
    """Returns when all that the page asked for has come."""
    page.locator("main").wait_for()
    expect(page.locator("[aria-busy]")).to_have_count(0)
