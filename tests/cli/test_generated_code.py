"""Generated code in unusual places, and without names."""

import pathlib

import pytest

from naming import build, folded, has_run, hottest, needs_x86, record
from support import stint

pytestmark = needs_x86
HEAD = r"""
    #define _GNU_SOURCE
    #include <stdio.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
    /* again: sub $1,%rdi; jg again; ret */
    #define LOOP "\x48\x83\xef\x01\x7f\xfa\xc3"
    static char *area(void) { return mmap(0, 4096, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
    static void spin(char *code) { ((void (*)(long))code)(100000000); }
    static void name(char *code, const char *function) {
        char path[40];
        sprintf(path, "/tmp/perf-%d.map", getpid());
        FILE *map = fopen(path, "a");
        fprintf(map, "%lx 10 %s\n", (long)code, function);
        fclose(map);
        dprintf(1, "%s\n", path);
    }
"""


def record_without_maps(text, *flags, **options):
    """The names can then only come from the recording."""
    for path in set(record(build(HEAD + text, *flags), **options).stdout.split()):
        pathlib.Path(path).unlink()


@pytest.mark.parametrize("sharing", ["MAP_SHARED", "MAP_PRIVATE"])
def test_code_in_a_memfd(sharing):
    text = """int main(void) {
        int fd = memfd_create("heap", 0);
        if (write(fd, LOOP, sizeof LOOP) < 0) return 1;
        char *code = mmap(0, 4096, PROT_READ | PROT_EXEC, SHARING, fd, 0);
        name(code, "managed");
        spin(code);
    }"""
    record_without_maps(text, f"-DSHARING={sharing}", graph=())
    assert hottest() == ("managed",)


def test_a_forked_worker_has_its_own_names_and_its_parents():
    text = """int main(void) {
        char *code = area();
        memcpy(code, LOOP, sizeof LOOP);
        memcpy(code + 16, LOOP, sizeof LOOP);
        name(code, "inherited");
        name(code + 16, "replaced");
        if (fork()) return wait(0) < 0;
        name(code + 16, "own");
        spin(code);
        spin(code + 16);
        usleep(200000);
    }"""
    record_without_maps(text, graph=())
    assert {stack for stack, _ in folded().most_common(2)} == {("inherited",), ("own",)}


@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("graph", ["auto", "auto,32768", "dwarf"])
def test_stacks_pass_stubs_without_frames(pointers, graph):
    text = r"""
    static char *stubs;
    static volatile long sink;
    void run(long depth) {
        if (depth) ((void (*)(long, void *))(stubs + 16 * depth))(depth - 1, run);
        else for (long i = 0; i < 30000000; i++) sink++;
        sink++;
    }
    int main(void) {
        stubs = area();
        for (int i = 1; i <= 2; i++) {
            /* sub $8,%rsp; call *%rsi; add $8,%rsp; ret */
            memcpy(stubs + 16 * i, "\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3", 11);
            name(stubs + 16 * i, i == 1 ? "py::inner" : "py::outer");
        }
        run(2);
    }"""
    record_without_maps(text, pointers, "-fno-inline", graph=("--call-graph", graph))
    assert has_run(hottest(), "main", "run", "py::outer", "run", "py::inner", "run")


def test_unnamed_code_is_one_row():
    text = """int main(void) {
        char *code = area();
        for (int i = 0; i < 3; i++) spin(memcpy(code + 64 * i, LOOP, sizeof LOOP));
    }"""
    record_without_maps(text, graph=())
    rows = [row for row in stint("report", "--stdio").stdout.splitlines() if "[JIT]" in row]
    assert len(rows) == 1 and rows[0].rstrip().endswith("[.] [unnamed code]")


@pytest.mark.parametrize("padding, shift", [(0, 0), (0xDEADBEEF, 64)], ids=["plain", "v8"])
def test_the_lines_of_a_jitdump(padding, shift):
    text = r"""
    #define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof (type[]){__VA_ARGS__}, 1, dump)
    int main(void) {
        char path[40], *code = area();
        sprintf(path, "jit-%d.dump", getpid());
        FILE *dump = fopen(path, "w+");
        PUT(unsigned, 0x4a695444, 1, 40, 62, PADDING, getpid(), 0, 0, 0, 0);
        PUT(int, 2, 32 + 3 * 21), PUT(long, 0, (long)code, 3);
        for (int i = 0; i < 3; i++)
            PUT(long, (long)code + 64 * i + SHIFT, 10 + i), fwrite("a.js", 5, 1, dump);
        PUT(int, 0, 58), PUT(long, 0, 0, (long)code, (long)code, 192, 0), fwrite("f", 2, 1, dump);
        fflush(dump);
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        spin(memcpy(code + 64, LOOP, sizeof LOOP));
    }"""
    record_without_maps(text, f"-DPADDING={padding}", f"-DSHIFT={shift}", graph=())
    rows = stint("report", "--stdio", "-q", "--sort", "sym,srcline").stdout.splitlines()
    assert rows[0].split()[1:] == ["[.]", "f", "a.js:11"]


@pytest.mark.parametrize("graph", ["auto", "dwarf"])
def test_the_unwinding_records_of_a_jitdump(graph):
    text = r"""
    #define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof (type[]){__VA_ARGS__}, 1, dump)
    /* sub $0x38,%rsp; again: sub $1,%rdi; jg again; add $0x38,%rsp; ret */
    #define FRAMELESS "\x48\x83\xec\x38\x48\x83\xef\x01\x7f\xfa\x48\x83\xc4\x38\xc3"
    static const char frame[] =
        "\x14\0\0\0" "\0\0\0\0" "\1zR\0\1\x78\x10\1\x1b" "\x0c\7\x08\x90\1\0\0"
        "\x14\0\0\0" "\x1c\0\0\0" "\xd0\xff\xff\xff" "\x0f\0\0\0" "\0" "\x44\x0e\x40\x4a\x0e\x08\0";
    __attribute__((noinline)) void caller(char *code) { spin(code), spin(code), usleep(50000); }
    int main(void) {
        char path[40], *code = memcpy(area(), FRAMELESS, sizeof FRAMELESS);
        sprintf(path, "jit-%d.dump", getpid());
        FILE *dump = fopen(path, "w+");
        PUT(unsigned, 0x4a695444, 1, 40, 62, 0, getpid(), 0, 0, 0, 0);
        PUT(int, 4, 40 + 48), PUT(long, 0, 48, 0, 48), fwrite(frame, 48, 1, dump);
        PUT(int, 0, 58), PUT(long, 0, 0, (long)code, (long)code, 15, 0), fwrite("f", 2, 1, dump);
        fflush(dump);
        mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
        caller(code);
        return 0;
    }"""
    record_without_maps(text, "-fomit-frame-pointer", graph=("--call-graph", graph))
    stacks = [stack for stack in folded("--no-inline") if stack[-1] == "f"]
    assert stacks and all(stack[-3:] == ("main", "caller", "f") for stack in stacks)
