"""The command lines that other tools give perf, and what those tools make of our recordings."""

import collections
import glob
import os
import pathlib
import re
import struct

import pytest

import synth
from recording import attributes, chains, counts, record, stats, through
from support import needs, needs_root, perf, run, stint, stint_json

PARSER = next(iter(glob.glob("/usr/lib/*/libexec/hotspot-perfparser")), "hotspot-perfparser")
# The kinds of message that it writes.
SYMBOL, STRING, ERROR, SAMPLE = 4, 5, 8, 13


@pytest.mark.parametrize("flags", [("-o", "perf.data"), ("-g", "-o", "-")])
def test_no_extension_is_so_short_that_perf_warns(flags):
    piped = record(*flags, "true", text=False).stdout
    data = piped or pathlib.Path("perf.data").read_bytes()
    starts = [at for at, kind, _ in synth.walk(data) if kind == synth.EXTENSION]
    assert min(struct.unpack_from("<H", data, at + 6)[0] for at in starts) == 80


def test_hotspot_finds_what_it_looks_for():
    features = stint("version", "--build-options").stdout
    assert all(f" {name}: [ on  ]" in features for name in ("aio", "zstd", "libtraceevent"))
    flags = stint("record", "--help").stdout
    assert "--sample-cpu" in flags and "--switch-events" in flags


def read_by_hotspot(path):
    """The messages of each kind, and the names of the functions."""
    data, at = run(PARSER, "--input", path, text=False).stdout, 16
    messages = collections.defaultdict(list)
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        messages[data[at + 4]].append(data[at + 5 : at + 4 + size])
        at += 4 + size
    strings = {body[:4]: body[8:].decode() for body in messages[STRING]}
    return messages, {strings.get(body[4:8]) for body in messages[SYMBOL]}


@needs(PARSER)
@pytest.mark.parametrize(
    "line",
    [
        "--call-graph dwarf --aio --sample-cpu --mmap-pages 8M --switch-events",
        "--call-graph dwarf,16384 -o -",
        "-g",
    ],
)
def test_hotspot_reads_every_sample_with_its_stack(antics, line):
    piped = record(*line.split(), antics, "deep", 3, 100, text=False).stdout
    if "-o -" in line:
        pathlib.Path("perf.data").write_bytes(piped)
    messages, names = read_by_hotspot("perf.data")
    assert len(messages[SAMPLE]) == sum(counts().values()) > 0
    assert {"main", "descend", "compute"} <= names and not messages[ERROR]


@needs(PARSER)
def test_hotspot_knows_the_version_of_the_compression():
    record("--compression-level=3", "true")
    assert b"unsupported compression" not in run(PARSER, "--input", "perf.data", text=False).stderr


def test_the_line_of_cargo_flamegraph(antics):
    result = record(*"-F 997 --call-graph dwarf,16384 -g -z=3".split(), antics, "deep", 3, 100)
    assert "compressed from" in result.stderr and through(chains(), "main", "compute")


def test_inject_gives_a_file_that_reads_the_same():
    record("true")
    stint("inject", "--jit", "-i", "perf.data", "-o", "perf.jit.data")
    original, copy = pathlib.Path("perf.data"), pathlib.Path("perf.jit.data")
    assert copy.read_bytes() == original.read_bytes()
    assert copy.stat().st_mtime_ns == original.stat().st_mtime_ns
    assert stint("inject", "-j", input=copy.read_bytes(), text=False).stdout == copy.read_bytes()
    result = stint("inject", "-o", copy, input="some text that is long enough", status=1)
    assert "not a perf.data" in result.stderr and copy.read_bytes() == original.read_bytes()


def test_flags_whose_effect_is_always_there_change_nothing():
    assert attributes("-P", "-T", "--no-bpf-event", "--proc-map-timeout", 1) == attributes()


@needs("perf")
@pytest.mark.parametrize(
    "line",
    ["-b", "-j u,any_call", "-j any_ret,cond,save_type", "-W -d", "--all-user", "--all-kernel -s"],
)
def test_the_attributes_are_perfs(line):
    """perf prints them before it finds out whether the machine can do that."""
    words = ("-e", "cycles", *line.split())
    printed = perf("record", "-vv", *words, "true", status=None).stderr.split("perf_event_attr:")
    first = next(each for each in printed if "TID" in each)
    theirs = dict(re.findall(r"^  (\w+) +(\S+)$", first, re.MULTILINE))
    ours = next(iter(attributes(*words).values()))
    for each in (ours, theirs):
        each["sample_type"] = set(each["sample_type"].split("|")) - {"ID", "IDENTIFIER"}
    names = "sample_type branch_sample_type exclude_user exclude_kernel inherit_stat".split()
    assert [ours.get(name) for name in names] == [theirs.get(name) for name in names]


def test_branches_need_a_hardware_event():
    assert "need a hardware event" in record("-b", "-e", "cpu-clock", "true", status=1).stderr
    assert "any_call" in record("-j", "calls", "true", status=2).stderr


@needs_root
def test_made_up_samples_have_the_fields_of_the_others(antics):
    result = record("-v", "--wall", "-g", "-W", "-d", antics, "sync", ".")
    assert re.search(r"^wall-clock: .*DATA_SRC", result.stderr, re.MULTILINE)
    assert stats()["warnings"] == [] and through(chains(), "synchronise", "[off-cpu]")


@needs_root
@needs("perf")
@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_perf_shows_the_counts_of_threads(antics, flags):
    record("-s", *flags, "-e", "syscalls:sys_enter_fsync", antics, "sync", ".")
    table = perf("report", "--stdio", "-T").stdout.split("#  PID")[-1].split("# PID")[-1]
    counted = sum(map(int, re.findall(r"^ *\d+ +\d+ +(\d+)$", table, re.MULTILINE)))
    assert 0 < counted <= 30 and stats()["warnings"] == []


def test_stat_runs_its_hooks_around_each_run_and_does_not_count_them():
    hooks = ("--pre", "echo pre >>log; echo noise", "--post", "echo post >>log")
    result = stint_json("stat", "-r", 2, *hooks, "sh", "-c", "echo run >>log")
    assert pathlib.Path("log").read_text().split() == ["pre", "run", "post"] * 2
    assert result["runs"] == 2


def test_a_hook_that_fails_ends_the_series():
    assert "--pre failed" in stint("stat", "--pre", "false", "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")
    errors = stint("stat", "-r", 3, "--post", "exit 4", "true", status=1).stderr
    assert "--post failed with status 4" in errors and "(1 runs)" in errors


def test_stat_prints_the_raw_counts():
    result = stint("stat", "-v", "-x,", "-e", "faults:u", "true").stderr.splitlines()
    assert re.fullmatch(rf"faults:u: {result[1].split(',')[0]} (\d+) \1", result[0])
