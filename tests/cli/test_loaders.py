"""Code has its names wherever a loader or the kernel put it."""

import os
import pathlib
import re
import shutil

import pytest

from naming import build, hottest, needs_x86, record, running
from recording import until_busy
from support import NOBODY, STINT, WORKLOADS, needs, needs_root, ordinary_user, perf, run, stint

pytestmark = needs_x86
FOR_EVER = 100000
# Runs a loader until its samples are in the file, since stint must look at the living process.
UNTIL_SAVED = f"""
    "$@" &
    until [ $(./{STINT.name} script -GF comm 2>/dev/null | grep -c loader) -gt 100 ]; do
        sleep 0.1; kill -0 $! || exit
    done; kill $!; wait"""
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def library(name, *flags, factor=3):
    usual = ("-O2", "-shared", "-fPIC", "-Wl,--build-id", f"-DLIBRARY={factor}")
    run("gcc", *usual, *flags, WORKLOADS / "loader.c", "-o", name)
    return pathlib.Path(name).resolve()


def assert_whole(stack):
    assert stack[-2:] == ("main", "work") and "[truncated]" not in stack


def attach(call, folder, how, meanwhile=lambda: None):
    with running(folder / "loader", how, folder / "work.so", FOR_EVER, **AS_NOBODY) as pid:
        meanwhile()
        record("-p", pid, *until_busy(0.1, pid), call=call)


@pytest.mark.parametrize("linker", ["bfd", pytest.param("lld", marks=needs("ld.lld"))])
@pytest.mark.parametrize("how", ["memfd", "memfd-closed", "moved"])
def test_a_library_without_a_file_behind_it(workload, how, linker):
    with ordinary_user(workload("loader"), library("work.so", f"-fuse-ld={linker}")) as (
        call,
        folder,
    ):
        record("sh", "-c", UNTIL_SAVED, "sh", "./loader", how, "./work.so", FOR_EVER, call=call)
        assert_whole(hottest("--comms", "loader", call=call))
        shutil.rmtree(folder / ".debug")
        attach(call, folder, how)
        assert_whole(hottest(call=call))


def test_a_replaced_library_is_read_from_memory(workload):
    old, new = library("work.so"), library("new.so", "-Dwork=impostor", factor=5)
    with ordinary_user(workload("loader"), old, new) as (call, folder):
        attach(call, folder, "plain", lambda: (folder / "new.so").rename(folder / "work.so"))
        assert_whole(hottest(call=call))
        assert "impostor" not in call("script").stdout


def test_generated_code_where_a_library_was_is_not_the_librarys(workload):
    record(workload("loader"), "reused", library("work.so"), 200)
    assert hottest()[-1].startswith("[JIT]")


@needs("perf")
def test_a_programs_moved_text_needs_no_look_at_the_process():
    text = """#include <string.h>
        #include <sys/mman.h>
        static volatile unsigned sink;
        static char copy[4096];
        __attribute__((noinline, section("apart"), aligned(4096))) void work(void) {
            for (unsigned i = 0; i < 30000000; i++) sink = sink * 3 + i;
        }
        int main(void) {
            memcpy(copy, work, 4096);
            mmap(work, 4096, 7, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(work, copy, 4096);
            work();
            return sink & 0;
        }"""
    perf("record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", build(text))
    assert hottest()[-1] == "work"


@needs_root
@needs("unshare")
@pytest.mark.parametrize("place", ["beside", "by id"])
def test_a_debug_file_in_a_container(workload, place):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs a mount namespace")
    os.makedirs("inside")
    os.makedirs("app")
    path = library("inside/work.so", "-g")
    program = pathlib.Path(shutil.copy(workload("loader", "-Wl,--build-id"), "inside"))
    name = stint("buildid-list", "-i", program).stdout.strip()
    debug = pathlib.Path("inside/loader.debug")
    if place == "by id":
        debug = pathlib.Path(f"inside/.build-id/{name[:2]}/{name[2:]}.debug")
        debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    mounts = "mount --bind inside app"
    if place == "by id":
        mounts += " && mount --bind inside /usr/lib/debug"
    with running("unshare", "-m", "sh", "-c",
                 f"{mounts} && exec app/loader plain {path} {FOR_EVER}") as pid:
        record("-p", pid, *until_busy(0.1, pid))
    assert_whole(hottest())


@needs_root
def test_a_bpf_program_that_was_loaded_before(workload):
    with running(workload("filtered")) as pid:
        record("-p", pid, *until_busy(0.1, pid), event="cpu-clock:k")
    assert re.fullmatch(r"bpf_prog_\w{16}_slow_filter", hottest()[-1])
