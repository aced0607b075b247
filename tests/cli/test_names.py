"""Addresses get their own names or none: debug files, JIT code, the cache and archives."""

import bz2
import collections
import io
import json
import os
import pathlib
import platform
import re
import shutil
import tarfile
import time

import pytest

from support import STINT, WORKLOADS, needs, needs_root, perf, run, stint
from synth import Synth

pytestmark = needs("perf", "objcopy", "strip")

SOURCE = WORKLOADS / "names.c"
HOT_LINE = SOURCE.read_text().split("the hot line")[0].count("\n") + 1
CHAIN = ["inner", "middle", "hot_function"]


def record(*command, flags=("-N",)):
    """Records with perf, so that what is read does not depend on our recorder."""
    usual = ("record", "--no-bpf-event", "-q", "-e", "cpu-clock:u", "-F", "2000", "-g")
    return perf(*usual, "-o", "perf.data", *flags, "--", *command)


def leaves(*flags, tool=stint):
    return [line.split(None, 1)[1] for line in script_lines("-G", *flags, tool=tool)]


def script_lines(*flags, tool=stint):
    return tool("script", "-F", "ip,sym", *flags).stdout.splitlines()


def hottest(*flags, tool=stint):
    return collections.Counter(leaves("--no-inline", *flags, tool=tool)).most_common(1)[0][0]


def hottest_chain(*flags):
    """The names in the commonest stack, as far as the first function that was not inlined."""
    chains = collections.Counter()
    for sample in stint("script", "-F", "ip,sym", *flags).stdout.split("\n\n"):
        names = [line.split()[1] for line in sample.splitlines() if line.strip()]
        chains[tuple(names[: len(CHAIN)])] += 1
    return list(chains.most_common(1)[0][0])


def build_id(path):
    return stint("buildid-list", "-i", path).stdout.strip()


@pytest.fixture
def program(workload, tmp_path):
    return pathlib.Path(shutil.copy(workload("names", "-Wl,--build-id"), tmp_path / "program"))


@pytest.fixture
def recorded(program):
    record(program)
    return program


def split_debug_file(program, debug, *flags):
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, debug)
    run("strip", program)


@pytest.mark.parametrize(
    "flags",
    [
        ("-no-pie",),
        ("-static",),
        ("-gdwarf-4", "-gz"),
        ("-gsplit-dwarf",),
        pytest.param(("-fuse-ld=lld",), marks=needs("ld.lld")),
    ],
    ids=" ".join,
)
def test_every_layout_gives_names_and_inlined_frames(workload, flags):
    record(workload("names", *flags))
    assert hottest() == "hot_function"
    assert hottest_chain() == CHAIN


@needs("clang")
def test_units_without_address_ranges(tmp_path):
    run("clang", "-O2", "-g", SOURCE, "-o", "program")
    record(tmp_path / "program")
    assert hottest_chain() == CHAIN


def test_names_agree_with_perf(recorded):
    pairs = list(zip(leaves("--no-inline"), leaves("--no-inline", tool=perf), strict=True))
    # perf lets _init swallow the PLT, and has no names for what a stripped file hides.
    compared = [pair for pair in pairs if "@plt" not in pair[0] and pair[1] != "[unknown]"]
    assert len(compared) > len(pairs) / 2
    assert [pair for pair in compared if pair[0] != pair[1]] == []


@needs("objdump")
def test_plt_stubs(workload):
    """Some processors never stop in a stub, so the samples are made up."""
    program = workload("names", "-no-pie", "-Wl,-z,now")
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program).stdout, re.M)
    s = Synth()
    s.write(s.mmap(0, 7, str(program), start=0x400000),
            *(s.sample(1 + at, 7, int(address, 16) + 6) for at, (address, _) in enumerate(stubs)))
    assert leaves() == [name for _, name in stubs] and "sched_getcpu@plt" in leaves()


