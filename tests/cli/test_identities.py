"""Each function has its own name, and no other has it."""

import os
import pathlib
import re
import shutil

import pytest

from naming import build, folded, has_run, hottest, needs_x86, record, skip_unless_it_runs
from support import WORKLOADS, needs, run, stint

SPIN = "for (unsigned i = 0; i < 30000000; i++) sink = sink * 3 + i;"
HEAD = "static volatile unsigned sink;\n#define NOINLINE __attribute__((noinline))\n"
NAMESAKES = WORKLOADS / "namesakes.cc"


def busy_leaves():
    return {stack[-1] for stack, count in folded().items() if count > 5}


@needs("g++")
def test_namesakes_get_only_what_tells_them_apart():
    run("g++", "-O2", "-g", NAMESAKES, "-o", "program")
    record("./program")
    first = NAMESAKES.read_text().split("run([]")[0].count("\n") + 1
    assert busy_leaves() == {
        "put(int)",
        "put(double)",
        "single",
        "Shared::add(int)",
        "Shared::add(char)",
        "(anonymous namespace)::Reader::next",
        "(anonymous namespace)::Writer::next(char const*)",
        "(anonymous namespace)::Writer::next(int) const",
        f"main::{{lambda:{first}:10}}::operator()",
        f"main::{{lambda:{first + 1}:10}}::operator()",
    }

    def chosen(name):
        return {frame for stack in folded("--symbols", name) for frame in stack if "put" in frame}

    assert chosen("put") == {"put(int)", "put(double)"}
    assert chosen("put(int)") == {"put(int)"}
    assert "put(int)" not in stint("script").stdout
    headings = re.findall(r"^# (put.*) in program", stint("annotate", "put").stdout, re.MULTILINE)
    assert sorted(headings) == ["put(double)", "put(int)"]


@needs("clang++")
def test_namesakes_from_clang():
    run("clang++", "-O2", "-g", "-std=c++17", NAMESAKES, "-o", "program")
    record("./program")
    assert len(busy_leaves()) == 10


