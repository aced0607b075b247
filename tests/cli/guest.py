"""Debian's kernel under QEMU, for what must not run on the host: system-wide capture and kprobes.

    def test_something(guest, workload, tmp_path):
        result = guest.run(f"stint record -a -o {tmp_path}/perf.data -- {workload('paths')}")

The guest has two CPUs, is root, and keeps its state from one test to the next. It has stint, the
host's /usr (so perf too), tracefs and cgroup2. These have the same path on both sides: the
checkout (read-only), `guest.folder`, and pytest's temporary folders with the compiled workloads.
They are 9p, which is slow and cannot be mapped for writing; /tmp is the guest's own memory.
Emulation is ten to fifty times slower than the host, so keep workloads small.
"""

import itertools
import os
import pathlib
import platform
import select
import shlex
import shutil
import stat
import subprocess
import tempfile
import time

import pytest

from support import ROOT, STINT

CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache")
KERNEL = pathlib.Path(os.environ.get("STINT_GUEST_KERNEL", CACHE / "stint-tests" / "kernel"))
QEMU = "qemu-system-x86_64"
BOOT_SECONDS = 300
CLOCK_SLACK = 5

# In the order of loading.
BOOT_MODULES = (
    "virtio_ring virtio_pci_modern_dev virtio_pci_legacy_dev virtio virtio_pci virtio_blk "
    "netfs fscache 9pnet 9pnet_virtio 9p"
).split()
XFS_MODULES = ["crc32c_generic", "libcrc32c", "xfs", "brd"]

# The kernel's checks of its timers fail when the host is busy.
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 oops=panic no_timer_check tsc=reliable nowatchdog "
    "rcupdate.rcu_cpu_stall_suppress=1 mitigations=off cryptomgr.notests"
)


def missing_part():
    """Why the guest cannot run here, or None."""
    if platform.machine() != "x86_64":
        return "the guest needs an x86-64 host"
    for program in (QEMU, "busybox"):
        if not shutil.which(program):
            return f"the guest needs {program}"
    if subprocess.run(["ldd", shutil.which("busybox")], capture_output=True).returncode == 0:
        return "the guest needs busybox-static"
    if not (KERNEL / "vmlinuz").exists():
        return "the guest needs Debian's kernel: run scripts/fetch-guest-kernel"
    return None


