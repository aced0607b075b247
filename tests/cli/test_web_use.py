"""Using the page: keeping one's place, searching, keys, narrow windows, colours, comparing."""

import re

import pytest

from pages import DOWN, ENTER, ESCAPE, RIGHT, WEB_MARKS, in_both_browsers, number, percent, tile
from support import ROOT, stint, stint_json
from synth import CALLCHAIN, USUAL, Event, Synth

MS = 1_000_000
NAMED_FRAME, FIRST_NAMED_ADDRESS = 10, (0x7E57 << 48) + 8
DEEP = [f"level_{depth}" for depth in range(80)]
LEAVES = [f"leaf_{i}" for i in range(3000)]
FUNCTIONS = ["main", "early", "late", *DEEP, *LEAVES]

pytestmark = WEB_MARKS


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """`early` runs first, then a deep chain, and then many leaves of `late`."""
    s, folder = Synth(Event(fields=USUAL | CALLCHAIN)), tmp_path_factory.mktemp("made")
    places = {name: place for place, name in enumerate(FUNCTIONS)}
    stacks = [["early"]] * 1000 + [DEEP] * 3000 + [["late", leaf] for leaf in LEAVES]
    samples = (
        s.stack(MS * (1 + i), 7, [places[name] for name in ["main", *stack][::-1]], period=MS)
        for i, stack in enumerate(stacks)
    )
    s.write(s.process(7, "made", FUNCTIONS), *samples, path=folder / "perf.data")
    stint("export", "html", "-i", folder / "perf.data", "-o", folder / "page.html")
    return folder / "page.html"


def focus(browser):
    return browser.run("return document.activeElement.ariaLabel")


def sight(browser):
    """The order, the scroll position and the rows in sight of the first table."""
    top = browser.run("return document.querySelector('.table').scrollTop")
    return browser.texts("[aria-sort]"), top, browser.texts(".table .function")


@in_both_browsers
def test_a_table_keeps_its_place_across_views_and_in_the_link(browser, made):
    browser.open(made, view="tree")
    browser.find(".head [data-column=name] button").click()
    browser.press(DOWN, DOWN, RIGHT, "\ue00f", "\ue00f", "\ue00f")
    before = sight(browser)
    assert before[0] == ["Function"] and before[1] > 0 and before[2][0].startswith("leaf_")
    browser.press("2", "4", "3")
    assert sight(browser) == before
    browser.load(browser.url())
    assert sight(browser) == before


def test_back_undoes_one_step(browser, made):
    browser.open(made, view="flame")
    steps = []
    for act in (
        lambda: browser.press("/", "early", ENTER),
        lambda: browser.press("r", "+"),
        lambda: browser.press("+"),
        lambda: browser.press("3"),
        lambda: browser.find(".head [data-column=count] button").click(),
        lambda: browser.find(".chip").click(),
    ):
        steps.append(browser.state())
        act()
    assert focus(browser) == "Call tree"
    for state in reversed(steps):
        browser.back()
        kept = ("view", "search", "range", "tree.sort")
        assert [browser.state().get(key) for key in kept] == [state.get(key) for key in kept]


def test_a_search_says_what_it_did(browser, made):
    browser.open(made, view="flame")
    for typed, said in {
        "EARLY ": "1 with “EARLY” · 14.29% of all",
        "/EARLY/": "None like /EARLY/ · 0.00% of all",
        "/EARLY/i": "1 like /EARLY/i · 14.29% of all",
        "/(/": "None with “/(/”, which is a bad pattern: unterminated group · 0.00% of all",
    }.items():
        browser.change(view="flame", search=typed)
        assert browser.texts(".matches") == [said]
    browser.change(view="flame", search="/^leaf_\\d$/")
    browser.press(DOWN, DOWN, ENTER)
    assert browser.texts(".matches")[0].endswith("0.14% of all · 0.33% of the zoom")

    browser.change(view="tree", search="level_79")
    assert browser.texts(".match[aria-selected=true] .function") == ["level_79"]


def test_the_flame_graph_zooms_once_and_accounts_for_its_width(browser, made):
    browser.open(made, view="flame", inverted="true")
    assert browser.hover(".flames canvas", 0.9, y=28).startswith("3,000 functions too narrow")
    browser.press("i")
    browser.pointer_at(".flames canvas", 0.95, y=47).double_click().perform()
    assert browser.texts(".status .function") == ["early"]
    browser.pointer_at("h1", 0.5, y=2).perform()
    browser.press("x")
    assert browser.texts(".status .figures")[0].startswith("100.00%")


def test_keys_work_where_the_help_says(browser, made):
    browser.open(made)
    browser.press("/", "early", ENTER, ENTER)
    assert (focus(browser), browser.texts(".pane .detail")) == ("Callers", ["of early"] * 2)
    browser.press("/", ESCAPE)
    assert focus(browser) == "Functions" and "search" not in browser.state()
    browser.run("arguments[0].disabled = false; arguments[0].focus()", browser.find("select"))
    browser.press("2", DOWN)
    assert browser.texts(".status .function") == ["main"]


def test_a_function_without_samples_in_the_range_says_so(browser, made):
    browser.open(made, view="functions")
    browser.press(DOWN)
    browser.drag("#strip-chart", 0.3, 0.5)
    assert browser.texts(".pane .nothing") == ["early has no samples with these filters"] * 2


