"""Locks: their holders, idle waits, spans that are still open, time ranges, and `lock`."""

import errno
import json
import os
import re
import struct
import subprocess

import pytest

from futexes import CONDVAR, KILLED, LWLOCK, MONITOR, MUTEX, PG_SEMAPHORE, QUICK, SEMAPHORE, SLOW
from futexes import Futexes
from support import needs, needs_root, perf, stint, stint_json
from synth import Synth, tracepoint


def holders(row):
    return {holder["frames"][-1]: holder["total_ns"] for holder in row["holders"]}


def seconds(start, stop):
    return f"0.{start:09},0.{stop:09}"


@pytest.mark.sanitize
def test_a_wait_is_divided_among_the_releases_during_it():
    futexes = Futexes()
    futexes.wait(8, 1000, 31005)
    futexes.wait(9, 2000, 31030)
    futexes.release(7, 31000, SLOW)
    futexes.release(8, 31020, QUICK)
    futexes.release(7, 20000, QUICK, address=0x200)
    (row,) = futexes.rows()
    assert holders(row) == {"slow": 30005 + 29000, "quick": 30}
    assert holders(futexes.rows("--by", "tid", "-i", "perf.data", "-t", "9")[0])["slow"] == 29000
    (part,) = futexes.rows("--time", seconds(10000, 11000))
    assert (part["count"], part["total_ns"], holders(part)) == (2, 2000, {"slow": 2000})
    assert "Holders, by where they released it" in stint("spans", "--locks").stdout


@pytest.mark.sanitize
def test_a_timeout_is_no_error_and_counts_for_the_next_release():
    futexes = Futexes()
    futexes.wait(8, 100, 600, result=-errno.ETIMEDOUT)
    futexes.wait(8, 700, 705, result=-errno.EAGAIN)
    futexes.wait(8, 800, 801, result=-errno.EINVAL)
    futexes.release(7, 900, SLOW)
    (row,) = futexes.rows()
    assert (row["count"], row["errors"], holders(row)) == (3, 1, {"slow": 501})


def test_idle_waits_stand_below_contention():
    futexes = Futexes()
    futexes.wait(8, 10, 5000, 0x300, [CONDVAR])
    futexes.wait(8, 5001, 9000, 0x304, [CONDVAR])
    futexes.wait(9, 10, 20)
    futexes.wait(10, 10, 3000, 0x400, [SEMAPHORE])
    futexes.release(7, 2990, QUICK, 0x400)
    # Whoever waits for this semaphore also releases it, so it is a lock.
    futexes.wait(9, 30, 90, 0x500, [SEMAPHORE])
    futexes.release(9, 100, QUICK, 0x500)
    assert [(row["name"], row["count"], row["idle"]) for row in futexes.rows()] == [
        ("0x500", 1, False),
        ("0x100", 1, False),
        ("0x300", 2, True),
        ("0x400", 1, True),
    ]
    assert re.search("0x100.*# Idle waits.*0x300", stint("spans", "--locks").stdout, re.S)


@pytest.mark.parametrize(
    "stack, shared, name, kind",
    [
        ([CONDVAR, MONITOR], False, "Java monitors", "monitor"),
        ([SEMAPHORE, PG_SEMAPHORE, LWLOCK, QUICK], True, "quick", "lwlock"),
    ],
)
def test_waiters_with_futexes_of_their_own_share_a_row(stack, shared, name, kind):
    futexes = Futexes(shared)
    futexes.wait(8, 100, 1100, 0x100, stack)
    futexes.wait(9, 100, 1120, 0x200, stack)
    futexes.release(7, 1099, SLOW, 0x100)
    futexes.release(8, 1119, QUICK, 0x200)
    (row,) = futexes.rows()
    assert (row["name"], row["fields"]["kind"], row["idle"]) == (name, kind, False)
    assert holders(row) == {"slow": 1999, "quick": 21}


@pytest.mark.sanitize
def test_open_spans_stand_apart_with_their_age():
    futexes = Futexes()
    futexes.wait(8, 100, 150)
    futexes.wait(8, 200, None, stack=[MUTEX, SLOW])
    futexes.wait(9, 300, 700, 0x200, result=KILLED)
    futexes.wait(7, 10, 20, 0x300, result=KILLED)
    futexes.release(7, 999, QUICK, 0x400)

    def figures(*options):
        keys = ("count", "total_ns", "open", "open_ns", "errors")
        return {row["name"]: [row[key] for key in keys] for row in futexes.rows(*options)}

    assert figures() == {
        "0x100": [1, 50, 1, 800, 0],
        "0x300": [1, 10, 0, 0, 0],
        "0x200": [0, 0, 1, 400, 0],
    }
    assert futexes.rows()[0]["stacks"][-1] == {
        "frames": ["main", "slow", "pthread_mutex_lock"],
        **{"count": 0, "total_ns": 0, "open": 1, "open_ns": 800},
    }
    assert stint_json("spans", "--locks")["unmatched_begins"] == 2
    assert figures("--time", seconds(800, 900)) == {"0x100": [0, 0, 1, 100, 0]}
    text = stint("spans", "--locks").stdout
    assert re.search(r"; 2 more still open\n.*# Still open.*: 2 spans.*slow", text, re.S)