def cpio(entries):
    """An archive in the kernel's format, from (name, mode, contents)."""
    archive = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in (header.encode(), data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return archive


def initial_files(shares):
    for name in "dev etc modules modules/boot opt opt/bin proc root run sys var".split():
        yield name, stat.S_IFDIR | 0o755, b""
    for name in ("tmp", "var/tmp"):
        yield name, stat.S_IFDIR | 0o1777, b""
    for name in ("bin", "sbin", "lib", "lib64"):
        yield name, stat.S_IFLNK | 0o777, f"usr/{name}".encode()

    copies = {
        "init": pathlib.Path(__file__).with_name("guest_init.sh"),
        "busybox": pathlib.Path(shutil.which("busybox")),
        "opt/bin/stint": STINT,
    }
    for place, name in enumerate(BOOT_MODULES):
        copies[f"modules/boot/{place:02}-{name}.ko"] = KERNEL / "modules" / f"{name}.ko"
    for name in XFS_MODULES:
        copies[f"modules/{name}.ko"] = KERNEL / "modules" / f"{name}.ko"
    for name, source in copies.items():
        if source.exists():
            yield name, stat.S_IFREG | 0o755, source.read_bytes()

    texts = {
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
        "etc/group": "root:x:0:\nnogroup:x:65534:\n",
        "shares": "".join(
            f"share{number} {'rw' if writable else 'ro,cache=loose'} {path}\n"
            for number, (path, writable) in enumerate(shares)
        ),
    }
    for name, text in texts.items():
        yield name, stat.S_IFREG | 0o644, text.encode()


class Guest:
    # An empty virtio disk of 64 MB. Direct I/O on it gives block events and interrupts.
    disk = "/dev/vda"

    def __init__(self, folder, test_folders):
        self.folder = folder
        self._private = pathlib.Path(tempfile.mkdtemp(prefix="machine", dir=test_folders))
        self._shares = [
            ("/usr", False),
            ("/etc/alternatives", False),
            (ROOT, False),
            (test_folders, True),
            (folder, True),
        ]
        self._numbers = itertools.count()
        self._qemu = None
        self._busy = False

    def run(self, script, status=0, timeout=240):
        """Runs a bash script in `folder` and checks its exit status, unless `status` is None.
        The result has stdout, stderr, and status (also as returncode)."""
        # A test that reached its time limit has left its script running.
        if self._busy:
            self.stop()
        self._busy = True
        if not self._qemu:
            self._boot_with_true_clock()
        path = self._private / f"script{next(self._numbers)}"
        path.write_text(f"cd {shlex.quote(str(self.folder))}\n{script}\n")
        self._qemu.stdin.write(f"{path}\n".encode())
        result = subprocess.CompletedProcess(script, self._read_status(timeout))
        self._busy = False
        result.status = result.returncode
        result.stdout = path.with_suffix(".stdout").read_text(errors="backslashreplace")
        result.stderr = path.with_suffix(".stderr").read_text(errors="backslashreplace")
        assert status in (None, result.status), f"status {result.status}: {result.stderr}"
        return result

    def xfs(self):
        """Loads the xfs module and mounts a file system on a RAM disk. Gives the mount point."""
        if not os.path.exists("/usr/sbin/mkfs.xfs"):
            pytest.skip("needs xfsprogs")
        self.run(
            f"""set -e
            [ -d /mnt/xfs ] && exit
            for module in {" ".join(XFS_MODULES)}; do
                [ $module = brd ] && options="rd_nr=1 rd_size=320000"
                [ ! -f /modules/$module.ko ] || /busybox insmod /modules/$module.ko $options
            done
            mkfs.xfs -q /dev/ram0
            mkdir -p /mnt/xfs
            mount -t xfs /dev/ram0 /mnt/xfs"""
        )
        return "/mnt/xfs"

    def stop(self):
        """The next script starts a fresh guest."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.communicate()
            self._qemu = None

    def _boot_with_true_clock(self):
        """The kernel measures its clock's rate as it boots, and a pause of the host spoils that."""
        for _ in range(3):
            self._boot()
            self._busy = False
            before = time.time()
            theirs = float(self.run("/busybox sleep 0.5; date +%s.%N").stdout)
            after = time.time()
            if after - before > 0.45 and before - CLOCK_SLACK < theirs < after + CLOCK_SLACK:
                self._busy = True
                return
            self.stop()
        pytest.fail(f"the guest's clock is off by {theirs - after:.1f} s, in three boots")

    def _boot(self):
        (self._private / "initrd").write_bytes(cpio(initial_files(self._shares)))
        with open(self._private / "disk", "wb") as disk:
            disk.truncate(64 << 20)
        words = [
            # QEMU ends with the tests, however they end.
            *"setpriv --pdeathsig KILL".split(),
            QEMU,
            *"-accel tcg,thread=multi -cpu max -smp 2 -m 1536".split(),
            *"-nodefaults -nic none -display none -no-reboot".split(),
            *"-serial file:console -serial stdio -initrd initrd".split(),
            *"-drive file=disk,format=raw,if=virtio,cache=unsafe".split(),
            *("-kernel", KERNEL / "vmlinuz", "-append", KERNEL_OPTIONS),
        ]
        for number, (path, writable) in enumerate(self._shares):
            options = f"mount_tag=share{number},security_model=none,multidevs=remap"
            access = "" if writable else ",readonly=on"
            words += ["-virtfs", f"local,path={str(path).replace(',', ',,')},{options}{access}"]
        self._qemu = subprocess.Popen(
            words, cwd=self._private, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._read_status(BOOT_SECONDS)

    def _read_status(self, timeout):
        line = b""
        while not line.endswith(b"\n"):
            ready = select.select([self._qemu.stdout], [], [], timeout)[0]
            more = self._qemu.stdout.read(1) if ready else b""
            if not more:
                self.stop()
                console = self._private / "console"
                log = console.read_text(errors="replace")[-4000:] if console.exists() else ""
                cause = "stopped" if ready else f"gave no answer in {timeout} s"
                pytest.fail(f"the guest {cause}; its console ends with:\n{log}")
            line += more
        return int(line)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    reason = missing_part()
    if reason:
        pytest.skip(reason)
    with tempfile.TemporaryDirectory(prefix="stint-guest-") as name:
        os.chmod(name, 0o777)
        machine = Guest(pathlib.Path(name), tmp_path_factory.getbasetemp())
        yield machine
        machine.stop()