def test_names_stay_readable_in_a_narrow_window(browser, made):
    script = """return [...document.querySelectorAll('.table .body .function')].filter((name) =>
        name.scrollWidth > name.clientWidth ||
        name.getBoundingClientRect().right > innerWidth).length"""
    try:
        for width in (1024, 480):
            browser.resize(width, 800)
            browser.open(made, view="tree", search="level_79")
            for key in "346":
                browser.press(key)
                assert browser.run(script) == 0 and browser.texts(".table .function")
                assert browser.run("return document.body.scrollWidth") == width
    finally:
        browser.resize(1400, 900)


def contrast(*colours):
    def luminance(colour):
        parts = [int(colour[at : at + 2], 16) / 255 for at in (0, 2, 4)]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def test_both_themes_meet_wcag_aa():
    blocks = (ROOT / "src/web/page/theme.css").read_text().split("}")
    light, dark = (dict(re.findall(r"--([\w-]+): #(\w{6});", block)) for block in blocks[:2])
    for theme in (light, {**light, **dark}):
        for least, fronts, backs in (
            (4.5, "text muted faint accent danger gain match", "surface page hover"),
            (4.5, "lane-text", "blocked lost span open surface"),
            (4.5, "flame-text", "blocked-box runnable-box lost-box"),
            (4.5, "warning", "warning-wash"),
            (3, "running runnable blocked lost span open critical chart", "surface"),
        ):
            pairs = [(front, back) for front in fronts.split() for back in backs.split()]
            assert [p for p in pairs if contrast(theme[p[0]], theme[p[1]]) < least] == []


@pytest.fixture(scope="module")
def budgets(tmp_path_factory, workload):
    folder = tmp_path_factory.mktemp("budgets")
    for name, varied in (("old", 30), ("new", 120)):
        words = ["-g", "-e", "cpu-clock", "--", workload("budgets"), 40, varied]
        stint("record", "-o", folder / name, *words, env={"HOME": str(folder)})
    return folder / "old", folder / "new"


def test_a_comparison_equals_diff(browser, budgets):
    old, new = budgets
    stint("export", "html", "--base", old, "-i", new, "-o", "page.html")
    browser.open("page.html", view="functions")
    [event] = stint_json("diff", old, new)["events"]
    # Two objects may have a function of one name, such as _start.
    shown = [(row["name"], row["change"]) for row in browser.table("Functions")]
    for row in event["rows"]:
        assert (row["sym"], f"{row['old']['period']} → {row['new']['period']}") in shown
    # Time that the hypervisor takes counts for the function that it interrupts.
    sizes = [(abs(row["change"]), row["sym"]) for row in event["rows"]]
    assert (max(sizes)[0], shown[0][0]) in sizes and "varied" in dict(shown)
    browser.press("2")
    assert "×" in browser.texts(".status .figures")[0]
    browser.press("r", "+")
    assert "×" not in browser.texts(".status .figures")[0]
    assert "Only the whole is compared with the base" in browser.texts("#filters .hint")


def test_a_base_of_several_runs_is_their_mean(browser, tmp_path):
    s = Synth()
    (tmp_path / "old").mkdir()
    for path, count in (("old/1.data", 10), ("old/2.data", 30), ("perf.data", 50)):
        samples = (s.stack(MS * (1 + i), 7, [0], period=MS) for i in range(count))
        s.write(s.process(7, "made", ["work"]), *samples, path=path)
    stint("export", "html", "--base", "old", "-o", "page.html")
    browser.open("page.html", view="functions")
    assert [row["change"] for row in browser.table("Functions")] == [f"{20 * MS} → {50 * MS}"]


def test_source_lines_and_the_self_of_an_inlined_function(browser, budgets):
    stint("export", "html", "--sources", "-i", budgets[1], "-o", "page.html")
    [event] = stint_json("report", "-i", budgets[1], "-g", "none", "--sort", "sym")["events"]
    shares = {row["sym"]: row["percent"] for row in event["rows"]}
    browser.open("page.html", view="functions", search="varied")
    assert [row["name"] for row in browser.table("Lines")][0] == "spend(milliseconds);"
    assert shares["varied"] == percent(browser.table("Functions")[0]["self"])
    browser.change(view="tree", search="/^spend$/")
    rows = {row["name"]: row["self"] for row in browser.table("Call tree")}
    assert rows["spend"] == "0.00%"
    assert shares["varied"] == pytest.approx(float(rows["varied"][:-1]), abs=1)
    browser.press("1")
    assert number(tile(browser, "Samples")) == event["samples"]


def test_each_language_has_its_colour(browser, tmp_path):
    s = Synth(Event("cpu-clock"))
    objects = ["[python]", "[java]", "[javascript]"]
    payloads = (s.pack("II", i, 0) + f"run\0{o}\0\0".encode() for i, o in enumerate(objects))
    frames = (s.extension(NAMED_FRAME, payload) for payload in payloads)
    s.write(*frames, *(s.sample(1000 + i, 7, FIRST_NAMED_ADDRESS + 16 * i) for i in range(3)))
    stint("export", "html", "-o", "page.html")
    browser.open("page.html", view="flame")
    assert browser.texts(".legend span") == ["Python", "Java", "JavaScript"]
