"""The page of `export html`, in a browser, against the --json of the text commands."""

import os
import pathlib
import struct

import pytest

from futexes import write_idle_and_contended
from pages import (
    DOWN,
    ENTER,
    ESCAPE,
    HOME,
    LEFT,
    RIGHT,
    SYSCALLS,
    WEB_MARKS,
    Recorded,
    assert_functions_match,
    chosen_range,
    counts,
    figures_in_json,
    figures_on_screen,
    in_both_browsers,
    number,
    strip_scale,
    tile,
    time_option,
)
from support import CORPUS, needs, needs_corpus, needs_root, run, stint, stint_json, wait_until
from synth import Event, Synth, tracepoint

STACKS = ["--call-graph", "fp"]

pytestmark = WEB_MARKS


@pytest.fixture(scope="module")
def paths(tmp_path_factory, workload):
    words = [*STACKS, "-e", "syscalls:sys_enter_getppid", "--", workload("paths")]
    return Recorded(tmp_path_factory.mktemp("paths"), *words)


@pytest.fixture(scope="module")
def storm(tmp_path_factory, workload):
    words = [*STACKS, *SYSCALLS, "-m", "2048", "--", workload("storm"), "3", "100"]
    return Recorded(tmp_path_factory.mktemp("storm"), *words)


@in_both_browsers
def test_functions_equal_the_report(browser, sampled):
    [event] = sampled.report("--sort", "dso,sym")
    browser.open(sampled.page)
    assert number(tile(browser, "Samples")) == event["samples"]
    browser.press("4")
    assert_functions_match(browser, event)


def test_the_core_types_of_a_hybrid_cpu_are_one_event(browser, tmp_path):
    s = Synth(Event("cpu_atom/cycles/"), Event("cpu_core/cycles/"), Event("faults"))
    s.write(*(s.sample(1000 + time, 7, 0x1000, event=time % 3) for time in range(30)))
    stint("export", "html", "-o", "page.html")
    browser.open(tmp_path / "page.html", view="functions")
    assert [number(row["count"]) for row in browser.table("Functions")] == [20]


def test_a_weight_has_its_field_and_its_unit(browser, tmp_path):
    s = Synth(tracepoint(b"heap:take", [(b"unsigned long size", 8)]))
    s.write_pipe(*(s.sample(size, 7, 0x1000, raw=struct.pack("<Q", size)) for size in (1, 8)))
    stint("export", "html", "--weight", "size", "-o", "page.html")
    browser.open(tmp_path / "page.html", view="tree")
    assert "size" in browser.texts("[role=columnheader]")
    assert "9 bytes" in browser.texts("[role=gridcell]")


def test_an_imported_profile_claims_no_losses_and_no_threads(browser, tmp_path):
    pathlib.Path("folded").write_text("main;work 3\n")
    stint("export", "html", "-i", "folded", "-o", "page.html")
    browser.open(tmp_path / "page.html", view="overview")
    assert browser.texts(".tile small") == ["losses not known"]


def test_both_trees_add_up_to_the_report(browser, sampled):
    [event] = sampled.report()
    for inverted in ("false", "true"):
        browser.open(sampled.page, view="tree", inverted=inverted)
        roots = [row for row in browser.table("Call tree") if row["level"] == 1]
        assert sum(number(row["count"]) for row in roots) == event["samples"]
        assert sum(number(row["weight"]) for row in roots) == event["total_ns"]


