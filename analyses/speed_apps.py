"""From a slider's move to the redrawn figure, in Chromium.

python analyses/speed_apps.py [--quick]

It starts the apps on loopback, at their default sizes. A move is one arrow key, and is timed until
the page has decoded the new figure. The first move of each slider is not counted.
"""

import argparse
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

#: The app, its tab, a method to choose, and the slider.
CASES = (
    ("app_binning", "Fan plot", None, "Coverage"),
    ("app_binning", "P-values", None, "Coverage"),
    ("app_binning", "Coverage", None, "Coverage"),
    ("app_binning", "Fan plot", "Bagged", "Coverage"),
    ("app_forecasting", "Prediction", None, "x13"),
    ("app_forecasting", "Prediction", None, "δ_int"),
)
SHOWN = "[...document.querySelectorAll('.report img, .report td')].map(e => e.src ?? e.innerText)"
FIGURE = "document.querySelector('.report img')"


@contextmanager
def apps() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    notebooks = Path(__file__).parents[1] / "notebooks"
    command = [sys.executable, "-m", "marimo", "-q", "run", notebooks, "--headless", "--token"]
    secret = secrets.token_hex()
    server = subprocess.Popen([*command, "--token-password", secret, "--port", str(port)])
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/?access_token={secret}"
    finally:
        server.kill()
        server.wait()


def moves(page: Page, tab: str, method: str | None, label: str, repeat: int) -> list[float]:
    page.locator(".report img").first.wait_for()
    if method:
        choice = page.locator("marimo-dropdown").filter(has_text="Method")
        choice.locator("select:visible").first.select_option(method)
        page.get_by_text("on average").wait_for()
    page.get_by_role("tab", name=tab, exact=True).click()
    page.wait_for_timeout(3000)
    slider = page.locator("marimo-slider").filter(has_text=label).get_by_role("slider").first
    # On the Coverage tab the figures hold every level at once, and the table is what changes.
    shown = SHOWN if tab == "Coverage" else f"[{FIGURE}?.src]"

    def move() -> None:
        slider.press("ArrowLeft")
        page.wait_for_function(f"{FIGURE}?.complete && {shown}.join() != window.before")

    def remember() -> None:
        page.wait_for_timeout(500)
        page.evaluate(f"void (window.before = {shown}.join())")

    return timeit.repeat(move, remember, number=1, repeat=repeat + 1)[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one move of each slider")
    repeat = 1 if parser.parse_args().quick else 3
    print("| App | Tab | Slider | Median, s | Slowest, s |\n|---|---|---|---:|---:|")
    with apps() as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(url)
        for app, tab, method, label in CASES:
            page.goto(f"{url.partition('?')[0]}?file={app}.py")
            times = moves(page, tab, method, label, repeat)
            where = f"{app.removeprefix('app_')} | {tab}{f' ({method.lower()})' if method else ''}"
            print(f"| {where} | {label} | {statistics.median(times):.2f} | {max(times):.2f} |")


if __name__ == "__main__":
    main()
