"""The flame graph in Chromium, and the exports that speedscope opens."""

import pathlib
import xml.etree.ElementTree

import pytest

from exporting import ODD_FUNCTION, export, needs_recordings
from support import ROOT, needs

pytestmark = [*needs_recordings, needs("chromium", "chromedriver"), pytest.mark.xdist_group("svg")]
SPEEDSCOPE = ROOT / "node_modules/speedscope/dist/release/index.html"
READ_BOXES = """return [...document.querySelectorAll("#boxes g")].map((box) => ({
    title: box.firstChild.textContent, marks: box.getAttribute("class"),
    width: box.children[1].width.baseVal.value, fill: getComputedStyle(box.children[1]).fill,
    shape: box.children[1]}))"""


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("selenium")
    from browser import chromium
    with chromium() as opened:
        yield opened


def show(browser, path, *flags):
    export("svg", path, "-o", "flame.svg", *flags)
    browser.driver.get(pathlib.Path("flame.svg").resolve().as_uri())


def boxes(browser):
    assert browser.errors() == []
    return {box["title"].split(": ", 1)[1]: box for box in browser.run(READ_BOXES)}


def test_zoom_and_search(browser, recordings):
    show(browser, recordings.paths())
    drawn = boxes(browser)
    whole = drawn["all"]["width"]
    assert drawn["via_b"]["title"] == "10 events, 8.85%: via_b"
    assert drawn["via_b"]["width"] == pytest.approx(whole * 10 / 113, abs=1)
    drawn["via_b"]["shape"].click()
    drawn = boxes(browser)
    assert drawn["via_b"]["width"] == whole and "via_a" not in drawn
    browser.find("#reset").click()
    browser.press("/", "recurse|via_b")
    assert browser.texts("#found") == ["Matched: 11.50%"]
    assert {name for name, box in boxes(browser).items() if box["marks"]} == {"recurse", "via_b"}
    browser.press("(")
    assert browser.texts("#found") == ["Matched: 0.00%"] and browser.errors() == []


def test_the_graph_is_drawn_without_its_script(recordings):
    root = xml.etree.ElementTree.fromstring(export("svg", recordings.paths(), "--title", "<&>"))
    titles = [title.text for title in root.iterfind(".//{*}title")]
    assert titles[:2] == ["<&>", "all (113 events, 100.00%)"]
    assert "via_a (100 events, 88.50%)" in titles


def test_odd_names_stay_text(browser, recordings):
    show(browser, recordings.odd())
    assert {ODD_FUNCTION, '=a;\\x0a"<i>é\\xff ,&'} <= set(boxes(browser))
    assert len(browser.texts("script")) == 1 and browser.texts("i") == []


def test_base_colours_the_change(browser, recordings):
    show(browser, recordings.paths(50, 30, 0), "--base", recordings.paths())
    drawn = boxes(browser)
    assert drawn["via_b"]["title"] == "10 events → 30 events, 3.00x: via_b"
    grew, shrank = ([int(part) for part in drawn[name]["fill"][4:-1].split(",")]
                    for name in ("via_b", "via_a"))
    assert grew[0] > grew[2] and shrank[0] < shrank[2] and "via_c" not in drawn
    browser.find("#side").click()
    assert "gone" in boxes(browser)["via_c"]["title"]


@pytest.mark.skipif(not SPEEDSCOPE.exists(), reason="needs 'npm ci'")
@pytest.mark.parametrize("name, recording, expected", [
    ("folded", lambda made: made.budgets(100, 50), "spend"),
    ("pprof", lambda made: made.budgets(100, 50), "steady"),
    ("chrome", lambda made: made.budgets(100, 50), "spend"),
    ("chrome", lambda made: made.wall(), "[off-cpu]"),
    ("chrome", lambda made: made.calls(), "getppid"),
])
def test_speedscope_opens_it(browser, recordings, name, recording, expected):
    export(name, recording(recordings), "-o", "profile")
    browser.driver.get("about:blank")
    browser.driver.get(f"{SPEEDSCOPE.as_uri()}#view=sandwich")
    browser.wait_for("return document.querySelector('input[type=file]')")
    browser.run("window.complaints = []; console.warn = console.error = (x) => complaints.push(x)")
    browser.find("input[type=file]").send_keys(str(pathlib.Path("profile").resolve()))
    browser.wait_for(f"return document.body.innerText.includes('{expected}') || complaints.length")
    assert browser.run("return complaints") == []
    assert browser.driver.title.endswith(" - speedscope")
