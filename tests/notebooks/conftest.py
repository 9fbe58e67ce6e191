"""One server, started as the README starts it, and one page of Chromium for each file of tests."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
PATIENCE_MS = 240_000  # a limit for a hung page. Compiling a model on a busy machine takes minutes
TOKEN = "for-this-test"

# marimo's own entry point, printing each address that the process binds, looks up or contacts.
WATCHED_MARIMO = """
import runpy, sys

def watch(event, args):
    if event == "socket.getaddrinfo":
        print("ADDRESS", event, args[0], file=sys.__stderr__, flush=True)
    elif event in ("socket.bind", "socket.connect", "socket.sendto") and type(args[1]) is tuple:
        print("ADDRESS", event, args[1][0], file=sys.__stderr__, flush=True)

sys.addaudithook(watch)
runpy.run_module("marimo", run_name="__main__")
"""


@dataclass
class Server:
    url: str
    log: Path

    def addresses(self):
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return {tuple(words[1:3]) for words in lines if words[:1] == ["ADDRESS"]}


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the apps are tested in a browser, and there is no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[offline])


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marimo")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--headless", "--port", str(port), "--token", "--token-password", TOKEN]
    own_files = {name: str(folder) for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")}
    with (log := folder / "log").open("w") as stream:
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", WATCHED_MARIMO, "run", NOTEBOOKS, *options],
            env=os.environ | own_files,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
        )
    try:
        while "URL" not in log.read_text() or not _listening(port):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield Server(f"http://127.0.0.1:{port}", log)
    finally:
        process.kill()
        process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="package")
def context(browser, server):
    context = browser.new_context(base_url=server.url, viewport={"width": 1300, "height": 1100})
    context.set_default_timeout(PATIENCE_MS)
    assert context.request.get(f"/?access_token={TOKEN}").ok
    return context


@pytest.fixture(scope="module")
def page(context):
    page = context.new_page()
    yield page
    page.close()


@pytest.fixture
def app(page, server, tmp_path):
    """Whatever a test does, no cell may raise, and nothing may be asked of another machine."""
    asked, before = [server.url], len(server.log.read_text())
    page.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda connection: asked.append(connection.url))
    yield App(page, tmp_path)
    assert "Traceback" not in server.log.read_text()[before:]
    assert {urlsplit(url).hostname for url in asked} - {None} == {"127.0.0.1"}
    assert {host for _, host in server.addresses()} <= {"127.0.0.1", "localhost", "::1"}


class App:
    """What a user does to a page."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def open(self, name):
        if name not in self.page.url:
            self.page.goto(f"/?file={name}.py")
        return self

    def reload(self):
        self.page.wait_for_url(re.compile("work="))
        self.page.reload()

    def gone(self, text):
        self.page.get_by_text(text).first.wait_for(state="detached")

    def chosen(self, label):
        return self.control("dropdown", label).locator("select").input_value()

    def field(self, label):
        return self.control("number", label).locator("input").first

    def see(self, text):
        found = self.page.get_by_text(text).filter(visible=True).first
        found.wait_for()
        return found

    def see_figure(self, title):
        """Wait for a figure that holds this text. Each is an SVG in a data URI."""
        holds = """title => [...document.querySelectorAll('.report img')].some(img =>
            img.naturalWidth > 0 && new TextDecoder().decode(Uint8Array.from(
                atob(img.src.split(',')[1]), c => c.charCodeAt(0))).includes(title))"""
        self.page.wait_for_function(holds, arg=title, polling=200)
        assert self.page.locator(".report figure:has(img):not(:has(figcaption))").count() == 0

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def control(self, kind, label):
        named = self.page.locator(f"marimo-{kind}").filter(has_text=re.compile(re.escape(label)))
        return named.filter(has=self.page.locator("*:visible")).first  # a sidebar has a hidden copy

    def choose(self, label, option):
        self.control("dropdown", label).locator("select").select_option(option)

    def choose_too(self, label, option):
        self.control("multiselect", label).locator("[aria-haspopup]").click()
        self.page.get_by_role("listbox").get_by_role("option", name=option).click()
        self.page.keyboard.press("Escape")

    def enter(self, label, value):
        field = self.field(label)
        field.fill(str(value))
        field.blur()

    def slide(self, label, key):
        self.control("slider", label).get_by_role("slider").press(key)

    def upload(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").set_input_files(file)

    def download(self, name):
        with self.page.expect_download() as started:
            self.control("download", name).get_by_text(name).click()
        assert started.value.suggested_filename == name
        started.value.save_as(self.folder / name)
        return self.folder / name
