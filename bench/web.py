"""Measures the web page of recordings: its size, and the times to open, filter and scroll it.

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
RUNS = 3
LINE = "  {:10} opens in {:4.0f} ms, filters in {:4.0f} ms ({:3.0f} ms of CPU)"

# From a key on the time chart until the frame that shows its result has been drawn.
FILTER = """
const [key, done] = arguments;
const start = performance.now();
document.getElementById("strip-chart").dispatchEvent(new KeyboardEvent("keydown", { key }));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
SCROLL = """
const [frames, done] = arguments;
const table = document.querySelector(".table");
const step = (left) => {
  table.scrollTop += 120;
  if (left) requestAnimationFrame(() => step(left - 1));
  else done();
};
step(frames);
"""
SCROLLED_FRAMES = 100
DRAWN = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def processor_ms(browser):
    """The CPU time of the page's main thread, which other work on the machine hardly changes."""
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")


def measure(browser, page, view):
    """The median milliseconds to open a view, to halve or restore its time range, and the CPU time
    of the latter."""
    opening, filtering, working = [], [], []
    for _ in range(RUNS):
        browser.open(page, view=view)
        opening.append(browser.driver.execute_async_script(DRAWN))
        browser.driver.execute_cdp_cmd("Performance.enable", {})
        for key in "+-":
            before = processor_ms(browser)
            filtering.append(browser.driver.execute_async_script(FILTER, key))
            working.append(processor_ms(browser) - before)
    return [statistics.median(each) for each in (opening, filtering, working)]


def scrolling_ms(browser):
    """The CPU time for each frame of scrolling the table in view."""
    before = processor_ms(browser)
    browser.driver.execute_async_script(SCROLL, SCROLLED_FRAMES)
    return (processor_ms(browser) - before) / SCROLLED_FRAMES


def main(recordings):
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page = pathlib.Path(folder) / "page.html"
        for recording in recordings:
            start = time.perf_counter()
            stint("export", "html", "-i", recording, "-o", page)
            seconds = time.perf_counter() - start
            print(f"{recording}: {page.stat().st_size / 1e6:.2f} MB, exported in {seconds:.2f} s")
            for view in VIEWS:
                print(LINE.format(view, *measure(browser, page, view)))
            print(f"  the timeline scrolls with {scrolling_ms(browser):.1f} ms of CPU a frame")


if __name__ == "__main__":
    main(sys.argv[1:])
