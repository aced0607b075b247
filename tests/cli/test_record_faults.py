"""Whatever happens while recording, each event is in the file or counted as lost."""

import contextlib
import glob
import os
import pathlib
import re
import resource
import select
import signal
import time

import pytest

from recording import CALL, Background, chains, counts, has_ended
from recording import has_saved, perf_counts, record, recorder, stats, through
from support import STINT, needs, needs_root, run, stint, wait_until

pytestmark = needs_root

both_paths = pytest.mark.parametrize("stacks", ["--call-graph=fp", "-g"])


def probes_of(program):
    events = pathlib.Path("/sys/kernel/tracing/uprobe_events").read_text()
    return events.count(str(program))


@pytest.mark.threads
@both_paths
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_leaves_a_complete_file(antics, stacks, ending):
    with recorder(stacks, "-e", CALL, antics, "gated") as process:
        pid = process.workload_pid()
        process.make_calls(50)
        process.send_signal(ending)
        assert process.wait(60) == 128 + ending and has_ended(pid)
    assert counts() == {CALL: 50} and not stats()["warnings"]


@needs("perf")
@pytest.mark.parametrize("flags", ["--call-graph=fp", "-g", "-gz"])
def test_killed_recorder_leaves_fields_and_names(antics, flags):
    with recorder(flags, "-e", "syscalls:sys_enter_madvise", antics, "gated") as process:
        process.workload_pid()
        process.make_calls(50)
        wait_until(lambda: sum(counts(status=3).values()) == 50)
        process.kill()
    result = stint("script", status=3)
    assert "unfinished" in result.stderr
    assert result.stdout.count("len_in: 0x00010000") == result.stdout.count("madvise+") == 50
    assert perf_counts() == counts(status=3)


@needs("unshare")
@both_paths
def test_full_disk(antics, stacks):
    script = f"""mkdir small && mount -t tmpfs -o size=256k none small || exit 9
        {STINT} record -N {stacks} -o small/perf.data -e {CALL} {antics} calls 300000
        status=$?; cp small/perf.data .; exit $status"""
    assert "No space left" in run("unshare", "-m", "sh", "-c", script, status=1).stderr
    assert through(chains(status=3), "syscall") > 500


@pytest.mark.sanitize
@pytest.mark.threads
@both_paths
def test_closed_pipe_leaves_nothing_behind(antics, tmp_path, stacks):
    program = tmp_path / "program"
    program.write_bytes(antics.read_bytes())
    program.chmod(0o755)
    words = (stacks, "-o", "-", "-e", f"uprobe:{program}:marked", program, "gated")
    with Background(STINT, "record", "-N", *words) as process:
        pid = int(process.stderr.readline())
        assert probes_of(program) == 1
        process.stdout.close()
        print(10**9, file=process.stdin, flush=True)
        assert process.wait(60) == 1 and "Broken pipe" in process.stderr.read()
    assert has_ended(pid) and not probes_of(program)


def test_failed_write_is_a_failure():
    assert "No space left" in record("-o", "/dev/full", "true", status=1).stderr


def accounted(path="perf.data"):
    """Samples and losses, less the records of tasks that were among the losses."""
    found = stats(path)
    records = found["records"]
    return records["SAMPLE"] + found["lost"] + records.get("EXIT", 0) + records.get("FORK", 0)


@pytest.mark.threads
@both_paths
@pytest.mark.parametrize("event", [CALL, f"{CALL}:S"])
def test_stopped_recorder_counts_what_it_lost(antics, stacks, event):
    with recorder(stacks, "-m", "256K", "-e", event, antics, "gated") as process:
        process.workload_pid()
        process.pause()
        process.make_calls(20000)
        process.send_signal(signal.SIGCONT)
        message = process.finish()
    assert accounted() == 20000 + 1
    assert f"lost {stats()['lost']} events" in message and "raise -m" in message
    assert "-m" in stint("report", "--stdio").stderr


def is_storm(pid):
    with contextlib.suppress(OSError):
        return not has_ended(pid) and pathlib.Path(f"/proc/{pid}/comm").read_text() == "storm\n"
    return False


@both_paths
def test_stopped_reader_of_a_storm(workload, stacks):
    words = (stacks, "-m", "256K", "-o", "-", "-e", CALL, workload("storm"), 3, 10000)
    with Background(STINT, "record", "-N", *words) as process:
        children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children")
        assert select.select([process.stdout], [], [], 60)[0]
        wait_until(lambda: not any(map(is_storm, children.read_text().split())))
        pathlib.Path("perf.data").write_bytes(process.stdout.buffer.read())
        assert process.wait(60) == 0
    found = stats()
    assert found["lost"] or stacks == "-g"
    # The kernel counts the three forks, four exits and four names among its losses too.
    assert accounted() + found["records"]["COMM"] == 60000 + 3 + 4 + 4


