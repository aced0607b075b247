"""What trace shows of arguments, descriptors and signals, against strace on the same program."""

import json
import os
import platform
import re
import socket
import sys

import pytest

from support import needs, needs_root, ordinary_user, run, stint
from tracing import (
    documents, every_way, named, rows, skip_without_bpf, summary, trace, ways_with_strings,
)

STRING = r'"(?:[^"\\]|\\.)*"(?:\.\.\.)?'
DESCRIPTOR = r"\d+<(?:->|[^>])*>"
PREFIX = r"\b(SIG(?!INFO)|E?POLL|S_IF|SA_|SI_|CLD_|SEGV_|MSG_|AF_|_IOC_)"
UNCOMPARED = {"sa_handler", "sa_restorer", "si_uid", "msg_control", "data", "port", "addr"}
# The text before each number that the program prints. Numbers of different kinds may be equal, and
# a pid may equal a size.
PLACES = {
    r"TCP:\[[^<\s]*?": ("server", "client"),
    r"TCPv6:\[[^<\s]*?": ("server6", "client6"),
    r"UDP:\[[^<\s]*?|port: ": ("udp",),
    r"UNIX[-\w]*:\[[^<\s]*?": ("left", "right"),
    r"NETLINK:\[\w+:|pid: | = ": ("self", "exited", "killed", "crashed"),
}

both_widths = pytest.mark.parametrize(
    "flags",
    [(), pytest.param(("-m32",), marks=pytest.mark.skipif(
        platform.machine() != "x86_64", reason="needs x86-64"))],
    ids=["64", "32"],
)


def without_run_numbers(text, output):
    """Puts names for the ids, ports and inodes that the program printed."""
    numbers = dict(re.findall(r"(\w+) (\d+)", output))
    for place, names in PLACES.items():
        for name in filter(numbers.get, names):
            pattern = rf"({place})(?<![\w.]){numbers[name]}(?![\w.])"
            text = re.sub(pattern, rf"\g<1>{name.upper()}", text)
    return text


def between_markers(lines):
    first, last = (i for i, line in enumerate(lines) if line.startswith("getppid("))
    return lines[first + 1:last]


def lines_of_stint(way, program, payload):
    result = trace(way, "-o", "lines", "--payload", payload, program)
    found = re.findall(r"\): \S+/(\d+) +(.*)", open("lines").read())
    return [(tid, without_run_numbers(line, result.stdout)) for tid, line in found]


def lines_of_strace(program):
    result = run("strace", "-yy", "-s", 100, "-o", "peer", program)
    return without_run_numbers(open("peer").read(), result.stdout).splitlines()


def is_call(line):
    return re.match(r"[a-z_0-9]+\(", line)


def fields(line):
    """The named numbers and constants of a line, each without prefixes and in any order."""
    found = re.findall(r"(?:[{ ]\.(\w+): |\b(\w+)=)(\[[\w ]*\]|[\w|]+)", line)
    return {
        (ours or theirs, frozenset(re.findall(r"\w+", re.sub(PREFIX, "", value))))
        for ours, theirs, value in found
        if (ours or theirs) not in UNCOMPARED and not re.match("0x|NULL", value)
    }


@needs("strace")
@both_widths
@every_way
def test_every_value_is_that_of_strace(way, flags, workload):
    program = workload("decoding", *flags)
    theirs = [line for line in between_markers(lines_of_strace(program)) if is_call(line)]
    lines = lines_of_stint(way, program, 100)
    ours = [line for tid, line in lines if tid == lines[0][0] and is_call(line)]
    ours = between_markers(ours)
    assert [line.split("(")[0] for line in ours] == [line.split("(")[0] for line in theirs]
    compared = set()
    for mine, peer in zip(ours, theirs):
        peer = re.sub(r"\d+ => ", "", peer).replace(">(deleted)", " (deleted)>").rpartition(" = ")
        given = mine.rpartition(" = ")[0]
        if not re.match("pselect|pipe2", mine):
            expected = re.findall(DESCRIPTOR, peer[0])
            assert re.findall(DESCRIPTOR, given) == expected
        if not re.match("readlink|execve", mine):
            shown = re.findall(STRING, re.sub(r"inet_addr\(.*?\)", "", peer[0]))
            assert re.findall(STRING, given) == shown
        both = {name for name, _ in fields(given)} & {name for name, _ in fields("".join(peer))}
        # strace shows only the events that happened.
        mine_only = {each for each in fields(given) - fields("".join(peer)) if each[0] in both}
        assert mine_only <= {("revents", frozenset("0"))}, (mine, peer)
        compared |= both
    assert compared >= {
        "tv_sec", "tv_nsec", "st_mode", "st_size", "stx_mode", "stx_size", "iov_len", "events",
        "revents", "msg_len", "msg_flags", "msg_namelen", "sa_mask", "sa_flags", "rlim_cur",
    }


