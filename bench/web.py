"""Measures the web page of recordings: its size, the time to open it, and the time to filter it.

Usage: STINT=build/stint /usr/bin/python3 bench/web.py RECORDING...
"""

import pathlib
import statistics
import sys
import tempfile
import time

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "cli"))

from browser import chromium  # noqa: E402
from support import stint  # noqa: E402

VIEWS = ["overview", "flame", "tree", "functions", "spans", "timeline"]
RUNS = 5

# From a key on the time chart until the frame that shows its result has been drawn.
FILTER = """
const [key, done] = arguments;
const start = performance.now();
document.getElementById("strip-chart").dispatchEvent(new KeyboardEvent("keydown", { key }));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def measure(browser, page, view):
    """The median milliseconds to open a view, and to halve or restore its time range."""
    opening, filtering = [], []
    for _ in range(RUNS):
        browser.open(page, view=view)
        opening.append(browser.driver.execute_async_script(DRAWN))
        filtering += [browser.driver.execute_async_script(FILTER, key) for key in "+-"]
    return statistics.median(opening), statistics.median(filtering)


def main(recordings):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = pathlib.Path(folder) / "page.html"
        for recording in recordings:
            start = time.perf_counter()
            stint("export", "html", "-i", recording, "-o", page)
            seconds = time.perf_counter() - start
            print(f"{recording}: {page.stat().st_size / 1e6:.2f} MB, exported in {seconds:.2f} s")
            for view in VIEWS:
                opening, filtering = measure(browser, page, view)
                print(f"  {view:10} opens in {opening:4.0f} ms, filters in {filtering:4.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
