"""System-wide recording, which runs only in the guest."""

import re
import shutil

from recording import CALL, chains, counts, stats, through
from support import run, stint, stint_json


def static(workload):
    return workload("antics", "-static", "-Wl,--build-id")


def test_cpus_cgroups_and_a_cpu_that_goes_offline(guest, workload, tmp_path):
    result = guest.run(
        f"""set -e
        mkdir /tmp/wide && cd /tmp/wide && cp {static(workload)} antics
        record() {{ stint record -N -m 256K -e {CALL} "$@"; }}
        group=/sys/fs/cgroup/recorded online=/sys/devices/system/cpu/cpu1/online
        on() {{ echo "/busybox taskset -c $1 ./antics calls $2"; }}
        mkdir $group
        trap "echo 1 >$online; rmdir $group" EXIT
        record -C 1 -o cpu.data -- /busybox sh -c "$(on 0 3); $(on 1 5)"
        record -a -G recorded -o group.data -- /busybox sh -c \\
            "$(on 0 3); echo 0 >$group/cgroup.procs; $(on 0 7)"
        cp antics late && mkfifo gate
        visit() {{ echo "/busybox taskset -c 0 ./late gated <gate | {{
            read pid; $1; echo 4 >&3; read done; }} 3>gate"; }}
        record -g -C 1 -o moved.data -- /busybox sh -c "$(visit '/busybox taskset -p 2 $pid')"
        record -g -a -G recorded -o joined.data -- /busybox sh -c \\
            "$(visit "echo \\$pid >$group/cgroup.procs")"
        record -a -o offline.data -- /busybox sh -c "$(on 1 2); echo 0 >$online; $(on 0 9)"
        cp *.data {tmp_path}"""
    )
    for name, expected in (("cpu", 5), ("group", 7), ("offline", 11)):
        names = stint("script", "-F", "comm", "-i", f"{name}.data").stdout.split()
        assert names.count("antics") == expected
        assert stats(f"{name}.data")["lost"] == 0
    # These began outside what was recorded, so only the records from there have their names.
    for name in ("moved", "joined"):
        places = stint("script", "-G", "-F", "comm,ip,dso", "-i", f"{name}.data").stdout
        assert len(re.findall(r"late +\w+ \(/tmp/wide/late\)", places)) == 4
    assert "online CPUs changed" in result.stderr


def test_probe_in_a_module_is_reported_on_the_host(guest, workload, tmp_path):
    folder = guest.xfs()
    guest.run(
        f"""set -e
        mkdir /tmp/xlog && cd /tmp/xlog && cp {static(workload)} antics
        stint probe --add xlog_sync
        trap "stint probe --del xlog_sync" EXIT
        HOME=$PWD stint record -g -m 4M -e probe:xlog_sync -a -- ./antics sync {folder}
        /busybox tar cf all.tar perf.data .debug
        /busybox dd if=all.tar of={tmp_path}/recorded.tar bs=1M"""
    )
    run("tar", "xf", "recorded.tar", "--no-same-owner")
    stint("archive")
    shutil.rmtree(".debug")
    archive = ("--archive", "perf.data.tar.bz2")
    stacks = chains(*archive)
    assert through(stacks, "xlog_sync") == counts()["probe:xlog_sync"] >= 10
    assert through(stacks, "start_thread", "synchronise", "do_syscall_64", "xfs_file_fsync")

    flags = ("-n", "--no-children", "-s", "comm", *archive)
    for mode in ("flat", "graph", "fractal"):
        text = stint("report", "--stdio", *flags, "-g", f"{mode},0").stdout
        rows = stint_json("report", *flags, "-g", f"{mode},0")["events"][0]["rows"]
        for row in rows:
            assert sum(chain["samples"] for chain in row["chains"]) == row["samples"]
            assert re.search(rf"% +{row['samples']} +{re.escape(row['comm'])}", text)
        assert "xlog_sync" in text


def test_a_cpu_that_comes_online_is_named_in_the_recording(guest, tmp_path):
    guest.run(
        f"""set -e
        online=/sys/devices/system/cpu/cpu1/online
        trap "echo 1 >$online" EXIT
        echo 0 >$online
        stint record -N -o {tmp_path}/perf.data -- /busybox sh -c "echo 1 >$online"
        """
    )
    assert "CPU 1 came online" in stint("report", "--stdio", "-f").stderr
