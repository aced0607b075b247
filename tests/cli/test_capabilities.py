"""What a user with capabilities may do, and what is said where they are not enough."""

import json
import os
import shutil
import tempfile

import pytest

from support import NOBODY, STINT, needs, needs_root, run


def with_capabilities(*names):
    held = ",".join(f"+{name}" for name in names) or "-all"
    identity = f"--reuid={NOBODY} --regid={NOBODY} --clear-groups"
    return f"setpriv {identity} --inh-caps={held} --ambient-caps={held}"


@pytest.fixture
def as_user():
    """as_user(CAPABILITIES, WORDS...) runs stint with 1 MB of locked memory."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        program = shutil.copy(STINT, folder)

        def call(capabilities, *words, **options):
            launcher = ["prlimit", "--memlock=1048576", *with_capabilities(*capabilities).split()]
            return run(*launcher, program, *words, cwd=folder, env={"HOME": folder}, **options)

        yield call


@needs_root
@needs("setpriv", "prlimit")
def test_tracepoints_without_root(as_user):
    run(STINT, "list", "sched:sched_switch")  # mounts tracefs
    held = ["perfmon", "dac_read_search"]
    counted = as_user(held, "stat", "-x,", "-e", "syscalls:sys_enter_exit_gr*", "true").stderr
    assert counted.startswith("1,")
    checks = json.loads(as_user(held, "doctor", "--json").stdout)["checks"]
    assert [each["state"] for each in checks if each["name"] == "tracepoints"] == ["ok"]


@needs_root
@needs("setpriv", "prlimit")
@pytest.mark.parametrize("held", [["perfmon"], ["perfmon", "ipc_lock"]])
def test_locked_memory_without_root(as_user, held):
    is_limited = "ipc_lock" not in held
    assert ("locked memory" in as_user(held, "record", "-m", "16M", "true").stderr) == is_limited
    assert ("locked memory has no limit" not in as_user(held, "doctor").stdout) == is_limited


def test_debians_level_3(guest):
    """Its kernel wants CAP_SYS_ADMIN there. Each piece of advice is followed."""

    def attempt(level, launcher, command, status):
        script = f"""
            before=$(sysctl -n kernel.perf_event_paranoid)
            sysctl -qw kernel.perf_event_paranoid={level}
            cp "$(command -v stint)" /tmp/stint-for-all
            (cd /; HOME=/nonexistent {launcher} /tmp/stint-for-all {command} 2>&1) && status=0 ||
                status=$?
            sysctl -qw kernel.perf_event_paranoid=$before
            exit $status"""
        return guest.run(script, status=status).stdout

    user, count = with_capabilities("perfmon"), "stat -a -e cs true"
    advice = "sudo sysctl kernel.perf_event_paranoid=2"
    refusal = attempt(3, user, count, 1)
    assert "CAP_PERFMON is not enough" in refusal and advice in refusal
    checks = json.loads(attempt(3, user, "doctor --json", 0))["checks"]
    fixes = {each["name"]: each["fix"] for each in checks}
    assert fixes["sampling"] == fixes["kernel sampling"] == fixes["system-wide"] == advice
    attempt(2, user, count, 0)
    assert "with CAP_SYS_ADMIN" in attempt(3, "setpriv --bounding-set=-sys_admin", count, 1)
    attempt(3, with_capabilities("sys_admin"), count, 0)
    assert "perf_event_paranoid=0" in attempt(3, with_capabilities(), count, 1)
    attempt(0, with_capabilities(), count, 0)