def test_ranges_divide_a_span_and_hold_no_more_than_their_length():
    futexes = Futexes()
    futexes.wait(8, 1000, 9000)

    def total(ranges):
        return sum(row["total_ns"] for row in futexes.rows("--time", ranges))

    cuts = [0, 500, 1500, 4000, 8999, 20000]
    assert [total(seconds(*pair)) for pair in zip(cuts, cuts[1:])] == [0, 500, 2500, 4999, 1]
    assert total(f"{seconds(2000, 3000)} {seconds(2500, 3500)} {seconds(5000, 5100)}") == 1600
    assert futexes.rows("--time", seconds(2000, 2010), "--duration", "5us")[0]["total_ns"] == 10


@needs_root
def test_the_long_holder_gets_the_blame(workload):
    rows = stint_json("spans", "--locks", workload("holders"))["rows"]
    named = {row["name"]: row for row in rows}
    lock = named["lock"]
    long = sum(holder["total_ns"] for holder in lock["holders"] if "hold_long" in holder["frames"])
    # Twenty waits of 30 ms, of which it ends only ten itself. A late waiter adds to the total.
    assert not lock["idle"] and lock["total_ns"] >= long > 0.7 * 20 * 30e6
    assert (named["work"]["idle"], named["work"]["errors"]) == (True, 0)
    assert (named["stuck"]["count"], named["stuck"]["open"]) == (0, 1)
    assert "hang" in named["stuck"]["stacks"][0]["frames"]


@needs_root
@pytest.mark.parametrize("saving", [[], ["--save", "kept.data"]])
def test_an_open_span_ages_until_the_capture_ends(saving):
    """The call begins after the attach, and no event follows it."""
    os.mkfifo("fifo")
    with subprocess.Popen(["sh", "-c", "read a <fifo; exec sleep 60"]) as target:
        try:
            waits = f"until grep -q nanosleep /proc/{target.pid}/wchan; do sleep 0.01; done"
            script = f"echo >fifo; {waits}; sleep 0.3"
            words = ["--syscalls", *saving, "-p", target.pid, "--", "sh", "-c", script]
            rows = stint_json("spans", *words)["rows"]
        finally:
            target.kill()
    (row,) = (row for row in rows if row["open"])
    assert "nanosleep" in row["name"] and row["open_ns"] >= 300e6


def contention(*options, tool=stint):
    result = tool("lock", "contention", *options)
    rows = [line.split() for line in (result.stdout + result.stderr).splitlines()]
    return [row for row in rows if row and row[0].isdigit()]


@pytest.mark.sanitize
def test_a_mutex_that_spins_and_then_sleeps_is_one_wait():
    address = (b"unsigned long lock_addr", 8)
    synth = Synth(
        tracepoint(b"lock:contention_begin", [address, (b"unsigned int flags", 4)]),
        tracepoint(b"lock:contention_end", [address, (b"int ret", 4)]),
    )
    steps = [(10, 0, 0xA0, 33), (20, 0, 0xA0, 32), (30, 0, 0xB0, 1), (35, 1, 0xB0, 0)]
    steps += [(110, 1, 0xA0, 0), (200, 0, 0xB0, 1), (201, 1, 0xB0, 0)]
    samples = [
        synth.sample(time, 7, 0, event=event, raw=struct.pack("<Qi", *fields))
        for time, event, *fields in steps
    ]
    synth.write_pipe(synth.comm(0, 7, "prog"), *samples)
    assert [" ".join(row) for row in contention()] == [
        "1 100 ns 100 ns 100 ns mutex 0xa0",
        "2 6 ns 5 ns 3 ns spinlock 0xb0",
    ]
    assert [row[-2] for row in contention("-k", "contended", "-E", "1")] == ["spinlock"]
    assert [(row[0], *row[-2:]) for row in contention("-t")] == [("3", "7", "prog")]


@needs("perf")
def test_the_kernels_locks_agree_with_perf(guest, tmp_path):
    writers = "for i in 1 2; do dd if=/dev/zero bs=1k count=3000 status=none & done | wc -c >&2"
    result = guest.run(
        f"""stint lock record -N -a -o /tmp/locks.data -- sh -c '{writers}' &&
        cp /tmp/locks.data {tmp_path}/perf.data && stint spans --json -i /tmp/locks.data"""
    )
    rows = json.loads(result.stdout)["rows"]
    assert any(row["name"].startswith("pipe_") and row["fields"]["kind"] == "mutex" for row in rows)
    ours, theirs = (
        {row[-2]: row[0] for row in contention("-t", "-f", tool=tool) if row[-1] in ("dd", "wc")}
        for tool in (stint, perf)
    )
    assert ours == theirs != {}
