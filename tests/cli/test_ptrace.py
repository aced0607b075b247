"""What a program sees of being traced with ptrace."""

import os
import pathlib
import select
import shutil
import signal
import time

import pytest

from support import NOBODY, STINT, needs_root, ordinary_user, run, stint, wait_until
from tracing import (
    attached, counts, documents, has_nothing_to_do, is_asleep, named, started, state, trace,
)

TIMEOUT_RESULTS = {
    "epoll_pwait": "0",
    "rt_sigtimedwait": "EAGAIN",
    "semtimedop": "EAGAIN",
    "recvfrom": "EAGAIN",
    "io_getevents": "0",
}
PTRACE = (STINT, "trace", "--capture=ptrace", "-s", "--json", "-o", "trace.json")
every_call = pytest.mark.parametrize("call", TIMEOUT_RESULTS)
with_and_without_filter = pytest.mark.parametrize("flags", [(), ("--seccomp-bpf", "-e", "getppid")])


def sleeper(process):
    pid = int(process.stdout.readline())
    wait_until(lambda: is_asleep(pid))
    return pid


def ending(process):
    result, milliseconds = process.stdout.readline().decode().split()
    return result, int(milliseconds)


def has_ended_its_wait(process, seconds):
    return select.select([process.stdout], [], [], seconds)[0]


@every_call
@pytest.mark.parametrize("farewell", [signal.SIGINT, signal.SIGKILL])
def test_attaching_and_leaving_do_not_end_a_wait(call, farewell, workload):
    with started(workload("waits"), call, 60_000) as program:
        with attached("ptrace", "-p", sleeper(program)) as tracer:
            wait_until(lambda: is_asleep(program.pid))
            tracer.send_signal(farewell)
            tracer.wait(60)
        assert not has_ended_its_wait(program, 0.05)
        wait_until(lambda: is_asleep(program.pid))
        program.send_signal(signal.SIGUSR1)
        assert ending(program)[0] == "EINTR"


@every_call
@with_and_without_filter
def test_ignored_signals_neither_end_nor_lengthen_a_wait(call, flags, workload):
    with started(*PTRACE, *flags, workload("waits"), call, 300) as tracer:
        pid, give_up = int(tracer.stdout.readline()), time.monotonic() + 20
        while not has_ended_its_wait(tracer, 0.02):
            assert time.monotonic() < give_up
            run("kill", "-WINCH", pid, status=None)
        result, milliseconds = ending(tracer)
        assert result == TIMEOUT_RESULTS[call] and milliseconds >= 299
        assert tracer.wait(60) == 0
    if not flags:
        group = named(documents(pathlib.Path("trace.json").read_text())[0])["waits"]
        assert counts(group)[call] == (1, result != "0", 0)


@with_and_without_filter
@pytest.mark.parametrize("first, resting, second", [("WINCH", "S", "USR1"), ("STOP", "t", "CONT")])
def test_handlers_and_job_control_still_end_a_wait(flags, first, resting, second, workload):
    with started(*PTRACE, *flags, workload("waits"), "epoll_pwait", 20_000) as tracer:
        pid = sleeper(tracer)
        run("kill", f"-{first}", pid)
        # SIGCONT discards a stop that is pending, and a handler may run before a call restarts.
        wait_until(lambda: state(pid) == resting and has_nothing_to_do(tracer.pid))
        assert not has_ended_its_wait(tracer, 0.2)
        wait_until(lambda: state(pid) == resting and has_nothing_to_do(tracer.pid))
        run("kill", f"-{second}", pid)
        assert ending(tracer)[0] == "EINTR"


def test_the_command_outlives_a_killed_tracer():
    with started(*PTRACE, "-e", "read", "sh", "-c", "echo $$; read word; echo $word") as tracer:
        sleeper(tracer)
        tracer.kill()
        tracer.wait()
        assert tracer.communicate(b"alive\n")[0] == b"alive\n"


def test_only_the_flag_installs_a_filter():
    def filters(*words):
        return int(run(*words, "grep", "Seccomp_filters", "/proc/self/status").stdout.split()[1])

    assert filters(*PTRACE, "-e", "openat") == filters()
    assert filters(STINT, "trace", "--seccomp-bpf", "-e", "openat") == filters() + 1


@pytest.mark.parametrize(
    "words", ["", "-e read -p 1", "-e read --no-inherit", "-e read --capture=bpf", "-e read -F all"]
)
def test_a_filter_that_cannot_work_is_refused(words):
    refusal = stint("trace", "--seccomp-bpf", *words.split(), "true", status=2).stderr
    assert "--seccomp-bpf" in refusal


@needs_root
@pytest.mark.parametrize("command", [("./id", "-u"), ("sh", "-c", "./id -u; true")])
def test_a_set_uid_program_keeps_its_privilege(command):
    with ordinary_user(shutil.which("id")) as (call, folder):
        os.chown(folder / "id", NOBODY - 1, -1)
        (folder / "id").chmod(0o4755)
        if run(folder / "id", "-u").stdout != f"{NOBODY - 1}\n":
            pytest.skip("set-uid has no effect here")
        result = call("trace", "-s", *command)
        assert int(result.stdout) == NOBODY - 1
        assert f"{folder}/id is not traced" in result.stderr and "SIGTERM" not in result.stderr
        result = call("trace", "--seccomp-bpf", "-e", "read", *command)
        assert int(result.stdout) == NOBODY and f"{folder}/id ran without" in result.stderr
        assert "warning" not in trace("ptrace", "-s", *command, cwd=folder).stderr


def test_an_old_kernel_is_refused_before_the_command_runs(workload):
    old = workload("old_ptrace", "-shared", "-fPIC")
    env = {"LD_PRELOAD": str(old), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert "Linux 5.3" in trace("ptrace", "touch", "ran", env=env, status=1).stderr
    assert not os.path.exists("ran")
