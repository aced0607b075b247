"""A recording names the kernel's functions that its samples pass through."""

import pathlib
import re

import pytest

import synth
from support import ROOT, STINT, needs_root, run, stint
from synth import Synth

# No real kernel starts in the middle of a page.
TEXT, MODULE = 0xFFFFFFFF81000800, 0xFFFFFFFFC0000000
KERNEL_SYMBOLS = 15
READS = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=4k", "count=5000", "status=none")


def symbols(s, *entries):
    return s.extension(
        KERNEL_SYMBOLS,
        b"".join(s.pack("QII", *numbers) + name.encode() + b"\0" for *numbers, name in entries),
    )


def write_foreign(s, *records, addresses, text=TEXT, path="perf.data"):
    """Of a kernel that is not the running one."""
    s.write(
        s.short_mmap(-1, "[kernel.kallsyms]_text", text, 1 << 20, text, synth.KERNEL),
        s.short_mmap(-1, "[xfs]", MODULE, 1 << 20, 0, synth.KERNEL),
        *(s.sample(1, 0, address, mode=synth.KERNEL) for address in addresses),
        *records,
        path=path,
    )


def names(*words, **options):
    return stint("script", "-F", "sym,symoff", *words, **options).stdout.split()


def test_names_cover_a_function_and_its_padding_and_nothing_else():
    s = Synth()
    listed = symbols(s, (TEXT + 0x100, 0x20, 8, "work"), (MODULE, 0x10, 0, "_ZN3xfs4readEv"))
    offsets = (0xF7, 0xF8, 0x100, 0x11F, 0x120)
    write_foreign(s, listed, addresses=[*(TEXT + offset for offset in offsets), MODULE + 1])
    assert names() == [
        "[unknown]", "work+0x0", "work+0x0", "work+0x1f", "[unknown]", "xfs::read+0x1"
    ]
    assert names("--no-demangle")[-1] == "_ZN3xfs4readEv+0x1"


def test_a_given_list_goes_first():
    s = Synth()
    write_foreign(s, symbols(s, (TEXT + 0x100, 0x20, 0, "work")), addresses=[TEXT + 0x100])
    pathlib.Path("k").write_text(f"{TEXT:x} T _text\n{TEXT + 0x100:x} T given\n")
    assert names("--kallsyms", "k") == ["given+0x0"]


def test_each_boot_keeps_its_own_names():
    s = Synth()
    for name, text in (("first", TEXT), ("second", TEXT + 0x100)):
        listed = symbols(s, (TEXT + 0x200, 0x20, 0, name))
        write_foreign(s, listed, addresses=[TEXT + 0x200], text=text, path=name)
    shown = stint("report", "--stdio", "-q", "-s", "sym", "-i", "first", "-i", "second").stdout
    assert shown.split() == ["50.00%", "[k]", "first", "50.00%", "[k]", "second"]


def test_a_cut_list_is_damage():
    s = Synth()
    write_foreign(s, s.extension(KERNEL_SYMBOLS, s.pack("QI", TEXT, 1)), addresses=[TEXT])
    assert "kernel symbols is malformed" in stint("script", status=3).stderr


@pytest.mark.arm64
def test_a_released_recording_keeps_its_names():
    source = ("-f", "-i", ROOT / "tests" / "fixtures" / "kernel.data")
    assert "do_syscall_64+0x2a5" in stint("script", *source).stdout


def without_bpf(text):
    """Other tests load and unload BPF programs, which lie beyond the kernel's own code."""
    end = run("grep", "-m1", " _etext$", "/proc/kallsyms").stdout.split()[0]
    return re.sub(r"\b([0-9a-f]{16}) .*", lambda line: line[1] if line[1] > end else line[0], text)


@needs_root
@pytest.mark.parametrize(
    "flags", ["-g", "-gz", "-g --wall", "-g --overwrite=4M", "-g --switch-output=20K"]
)
def test_own_recordings_need_no_list(flags):
    stint("record", "-N", "-F", "5000", *flags.split(), "--", *READS)
    parts = sorted(pathlib.Path().glob("perf.data*"))
    seen = ""
    # The first part may hold only the program's start, and the last only its end.
    fullest = max(parts, key=lambda part: part.stat().st_size)
    for part in sorted({parts[0], fullest, parts[-1]}):
        expected = stint("script", "-i", part, "--kallsyms", "/proc/kallsyms").stdout
        traced = stint("trace", "-e", "openat", "-o", "opened", "--",
                       STINT, "script", "-i", part)
        assert without_bpf(traced.stdout) == without_bpf(expected)
        opened = pathlib.Path("opened").read_text()
        assert part.name in opened and "kallsyms" not in opened
        seen += expected
    assert "vfs_read+" in seen


def test_a_modules_names_need_no_list(guest):
    result = guest.run(
        f"""cd /tmp
        stint record -q -N --call-graph fp -e 'xfs:xfs_log_force*' \\
            -o xfs.data -- dd if=/dev/zero of={guest.xfs()}/names count=1 conv=fsync status=none
        unshare -m sh -c 'mount --bind /dev/null /proc/kallsyms && stint script -i xfs.data'"""
    )
    assert re.search(r"xfs_file_fsync\+0x\w+ \(.*xfs", result.stdout)
