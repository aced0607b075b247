"""Damage is named, costs only what it touches, and gives status 3."""

import collections
import os
import pathlib
import re
import struct

import pytest

import synth
from damage import damaged_copies
from reading import FLAT, codes, script, tally
from support import needs_root, stint, stint_json
from synth import CALLCHAIN, USUAL, Event, Synth

pytestmark = pytest.mark.sanitize
COPIES = int(os.environ.get("STINT_DAMAGED_COPIES", 60))
SCRIPT = ("script", "-F", "tid,time,event,trace,ip", "--ns", "-G")
Block = collections.namedtuple("Block", "start end samples")


def blocks_of(data):
    seals = [
        (at, *struct.unpack_from("<QI", data, at + 40))
        for at, kind, _ in synth.walk(data)
        if kind == synth.EXTENSION and data[at + 18] == 1
    ]
    following = [before for _, before, _ in seals[1:] + seals[-1:]]
    return [
        Block(at, at + 56 + size, after - before)
        for (at, before, size), after in zip(seals, following)
    ]


def read(data, piped):
    if piped:
        return stint(*SCRIPT, "-i", "-", input=data, text=False, status=None)
    pathlib.Path("copy.data").write_bytes(data)
    return stint(*SCRIPT, "-i", "copy.data", text=False, status=None)


def names_region(message, start, end):
    """Whether it has a range of bytes that meets this one, or a position near it."""
    ranges = re.findall(r"bytes (\d+) to (\d+)", message)
    points = re.findall(r"byte (\d+)", message)
    return any(int(low) <= end and start <= int(high) for low, high in ranges) or any(
        abs(int(point) - start) <= 65536 for point in points
    )


def judge(result, whole, blocks, start, end):
    """What is wrong with the result from a damaged copy, if anything."""
    message, lines = result.stderr.decode(errors="replace"), result.stdout.splitlines()
    intact = sum(block.samples for block in blocks if block.end <= start or block.start >= end)
    if not intact and result.returncode in (1, 3):
        return None if message else "no reason"
    if start < blocks[0].start < end and result.returncode in (1, 3):
        # Both copies of the description are hit, so the samples may have no known layout.
        return None if "damaged" in message else "no reason"
    if result.returncode != 3:
        return f"status {result.returncode}"
    if len(lines) < intact:
        return f"{len(lines)} of {intact} samples"
    if "format" not in message and not whole.issuperset(lines):
        return "changed samples"
    return None if names_region(message, start, end) else "no region"


@needs_root
@pytest.mark.parametrize(
    "flags, piped",
    [("", False), ("-z", False), ("-o -", False), ("-o -", True), ("-z -o -", True), ("", True)],
)
def test_own_recordings(workload, flags, piped):
    events = ("-e", "syscalls:sys_enter_getppid", "--call-graph", "fp", "-m", "2M")
    program = (workload("paths"), 1500, 500, 500)
    recorded = stint("record", "-N", *events, *flags.split(), *program, text=False).stdout
    data = recorded or pathlib.Path("perf.data").read_bytes()
    blocks, whole = blocks_of(data), set(read(data, piped).stdout.splitlines())
    assert len(whole) == sum(block.samples for block in blocks) == 2500
    faults = []
    for kind, start, end, copy in damaged_copies(data, COPIES, f"{flags}{piped}", edges=6000):
        result = read(copy, piped)
        fault = judge(result, whole, blocks, start, end)
        if fault:
            faults.append(f"{kind} {start}-{end} of {len(data)}: {fault}: {result.stderr}")
    assert not faults, "\n".join(faults)


def plain_samples():
    s = Synth(Event(fields=USUAL | CALLCHAIN))
    return s, [s.stack(10**12 + n, 7, [0, 1], period=n + 1) for n in range(200)]


def periods(**options):
    return [int(line) for line in script("-F", "period", **options)]


@pytest.mark.parametrize("filler", [bytes(333), b"\xff" * 1001, b"some stray text\n"])
def test_perfs_recordings_resynchronise(filler):
    s, samples = plain_samples()
    s.write(*samples[:100], filler, *samples[100:])
    assert periods(status=3) == list(range(1, 201))
    start = 256 + 100 * len(samples[0])
    assert f"bytes {start} to {start + len(filler)} " in stint("report", status=3).stderr