@ways_with_strings
def test_lines_in_full(way, workload, tmp_path):
    program = workload("decoding")
    text = "\n".join(re.sub(r"\) +=", ") =", line) for _, line in lines_of_stint(way, program, 10))
    for expected in (
        f'[continued]: execve(filename: "{program}", argv: ["{program}"], envp: 0x',
        ") = 5<TCP:[127.0.0.1:SERVER->127.0.0.1:CLIENT]>",
        'write(fd: 4<TCP:[127.0.0.1:CLIENT->127.0.0.1:SERVER]>, buf: "GET /index"..., count: 15)',
        "7<TCPv6:[[::1]:CLIENT6->[::1]:SERVER6]>",
        "<UNIX-STREAM:[LEFT->RIGHT]>",
        "<NETLINK:[ROUTE:SELF]>",
        f"<{tmp_path}/gone (deleted)>, statbuf: {{ .st_mode: REG|0600, .st_size: 4321 }}) = 0",
        ".msg_name: { .family: INET, port: UDP, addr: 127.0.0.1 }, .msg_namelen: 16",
        "ufds: [{ .fd: 10<UNIX-STREAM:[RIGHT->LEFT]>, .events: IN|OUT, .revents: IN|OUT }, { .fd",
        "events: [{ .events: IN, .data: 0x1122334455 }], maxevents: 4",
        "inp: [9 10] => [10]",
        "cmd: FIONREAD,",
        "cmd: _IOC(READ, 0x6b, 0x9, 0x8),",
        f'buf: "{tmp_path}", bufsiz',
        "how: BLOCK, nset: [CHLD],",
        'argv: ["name", "exit", "two words", ""]',
        "upid: EXITED, stat_addr: { .exited: 7 }) = EXITED",
        "upid: KILLED, stat_addr: { .killed: TERM }) = KILLED",
    ):
        assert expected in text
    sender = f".si_uid: {os.getuid()} }}"
    assert re.findall(r"^SIG.*", text, re.M) == [
        f"SIGUSR1 {{ .si_code: USER, .si_pid: SELF, {sender}",
        f"SIGWINCH {{ .si_code: USER, .si_pid: SELF, {sender}",
        f"SIGTERM {{ .si_code: USER, .si_pid: KILLED, {sender}",
        "SIGSEGV { .si_code: ACCERR, .si_addr: 0x7000000 }",
    ]


@ways_with_strings
def test_signals(way):
    def signals(*words, script="sleep 0; kill -KILL $$"):
        lines = documents(trace(way, "--json", *words, "sh", "-c", script, status=137).stdout)
        return [(line["name"], line["text"]) for line in lines if line["type"] == "event"]

    (child, details), (last, _) = signals("-e", "kill")
    assert (child, last) == ("SIGCHLD", "SIGKILL")
    assert re.fullmatch(r"{ .si_code: EXITED, .si_pid: \d+, .si_uid: \d+, .si_status: 0 }", details)
    assert signals("--no-signals") == signals("--failure") == []


@every_way
def test_the_programs_data_is_shown_only_on_request(way, workload):
    lines = trace(way, workload("decoding")).stderr
    assert ".iov_len: 15" in lines and "GET" not in lines and "cdef" not in lines
    assert '"GET /index.html", count' in trace(way, "--payload", workload("decoding")).stderr


LONG = """
import os, subprocess
os.writev(os.open("/dev/null", os.O_WRONLY), [b"x" * 3000, b"y" * 3000] + [b""] * 100)
subprocess.run(["/bin/true", "w" * 2000, "z" * 3000, "last"])
"""


@ways_with_strings
def test_what_is_cut_says_so(way):
    words = ("--payload=4096", "-e", "writev,execve", sys.executable, "-S", "-c", LONG)
    lines = trace(way, *words).stderr
    assert f'"{"x" * 3000}", .iov_len: 3000 }}, {{ .iov_base: "{"y" * 1096}"..., ' in lines
    assert lines.count(".iov_len") == 64 and ".iov_len: 0 }, ...], vlen: 102" in lines
    assert f'argv: ["/bin/true", "{"w" * 2000}", "{"z" * 2085}"...]' in lines