def test_source_lines(recorded):
    text = stint("report", "--stdio", "--no-children", "-g", "none", "--sort", "srcline").stdout
    rows = [line.split()[1] for line in text.splitlines() if line.strip() and line[0] != "#"]
    assert rows[0] in (f"names.c:{HOT_LINE}", f"names.c:{HOT_LINE - 1}")


@pytest.mark.parametrize(
    "mangled, name",
    [
        ("_ZN5space3hotEv", "space::hot"),
        ("_ZN5space3hot17h0123456789abcdefE", "space::hot"),
        ("_RNvCs1234_5space3hot", "space::hot"),
    ],
)
def test_demangling(recorded, mangled, name):
    run("objcopy", f"--redefine-sym=hot_function={mangled}", recorded)
    assert hottest() == name
    assert hottest("--no-demangle") == mangled


def test_stripped_code_is_grouped_by_function(recorded):
    address = re.search(r"0*(\w+) t hot_function", run("nm", recorded).stdout)[1]
    run("strip", recorded)
    assert hottest() == f"program+0x{address}"
    assert "stripped" in stint("report", "--stdio").stderr


@pytest.mark.parametrize("method", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_link(recorded, tmp_path, method):
    if method not in run("objcopy", "--help").stdout:
        pytest.skip(f"objcopy lacks {method}")
    debug = tmp_path / ".debug" / "program.debug"
    split_debug_file(recorded, debug, f"--compress-debug-sections={method}")
    run("objcopy", f"--add-gnu-debuglink={debug}", recorded)
    assert hottest_chain() == CHAIN


def test_debug_link_without_build_id_is_checked(workload, tmp_path):
    program, debug = tmp_path / "program", tmp_path / "program.debug"
    shutil.copy(workload("names", "-Wl,--build-id=none"), program)
    split_debug_file(program, debug)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    record(program)
    assert hottest() == "hot_function"
    debug.write_bytes(debug.read_bytes() + b"\0")
    assert hottest().startswith("program+0x")


@pytest.mark.parametrize("flags", [(), pytest.param(("-fuse-ld=lld",), marks=needs("ld.lld"))])
def test_debug_file_by_build_id_stands_in_for_the_binary(workload, tmp_path, flags):
    program = tmp_path / "program"
    shutil.copy(workload("names", "-Wl,--build-id=sha1", *flags), program)
    record(program)
    name = build_id(program)
    debug = tmp_path / f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug"
    split_debug_file(program, debug)
    program.unlink()
    assert hottest_chain("--symfs", "root") == CHAIN


@needs("dwz")
def test_dwz(recorded, tmp_path):
    shutil.copy(recorded, "twin")
    run("dwz", "-m", "shared.debug", "-M", "shared.debug", recorded, "twin")
    assert hottest_chain() == CHAIN
    stint("archive")
    os.remove("shared.debug")
    assert "dwz" in stint("script").stderr
    assert hottest_chain("--archive", "perf.data.tar.bz2") == CHAIN


@needs("xz")
def test_mini_debug_info(recorded, tmp_path):
    split_debug_file(recorded, tmp_path / "mini", "--strip-debug")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", recorded)
    assert hottest() == "hot_function"


@needs("debuginfod", "debuginfod-find", "unshare", "busybox")
def test_debuginfod(recorded, tmp_path):
    # The server listens on every interface, so it gets a network that has only loopback.
    alone = ("unshare", "--net", "--map-root-user")
    if run(*alone, "true", status=None).returncode:
        pytest.skip("needs a network namespace")
    name = build_id(recorded)
    (tmp_path / "served").mkdir()
    recorded.rename(tmp_path / "served" / "program")
    assert "hot_function" not in stint("script").stdout
    script = f"""
        busybox ip link set lo up
        debuginfod -F -c1 -C2 -d :memory: -p 8002 served >/dev/null 2>&1 &
        trap "kill -9 $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
        for try in $(seq 300); do
            DEBUGINFOD_CACHE_PATH=probe$try debuginfod-find executable {name} >&2 && break
            sleep 0.1
        done
        DEBUGINFOD_CACHE_PATH=fetched "$0" script"""
    assert "hot_function" in run(*alone, "sh", "-c", script, STINT).stdout


@pytest.mark.parametrize("style", ["sha1", "none"])
@pytest.mark.parametrize("in_place", [False, True])
def test_replaced_binary_gives_no_names(workload, tmp_path, style, in_place):
    program = tmp_path / "program"
    shutil.copy(workload("names", f"-Wl,--build-id={style}"), program)
    record(program)
    assert hottest() == "hot_function"
    if not in_place:
        program.rename("old")
    shutil.copy(workload("names", f"-Wl,--build-id={style}", "-DHOT=impostor"), program)
    if in_place:
        os.utime("perf.data", (time.time() - 2,) * 2)
    result = stint("script")
    assert "impostor" not in result.stdout and "hot_function" not in result.stdout
    assert result.stderr.count("has changed since it was recorded") == 1


def test_perfs_cache_names_a_removed_binary(program):
    record(program, flags=())
    program.unlink()
    assert hottest_chain() == CHAIN


def test_perf_uses_our_cache(program, tmp_path):
    stint("record", "-o", "perf.data", "-e", "cpu-clock:u", "--", program)
    entry = pathlib.Path(f"{tmp_path}/.debug{program}/{build_id(program)}/elf")
    assert entry.read_bytes() == program.read_bytes()
    assert entry.stat().st_nlink == 1 and entry.stat().st_mode & 0o077 == 0
    program.unlink()
    assert hottest() == hottest(tool=perf) == "hot_function"


def test_buildid_list_agrees_with_perf(recorded):
    for flags in ((), ("-k",), ("-i", recorded)):
        ours, theirs = (tool("buildid-list", *flags).stdout for tool in (stint, perf))
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines())
    objects = json.loads(stint("buildid-list", "-H", "--json").stdout)["objects"]
    assert {"build_id": build_id(recorded), "path": str(recorded)} in objects