@pytest.mark.parametrize(
    "offset, value",
    [(0, 1), (0, 2), (0, 8), (6, 1), (6, 8)]
    + [(27, 64), (31, 64), (38, 1), (43, 1), (55, 1), (56, 1)],
    ids="type type type size size pid tid time cpu period chain".split(),
)
def test_an_impossible_value_costs_one_sample(offset, value):
    s, samples = plain_samples()
    victim = bytearray(samples[100])
    victim[offset] ^= value
    span = {synth.SAMPLE_TIME: s.words([10**12, 10**12 + 199])}
    s.write(*samples[:100], victim, *samples[101:], features=span)
    assert periods(status=3) == [n for n in range(1, 201) if n != 101]


@pytest.mark.parametrize("bit, word", [(4, "lost"), (16, "unknown"), (128, "unknown")])
def test_a_sample_that_became_another_record_is_not_dropped_silently(bit, word):
    s, samples = plain_samples()
    s.write(bytes([samples[0][0] ^ bit]) + samples[0][1:], *samples[1:])
    assert word in stint("report").stderr


@pytest.mark.parametrize("offset", [16, 66, 72], ids=["address", "context", "first frame"])
def test_a_chain_that_contradicts_its_sample_is_flagged(offset):
    s, samples = plain_samples()
    victim = bytearray(samples[0])
    victim[offset] ^= 1
    s.write(victim, *samples)
    assert "do not start where" in stint("report", status=3).stderr


def as_from(s, version):
    return {synth.VERSION: s.string(version), synth.ARCH: s.string("x86_64")}


@pytest.mark.parametrize("version, status", [("6.1.0", 3), ("stint 0.1.0", 0)])
def test_a_timers_period_cannot_outlast_the_recording(version, status):
    s = Synth(Event(flags=synth.SAMPLE_ID_ALL | synth.FREQUENCY))
    written = [10**6, 10**6 + 2**37, 5 * 10**6, 10**6]  # A late timer gives a multiple.
    samples = [s.sample(10 + n, 7, synth.CODE, period=period) for n, period in enumerate(written)]
    s.write(*samples, features={**as_from(s, version), synth.SAMPLE_TIME: s.words([10, 13])})
    assert periods(status=status) == [p for p in written if p < 2**37 or not status]


@pytest.mark.parametrize("flip, status", [(0, 0), (1 << 43, 3)])
def test_a_kernel_caller_outside_the_kernel_is_flagged(flip, status):
    s, ip = Synth(Event(fields=USUAL | CALLCHAIN)), 0xFFFFFFFF81000010
    chain = [synth.CONTEXT_KERNEL, ip, (ip + 64) ^ flip, synth.CONTEXT_USER, synth.CODE]
    s.write(s.sample(10, 7, ip, chain=chain, mode=synth.KERNEL), features=as_from(s, "6.1.0"))
    assert ("kernel has no code" in stint("report", status=status).stderr) == bool(status)


@pytest.mark.parametrize("mode_flip, context_flip", [(synth.KERNEL, 0), (0, 8)])
def test_a_chain_without_a_known_mode_is_flagged(mode_flip, context_flip):
    s, ip = Synth(Event(fields=USUAL | CALLCHAIN)), 0xFFFFFFFF81000010
    chain = [synth.CONTEXT_KERNEL, ip, ip + 64, synth.CONTEXT_USER ^ context_flip, synth.CODE]
    sample = s.sample(10, 7, ip, chain=chain, mode=synth.KERNEL ^ mode_flip)
    s.write(sample, features=as_from(s, "6.1.0"))
    assert "are damaged" in stint("report", status=3).stderr


def test_a_pipe_that_stops_after_its_description_is_unfinished():
    result = stint("script", "-i", "-", input=Synth().pipe(), text=False, status=3)
    assert b"before its first record" in result.stderr


def test_truncated_and_unfinished_files_yield_their_records():
    s, samples = plain_samples()
    data = s.file(*samples)
    cut = 256 + 150 * len(samples[0])
    unfinished = data[:48] + bytes(8) + data[56:cut]
    for code, copy in ("truncated", data[: cut + 20]), ("unfinished", unfinished):
        pathlib.Path("perf.data").write_bytes(copy)
        document = stint_json("report", *FLAT, "--sort", "tid", status=3)
        assert (tally(document, "tid"), codes(document)) == ({7: 150}, {code})