@both_widths
@ways_with_strings
def test_summary_by_path(way, flags, workload, tmp_path):
    words = ("--summary-mode=path", "-e", "!*stat*", workload("decoding", *flags), "paths")
    result = trace(way, "-s", "--json", *words)
    (document,) = documents(result.stdout)
    groups = {without_run_numbers(n, result.stderr): g for n, g in named(document).items()}

    def figures(name):
        return tuple(groups[name][key] for key in ("calls", "bytes_read", "bytes_written"))

    assert figures(f"{tmp_path}/first") == (10, 1200, 2000)
    assert figures(f"{tmp_path}/second") == (3, 0, 1000)
    assert figures("TCP:[127.0.0.1:CLIENT->127.0.0.1:SERVER]") == (3, 0, 700)
    assert figures("TCP:[127.0.0.1:SERVER->127.0.0.1:CLIENT]") == (1, 700, 0)
    assert figures("UNIX:[LEFT]") == (2, 0, 33)
    assert rows(groups[f"{tmp_path}/first"])["write"]["errnos"] == {"EBADF": 1}
    assert "brk" in rows(groups["[no descriptor]"])
    total = document["total"]
    # sendfile counts for two paths, and once in the total.
    assert total["calls"] == sum(group["calls"] for group in groups.values()) - 1
    assert total["bytes_read"] == sum(group["bytes_read"] for group in groups.values())


@ways_with_strings
def test_the_table_of_paths(way, workload, tmp_path):
    words = ("-s", "--summary-mode=path", "--sort=calls", "--max-summary=1", "-e", "write")
    table = trace(way, *words, workload("decoding"), "paths").stderr
    row = rf" +3 +1 +0 +2000 +[\d.]+ +[\d.]+  write +{tmp_path}/first\n\n\n"
    assert re.search("most time in +path\n.*\n[ -]+\n" + row, table)


@needs_root
def test_rows_of_paths_are_bounded():
    script = "import os\nfor _ in range(30100): list(map(os.close, os.pipe()))"
    words = ("--summary-mode=path", "-e", "close", "--sort=calls", "--max-summary=1", "-m", "16M")
    table = trace("bpf", *words, sys.executable, "-S", "-c", script).stderr
    assert re.search(r"^ +2\d\d .* \[further paths\]$", table, re.M) and "too many files" in table


@ways_with_strings
def test_a_live_trace_knows_its_host(way):
    assert list(named(summary(way, "--summary-mode=host", "true"))) == [socket.gethostname()]


def test_an_ordinary_user_sees_both_ends(workload):
    with ordinary_user(workload("decoding")) as (call, _):
        result = call("trace", "./decoding", "paths")
    lines = without_run_numbers(result.stderr, result.stdout)
    assert "recvfrom(fd: 5<TCP:[127.0.0.1:SERVER->127.0.0.1:CLIENT]>" in lines


def test_sockets_have_their_ends_where_they_cannot_be_borrowed(workload):
    program = workload("decoding")
    denied = {"env": {**os.environ, "LD_PRELOAD": workload("no_pidfd", "-shared", "-fPIC")}}
    result = trace("ptrace", "env", "-u", "LD_PRELOAD", program, **denied)
    lines = without_run_numbers(result.stderr, result.stdout)
    for name in (
        "TCP:[127.0.0.1:CLIENT->127.0.0.1:SERVER]", "TCPv6:[[::1]:CLIENT6->[::1]:SERVER6]",
        "UDP:[127.0.0.1:UDP]", "UNIX-STREAM:[LEFT->RIGHT]", "NETLINK:[",
    ):
        assert f"<{name}" in lines
    assert "ROUTE:SELF" not in lines


@pytest.mark.parametrize(
    "words, message",
    [
        (("-c",), "-s counts"),
        (("-s", "--summary-mode=file"), "--summary-mode=path"),
        (("-s", "--summary-mode=path", "--capture=rings"), "BPF or ptrace"),
        (("--payload", "5000"), "at most 4096"),
        (("-s", "--payload"), "use -S"),
    ],
)
def test_refusals_point_the_way(words, message):
    assert message in stint("trace", *words, "true", status=2).stderr


@needs_root
def test_spans_by_descriptor(workload, tmp_path):
    def calls(*words):
        result = stint("spans", "--syscalls", "--by", "fd,name", "--json", *words)
        found = json.loads(result.stdout)["rows"]
        return {(row["fields"]["fd"], row["name"].split()[-1]): row["count"] for row in found}

    program = (workload("decoding"), "paths")
    stint("trace", "record", *program)
    assert calls("-i", "perf.data")["8", "write"] == 4
    skip_without_bpf(stint("trace", "--capture=bpf", "true", status=None).stderr)
    live = calls(*program)
    assert live[f"8<{tmp_path}/first>", "write"] == 3 and ("[no descriptor]", "brk") in live
    for saved in (calls("--save", "kept.data", *program), calls("-i", "kept.data")):
        assert saved[f"8<{tmp_path}/second>", "write"] == 1
