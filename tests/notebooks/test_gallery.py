import re
import tomllib
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def test_the_gallery_gives_each_notebook_a_title_and_a_description_on_loopback(app, server):
    app.page.goto("/")
    files = [*NOTEBOOKS.glob("app_*.py"), *NOTEBOOKS.glob("tutorial_*.py")]
    for file in files:
        header = re.sub(r"(?m)^# ", "", file.read_text(encoding="utf-8").split("# ///")[1])
        card = tomllib.loads(header.removeprefix(" script"))["tool"]["marimo"]["opengraph"]
        app.see(card["title"])
        app.see(card["description"])
    assert app.page.locator("a[href*='file=']").count() == len(files)
    assert ("socket.bind", "127.0.0.1") in server.addresses()


def test_a_browser_without_the_token_gets_the_login_page(browser, server):
    stranger = browser.new_context()
    assert "/auth/login" in stranger.request.get(f"{server.url}/?file=app_binning.py").url
    stranger.close()
