"""stint probe. perf records and prints the events, which also shows that it sees our probes."""

import os
import pathlib
import re
import shutil
import subprocess
import uuid

import pytest

from support import WORKLOADS, needs, needs_root, ordinary_user, perf, run, stint

TRACEFS = pathlib.Path("/sys/kernel/tracing")
SOURCE = (WORKLOADS / "probed.c").read_text().splitlines()
HANDLE_LINE = next(n for n, line in enumerate(SOURCE, 1) if "int handle(" in line)
LOCAL_LINE = next(n for n, line in enumerate(SOURCE, 1) if "after the local" in line)


class Probed:
    """A copy of a program under a name of its own, and so with a group of its own."""

    def __init__(self, folder):
        self.name = "p" + uuid.uuid4().hex[:10]
        self.path = folder / self.name
        self.group = f"probe_{self.name}"

    def probe(self, *words, **options):
        return stint("probe", "-x", self.path, *words, **options)

    def listed(self):
        return stint("probe", "--list", f"{self.group}:*").stdout

    def hits(self, event):
        """The arguments of each hit."""
        perf("record", "-B", "--no-bpf-event", "-operf.data", f"-e{self.group}:{event}", self.path)
        lines = perf("script", "-F", "trace").stdout.splitlines()
        return [line.partition(")")[2].strip() for line in lines]


@pytest.fixture
def empty(tmp_path):
    if os.geteuid() != 0 or not shutil.which("perf"):
        pytest.skip("needs root and perf")
    if stint("probe", "--list", status=None).returncode or not (TRACEFS / "uprobe_events").exists():
        pytest.skip("needs uprobes")
    probed = Probed(tmp_path)
    yield probed
    stint("probe", "--del", f"{probed.group}:*", status=None)


@pytest.fixture
def program(empty, workload):
    shutil.copy(workload("probed"), empty.path)
    return empty


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-gdwarf-4", "-no-pie")])
def test_arguments_by_name(empty, workload, flags):
    shutil.copy(workload("probed", *flags), empty.path)
    empty.probe(
        "handle weight request->path:string n=request->next->id request->high request->codes[2]",
        "request->next->label:string hex=weight:x total",
    )
    assert empty.hits("handle")[:2] == [
        'weight=10 path="/index" n=77 high=17 codes=-30 label="end" hex=0xa total=1000',
        'weight=20 path="/index" n=77 high=17 codes=-30 label="end" hex=0x14 total=1040',
    ]


def test_arguments_by_number(program):
    program.probe("handle weight=$arg2:s32 id=+0($arg1):s32")
    assert program.hits("handle")[:2] == ["weight=10 id=1", "weight=20 id=2"]
    stint("record", "-N", "-e", f"uprobe:{program.path}:handle weight=$arg2:s32", program.path)
    assert "weight=30" in stint("script").stdout
    for place in ("handle%return", f"probed.c:{LOCAL_LINE}"):
        assert "first instruction" in program.probe(f"{place} $arg1", status=1).stderr
    assert "from 1 to" in program.probe("handle $arg0", status=1).stderr


def test_return_value(program):
    program.probe("--add", "handle%return value=$retval")
    assert program.hits("handle__return") == ["value=-1", "value=-2", "value=-3"]


def test_lines_and_locals(program):
    relative = LOCAL_LINE - HANDLE_LINE
    program.probe("-a", f"handle:{relative} scaled", "-a", f"at=probed.c:{LOCAL_LINE} scaled")
    expected = ["scaled=30", "scaled=60", "scaled=90"]
    assert program.hits(f"handle_L{relative}") == program.hits("at") == expected


def test_every_inlined_body_gets_a_probe(program):
    program.probe("account")
    assert len(program.hits("account")) == 6


def test_parameters_of_inlined_bodies(empty, workload):
    shutil.copy(workload("probed", "-O0"), empty.path)
    empty.probe("account amount")
    assert empty.hits("account") == [f"amount={n}" for n in (30, 10, 60, 20, 90, 30)]


