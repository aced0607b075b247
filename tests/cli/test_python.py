"""Python's own functions, in their places among the native frames."""

import json
import pathlib

import pytest

from languages import (SHOPS, below, contained, in_order, is_whole, ordinary_owner, own_frames,
                       programs, record, record_until, share, thread_ids, wait_for_stacks)
from naming import build, folded, has_run, needs_x86, running
from recording import until_busy, until_woken
from support import needs, needs_root, perf, run, stint, stint_json, wait_until

pytestmark = needs_x86
SHOP = SHOPS / "shop.py"
HOT_LINE = next(n for n, line in enumerate(SHOP.open(), 1) if "the hot line" in line)


@pytest.fixture(params=programs("STINT_PYTHONS", "/usr/bin/python3"))
def python(request):
    return request.param


@pytest.fixture
def price(python):
    """Code objects have their qualified names from 3.11."""
    has_them = run(python, "-c", "import sys; print(sys.hexversion >> 16 >= 0x30b or '')").stdout
    return "Order.price" if has_them.strip() else "price"


def is_checkout(price):
    return lambda stack: stack[-4:] == ("repeat", "checkout", "by_price", price)


@needs_root
def test_one_stack_from_python_into_the_kernel(python, price):
    record(python, SHOP, "checkout", 0.4)
    stacks = below(folded(), "repeat")
    assert share(stacks, lambda stack: "_PyEval_EvalFrameDefault" in stack) < 0.02
    assert share(below(stacks, "checkout"), lambda stack: in_order(stack, "by_price", price)) > 0.9
    # sorted() is native, and calls back.
    assert not any(has_run(stack, "checkout", "by_price") for stack in stacks)
    assert share(below(own_frames(), "repeat"), is_checkout(price)) > 0.9
    assert all(is_whole(stack) and "_start" in stack for stack in folded() if "repeat" in stack)


@needs_root
@needs("perf")
def test_lines_outlive_the_process_and_perf_opens_the_file(python, price):
    record(python, SHOP, "checkout", 0.4)
    rows = stint("report", "--stdio", "-q", "--no-native", "--no-children", "-g", "none", "-s",
                 "sym,srcline").stdout.splitlines()
    assert rows[0].split()[1:] == ["[.]", price, f"shop.py:{HOT_LINE}"]
    lines = stint("annotate", "--stdio", price).stdout.split("Hottest lines\n")[1].splitlines()
    assert f"shop.py:{HOT_LINE}" in lines[0] and "# the hot line" in lines[0]
    samples = stint_json("report", "--stats")["events"][0]["samples"]
    assert len(perf("script", "-G", "-F", "tid").stdout.split()) == samples


@needs_root
@pytest.mark.parametrize("scene, zipping, hashing", [("alternate", "compress", "digest"),
                                                     ("rebuild", "squeeze", "summing")])
def test_no_frame_is_from_another_moment(python, scene, zipping, hashing):
    record(python, SHOP, scene, 0.6)
    stacks = folded()
    zipped = [stack for stack in stacks if "deflate" in stack and "repeat" in stack]
    hashed = [stack for stack in stacks if in_order(stack, "repeat", "SHA256_Update")
              or in_order(stack, "repeat", "sha256_block")]
    assert zipped and all(zipping in stack and hashing not in stack for stack in zipped)
    assert all(hashing in stack and zipping not in stack for stack in hashed)
    assert any(hashing in stack for stack in stacks)


@needs_root
def test_threads_of_an_attached_process_in_a_container(python, price):
    with contained(python, SHOP, "threads", 60) as pid:
        wait_until(lambda: len(thread_ids(pid)) == 2)
        record("-p", pid, *until_busy(0.1, *(f"{pid}/task/{tid}" for tid in thread_ids(pid))))
    stacks = list(own_frames().elements())
    assert sum(map(is_checkout(price), stacks)) > 50
    assert sum(in_order(stack, "_bootstrap", "repeat", "compress") for stack in stacks) > 50
    assert not any("threads" in stack and "compress" in stack for stack in stacks)


@needs_root
@pytest.mark.sanitize
def test_a_forked_child(python, price):
    record(python, SHOP, "fork", 0.3)
    assert share(below(own_frames(), "fork"), is_checkout(price)) > 0.9


@needs_root
def test_deep_recursion_and_names_beyond_ascii(python):
    record_until("price", 0.03, python, SHOP, "descend", 60)
    assert max(stack.count("descend") for stack in own_frames() if is_whole(stack)) == 601
    record(python, SHOP, "größe_計算", 0.1)
    assert any("größe_計算" in stack for stack in own_frames())


@needs_root
def test_every_line_is_the_one_that_python_gives(python):
    """A seeded program of odd shapes makes a system call on each line, and says which it is."""
    pathlib.Path("lines.py").write_text("""if 1:
        import os, random, sys, time
        def here():
            print(sys._getframe(1).f_lineno)
            os.getppid()
        random.seed(1)
        text = "def shapes():\\n"
        for _ in range(60):
            text += "\\n" * random.choice([0, 0, 1, 2, 70, 300, 5000]) + "    " + random.choice([
                "here()", "x = 1;" * 90 + "here()", "for x in 1, 2:\\n        here()",
                "print(\\n here() or '',\\n\\n end=here() or '', file=sys.stderr)",
                "try: 1 / 0\\n    except Exception:\\n        here()"]) + "\\n"
        exec(compile(text, "shapes.py", "exec"))
        time.sleep(0.2)
        shapes()
    """)
    said = stint("record", "-Ng", "-e", "syscalls:sys_enter_getppid", python, "lines.py").stdout
    script = stint("script", "--no-native", "-F", "ip,sym,srcline").stdout
    assert [word[10:] for word in script.split() if word.startswith("shapes.py:")] == said.split()


