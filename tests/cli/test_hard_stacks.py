"""Stacks where tables or the copy run out, and the advice on those that stay cut."""

import os
import pathlib
import re
import shutil

import pytest

from naming import build, folded, has_run, hottest, needs_x86, record, skip_unless_it_runs
from support import needs, needs_root, run, stint

pytestmark = needs_x86
GO = shutil.which("go", path=f"{os.environ['PATH']}:/usr/lib/go-1.19/bin") or "go"
# With a size, the kernel copies the stack for root too.
COPIED = ("--call-graph", "auto,32768")
BOTH_WAYS = pytest.mark.parametrize("graph", [("-g",), COPIED], ids=["-g", "copied"])
WIDTHS = pytest.mark.parametrize("width", ["-m64", "-m32"])
NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
HEAD = """
    #include <signal.h>
    #include <stdlib.h>
    #include <time.h>
    #include <ucontext.h>
    #include <unistd.h>
    #define NOINLINE __attribute__((noinline, noclone))
    static volatile unsigned sink;
    NOINLINE void spin(void) { for (unsigned i = 0; i < 40000000; i++) sink = sink * 3 + i; }
"""
BIG_FRAME = """
    NOINLINE void big(void) {
        volatile char buffer[SIZE];
        for (int i = 0; i < SIZE; i += 256) buffer[i] = 1;
        spin();
        sink += buffer[0];
    }
    NOINLINE void top(void) { big(); sink++; }
    int main(void) { top(); return sink & 0; }"""
SIGNAL_STACK = """
    void handler(int number) { spin(); sink++; }
    int main(void) {
        sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
        while (clock() < CLOCKS_PER_SEC / 2) raise(SIGUSR1);
        return 0;
    }"""


def program(text, *flags):
    path = build(HEAD + text, *flags)
    if "-m32" in flags:
        skip_unless_it_runs(path)
    return path


def advice(*flags):
    return " ".join(re.findall(r"\[truncated\]: (.*)", stint("report", "--stdio", *flags).stderr))


def assert_whole(stack, *names):
    assert has_run(stack, *names) and "[truncated]" not in stack


@BOTH_WAYS
def test_a_frame_larger_than_the_copy_keeps_its_callers(graph):
    record(program(BIG_FRAME, "-DSIZE=100000", "-fno-omit-frame-pointer"), graph=graph)
    assert has_run(hottest(), "main", "top", "big", "spin")


@WIDTHS
@pytest.mark.parametrize("level, graph", [("-O0", COPIED), ("-O2", ("-g",)), ("-Os", COPIED)])
def test_code_without_tables_is_read(width, graph, level):
    text = """
        NOINLINE void sized(int n) { volatile char a[n]; a[0] = 1; spin(); sink += a[0]; }
        NOINLINE int saving(int a, int b) { sized(a + 40); return a * b + sink; }
        NOINLINE void checked(int n) { if (saving(n, n + sink) == 7 && n > 1) abort(); sink++; }
        int main(int argc, char **argv) { checked(argc); return sink & 0; }"""
    record(program(text, width, level, *NO_TABLES), graph=graph)
    assert has_run(hottest(), "main", "checked", "saving", "sized", "spin")


@BOTH_WAYS
def test_a_32_bit_programs_system_calls(graph):
    text = """
        NOINLINE void ask(void) { for (int i = 0; i < 10000; i++) sink += getppid(); }
        int main(void) { while (clock() < CLOCKS_PER_SEC / 5) ask(); }"""
    record(program(text, "-m32"), graph=graph, event="cpu-clock")
    stacks = [stack for stack in folded().elements() if "__kernel_vsyscall" in stack]
    assert len(stacks) > 10
    assert sum(has_run(stack, "main", "ask") for stack in stacks) > 0.9 * len(stacks)