def peak_megabytes(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) >> 10


def test_samples_are_kept_and_marked_when_unwinding_is_behind(antics):
    """With the reader stopped, the stack copies of the last 20,000 samples would take 1 GB.
    The kernel may drop most of a burst, so the backlog of 192 MB is built up first."""
    words = ("--call-graph=auto,61440", "-o", "-", "-e", CALL, antics, "laden")
    with Background(STINT, "record", "-N", *words) as process:
        pid, batches = int(process.stderr.readline()), []

        def make_calls():
            print(200, file=process.stdin, flush=True)
            batches.append(process.stderr.readline())
            time.sleep(0.005)

        wait_until(lambda: make_calls() or peak_megabytes(process.pid) > 192)
        for _ in range(100):
            make_calls()
        process.stdin.close()
        wait_until(lambda: has_ended(pid))
        assert peak_megabytes(process.pid) < 512
        pathlib.Path("perf.data").write_bytes(process.stdout.buffer.read())
        assert process.wait(60) == 0
    assert accounted() == 200 * batches.count("done\n") + 1
    stacks = chains()
    assert through(stacks, "_start") and through(stacks, "[truncated]", "syscall")
    assert "unwinding fell behind" in stint("report", "--stdio").stderr


def test_attach_to_a_thousand_threads(antics):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with Background(antics, "crowd", 1000) as target:
        words = ("-e", CALL, "-p", target.workload_pid())
        refusal = record(*words, preexec_fn=few_files, status=1).stderr
        assert int(re.search(r"ulimit -n (\d+)", refusal)[1]) > 1000 * os.cpu_count()
        with recorder(*words) as process:
            wait_until(lambda: stats(status=3)["records"].get("MMAP2"))
            target.finish()
            process.finish()
    assert counts() == {CALL: 1000}
    assert set(stint("script", "-F", "comm").stdout.split()) == {"antics"}


def test_five_thousand_short_processes(workload):
    record("-g", "-e", CALL, workload("antics", "-static"), "forks", 5000)
    assert through(chains(), "_start", "run_forks") == counts()[CALL]
    assert accounted() == 3 * 5000 + 1


def parts():
    return sorted(glob.glob("perf.data.2*"))


@needs("perf")
@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("flags", ["--call-graph=fp", "-g", "-gz"])
def test_parts_can_be_read_alone(antics, flags):
    words = (flags, "--switch-output", "-e", CALL, "sh", "-c", f"{antics} gated; :")
    with recorder(*words) as process:
        process.workload_pid()
        for number, calls in enumerate((10, 20), 1):
            process.make_calls(calls)
            wait_until(lambda: has_saved(calls))
            process.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(parts()) == number)
        process.make_calls(30)
        assert process.finish().count("Dump perf.data.") == 3
    assert not os.path.exists("perf.data")
    named = [through(chains("-i", part, "-c", "antics"), "syscall") for part in parts()]
    assert named == [10, 20, 30]
    for part in parts():
        assert counts(part) == perf_counts(part)
    assert "antics" in run("perf", "script", "-GF", "comm", "-i", parts()[-1]).stdout


@both_paths
def test_parts_by_size_add_up(antics, stacks):
    with recorder(stacks, "--switch-output=50K", "-e", CALL, antics, "gated") as process:
        process.workload_pid()
        for _ in range(20):
            process.make_calls(200)
            time.sleep(0.01)
        wait_until(parts)
        process.finish()
    assert len(parts()) > 1
    assert sum(through(chains("-i", part), "syscall") for part in parts() if counts(part)) == 4000


@both_paths
def test_parts_by_time_keep_only_the_last(antics, stacks):
    words = (stacks, "--switch-output=50ms", "--switch-max-files", 2, antics, "gated")
    with recorder(*words) as process:
        written = [process.stderr.readline().split()[4] for _ in range(3)]
        written += re.findall(r"Dump (\S+)", process.finish())
    assert len(parts()) == 2 and parts()[-1] == written[-1]


def test_later_part_has_the_jit_names(workload):
    flags = ("--switch-output=100ms", "-e", "cpu-clock:u")
    os.remove(record(*flags, workload("names", "-DJIT"), "dump").stdout.strip())
    named = [stint("script", "-F", "ip,sym,dso", "-i", part).stdout for part in parts()]
    assert "second tenant" in "".join(named)
    assert not [line for line in "".join(named).splitlines() if "[unknown] (/tmp/perf-" in line]


@pytest.mark.threads
@both_paths
def test_max_size(antics, stacks):
    message = record(stacks, "--max-size", "200K", "-e", CALL, antics, "calls", 10**9).stderr
    assert "--max-size" in message and counts()[CALL]
    assert 200 << 10 <= os.path.getsize("perf.data") < 220 << 10