@pytest.fixture
def archived(workload, tmp_path):
    """A recording of a static program, which keeps libc's debug file out of the archive."""
    program = tmp_path / ("long" * 30)
    shutil.copy(workload("names", "-static"), program)
    return program


def test_our_archive_serves_both_tools(archived, tmp_path):
    record(archived)
    assert "left out" not in stint("archive").stderr
    archived.unlink()
    assert hottest() == "[unknown]"
    assert hottest_chain("--archive", "perf.data.tar.bz2") == CHAIN
    (tmp_path / ".debug").mkdir(exist_ok=True)
    run("tar", "xf", "perf.data.tar.bz2", "-C", ".debug")
    assert hottest() == hottest(tool=perf) == "hot_function"


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_archive_of_perfs_cache(program, tmp_path, style):
    record(program, flags=())
    entry = f"{str(program)[1:]}/{build_id(program)}"
    with tarfile.open("theirs.tar.bz2", "w:bz2", format=style) as archive:
        archive.add(f".debug/{entry}", entry)
    shutil.rmtree(".debug")
    program.unlink()
    assert hottest("--archive", "theirs.tar.bz2") == "hot_function"


def test_archive_members_reach_no_file(recorded, tmp_path):
    name = build_id(recorded)
    recorded.rename("outside")
    with tarfile.open("odd.tar.bz2", "w:bz2") as archive:
        for link, target in ((f"{name}/elf", tmp_path / "outside"), ("up", tmp_path)):
            member = tarfile.TarInfo(link)
            member.type, member.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(member)
        for path in ("../escaped", f"{tmp_path}/escaped", "up/escaped"):
            member = tarfile.TarInfo(path)
            member.size = 1
            archive.addfile(member, io.BytesIO(b"x"))
    (tmp_path / "temporary").mkdir()
    before = sorted(tmp_path.rglob("*"))
    result = stint("script", "--archive", "odd.tar.bz2", env={"TMPDIR": "temporary"})
    assert "hot_function" not in result.stdout
    assert sorted(tmp_path.rglob("*")) == before


