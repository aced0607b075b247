"""What the page says of waits: in any range, along the critical path, and inside chosen calls."""

import random
import re

import pytest

from pages import (
    DOWN,
    ENTER,
    HOME,
    LEFT,
    WEB_MARKS,
    Recorded,
    chosen_range,
    figures_in_json,
    figures_on_screen,
    in_both_browsers,
    number,
    tile,
    time_option,
    total_of,
)
from support import needs, needs_root, stint, stint_json
from synth import SAMPLE_ID_ALL, Event, Synth

MS = 1_000_000
CONTEXT_SWITCH = 1 << 26
MAKEFILE = """
all: slow quick
\t@sleep 0.1 0.01
slow:
\t@sleep 0.3 0.02
quick:
\t@sleep 0.05
"""

pytestmark = WEB_MARKS


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "Makefile").write_text(MAKEFILE)
    make = ("make", "-sj3", "-C", folder)
    return Recorded(folder, "--wall", "-g", "--timeline", "--", *make, has_wakers=True)


def lane(row):
    return f"#Threads-{row} .lane"


def nearly(expected):
    """The chip's --time stops 1 ns early, so that a sample on the edge counts only once."""
    return pytest.approx(expected, abs=8, rel=0)


def assert_tree_equals(browser, event):
    rows = browser.table("Call tree")
    assert total_of(rows, "count") == sum(row["samples"] for row in event["rows"])
    assert total_of(rows, "weight") == nearly(sum(row["period"] for row in event["rows"]))


def wall_clock(recorded, *words):
    events = recorded.report("--sort", "tid", "--no-children", *words)
    return next((event for event in events if event["name"] == "wall-clock"), {"rows": []})