@pytest.mark.parametrize(
    "linker", [pytest.param(name, marks=needs(f"ld.{name}")) for name in ("gold", "lld", "mold")]
)
def test_folded_functions_are_all_named(linker):
    text = f"""{HEAD}
        NOINLINE void idle(void) {{ {SPIN} }}
        NOINLINE void busy(void) {{ {SPIN} }}
        int main(int argc, char **argv) {{ if (argc > 1) idle(); busy(); return sink & 0; }}"""
    flags = ("-fno-ipa-icf", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    record(build(text, *flags))
    assert hottest()[-1] == hottest("--symbols", "busy")[-1] == "busy or idle"


def test_neither_an_alias_nor_a_label_takes_a_functions_name():
    text = f"""{HEAD}
        NOINLINE void the_function(void) {{ {SPIN} }}
        void alias(void) __attribute__((alias("the_function")));
        int main(void) {{ the_function(); return sink & 0; }}"""
    program = build(text, "-fuse-ld=bfd")
    address = int(re.search(r"(\w+) T the_function", run("nm", program).stdout)[1], 16)
    start = int(re.search(r" \.text +\w+ +(\w+)", run("objdump", "-h", program).stdout)[1], 16)
    run("objcopy", f"--add-symbol=a_much_longer_label=.text:{address - start},global", program)
    record(program)
    assert hottest()[-1] == "the_function"


def test_a_c_librarys_local_aliases_are_one_function():
    text = f"""{HEAD}
        static NOINLINE void __spin(void) {{ {SPIN} }}
        static void __spin64(void) __attribute__((alias("__spin"), used));
        static void spin(void) __attribute__((alias("__spin"), used));
        static void spin64(void) __attribute__((alias("__spin"), used));
        int main(void) {{ __spin(); return sink & 0; }}"""
    record(build(text, "-fuse-ld=bfd"))
    assert hottest()[-1] == "spin64"


def test_ada_is_demangled_only_in_ada_programs():
    text = f"""{HEAD}
        NOINLINE void queue__insert(void) {{ {SPIN} }}
        int main(void) {{ queue__insert(); return sink & 0; }}"""
    record(build(text))
    assert hottest()[-1] == "queue__insert"
    record(build(text + "int __gnat_version;"))
    assert hottest()[-1] == "queue.insert"


@needs_x86
def test_the_32_bit_vdso_has_its_own_names():
    text = """#include <time.h>
        int main(void) {
            struct timespec now;
            while (clock() < CLOCKS_PER_SEC / 4)
                for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
        }"""
    program = build(text, "-m32")
    skip_unless_it_runs(program)
    record(program, event="cpu-clock")
    stacks = folded("--dsos", "[vdso]")
    # The C library also makes system calls before and after main.
    assert any("main" in stack for stack in stacks)
    assert all("main" in stack or stack[-1] == "__kernel_vsyscall" for stack in stacks)
    names = {stack[-1] for stack in stacks if not stack[-1].startswith("[vdso]")}
    assert all(re.search("clock_gettime|__kernel_vsyscall", name) for name in names)
    # Without the cache, nothing else stands in for it.
    shutil.rmtree(".debug")
    assert {stack[-1] for stack in folded("--dsos", "[vdso]")} == {"[vdso]"}


@needs_x86
@pytest.mark.parametrize("stripped", [False, True])
def test_a_signal_trampoline_is_named(stripped):
    text = f"""#include <signal.h>\n{HEAD}
        NOINLINE void handler(int number) {{ {SPIN} }}
        int main(void) {{ signal(SIGUSR1, handler); return raise(SIGUSR1); }}"""
    program = build(text, "-static", "-Wl,--eh-frame-hdr", *(["-s"] if stripped else []))
    record(program)
    assert hottest()[-2] == "__restore_rt"
    assert " __restore_rt+0x0 " in stint("script").stdout


def test_script_gives_stripped_code_one_offset():
    program = build(f"{HEAD} int main(void) {{ {SPIN} return 0; }}", "-no-pie", "-s")
    record(program, graph=())
    text = stint("script", "-F", "ip,sym,symoff", "--dsos", "program").stdout
    rows = [line.split() for line in text.splitlines()]
    assert rows and all(name == f"program+0x{address}" for address, name in rows)


@pytest.mark.parametrize("size", [1, 8, 32])
def test_build_ids_of_any_length(size):
    name = bytes(range(17, 17 + size)).hex()
    text = f"""{HEAD} static NOINLINE void hidden(void) {{ {SPIN} }}
        int main(void) {{ hidden(); return sink & 0; }}"""
    program = build(text, f"-Wl,--build-id=0x{name}")
    debug = pathlib.Path(f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    record(program)
    program.unlink()
    assert has_run(hottest("--symfs", "root"), "main", "hidden")
    shutil.rmtree(".debug")
    assert hottest("--symfs", "root")[-1] == "hidden"
    if size == 1:
        stint("archive", "--symfs", "root")
        assert hottest("--archive", "perf.data.tar.bz2")[-1] == "hidden"


@needs("clang", "llvm-dwp")
@pytest.mark.parametrize("version", [4, 5])
def test_a_package_of_several_units_and_the_advice_on_a_lost_one(version):
    for unit in "abc":
        pathlib.Path(f"{unit}.c").write_text(f"""{HEAD}
            static inline void in_{unit}(int n) {{
                if (__builtin_expect(n > 5, 0)) __builtin_printf("{unit}%d", n);
                {SPIN}
            }}
            void {unit}(int n) {{ in_{unit}(n); if (sink == 1) __builtin_printf("!"); }}""")
        run("clang", "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", f"{unit}.c")
    text = "void a(int), b(int), c(int); int main(int n, char **v) { a(n); b(n); c(n); }"
    record(build(text, "a.o", "b.o", "c.o"))
    run("llvm-dwp", "a.dwo", "b.dwo", "c.dwo", "-o", "elsewhere")
    for unit in "abc":
        os.remove(f"{unit}.dwo")
    os.rename("elsewhere", re.search(r"its package at (\S+),", stint("script").stderr)[1])
    assert busy_leaves() == {"in_a", "in_b", "in_c"}
    if version == 5:
        stint("archive")
        os.remove("program.dwp")
        assert hottest("--archive", "perf.data.tar.bz2")[-1].startswith("in_")