def test_bad_archives_are_refused(recorded, tmp_path):
    with tarfile.open("good", "w:bz2") as archive:
        archive.add(recorded)
    good = (tmp_path / "good").read_bytes()
    huge = tarfile.TarInfo("huge")
    huge.size = 1 << 32
    for contents, message in (
        (good[:-100], "cut short"),
        (good[:12] + bytes([good[12] ^ 1]) + good[13:], "damaged"),
        (b"plain text" * 100, "not a .tar.bz2"),
        (bz2.compress(huge.tobuf()), "limit"),
    ):
        (tmp_path / "bad").write_bytes(contents)
        assert message in stint("script", "--archive", "bad", status=1).stderr


needs_jit = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "aarch64"), reason="the workload has no code for this CPU"
)


@needs_jit
def test_perf_map_travels_in_the_archive(workload):
    path = pathlib.Path(record(workload("names", "-DJIT", "-static"), "map").stdout.strip())
    try:
        assert hottest() == "generated code"
        stint("archive")
    finally:
        path.unlink()
    assert "write a perf map" in stint("report", "--stdio").stderr
    assert hottest("--archive", "perf.data.tar.bz2") == "generated code"


@needs_jit
def test_jitdump_needs_no_inject(workload):
    record(workload("names", "-DJIT", "-static"), "dump", flags=("-N", "-k", "mono"))
    tenants = [name for name in leaves() if "tenant" in name]
    assert tenants == sorted(tenants) and set(tenants) == {"first tenant", "second tenant"}
    assert 0.2 < tenants.count("first tenant") / len(tenants) < 0.8
    assert "-k mono" not in stint("script").stderr
    record(workload("names", "-DJIT", "-static"), "dump")
    assert "-k mono" in stint("script").stderr


@needs_root
def test_kernel_names_agree_with_perf():
    workload = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=200000")
    perf("record", "--no-bpf-event", "-No", "perf.data", "-e", "cpu-clock:k", "--", *workload)
    # Beyond the kernel's own code lie the BPF programs of others, which come and go.
    end = int(run("grep", "-m1", " _etext$", "/proc/kallsyms").stdout.split()[0], 16)
    ours, theirs = (
        [line.split(None, 1)[1] for line in lines if int(line.split()[0], 16) < end]
        for lines in (script_lines("-G"), script_lines("-G", tool=perf))
    )
    assert ours == theirs and len(set(ours)) > 3


@needs_root
def test_another_kernel_at_the_same_address_gives_no_names(tmp_path):
    command = ("record", "--no-bpf-event", "-o", "-", "-e", "cpu-clock:k", "-F", "5000")
    piped = perf(*command, "--", "dd", "if=/dev/zero", "of=/dev/null", "count=50000", text=False)
    (tmp_path / "perf.data").write_bytes(piped.stdout)
    assert set(leaves()) != {"[unknown]"}
    release = platform.release().encode()
    (tmp_path / "perf.data").write_bytes(piped.stdout.replace(release, b"0" + release[1:]))
    # The recording itself names the BPF programs that others have loaded.
    assert {name for name in leaves() if not name.startswith("bpf_prog_")} == {"[unknown]"}


def test_guest_archive_has_all_names_on_the_host(guest, workload, tmp_path):
    guest.run(
        f"mkdir /tmp/names && cd /tmp/names && cp {workload('names', '-static')} program && "
        "HOME=$PWD stint record -g -e cpu-clock -o perf.data -- "
        "busybox sh -c './program; busybox ls -l /usr/include >/dev/null' && "
        f"HOME=$PWD stint archive && cp perf.data perf.data.tar.bz2 {tmp_path}"
    )
    text = "\n".join(script_lines("-f", "--archive", "perf.data.tar.bz2"))
    assert "hot_function" in text and "do_syscall_64" in text and "p9_client_rpc" in text
