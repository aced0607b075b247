"""A capture lets go of files that no longer run, fills no disk, and keeps their names."""

import json
import os
import pathlib
import shutil
import sys

import pytest

from recording import Background, chains, through
from support import (STINT, needs, needs_root, ordinary_user, perf, run, stint, stint_json,
                     wait_until)
from tracing import has_nothing_to_do

MB = 1 << 20
ID = "5ca1ab1e00000000"
CLOCK = ("-e", "cpu-clock:u")
PYTHON = pathlib.Path(sys.executable).resolve()
SPIN = (PYTHON, "-c", "for i in range(3000000): str(i)")
needs_packaged_python = pytest.mark.skipif(
    PYTHON.parent != pathlib.Path("/usr/bin") or PYTHON.stat().st_size < 2 * MB,
    reason="needs a large program from a package")


@pytest.fixture
def host(workload):
    return workload("plugins")


def plugin(workload, *flags, build_id="0x" + ID):
    """Without the start files, `plugged` is the only code in it that a sample can hit."""
    return workload("plugins", "-DPLUGIN", "-shared", "-fPIC", "-fomit-frame-pointer",
                    "-nostartfiles", f"-Wl,--build-id={build_id}", *flags)


def wait_for_samples(process, name):
    """Until the host has done its work, and the recorder has saved a sample in this library."""
    process.workload_pid()
    wait_until(lambda: name in stint("script", "-F", "ip,dso", status=None).stdout)


def holds(pid, name):
    """Whether a process maps a file with this in its path, or has one open."""
    folder = pathlib.Path(f"/proc/{pid}")
    links = run("ls", "-l", folder / "fd", status=None).stdout
    return name in (folder / "maps").read_text() + links


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def symbols_in(text, name):
    return [line.split()[1] for line in text.splitlines() if name in line]


def taken(folder):
    return int(run("du", "-sB1", folder).stdout.split()[0])


@pytest.mark.parametrize("flags", [(), ("-g",)])
@pytest.mark.parametrize("ballast", [1, 24 * MB])
def test_unloaded_library_is_let_go(workload, host, flags, ballast):
    shutil.copy(plugin(workload, f"-DBALLAST={ballast}"), "gone.so")
    with Background(STINT, "record", *CLOCK, *flags, host, 10**8, "./gone.so") as process:
        wait_for_samples(process, "gone.so")
        os.remove("gone.so")
        tell(process, "close")
        wait_until(lambda: not holds(process.pid, "gone.so"))
        process.finish()
    for tool in (stint, perf):
        assert set(symbols_in(tool("script", "-GF", "ip,sym,dso").stdout, "gone")) == {"plugged"}
    entry = pathlib.Path(f".debug/.build-id/{ID[:2]}/{ID[2:]}/elf")
    assert entry.stat().st_blocks * 512 < 2 * MB
    if flags:
        assert through(chains(), "_start", "plugged") == through(chains(), "plugged") > 0


@pytest.mark.parametrize("build_id", ["0x" + ID, "none"])
def test_live_view_names_what_it_let_go(workload, host, build_id):
    shutil.copy(plugin(workload, build_id=build_id), "gone.so")
    script = f"{host} 100000000 ./gone.so </dev/null >&2; read line"
    words = ("top", "--stdio", "-g", "-d", 0.1, *CLOCK, "sh", "-c", script + "; true")
    with Background(STINT, *words) as process:
        assert any("plugged" in line for line in process.stdout)
        os.remove("gone.so")
        wait_until(lambda: not holds(process.pid, "gone.so"))
        process.finish()


@needs_root
@needs("unshare")
def test_file_system_can_be_unmounted(workload, host):
    os.mkdir("disk")
    script = f"""mount -t tmpfs none disk && cp {host} disk/host
        cp {plugin(workload, f"-DBALLAST={24 * MB}")} disk/big.so
        disk/host 100000000 disk/big.so
        until umount disk; do sleep 0.05; done"""
    with Background("unshare", "-m", STINT, "record", "-g", *CLOCK, "sh", "-c", script) as process:
        wait_for_samples(process, "big.so")
        process.finish()
    assert through(chains(), "_start", "main", "plugged") == through(chains(), "plugged") > 0


@needs_root
@needs("unshare")
def test_library_without_a_build_id_in_a_container(workload, host):
    os.mkdir("disk")
    library = plugin(workload, build_id="none")
    script = f"""mount -t tmpfs none disk && cp {library} disk/inner.so
        exec {host} 100000000 disk/inner.so"""
    with Background(STINT, "record", "-g", *CLOCK, "unshare", "-m", "sh", "-c", script) as process:
        wait_for_samples(process, "inner.so")
        process.finish()
    assert through(chains(), "_start", "main", "plugged") == through(chains(), "plugged") > 0
    (entry,) = pathlib.Path(".debug").rglob("inner.so/*/elf")
    shutil.copyfile(plugin(workload, "-Dplugged=impostor", build_id="none"), entry)
    assert not through(chains(), "impostor")