def test_a_dragged_range_filters_like_the_time_option(browser, sampled):
    [whole] = sampled.report()
    browser.open(sampled.page, view="functions")
    rows = sampled.rows()
    middle = strip_scale(browser)(rows[len(rows) // 2]["time_ns"])
    browser.drag("#strip-chart", middle / 2, (middle + 1) / 2)
    [event] = sampled.report("--sort", "dso,sym", *time_option(browser))
    assert 0 < event["samples"] < whole["samples"]
    assert_functions_match(browser, event)
    browser.find(".chip").click()
    browser.press("1")
    assert number(tile(browser, "Samples")) == whole["samples"]


def test_a_ticked_thread_filters_the_other_views(browser, sampled):
    [event] = sampled.report("--sort", "tid", "--no-children")
    browser.open(sampled.page, view="timeline")
    samples = {str(row["tid"]): row["samples"] for row in event["rows"]}
    lanes = [lane["tid"] for lane in browser.table("Threads")]
    place = next(at for at, tid in enumerate(lanes) if at and tid in samples)
    browser.press(*[DOWN] * place, " ", "1")
    assert browser.state()["threads"] == lanes[place]
    assert number(tile(browser, "Samples")) == samples[lanes[place]]


@needs_root
def test_callers_and_callees(browser, paths):
    browser.open(paths.page, view="functions")
    browser.press("/", "/^leaf$/", ENTER)
    assert [row["name"] for row in browser.table("Functions")] == ["leaf"]
    callers = [row for row in browser.table("Callers") if row["level"] == 1]
    assert counts(callers) == [("via_a", 100), ("via_b", 10), ("recurse", 3)]
    browser.find("[aria-label=Callers]").click()
    browser.press(HOME, ENTER)
    assert browser.texts(".pane .detail") == ["of via_a"] * 2
    assert counts(browser.table("Callees"))[:1] == [("leaf", 100)]


@needs_root
@in_both_browsers
def test_the_flame_graph_zooms_searches_and_inverts(browser, paths):
    def status():
        return browser.texts(".status .function"), browser.texts(".status .figures")[0]

    browser.open(paths.page, view="flame")
    assert status()[1] == "100.00% · 113 · 113 samples"
    for _ in range(10):
        if status()[0] != ["via_a"]:
            browser.press(DOWN)
    browser.press(RIGHT, ENTER)
    zoomed = (["via_b"], "8.85% · 10 · 10 samples · self 0.00%")
    assert status() == zoomed
    browser.load(browser.url())
    wait_until(lambda: status() == zoomed)
    browser.press(ESCAPE, "/", "via_c", ENTER)
    assert "zoom" not in browser.state()
    assert browser.texts(".matches") == ["1 with “via_c” · 2.65% of all"]

    browser.pointer_at(".flames canvas", 0.5, y=28).click().perform()
    root = status()[0]
    assert browser.state()["zoom"].isdigit()
    browser.press("i", DOWN)
    assert status()[0] not in ([], root) and status()[1].startswith("100.00%")


@needs_root
def test_spans_equal_the_command(browser, storm):
    browser.open(storm.page, view="spans")
    whole, *rows = browser.table("Spans")
    expected = {row["name"]: figures_in_json(row) for row in storm.spans()}
    assert {row["name"]: figures_on_screen(row) for row in rows} == expected
    assert (expected["getppid"]["count"], expected["fchdir"]["errors"]) == (600, 300)
    assert number(whole["total"]) == sum(each["total"] for each in expected.values())

    browser.find("select[aria-label='Group by'] [value=thread]").click()
    rows = browser.table("Spans")[1:]
    expected = {row["tid"]: figures_in_json(row) for row in storm.spans("--by", "tid")}
    assert {int(row["object"]): figures_on_screen(row) for row in rows} == expected


@needs_root
def test_spans_sort_open_and_hide(browser, storm):
    browser.open(storm.page, view="spans")
    browser.find(".head [data-column=count] button").click()
    whole, *rows = browser.table("Spans")
    assert counts(rows[:2]) == [("getppid", 600), ("fchdir", 300)]

    browser.find(".body .row:nth-child(2) [data-column=count]").click()
    browser.press(RIGHT)
    threads = [("storm-3", 300), ("storm-2", 200), ("storm-1", 100)]
    assert counts(browser.table("Spans")[2:5]) == threads
    browser.press(DOWN, DOWN)
    assert "200 spans" in browser.find(".histogram canvas").get_attribute("aria-label")
    assert ("syscall", 200) in counts(browser.table("Stacks"))

    browser.find("[aria-label='Count getppid']").click()
    remaining = number(whole["count"]) - 600
    assert number(browser.table("Spans")[0]["count"]) == remaining
    browser.press("1")
    assert number(tile(browser, "Spans")) == remaining
    browser.back()
    assert [row["name"] for row in browser.table("Spans") if row["selected"]] == ["storm-2"]


@needs_root
def test_lock_waits(browser, sampled, workload):
    stint("spans", "--locks", "--save", "perf.data", "--", workload("contend"))
    stint("export", "html", "--locks", "-o", "page.html")
    browser.open("page.html", view="spans")
    rows = stint_json("spans", "--locks", "-i", "perf.data")["rows"]
    expected = {row["name"]: figures_in_json(row) for row in rows}
    shown = browser.table("Spans")[1:]
    assert {row["name"]: figures_on_screen(row) for row in shown} == expected
    assert ("long_lock", "mutex") in [(row["name"], row["kind"]) for row in shown]
    assert "futex" in stint("export", "html", "--locks", "-i", sampled.data, status=1).stderr


def test_idle_waits_come_last(browser):
    write_idle_and_contended()
    stint("export", "html", "--locks", "-o", "page.html")
    browser.open("page.html", view="spans")
    shown = [(row["name"], row["object"]) for row in browser.table("Spans")[1:]]
    assert shown == [("0x100", ""), ("0x300", "idle")]
    browser.press("1")
    assert [name for name in browser.texts(".function") if "0x" in name] == ["0x100", "0x300"]


@needs_root
def test_lanes_show_the_time_spent_waiting(browser, workload, tmp_path):
    recorded = Recorded(tmp_path, "--timeline", "--", workload("contend"))
    browser.open(recorded.page, view="timeline")
    lanes = browser.table("Threads")
    main = min(lanes, key=lambda lane: int(lane["tid"]))
    assert len(lanes) == 2
    # It sleeps for 380 ms. A wake-up that was not recorded only adds to that.
    assert number(main["blocked"]) > 370e6 and number(main["running"]) > 0
    browser.drag(".body .lane", 0.25, 0.5)
    assert sum(number(lane["blocked"]) for lane in browser.table("Threads")) < sum(
        number(lane["blocked"]) for lane in lanes
    )


def drag_inside(browser, start, length):
    """Chooses the middle fifth of a stretch of time, and gives the length of that range."""
    across = strip_scale(browser)
    browser.drag("#strip-chart", across(start + 0.4 * length), across(start + 0.6 * length))
    first, last = chosen_range(browser)
    return last - first


@needs_root
def test_a_range_inside_a_wait_holds_its_part(browser, tmp_path):
    recorded = Recorded(tmp_path, "--wall", "-g", "--", "sleep", "0.3")
    waits = [row for row in recorded.rows() if row["sym"] == "[off-cpu]"]
    wait = max(waits, key=lambda row: row["period"])
    browser.open(recorded.page, view="tree")
    length = drag_inside(browser, wait["time_ns"] - wait["period"], wait["period"])
    [event] = recorded.report(*time_option(browser))
    roots = [row for row in browser.table("Call tree") if row["level"] == 1]
    assert sum(number(row["weight"]) for row in roots) == pytest.approx(event["total_ns"], abs=1)
    assert event["total_ns"] == pytest.approx(length, abs=1)
    browser.press("4")
    assert "[off-cpu]" in [row["name"] for row in browser.table("Functions")]


@needs_root
def test_a_range_inside_a_span_holds_its_part(browser, tmp_path):
    recorded = Recorded(tmp_path, *SYSCALLS, "--", "sleep", "0.3")
    [sleep] = [row for row in recorded.rows("--spans") if row["name"] == "clock_nanosleep"]
    browser.open(recorded.page, view="spans")
    drag_inside(browser, sleep["time_ns"], sleep["duration_ns"])
    [expected] = recorded.spans(*time_option(browser))
    _, row = browser.table("Spans")
    assert (row["name"], number(row["count"])) == ("clock_nanosleep", 1)
    assert number(row["total"]) == number(row["max"]) == pytest.approx(expected["total_ns"], abs=2)


def test_half_of_each_switch_gives_a_warning(browser, workload, tmp_path):
    recorded = Recorded(tmp_path, "-e", "sched:sched_switch", "--", workload("contend"))
    browser.open(recorded.page)
    assert any("the timeline has gaps" in text for text in browser.texts(".warnings li"))
    assert not browser.texts(".tile[aria-label='CPU time']")


@needs_root
@needs("objcopy")
def test_names_stay_text(browser, workload, tmp_path):
    markup = "</script><img/src><!--"
    program = tmp_path / "<b>&amp;"
    run("objcopy", "--redefine-sym", f"main={markup}", workload("hostile_names"), program)
    comms = ["<img src=x>", "__proto__", "a\x1b[2J\u202eb", os.fsdecode(b"\xff\"'")]
    recorded = Recorded(tmp_path, *STACKS, *SYSCALLS, "--", program, *comms)
    browser.open(recorded.page, view="spans", group="comm", search=markup)
    shown = {row["name"] for row in browser.table("Spans")}
    assert {"<img src=x>", "__proto__", r"a\x1b[2J\xe2\x80\xaeb", "\ufffd\"'"} <= shown
    assert browser.driver.title.startswith("<b>&amp; <img src=x>")
    for key in "123456":
        browser.press(key)
        assert browser.texts("img, b, iframe") == [] and len(browser.texts("script")) == 1
    browser.press("x", "4")
    assert markup in [row["name"] for row in browser.table("Functions")]


def test_the_page_needs_nothing_and_may_fetch_nothing(browser, sampled):
    browser.open(sampled.page)
    browser.press("23456")
    assert browser.run("return performance.getEntriesByType('resource')") == []
    policy = browser.find("[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy


def test_theme_and_keys(browser, sampled):
    def background():
        return browser.run("return getComputedStyle(document.body).backgroundColor")

    browser.open(sampled.page, theme="light")
    light = background()
    browser.press("t", "r", "+", LEFT)
    assert background() != light
    assert browser.state().keys() == {"theme", "range"}
    browser.press("x", "?")
    assert browser.state() == {"theme": "dark"}
    assert browser.find("dialog").is_displayed()


def test_a_mangled_fragment_shows_the_whole(browser, sampled):
    [event] = sampled.report()
    junk = dict(event="99", range="9.x.1", zoom="-4.1e9", function="NaN", sort="?", row="/a/b/c")
    browser.open(sampled.page, view="constructor", group="__proto__", search="/(/", **junk)
    browser.press("2", "3", "4", "5", "6", "1")
    assert number(tile(browser, "Samples")) == event["samples"]


def test_a_page_without_samples_says_so(browser, sampled):
    words = ["-i", sampled.data, "--comms", "absent", "--title", "Nobody", "-o", "page.html"]
    assert "no samples" in stint("export", "html", *words).stderr
    browser.open("page.html")
    assert browser.texts("h1") == ["Nobody"]
    assert any("no samples" in text for text in browser.texts(".warnings li"))
    for key in "23456":
        browser.press(key)
        assert browser.texts(".empty strong") == ["There are no samples"]


def test_a_pipe_and_a_filter(browser, workload):
    words = [*STACKS, "-e", "cpu-clock", "-o", "-", "--", workload("paths"), *["99999"] * 3]
    piped = stint("record", *words, text=False).stdout
    pathlib.Path("pipe.data").write_bytes(piped)
    [event] = stint_json("report", "-i", "pipe.data", "--sort", "tid", "--no-children")["events"]
    busiest = event["rows"][0]
    stint("export", "html", "--tid", busiest["tid"], "-o", "page.html", input=piped, text=False)
    browser.open("page.html")
    assert (number(tile(browser, "Samples")), tile(browser, "Threads")) == (busiest["samples"], "1")


@needs_corpus
def test_recordings_of_other_machines(browser):
    small = sorted(path for path in CORPUS.rglob("*.data*") if 0 < path.stat().st_size < 300_000)
    pages = 0
    for path in small[:: max(len(small) // 4, 1)]:
        if stint("export", "html", "-f", "-i", path, "-o", "page.html", status=None).returncode:
            continue
        events = stint_json("report", "-f", "-i", path, "-g", "none")["events"]
        browser.open("page.html")
        browser.press("2", "3", "4", "5", "6", "1")
        assert number(tile(browser, "Samples")) == sum(event["samples"] for event in events)
        pages += 1
    assert pages


@needs_root
@pytest.mark.sanitize
@pytest.mark.threads
def test_the_bytes_do_not_depend_on_threads(workload):
    stint("record", *STACKS, *SYSCALLS, "--switch-events", "--", workload("storm"), "4", "1000")
    pages = [stint("export", "html", env={"STINT_THREADS": count}).stdout for count in "14"]
    assert pages[0] == pages[1] and pages[0].endswith("</html>\n")


def test_open_hands_the_file_to_the_browser(sampled, tmp_path):
    viewer, told = tmp_path / "viewer", tmp_path / "told"
    viewer.write_text(f'#!/bin/sh\necho "$@" > {told}.part && mv {told}.part {told}\n')
    viewer.chmod(0o755)
    export = ["export", "html", "-i", sampled.data, "--open"]
    stint(*export, "-o", "page.html", env={"BROWSER": f"{viewer} --new"})
    wait_until(told.exists)
    assert told.read_text() == f"--new {tmp_path / 'page.html'}\n"

    failed = stint(*export, "-o", "kept.html", env={"BROWSER": "/absent"}, status=1)
    assert "set BROWSER" in failed.stderr and (tmp_path / "kept.html").exists()
    assert "name one with -o" in stint(*export, status=2).stderr
