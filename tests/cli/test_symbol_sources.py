"""Sources of names that are slow, silent, or change while they are read; and kernel modules."""

import contextlib
import http.server
import os
import pathlib
import pty
import re
import shutil
import socket
import subprocess
import threading
import time

import pytest

from naming import build, record
from support import STINT, needs, run, stint
from synth import CALLCHAIN, CONTEXT_KERNEL, KERNEL, USUAL, Event, Synth

SPINNER = """static volatile unsigned sink;
    int main(void) { for (unsigned i = 0; i < 30000000; i++) sink = sink * 3 + i; }"""
needs_client = needs("debuginfod-find")


@contextlib.contextmanager
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", listener


@contextlib.contextmanager
def file_server(name, contents, pause=0):
    """A debuginfod server that has one debug file, which it sends in four parts."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.endswith(f"{name}/debuginfo"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            step = len(contents) // 4 + 1
            for start in range(0, len(contents), step):
                self.wfile.write(contents[start:start + step])
                time.sleep(pause)

        def log_message(self, *words):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def stripped():
    """Records a stripped program, and gives its build id and its debug file."""
    program = build(SPINNER, "-Wl,--build-id")
    whole = program.read_bytes()
    run("strip", program)
    record(program)
    return stint("buildid-list", "-i", program).stdout.strip(), whole


def servers(*urls):
    return {"DEBUGINFOD_URLS": " ".join(urls), "no_proxy": "127.0.0.1", "DEBUGINFOD_TIMEOUT": "2"}


@needs_client
def test_a_silent_server_is_named_and_leaves_no_mark(stripped):
    with silent_server() as (url, _):
        result = stint("script", env=servers(url))
    assert result.stderr.count(f"{url} did not answer") == 1 and " main+" not in result.stdout
    with file_server(*stripped) as url:
        assert " main+" in stint("script", env=servers(url)).stdout


@needs_client
def test_only_the_silent_one_of_two_servers_is_dropped(stripped):
    with silent_server() as (silent, _), file_server("other", b"") as empty:
        errors = stint("script", env=servers(silent, empty)).stderr
    assert f"{silent} did not answer" in errors and errors.count("did not answer") == 1


@needs_client
def test_a_download_shows_on_a_terminal(stripped):
    ours, theirs = pty.openpty()
    with file_server(*stripped, pause=0.4) as url:
        words = [STINT, "report", "--stdio"]
        env = {**os.environ, **servers(url), "DEBUGINFOD_TIMEOUT": "60"}
        report = subprocess.run(words, stdout=subprocess.PIPE, stderr=theirs, env=env, check=True)
    os.write(theirs, b"end")
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"Downloading program *: \d+%\r\x1b\[K", shown) and b"main" in report.stdout


def test_a_binary_that_is_cut_while_it_is_read_gives_an_error():
    """script stops at a full pipe, with the binary mapped and its last function not yet named."""
    late = "__attribute__((noinline)) void late(void) { sink++; }"
    program = build(SPINNER + late, "-no-pie", "-Wl,--build-id=none")
    symbols = run("nm", program).stdout
    main, late = (int(re.search(rf"(\w+) T {name}\n", symbols)[1], 16) for name in ("main", "late"))
    synth = Synth(Event())
    synth.write(
        synth.comm(1, 7, "program"),
        synth.mmap(2, 7, str(program), start=0x400000),
        *[synth.sample(10 + i, 7, main) for i in range(100000)],
        synth.sample(200000, 7, late),
    )
    env = {**os.environ, "STINT_THREADS": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([STINT, "script"], env=env, **pipes) as reader:
        assert b" main+" in reader.stdout.readline()
        os.truncate(program, 0)
        errors = reader.communicate()[1]
    assert reader.returncode == 1 and b"was overwritten while it was being read" in errors


@pytest.mark.parametrize("place", ["by id", "installed"])
def test_a_module_has_inlined_frames_and_lines(place):
    pathlib.Path("demo.c").write_text("""volatile int sink;
        __attribute__((section(".init.text"))) void start(void) { sink = 1; }
        void first(void) { sink = 2; }
        static inline __attribute__((always_inline)) void inner(void) { sink = 3; }
        void second(void) { inner(); sink = 4; }""")
    run("gcc", "-O2", "-g", "-gz", "-fcf-protection=none", "-ffunction-sections", "-c", "demo.c")
    run("ld", "-r", "--build-id", "demo.o", "-o", "demo.ko")
    name = stint("buildid-list", "-i", "demo.ko").stdout.strip()
    modules = pathlib.Path(f"root/lib/modules/{os.uname().release}")
    path = modules / "extra/demo.ko"
    if place == "by id":
        path = pathlib.Path(f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    modules.mkdir(parents=True)
    (modules / "modules.dep").write_text("kernel/other.ko.xz:\nextra/demo.ko: kernel/other.ko.xz\n")
    path.parent.mkdir(parents=True)
    shutil.copy("demo.ko", path)

    start = 0xFFFFFFFFC0500000
    synth = Synth(Event(fields=USUAL | CALLCHAIN))
    identity = synth.pack("i", -1) + bytes.fromhex(name) + bytes(4) + b"[demo]".ljust(64, b"\0")
    synth.write_pipe(
        synth.record(67, identity, misc=KERNEL),
        synth.short_mmap(-1, "[demo]", start, 4096, misc=KERNEL),
        synth.sample(5, 7, start + 16, mode=KERNEL, chain=[CONTEXT_KERNEL, start + 16]),
    )
    text = stint("script", "--symfs", "root", "-F", "ip,sym,srcline").stdout
    found = re.findall(r"inner|second|demo.c:\d", text)
    assert found == ["inner", "demo.c:4", "second", "demo.c:5"]