@WIDTHS
@BOTH_WAYS
def test_a_coroutines_first_frame_makes_a_whole_stack(width, graph):
    text = """
        static ucontext_t home, away;
        static char stack[1 << 16];
        void body(void) { spin(); sink++; }
        int main(void) {
            getcontext(&away);
            away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            away.uc_link = &home;
            makecontext(&away, body, 0);
            return swapcontext(&home, &away);
        }"""
    record(program(text, width), graph=graph)
    assert hottest()[1:] == ("body", "spin")
    assert not [stack for stack in folded() if "spin" in stack and "[truncated]" in stack]


@needs(GO)
def test_a_goroutines_first_frame_makes_a_whole_stack(tmp_path):
    pathlib.Path("main.go").write_text("""package main
        var sink uint
        func main() { for i := uint(0); i < 100000000; i++ { sink = sink*3 + i } }""")
    run(GO, "build", "-ldflags=-w", "-o", "program", "main.go", env={"GOCACHE": f"{tmp_path}/go"})
    record("./program")
    assert_whole(hottest(), "runtime.main", "main.main")


@needs_root
def test_the_advice_on_a_signal_stack():
    path = program(SIGNAL_STACK)
    record(path, graph=COPIED)
    assert "signal handler" in advice() and "as root with plain -g" in advice()
    record(path)
    assert_whole(hottest(), "handler", "spin")
    assert "main" in hottest()


def test_frame_pointers_lead_off_a_signal_stack():
    text = SIGNAL_STACK.replace("int main(void) {", "NOINLINE int loop(void) {").replace(
        "while (clock() < CLOCKS_PER_SEC / 2) raise(SIGUSR1);",
        'long call = 62; asm volatile("syscall" : "+a"(call) : "D"(getpid()), "S"(SIGUSR1)'
        ' : "rcx", "r11", "memory");',
    )
    record(
        program(text + "int main(void) { return loop() + (sink & 0); }", "-O0"), graph=COPIED
    )
    assert has_run(hottest(), "main", "loop", "__restore_rt", "handler", "spin")


@pytest.mark.parametrize("mode", ["dwarf", "auto"])
def test_the_advice_on_a_short_copy(mode):
    path = program(BIG_FRAME, "-DSIZE=20000")
    record(path, graph=("--call-graph", f"{mode},8192"))
    record(path, graph=re.search(r"up to (--call-graph) (\S+)", advice()).groups())
    assert_whole(hottest(), "main", "top", "big", "spin")


@pytest.mark.parametrize("remedy", ["--archive", "--symfs"])
def test_the_advice_on_a_missing_binary(remedy):
    path = program(BIG_FRAME, "-DSIZE=1000")
    record(path, graph=("--call-graph", "dwarf"))
    stint("archive")
    shutil.rmtree(".debug")
    os.renames(path, f"root{path}")
    assert remedy in advice()
    place = {"--archive": "perf.data.tar.bz2", "--symfs": "root"}[remedy]
    assert has_run(hottest(remedy, place), "main", "top", "big", "spin")


@pytest.mark.parametrize("remedy", ["-fasynchronous-unwind-tables", "-fno-omit-frame-pointer"])
def test_the_advice_on_code_that_cannot_be_read(remedy):
    text = """
        NOINLINE void endless(void) { volatile char a[200]; spin(); a[0] = 0; _exit(a[0]); }
        int main(void) { endless(); }"""
    record(program(text, *NO_TABLES))
    assert remedy in advice() and "archive" not in advice()
    record(program(text, *NO_TABLES, remedy))
    assert_whole(hottest(), "main", "endless", "spin")


def test_the_advice_on_a_stripped_program():
    path = program(BIG_FRAME, "-DSIZE=1000", "-Wl,--build-id")
    name = stint("buildid-list", "-i", path).stdout.strip()
    debug = pathlib.Path(f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", path, debug)
    run("strip", path)
    record(path)
    assert "install its debug symbols" in stint("report", "--stdio").stderr
    assert hottest("--symfs", "root")[-1] == "spin"