def open_during_the_slow_sleep(browser, build):
    """Opens the timeline on 200 ms inside it, and gives its whole duration."""
    [event] = build.report("--sort", "tid,cmdline", "--no-children", "-e", "wall-clock")
    [tid] = {row["tid"] for row in event["rows"] if row["cmdline"] == "sleep 0.3 0.02"}
    [sleep] = [r for r in build.rows("--spans", "--tid", tid) if r["name"] == "clock_nanosleep"]
    browser.open(build.page, range="0.1")
    origin, last = chosen_range(browser)
    start, end = ((sleep["time_ns"] + t * MS - origin) // (last + 1 - origin) for t in (60, 260))
    browser.change(view="timeline", range=f"{start}.{end}")
    return sleep["duration_ns"]


@needs_root
@needs("make")
@in_both_browsers
def test_random_ranges_and_filters_equal_the_commands(browser, build):
    chance = random.Random(19)
    tids = [row["tid"] for row in wall_clock(build)["rows"]]
    browser.open(build.page)
    summary = browser.texts("[aria-label='What was summarised'] p")[0]
    slices = number(summary.split(" in ")[1].split()[0])
    for _ in range(4):
        start = chance.choice([0, chance.randrange(slices)])
        state = {"range": f"{start}.{chance.randint(start + 1, slices - (not start))}"}
        words = []
        if chance.random() < 0.5:
            chosen = sorted(map(str, chance.sample(tids, 2)))
            state["threads"], words = ".".join(chosen), ["--tid", ",".join(chosen)]
        browser.change(view="tree", **state)
        words += time_option(browser)
        assert_tree_equals(browser, wall_clock(build, *words))
        browser.change(view="tree", critical="true", **state)
        assert_tree_equals(browser, wall_clock(build, "--critical-path", *words))
        browser.change(view="spans", **state)
        shown = {(r["name"], r["kind"]): figures_on_screen(r) for r in browser.table("Spans")[1:]}
        rows = {(r["name"], r["fields"]["kind"]): r for r in build.spans(*words) if r["count"]}
        assert shown.keys() == rows.keys()
        for key, row in rows.items():
            assert (shown[key]["count"], shown[key]["errors"]) == (row["count"], row["errors"])
            assert shown[key] == nearly(figures_in_json(row))


@needs_root
@needs("make")
def test_lanes_are_a_tree_of_processes(browser, build):
    browser.open(build.page, view="timeline")
    lanes = [(row["level"], row["name"], row["object"]) for row in browser.table("Threads")]
    assert lanes[0][:2] == (1, "make")
    assert lanes[1:] == [(2, "sleep", words) for words in ("0.3 0.02", "0.05", "0.1 0.01")]
    browser.press("/", "0.05", ENTER)
    assert [row["object"] for row in browser.table("Threads")] == ["0.05"]


@needs_root
@needs("make")
@in_both_browsers
def test_a_range_inside_a_sleep_leads_to_the_waker(browser, build):
    duration = open_during_the_slow_sleep(browser, build)
    rows = browser.table("Threads")
    assert "0.1 0.01" not in [row["object"] for row in rows]
    assert number(rows[1]["blocked"]) == 200 * MS
    assert all(number(row["blocked"]) <= 200 * MS for row in rows)
    assert re.search("clock_nanosleep.*Woken by a timer", browser.hover(lane(1), 0.5))
    span = re.match(r"clock_nanosleep for ([\d.]+) (m?)s", browser.hover(lane(1), 0.5, y=26))
    assert float(span[1]) * (MS if span[2] else 1000 * MS) == pytest.approx(duration, rel=0.006)
    waker = re.search(r"Woken by \w+ (\d+)", browser.hover(lane(0), 0.9))[1]
    browser.pointer_at(lane(0), 0.9).click().perform()
    assert [row["tid"] for row in browser.table("Threads") if row["selected"]] == [waker]
    browser.back()
    browser.find("#Threads-0 [data-column=tid]").click()
    browser.press("w")
    assert [row["name"] for row in browser.table("Threads") if row["selected"]] == ["sleep"]


@needs_root
@needs("make")
def test_a_cleared_name_leaves_every_view(browser, build):
    [inside] = build.report("--during", "clock_nanosleep")
    browser.open(build.page, view="spans")
    browser.find("[aria-label='Count clock_nanosleep']").click()
    assert browser.texts(".chip") == ["Without clock_nanosleep"]
    browser.press("3")
    whole = sum(row["period"] for row in wall_clock(build)["rows"])
    left = total_of(browser.table("Call tree"), "weight")
    assert left == pytest.approx(whole - inside["total_ns"], abs=5 * MS)


@needs_root
@needs("make")
def test_command_lines_need_the_flag(browser, build):
    stint("export", "html", "-i", build.data, "-o", "page.html")
    browser.open("page.html", view="timeline")
    assert {row["object"] for row in browser.table("Threads")} == {""}


@needs_root
def test_part_of_a_histogram_gives_the_profile_inside(browser, workload, tmp_path):
    words = ["--wall", "-g", "--func", "handle", "--", workload("requests"), "serve", "100"]
    recorded = Recorded(tmp_path, *words)
    browser.open(recorded.page, view="spans")
    browser.press(DOWN)
    browser.run("document.querySelector('.histogram canvas').focus()")
    browser.press(LEFT)
    bar = int(browser.state()["calls"].split(".")[1])
    least = 2 ** (bar // 4) * (1 + bar % 4 / 4)
    [inside] = recorded.report("--duration", f"{least / MS:.6f}")
    assert inside["total_ns"] > 29 * MS
    assert total_of(browser.table("Stacks"), "weight") == pytest.approx(inside["total_ns"], abs=MS)
    browser.press("3")
    assert total_of(browser.table("Call tree"), "count") == pytest.approx(inside["samples"], abs=2)


@needs_root
def test_locks_show_their_holders_in_any_range(browser, workload):
    stint("spans", "--locks", "--save", "perf.data", "--", workload("holders"))
    stint("export", "html", "--locks", "-o", "page.html")
    browser.open("page.html", view="spans", detail="holders", spanSearch="/^lock$/")
    browser.drag("#strip-chart", 0.2, 0.7)
    browser.find("#Spans-1 [data-column=count]").click()
    rows = stint_json("spans", "--locks", "-i", "perf.data", *time_option(browser))["rows"]
    [holders] = [row["holders"] for row in rows if row["name"] == "lock"]
    shown = browser.table("Stacks")
    assert total_of(shown, "weight") == nearly(sum(each["total_ns"] for each in holders))
    assert "hold_long" in [row["name"] for row in shown]
    browser.press("6")
    lanes = range(len(browser.table("Threads")))
    assert any("stuck for" in browser.hover(lane(row), 0.5) for row in lanes)


@needs_root
@pytest.mark.parametrize("flag", ["--timeline", "--off-cpu"])
def test_timers_and_threads_end_waits(browser, tmp_path, flag):
    command = ("sh", "-c", "sleep 0.6; true")
    recorded = Recorded(tmp_path, flag, "-g", "--", *command, has_wakers=flag == "--off-cpu")
    browser.open(recorded.page, view="timeline")
    browser.press(DOWN)
    assert re.match("sleep .* in clock_nanosleep.* by a timer", browser.texts(".status")[0])
    browser.press(HOME, "w")
    assert [row["name"] for row in browser.table("Threads") if row["selected"]] == ["sleep"]


@needs_root
def test_a_pair_of_ones_own(browser, workload, tmp_path):
    begin, end = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
    recorded = Recorded(tmp_path, "-e", f"{begin},{end}", "--", workload("paths"))
    recorded.export("--begin", end, "--end", begin)
    browser.open(recorded.page, view="spans")
    [expected] = recorded.spans("--begin", end, "--end", begin)
    assert figures_on_screen(browser.table("Spans")[1]) == figures_in_json(expected)
    assert "go together" in stint("export", "html", "--begin", begin, status=2).stderr


def test_lost_time_is_drawn_and_counted_where_it_was(browser):
    s = Synth(Event("cpu-clock", flags=SAMPLE_ID_ALL | CONTEXT_SWITCH))
    turns = [s.switch(t * MS, 7, 7, is_out=t % 2) for t in (*range(10, 21), *range(60, 101))]
    turns.insert(11, s.lost(59 * MS, 784))
    first, last = (s.sample(t * MS, 7, 0x1000) for t in (10, 100))
    s.write(s.comm(0, 7, "worker"), first, *turns, last)
    stint("export", "html", "-o", "page.html")
    browser.open("page.html", view="timeline")
    assert browser.hover(lane(0), 0.3).startswith("Lost for 40.0 ms")
    for start, end, lost in ((0.4, 0.7, "784"), (0.2, 0.3, "none")):
        browser.change(view="overview")
        browser.drag("#strip-chart", start, end)
        assert tile(browser, "Samples") == "0"
        assert browser.texts("[aria-label=Samples] small") == [f"{lost} lost in this range"]
