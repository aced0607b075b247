"""LTTng's analyses, on a system-wide recording, give the figures that follow from its events."""

import collections
import json
import re

import pytest

from support import needs, run, stint

Event = collections.namedtuple("Event", "tid time name text")


def tables(analysis, *options):
    """Each table that it prints, as (title, rows), with a row as a dict by column."""
    program = f"lttng-{analysis}-mi"
    classes = json.loads(run(program, "--metadata").stdout)["table-classes"]
    for table in json.loads(run(program, *options, "trace").stdout)["results"]:
        kind = table["class"]
        columns = classes[kind if isinstance(kind, str) else kind["inherit"]]
        titles = [column["title"] for column in columns["column-descriptions"]]
        title = columns["title"] if isinstance(kind, str) else kind["title"]
        yield title, [dict(zip(titles, row)) for row in table["data"]]


def read_events():
    text = stint("script", "--ns", "-F", "tid,time,event,trace").stdout
    rows = re.findall(r"^ *(-?\d+) +(\d+)\.(\d{9}): +\w+:(\w+): (.*)$", text, re.M)
    return [Event(int(tid), int(s + ns), name, rest) for tid, s, ns, name, rest in rows]


def first_time_outside_softirqs():
    is_inside = {}
    text = stint("script", "--ns", "-F", "cpu,time,event").stdout
    for cpu, time, kind in re.findall(r"\[(\d+)\] +(\S+): +irq:softirq_(entry|exit)", text):
        if kind == "entry" or cpu in is_inside:
            is_inside[cpu] = kind == "entry"
        if len(is_inside) == 2 and not any(is_inside.values()):
            return time
    raise AssertionError("a CPU ran no softirq")


def check_interrupts():
    """lttng-irqstats crashes on a trace that starts inside a softirq which is then raised again."""
    stint("export", "lttng", "-o", "later", "--time", first_time_outside_softirqs() + ",")
    interrupts = run("lttng-irqstats", "later").stdout
    assert "<virtio" in interrupts and "<TIMER_SOFTIRQ>" in interrupts


def check_cpu_usage(events, tid):
    since, total = None, 0
    for event in events:
        if event.name == "sched_switch" and f"next_pid={tid} " in event.text:
            since = event.time
        elif event.name == "sched_switch" and f"prev_pid={tid} " in event.text:
            total += event.time - since
    rows = next(tables("cputop", "--limit", "1000"))[1]
    (row,) = [row for row in rows if row["Process"]["tid"] == tid]
    assert row["CPU usage"]["value"] == pytest.approx(total / (events[-1].time - events[0].time))


def check_latencies(events, tid):
    woken, running, waits = None, False, []
    for event in events:
        if event.name.startswith("sched_wak") and f" pid={tid} " in event.text and not running:
            woken = woken or event.time
        elif event.name == "sched_switch" and f"prev_pid={tid} " in event.text:
            running = False
        elif event.name == "sched_switch" and f"next_pid={tid} " in event.text:
            waits += [event.time - woken] if woken else []
            woken, running = None, True
    rows = next(tables("schedstats", "--per-tid"))[1]
    (row,) = [row for row in rows if row["Wakee process"]["tid"] == tid]
    figures = [row[f"{which} latency"]["value"] for which in ("Minimum", "Maximum", "Average")]
    assert row["Scheduling count"]["value"] == len(waits)
    assert figures == pytest.approx([min(waits), max(waits), sum(waits) / len(waits)])


def check_system_calls(events, tid):
    calls = [e for e in events if e.tid == tid and e.name[:4] == "sys_" and "NR 110 " in e.text]
    times = [end.time - start.time for start, end in zip(calls[::2], calls[1::2])]
    (rows,) = [rows for title, rows in tables("syscallstats") if f"TID: {tid})" in title]
    by_name = {row["System call"]["name"]: row for row in rows}
    row = by_name["getppid"]
    figures = [row[f"{kind} call duration"]["value"] for kind in ("Minimum", "Maximum", "Average")]
    assert row["Call count"]["value"] == by_name["clock_nanosleep"]["Call count"]["value"] == 25
    assert figures == pytest.approx([min(times), max(times), sum(times) / len(times)])
    assert {"splice", "preadv", "sync_file_range", "recvmsg", "dup3"} <= set(by_name)


@needs("babeltrace2", "lttng-cputop")
def test_lttng_analyses_agree(guest, workload, tmp_path):
    # A thread is joined before its last switch, which a turn on each CPU waits for.
    turns = "for cpu in 0 1; do /busybox taskset -c $cpu /busybox true; done"
    guest.run(
        "stint record --timeline -a -m 1024 -o /tmp/timeline.data -- "
        f"/busybox sh -c '{workload('timeline')} {guest.disk} && {turns}' && "
        f"cp /tmp/timeline.data {tmp_path}/perf.data"
    )
    assert stint("export", "lttng", "-o", "trace").stderr == ""
    text = run("babeltrace2", "trace").stdout
    pid = re.search(r'parent_comm = "timeline[^"]*", parent_tid = (\d+)', text)[1]
    tid = int(re.search(r'prev_comm = "second", prev_tid = (\d+)', text)[1])
    assert f"child_tid = {tid}, child_pid = {pid} " in text and str(tid) != pid
    assert f"prev_tid = {tid}, prev_prio = 20, prev_state = 64," in text
    assert re.search(r'process_state: .* tid = 2, pid = 2, .* name = "kthreadd"', text)
    assert re.search(r"block_rq_issue: .* nr_sector = 8, .*rwbs = (4|36), tid = \d+,", text)

    events = read_events()
    check_cpu_usage(events, tid)
    check_latencies(events, tid)
    check_system_calls(events, tid)
    check_interrupts()
    assert re.search(r"read .* 77 +B +second", run("lttng-iolog", "--no-color", "trace").stdout)