def test_marker_with_semaphore_and_arguments(program):
    if "sdt_probed:tick" not in program.probe("--funcs").stdout:
        pytest.skip("needs sys/sdt.h")
    assert program.probe("-D", "%tick").stdout.startswith("p:sdt_probed/tick ")
    program.probe(f"{program.group}:tick=sdt_probed:tick")
    assert program.hits("tick")[:2] == ["arg1=-1 arg2=42 arg3=1040", "arg1=-2 arg2=42 arg3=1120"]


@needs("g++")
def test_cxx_names(empty):
    run("g++", "-g", WORKLOADS / "probed_names.cc", "-o", empty.path)
    empty.probe("-a", "shop::Cart::add this->price", "-a", r"shop\:\:twice")
    assert empty.hits("shop_Cart_add") == ["price=12", "price=12"]
    assert len(empty.hits("shop_twice")) == 2
    assert "shop::twice<long>" in empty.probe("--funcs", "shop::*").stdout.split()


@pytest.mark.parametrize(
    "point", ["handle", "handle+1", "handle%return", "handle:3", "handle $params"]
)
def test_definitions_are_perfs(program, point):
    theirs = perf("probe", "-x", program.path, "-D", point).stdout
    assert program.probe("-D", point).stdout == theirs != ""


def test_each_tool_sees_and_removes_the_others(program):
    perf("probe", "-x", program.path, "theirs=handle weight")
    program.probe("ours=handle%return")
    assert program.listed().splitlines() == [
        f"  {program.group}:theirs (on handle in {program.path} with weight)",
        f"  {program.group}:ours__return (on handle%return in {program.path})",
    ]
    assert "ours__return" in perf("probe", "--list", f"{program.group}:*").stdout
    perf("probe", "--del", f"{program.group}:ours__return")
    stint("probe", "--del", f"{program.group}:th*")
    assert program.listed() == ""


def test_taken_names_and_dry_runs(program):
    assert "Would add" in program.probe("-n", "handle").stderr
    assert program.listed() == ""
    program.probe("handle")
    assert "exists" in program.probe("handle", status=1).stderr
    program.probe("-f", "handle")
    stint("probe", "-n", "--del", f"{program.group}:*")
    assert re.findall(r":(\w+) ", program.listed()) == ["handle", "handle_1"]


def test_a_refused_probe_leaves_none_behind(program):
    result = program.probe("-a", "main", "-a", "handle %nonsense", status=1)
    assert "the kernel refuses" in result.stderr
    assert program.listed() == ""


def test_path_with_blanks(program, tmp_path):
    (tmp_path / "a b").mkdir()
    program.path = program.path.rename(tmp_path / "a b" / program.name)
    program.probe("handle")
    assert len(program.hits("handle")) == 3


def compress(path):
    run("objcopy", "--compress-debug-sections=zlib", path)


def split_and_compress(path):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", path, f"{path}.debug")
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={path}.debug", path)


def share_with_a_twin(path):
    shutil.copy(path, "twin")
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", path, "twin")


@needs("objcopy", "dwz")
@pytest.mark.parametrize("pack", [compress, split_and_compress, share_with_a_twin])
@pytest.mark.parametrize(
    "flags", [(), ("-gdwarf-4",), ("-O0",), ("-O0", "-fno-asynchronous-unwind-tables")]
)
def test_packed_debug_information_gives_the_same_probe(empty, workload, flags, pack):
    shutil.copy(workload("probed", *flags), empty.path)
    words = ("--definition", "handle:3 weight scaled request->next->id")
    plain = empty.probe(*words).stdout
    assert "weight=" in plain and "scaled=" in plain
    pack(empty.path)
    assert empty.probe(*words).stdout == plain


def test_source_and_variables(workload):
    lines = stint("probe", "-x", workload("probed"), "--line", "handle").stdout.splitlines()
    assert lines[0] == f"<handle@{WORKLOADS / 'probed.c'}:0>"
    assert lines[4] == '      3      printf("%d\\n", scaled);'
    assert lines[-1].endswith("}") and len(lines) == 10
    part = stint("probe", "-x", workload("probed"), "-L", f"probed.c:{LOCAL_LINE}+2").stdout
    assert [line.split()[0] for line in part.splitlines()[1:]] == [
        str(LOCAL_LINE),
        str(LOCAL_LINE + 1),
    ]
    variables = stint("probe", "-x", workload("probed"), "--vars", "handle:3").stdout
    assert variables.splitlines()[2:] == [
        "\t\tint\tscaled",
        "\t\tint\tweight",
        "\t\tstruct request*\trequest",
    ]