def test_more_deleted_libraries_than_descriptors(workload, host):
    library = plugin(workload).read_bytes()
    names = [f"./copy{number}.so" for number in range(200)]
    for number, name in enumerate(names):
        own_id = bytes.fromhex(f"{ID[:8]}{number:08x}")
        pathlib.Path(name).write_bytes(library.replace(bytes.fromhex(ID), own_id))
    limit = ("prlimit", f"--nofile={64 + 2 * os.cpu_count()}")
    with Background(*limit, STINT, "record", "-g", *CLOCK, host, 2 * 10**6, *names) as process:
        process.workload_pid()
        wait_until(lambda: "copy199" in stint("script", "--show-mmap-events", status=None).stdout)
        for name in names:
            os.remove(name)
        process.finish()
    found = symbols_in(stint("script", "-GF", "ip,sym,dso").stdout, "/copy")
    assert set(found) == {"plugged"}


def test_library_is_kept_when_it_cannot_be_copied(workload, host):
    shutil.copy(plugin(workload), "gone.so")
    script = f"{host} 100000000 ./gone.so; rm gone.so"
    with Background("env", "TMPDIR=absent", STINT, "record", *CLOCK, "sh", "-c", script) as process:
        wait_for_samples(process, "gone.so")
        wait_until(lambda: has_nothing_to_do(process.pid))
        errors = process.finish()
    assert "kept open until the end" in errors and "set TMPDIR" in errors
    assert set(symbols_in(stint("script", "-F", "ip,sym,dso").stdout, "gone")) == {"plugged"}


@needs_root
@needs_packaged_python
def test_installed_program_is_linked(tmp_path):
    if tmp_path.stat().st_dev != PYTHON.stat().st_dev:
        pytest.skip("needs its folder on the file system of /usr")
    stint("record", *CLOCK, *SPIN)
    (entry,) = pathlib.Path(f".debug{PYTHON}").glob("*/*")
    cache = stint_json("doctor")["cache"]
    assert cache["bytes"] + cache["shared_bytes"] == taken(".debug")
    if entry.name == "elf" and entry.samefile(PYTHON):
        assert cache["shared_bytes"] >= PYTHON.stat().st_blocks * 512
        assert f"takes {cache['bytes'] / MB:.1f} MB, and shares" in stint("doctor").stdout
    else:
        assert run("stat", "-fc%T", PYTHON).stdout.strip() in ("xfs", "btrfs", "overlayfs")


@needs_root
@needs("unshare")
@needs_packaged_python
def test_names_outlive_an_upgrade_without_a_copy():
    def names(tool, folder, before="true"):
        script = f"{before} && exec {tool} script -f -i {folder}/perf.data -F ip,sym,dso"
        text = run("unshare", "-m", "sh", "-c", script, env={"HOME": str(folder)}).stdout
        return symbols_in(text, str(PYTHON))

    with ordinary_user() as (call, folder):
        call("record", *CLOCK, *SPIN)
        (entry,) = pathlib.Path(f"{folder}/.debug{PYTHON}").glob("*/*")
        if entry.name == "elf":
            pytest.skip("needs a file system without reflinks")
        assert entry.stat().st_size < PYTHON.stat().st_size / 4
        assert json.loads(call("doctor", "--json").stdout)["cache"]["shared_bytes"] == 0
        for tool in (STINT, "perf"):
            upgraded = names(tool, folder, f"mount --bind /bin/true {PYTHON}")
            assert upgraded == names(tool, folder) and "_PyEval_EvalFrameDefault" in upgraded


def test_entry_that_was_written_over_is_not_believed(workload, host):
    shutil.copy(plugin(workload), "real.so")
    words = ("record", *CLOCK, host, 10**8, "./real.so")
    stint(*words)
    entry = pathlib.Path(f".debug/.build-id/{ID[:2]}/{ID[2:]}/elf")
    impostor = plugin(workload, "-Dplugged=impostor", build_id="sha1")
    shutil.copyfile(impostor, entry)
    os.rename("real.so", "aside.so")
    assert set(symbols_in(stint("script", "-F", "ip,sym,dso").stdout, "real")) == {"[unknown]"}
    os.rename("aside.so", "real.so")
    stint(*words)
    assert entry.read_bytes() == pathlib.Path("real.so").read_bytes()
