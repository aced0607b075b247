"""What the tests of the web page share."""

import importlib.util
import json
import shutil

import pytest

from recording import record_wakers
from support import stint, stint_json

FIGURES = ["total", "min", "p50", "p90", "p99", "max"]
ENTER, ESCAPE, HOME, LEFT, RIGHT, DOWN = "\ue007", "\ue00c", "\ue011", "\ue012", "\ue014", "\ue015"
SYSCALLS = ["-e", "raw_syscalls:sys_enter", "-e", "raw_syscalls:sys_exit"]
WEB_MARKS = [pytest.mark.xdist_group("web"), pytest.mark.timeout(900)]

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


def started_browser(name, program, package):
    if not (shutil.which(program) and importlib.util.find_spec("selenium")):
        pytest.skip(f"needs {package} and python3-selenium")
    return getattr(importlib.import_module("browser"), name)()


@pytest.fixture(scope="session")
def chromium_session():
    with started_browser("chromium", "chromedriver", "chromium, chromium-driver") as started:
        yield started


@pytest.fixture(scope="session")
def firefox_session():
    with started_browser("firefox", "firefox-esr", "firefox-esr") as started:
        yield started


@pytest.fixture
def browser(request):
    session = request.getfixturevalue(f"{getattr(request, 'param', 'chromium')}_session")
    session.errors()
    yield session
    assert session.errors() == []


class Recorded:
    def __init__(self, folder, *words, has_wakers=False):
        self.data, self.page = folder / "perf.data", folder / "page.html"
        self.env = {"HOME": str(folder)}
        if has_wakers:
            record_wakers(*words, path=self.data, env=self.env)
        else:
            stint("record", "-o", self.data, *words, env=self.env)
        self.export("--arguments")

    def export(self, *words):
        stint("export", "html", "-i", self.data, "-o", self.page, *words, env=self.env)

    def report(self, *words):
        return stint_json("report", "-i", self.data, "-g", "none", *words, env=self.env)["events"]

    def rows(self, *words):
        text = stint("export", "jsonl", "-i", self.data, *words, env=self.env).stdout
        return [json.loads(line) for line in text.splitlines()]

    def spans(self, *words):
        return stint_json("spans", "-i", self.data, *words, env=self.env)["rows"]


@pytest.fixture(scope="session")
def sampled(tmp_path_factory, workload):
    script = f"{workload('names')} & {workload('paths')} 200000 50000 1000; wait"
    words = ["--call-graph", "fp", "-F", "2000", "-e", "cpu-clock", "--", "sh", "-c", script]
    return Recorded(tmp_path_factory.mktemp("sampled"), *words)


def time_option(browser):
    """What the chip of the range says is the same on the command line."""
    title = browser.run("return document.querySelector('.chip').title")
    return ["--time", title.split("--time ")[1]]


def chosen_range(browser):
    """Its first and its last nanosecond."""
    return [int(time.replace(".", "")) for time in time_option(browser)[1].split(",")]


def strip_scale(browser):
    """A function that tells how far across the strip a time is. It leaves no range chosen."""
    browser.drag("#strip-chart", 0.1, 0.9)
    first, last = chosen_range(browser)
    browser.find(".chip").click()
    return lambda time: 0.1 + 0.8 * (time - first) / (last - first)


def number(text):
    return int(text.removesuffix(" ns").replace(",", "") or 0)


def percent(text):
    return pytest.approx(float(text.removesuffix("%")), abs=0.0051)


def tile(browser, title):
    return browser.texts(f".tile[aria-label='{title}'] strong")[0]


def total_of(rows, column):
    """Of the top rows of a tree."""
    return sum(number(row[column]) for row in rows if row["level"] == 1)


def counts(rows):
    return [(row["name"], number(row["count"])) for row in rows]


def assert_functions_match(browser, event):
    shown = browser.table("Functions")
    assert shown and len(shown) == len(event["rows"])
    shown.sort(key=lambda row: (row["name"], number(row["count"]), float(row["total"][:-1])))
    rows = sorted(event["rows"], key=lambda r: (r["sym"], r["samples"], r["children_percent"]))
    for on_screen, row in zip(shown, rows):
        assert (on_screen["name"], number(on_screen["count"])) == (row["sym"], row["samples"])
        assert row["percent"] == percent(on_screen["self"])
        assert row["children_percent"] == percent(on_screen["total"])


def figures_on_screen(row):
    return {key: number(row[key]) for key in ["count", "errors", *FIGURES]}


def figures_in_json(row):
    durations = {key: row[f"{key}_ns"] for key in FIGURES}
    return {"count": row["count"], "errors": row["errors"], **durations}