@pytest.mark.parametrize(
    "definition, status, message",
    [
        ("handel", 1, "did you mean 'handle'"),
        ("handle wieght", 1, "did you mean 'weight'"),
        ("handle request->size", 1, "no member 'size'"),
        ("handle request.id", 1, "write request->id"),
        ("handle+100000", 1, "past the end"),
        ("handle:900", 1, "no statement begins"),
        ("other.c:3", 1, "no code from a file named other.c"),
        ("account%return", 1, "only inlined"),
        ("handle%return weight", 1, "gone when a function returns"),
        ("sdt_probed:tock", 1, "no marker"),
        ("handle+4%return", 2, "choose one"),
        ("a-b=handle", 2, "cannot name an event"),
    ],
)
def test_mistakes_are_explained(workload, definition, status, message):
    result = stint("probe", "-x", workload("probed"), "-D", definition, status=status)
    assert message in result.stderr


def test_variables_that_a_group_lacks_are_named(workload):
    result = stint("probe", "-x", workload("probed"), "-D", "main $vars")
    assert "last" in result.stderr and "last" not in result.stdout


def test_without_debug_information(workload):
    bare = workload("probed", "-g0")
    assert "p:probe_probed/handle " in stint("probe", "-x", bare, "-D", "handle").stdout
    assert "build it with -g" in stint("probe", "-x", bare, "-D", "handle weight", status=1).stderr


def test_a_library_is_found_by_name():
    assert re.match(r"p:probe_libc/getpid /\S+/libc", stint("probe", "-xlibc", "-Dgetpid").stdout)
    assert "chooses an implementation" in stint("probe", "-xlibc", "-Dstrlen", status=1).stderr


def test_an_ordinary_user_is_told_to_use_root(workload):
    with ordinary_user(workload("probed")) as (call, _):
        assert "sudo" in call("probe", "-x", "probed", "handle", status=1).stderr


@needs_root
def test_a_kernel_without_kprobes_says_so(tmp_path):
    (tmp_path / "events").mkdir()
    result = stint("probe", "vfs_read", env={"TRACEFS_PATH": str(tmp_path)}, status=1)
    assert "no kprobes" in result.stderr


def test_temporary_probes_leave_nothing(program):
    """Also removes the probe of a run that is gone."""
    with subprocess.Popen(["true"]) as ended:
        pass
    program.probe(f"stint_{ended.pid}:handle=handle")
    events = f"uprobe:{program.path}:handle,uretprobe:{program.path}:handle"
    counts = stint("stat", "-x,", "-e", events, "--", program.path).stderr.splitlines()
    assert [line.split(",")[0] for line in counts] == ["3", "3"]
    assert program.name not in (TRACEFS / "uprobe_events").read_text()


def test_kernel_functions(guest):
    """xlog_sync is in a module, and the kernel has many functions named type_show."""
    folder = guest.xfs()
    result = guest.run(
        f"""set -e
        cd /tmp
        trap 'stint probe -q --del "kernel_test:*"' EXIT
        stint probe -a 'kernel_test:sync=xlog_sync log->l_mp->m_super->s_id:string' \\
            -a 'kernel_test:show=type_show%return'
        stint probe --list 'kernel_test:*'
        stint stat -x, -o counts -a -e 'kernel_test:sync,kretprobe:xfs_file_fsync' \\
            -- dd if=/dev/zero of={folder}/probed bs=1k count=1 conv=fsync
        cat counts /sys/kernel/tracing/kprobe_events"""
    )
    assert "kernel_test:sync     (on xlog_sync in xfs with s_id)" in result.stdout
    assert result.stdout.count("(on type_show%return)") > 1
    assert re.search(r"^[1-9]\d*,,kernel_test:sync,", result.stdout, re.MULTILINE)
    assert re.search(r"^1,,\S*xfs_file_fsync", result.stdout, re.MULTILINE)
    assert ":stint_" not in result.stdout