@needs_root
def test_a_script_that_ends_at_once(python):
    text = "import os\ndef only(): os.getppid()\nonly()"
    stint("record", "-Ng", "-e", "syscalls:sys_enter_getppid", python, "-c", text)
    assert own_frames() == {("<module> (<string>:1)", "only"): 1}


@needs_root
def test_namesakes_in_two_files_stay_apart(python):
    for name in "ab":
        pathlib.Path(f"{name}.py").write_text("def run():\n    for _ in range(5000000): pass\n")
    record(python, "-c", "import a, b, time; time.sleep(0.1); a.run(); b.run()")
    rows = stint_json("report", "--no-native", "--no-children", "-s", "sym")["events"][0]["rows"]
    assert {"run (a.py)", "run (b.py)"} <= {row["sym"] for row in rows}


@needs_root
def test_waits_calls_and_live_views(python):
    with running(python, SHOP, "nap", 60) as pid:
        naps = ("-p", pid, *until_woken(8, pid))
        stint("record", "-N", "--wall", "-g", *naps)
        traced = stint("trace", "--call-graph", "auto", "-e", "*sleep,*select*", *naps)
        spans = stint("spans", "--syscalls", "-g", "--by", "stack", *naps)
    waits = [stack for stack in own_frames().elements() if "[off-cpu]" in stack]
    assert sum(in_order(stack, "repeat", "nap", "[off-cpu]") for stack in waits) > len(waits) / 2
    assert in_order((traced.stdout + traced.stderr).split("\n"), "nap ([python])", "repeat")
    assert any(in_order(line.split(";"), "repeat", "nap") for line in spans.stdout.splitlines())


@pytest.mark.sanitize
def test_a_stuck_process_as_an_ordinary_user(python):
    with ordinary_owner(python, "shop.py", "stuck", 60, files=[SHOP]) as (call, pid):
        lines = wait_for_stacks(call, pid, (" hang ", "_bootstrap"), ("stuck", "main", "_start"))
    assert "shop.py:" in next(line for line in lines if " hang " in line)


def test_an_ordinary_user_gets_pythons_frames_alone(python, price):
    with ordinary_owner(python, "shop.py", "checkout", 60, files=[SHOP]) as (call, pid):
        errors = record_until("by_price", 0.2, pid=pid, call=call).stderr
        stacks = folded(call=call)
    assert "stand alone" in errors and "run as root" in errors
    # The samples that fall in a stall of stint keep their native frames.
    assert sum(map(is_checkout(price), stacks.elements())) > 30
    assert share(below(stacks, "repeat"), is_checkout(price)) > 0.8
    assert not any("repeat" in stack and "_start" in stack for stack in stacks)


def test_without_stacks_it_says_what_to_add(python):
    errors = stint("record", "-N", "-e", "cpu-clock:u", python, SHOP, "checkout", 0.1).stderr
    assert "runs Python" in errors and "add -g" in errors


def test_perfs_call_graphs_show_the_interpreter(python):
    stint("record", "-N", "-e", "cpu-clock:u", "--call-graph=dwarf", python, SHOP, "checkout", 0.2)
    assert "[python]" not in stint("report", "--stdio", "-s", "dso").stdout


def test_an_unknown_version_is_named_and_keeps_native_stacks():
    text = """const unsigned long Py_Version = 0x036300f0;
        volatile long sink;
        __attribute__((noinline)) void _PyEval_EvalFrameDefault(void) {
            while (++sink < 100000000);
        }
        int main(void) { _PyEval_EvalFrameDefault(); return 0; }"""
    errors = record(build(text, "-rdynamic")).stderr
    assert "Python 3.99" in errors and "-X perf" in errors
    warnings = json.loads(stint("report", "--json").stdout)["warnings"]
    assert "runtime" in [warning["code"] for warning in warnings]
    assert has_run(folded().most_common(1)[0][0], "main", "_PyEval_EvalFrameDefault")


def test_an_unknown_version_that_writes_a_map_gets_no_warning():
    text = r"""#include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        const unsigned long Py_Version = 0x036300f0;
        volatile long sink;
        __attribute__((noinline)) void _PyEval_EvalFrameDefault(void) {
            for (sink = 0; ++sink < 100000000;);
        }
        int main(void) {
            char path[64];
            _PyEval_EvalFrameDefault();
            void *code = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            sprintf(path, "/tmp/perf-%d.map", getpid());
            fprintf(fopen(path, "w"), "%lx 10 py::stub\n", (long)code);
            puts(path);
            return 0;
        }"""
    result = record(build(text, "-rdynamic"))
    pathlib.Path(result.stdout.strip()).unlink()
    assert "Python 3.99" not in result.stderr
