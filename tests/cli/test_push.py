"""push: its requests, spool and account of every sample, against a stand-in for Pyroscope."""

import base64
import collections
import contextlib
import os
import pathlib
import random
import re
import signal
import ssl
import subprocess
import threading
import time

import pytest

from stores import Pyroscope, free_port, hang_up
from support import STINT, needs, ordinary_user, run, stint, wait_until

PROFILE = "main;parse 3\nmain;emit;write 4\n"
SECRET = "hunter2 and more"


@pytest.fixture(autouse=True)
def profile(monkeypatch):
    for name in ("XDG_STATE_HOME", "STINT_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "*")
    pathlib.Path("stacks").write_text(PROFILE)


def push(url, *words, **options):
    return stint("push", "--to", url, "--service", "shop", *(words or ("-i", "stacks")), **options)


def flush(url, **options):
    return stint("push", "--to", url, "--flush", **options)


def waiting():
    return sorted(pathlib.Path(".local/state/stint/spool").glob("*/*.parcel"))


def counted(fate, text):
    """The last count of samples that push gave for this fate."""
    return int(([0] + re.findall(rf"(\d+) samples? in \d+ profiles? {fate}", text))[-1])


def absent():
    port = free_port()
    return port, f"pyroscope+http://127.0.0.1:{port}"


@contextlib.contextmanager
def pushing(url, workload, *words):
    """Gives a push that is attached to a busy program."""
    with subprocess.Popen([workload("budgets"), "200000", "0"]) as program:
        words = [STINT, "push", "--to", url, "--service", "shop", "-p", program.pid, *words]
        with subprocess.Popen(list(map(str, words)), stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()
                program.kill()


def test_unsampled_time_keeps_its_command_after_that_has_ended():
    script = "for round in 1 2; do for i in $(seq 100); do /bin/true; done; sleep 0.7; done"
    with Pyroscope() as store:
        push(store.url, "-F", "199", "--every", "100ms", "sh", "-c", script)
    commands = {each.labels["comm"] for each in store.samples if "[unsampled]" in each.stack}
    assert "true" in commands and commands <= {"true", "sh", "seq", "sleep"}


def test_a_command_is_sampled_at_19_hz_named_and_labelled(workload):
    with Pyroscope() as store:
        said = push(store.url, "--label", "zone=a", "--every", "200ms", workload("budgets"), 700, 0)
    assert counted("stored", said.stderr) == store.total()
    assert len(store.times) > 1 and waiting() == []
    steady = [sample for sample in store.samples if "steady" in sample.stack]
    period = 10**9 // 19
    assert 0.4e9 < sum(sample.count for sample in steady) * period < 1e9
    # A timer's sample covers several periods if it comes late.
    assert min(sample.weight / sample.count for sample in steady) == period
    for sample in steady:
        assert (sample.service, sample.type) == ("shop", "cpu")
        assert sample.weight % period == 0 and "main" in sample.stack
        assert sample.labels.pop("cgroup").startswith("/")
        sample.labels.pop("container", None)
        assert sample.labels == {"host": os.uname().nodename, "comm": "budgets", "zone": "a"}


def test_an_ordinary_user_pushes_a_command(workload):
    with Pyroscope() as store, ordinary_user(workload("budgets")) as (call, _):
        call("push", "--to", store.url, "--service", "a", "-F", 199, "./budgets", 150, 0)
    assert any(sample.stack[-2:] == ("main", "steady") for sample in store.samples)


def test_the_command_keeps_its_status_and_never_sees_the_credentials():
    with Pyroscope() as store:
        secret = {"STINT_CREDENTIALS": f"me:{SECRET}"}
        result = push(store.url, "sh", "-c", "env; exit 7", env=secret, status=7)
    assert "PATH=" in result.stdout and SECRET not in result.stdout


def test_a_large_profile_is_split_to_fit_the_limits():
    lines = {f"main;f{i % 300};g{i}": 1 + i % 5 for i in range(17000)}
    lines.update({f"main;{'x' * 1500}{i}": 2 for i in range(3000)})
    deep = [f"level{i}" for i in range(1200)]
    text = "".join(f"{stack} {count}\n" for stack, count in lines.items())
    pathlib.Path("stacks").write_text(f"{text}{';'.join(deep)} 9\n")
    with Pyroscope() as store:
        push(store.url)
    lines[";".join(["[truncated]", *deep[-999:]])] = 9
    assert {";".join(sample.stack): sample.count for sample in store.samples} == lines
    assert len(store.samples) == len(lines) and len(set(store.times)) == len(store.times) > 1


@pytest.mark.parametrize("value", ["a,b=c}", "{x} &from=1#", "größe 1", "plain-1.2"])
def test_a_label_stays_one_label(value):
    with Pyroscope() as store:
        push(store.url, "--label", f"note={value}", "--label", f"host={value}", "-i", "stacks")
    assert [sample.labels for sample in store.samples] == [{"note": value, "host": value}] * 2


def test_a_tenant_and_a_prefix():
    with Pyroscope() as store:
        push(f"{store.url}/under/?tenant=team-1")
    assert store.requests[0].headers["X-Scope-OrgID"] == "team-1"
    assert store.requests[0].path.startswith("/under/ingest?")


def test_an_old_recording_is_refused_with_a_remedy_that_works():
    os.utime("stacks", (0, time.time() - 7200))
    with Pyroscope() as store:
        said = push(store.url, status=1).stderr
        assert counted("refused by the store", said) == 7 and "--at now" in said
        assert waiting() == []
        push(store.url, "--at", "now", "-i", "stacks")
    assert store.total() == 7


def test_sampling_goes_on_while_the_store_is_down_and_sigterm_sends_the_rest(workload):
    port, url = absent()
    with pushing(url, workload, "-F", 99, "--every", "100ms") as process:
        wait_until(lambda: len(waiting()) >= 3)
        with Pyroscope(503, port=port) as store:
            wait_until(lambda: len(store.times) >= 4)
            process.terminate()
            said = process.communicate()[1]
    assert process.returncode == 0, said
    assert said.count("profiles wait in") == 1 and waiting() == []
    assert counted("stored", said) == store.total()
    assert len(set(store.times)) == len(store.times)


def test_sigterm_sends_the_unfinished_profile(workload):
    with Pyroscope() as store, pushing(store.url, workload, "-F", 999, "--every", "1h") as process:
        program = pathlib.Path(f"/proc/{process.args[7]}/schedstat")
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) >= 3)
        before = int(program.read_text().split()[0])
        wait_until(lambda: int(program.read_text().split()[0]) > before + 1e8)
        process.terminate()
        assert process.wait() == 0
    assert len(store.times) == 1 and store.total() > 20


def test_a_silent_store_holds_nothing_up_and_a_kill_doubles_nothing(workload):
    release = threading.Event()
    with Pyroscope(lambda _: release.wait()) as store:
        try:
            with pushing(store.url, workload, "-F", 99, "--every", "100ms") as process:
                wait_until(lambda: store.times and len(waiting()) >= 4)
                process.send_signal(signal.SIGKILL)
        finally:
            release.set()
        first, spooled = store.total(), sum(int(path.name.split("_")[2]) for path in waiting())
        said = flush(store.url, status=1).stderr
    assert counted("sent but not confirmed", said) == first
    assert store.total() == spooled and waiting() == []


def test_a_lost_answer_is_not_answered_with_a_second_copy():
    with Pyroscope(hang_up) as store:
        assert counted("sent but not confirmed", push(store.url, status=1).stderr) == 7
        flush(store.url)
    assert store.total() == 7


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_busy_store_is_tried_again(status):
    with Pyroscope(status) as store:
        push(store.url)
    assert store.total() == 7 and len(store.requests) == 2


def test_the_spool_is_bounded_private_and_outlives_push():
    port, url = absent()
    dropped = 0
    for age in range(6, 0, -1):
        said = push(url, "--spool-size", "16K", "--at", f"{age}m", "-i", "stacks", status=1).stderr
        dropped += counted("dropped from the full spool", said)
    assert (dropped, counted("still in the spool", said), len(waiting())) == (14, 28, 4)
    assert [path.stat().st_mode & 0o77 for path in (waiting()[0], waiting()[0].parent)] == [0, 0]
    with Pyroscope() as other:
        flush(other.url)
    with Pyroscope(port=port) as store:
        words = [STINT, "push", "--to", url, "--flush", "-q"]
        for process in [subprocess.Popen(words) for _ in range(3)]:
            assert process.wait() == 0
    assert (other.total(), store.total()) == (0, 28)
    assert time.time() - min(store.times) / 1e9 < 290


def test_a_damaged_parcel_is_counted_and_never_sent():
    port, url = absent()
    chance = random.Random(1)
    for age in range(1, 9):
        push(url, "--at", f"{age}m", "-i", "stacks", status=1)
    for index, path in enumerate(waiting()[1:]):
        data = bytearray(path.read_bytes())
        at = chance.randrange(16, len(data))
        data[at] ^= 1
        path.write_bytes(data[: at * (index > 0)] if index % 2 == 0 else data)
    with Pyroscope(port=port) as store:
        assert counted("dropped as damaged", flush(url, status=1).stderr) == 49
    assert store.total() == 7 and len(store.requests) == 1 and waiting() == []


def test_a_capture_that_leaves_profiles_behind_has_status_3(workload):
    said = push(absent()[1], "-F", 499, workload("budgets"), 50, 0, status=3).stderr
    assert counted("still in the spool", said) > 0 and "--flush" in said


def test_a_spool_that_others_can_change_is_refused():
    url = absent()[1]
    push(url, status=1)
    waiting()[0].parent.chmod(0o777)
    assert "--spool" in flush(url, status=1).stderr


BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()


@pytest.mark.parametrize(
    "saved, sent",
    [
        (f"me:{SECRET}", BASIC),
        (f"\ufeffme:{SECRET}\r\n\r\n", BASIC),
        ("Bearer abc.def\n", "Bearer abc.def"),
    ],
)
def test_credentials_from_a_file(saved, sent):
    pathlib.Path("secret").write_bytes(saved.encode())
    with Pyroscope() as store:
        push(store.url, "--credentials", "secret", "-i", "stacks")
    assert store.requests[0].headers["Authorization"] == sent


def test_no_message_and_no_parcel_holds_a_secret():
    def echo(request):
        request.answer(401, f"{request.headers['Authorization']}, {SECRET}\x1b[2J".encode())

    with Pyroscope(usual=echo) as store:
        said = push(store.url, env={"STINT_CREDENTIALS": f"me:{SECRET}"}, status=1).stderr
        assert "401" in said and "--credentials" in said and len(waiting()) == 1
        for url in (store.url.replace("//", "//me:hunter2@"), f"{store.url}?password=hunter2"):
            said += push(url, status=2).stderr + stint("report", "-i", url, status=2).stderr
        said += push(store.url, "--credentials", "me:hunter2", "-i", "stacks", status=1).stderr
        said += push(store.url, env={"STINT_CREDENTIALS": "hunter2"}, status=2).stderr
    said += waiting()[0].read_text(errors="replace").replace("\x1b", "")
    assert [text for text in ("hunter2", BASIC, "\x1b") if text in said] == []


def test_a_redirect_is_not_followed():
    with Pyroscope() as other:
        place = other.url.removeprefix("pyroscope+") + "/ingest"
        with Pyroscope(usual=lambda request: request.answer(307, Location=place)) as store:
            assert "redirects are not followed" in push(store.url, status=1).stderr
    assert other.requests == []


@needs("openssl")
def test_tls_is_verified():
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    run("openssl", *words.split(), "-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    with Pyroscope(tls=tls) as store:
        assert "--ca-file" in push(store.url, status=1).stderr
        misnamed = store.url.replace("127.0.0.1", "localhost")
        assert "certificate" in push(misnamed, "--ca-file", "cert", "-i", "stacks", status=1).stderr
        assert store.requests == []
        stint("push", "--to", store.url, "--flush", "--ca-file", "cert")
    assert store.total() == 7


@pytest.mark.parametrize(
    "words, said",
    [
        ("--service a -i stacks", "no default store"),
        ("--to URL -i stacks", "--service"),
        ("--to URL --service a", "one source"),
        ("--to URL --service a -i stacks true", "one source"),
        ("--to URL --service a -F 5 -i stacks", "how to sample"),
        ("--to URL --service a{b} -i stacks", "cannot take the service"),
        ("--to URL --service a --label zone -i stacks", "KEY=VALUE"),
        ("--to URL --service a --label a=1 --label a=2 -i stacks", "two values"),
        ("--to URL --service a --every 0 true", "from 100ms"),
        ("--to URL --service a --renew 1h true", "no command"),
        ("--to URL --service a --at 2026-02-30 -i stacks", "not a time"),
        ("--to URL?tenant=a%0d%0aX:1 --service a -i stacks", "tenant"),
        ("--to URL0000 --service a -i stacks", "port"),
        ("--to http://127.0.0.1:1 --service a -i stacks", "what kind of store"),
        ("--to pyroscope+file:///x --service a -i stacks", "what kind of store"),
        ("--to other+http://127.0.0.1:1 --service a -i stacks", "clickhouse or pyroscope"),
    ],
)
def test_a_mistake_is_named(words, said):
    assert said in stint("push", *words.replace("URL", absent()[1]).split(), status=2).stderr
    assert waiting() == []


def test_libcurl_loads_on_first_use():
    assert "curl" not in run("readelf", "--dynamic", STINT).stdout


def test_the_units_capabilities_profile_every_user_and_container(guest, workload, tmp_path):
    """With profiles of an hour, only a renewal closes one. The guest has no network, so its spool
    is sent from here."""
    unit = (STINT.parent / "systemd" / "stint-push.service").read_text()
    names = re.search(r"^AmbientCapabilities=(.*)", unit, re.M)[1].lower().split()
    held = ",".join(name.replace("cap_", "+") for name in names)
    (port, url), container = absent(), "0123456789abcdef" * 4
    cgroup = f"/pushed.slice/docker-{container}.scope"
    guest.run(
        f"""
        mkdir -p /tmp/push/private /tmp/push/state /sys/fs/cgroup{cgroup}; cd /tmp/push
        cp "$(command -v stint)" .; cp {workload("budgets", "-O0")} private
        chmod 700 private; chown 2 private; chown 1 state
        before=$(sysctl -n kernel.perf_event_paranoid); sysctl -qw kernel.perf_event_paranoid=2
        (echo $BASHPID >/sys/fs/cgroup{cgroup}/cgroup.procs
         exec setpriv --reuid=2 --regid=2 --clear-groups private/budgets 200000 0) & busy=$!
        setpriv --reuid=1 --regid=1 --clear-groups --inh-caps={held} --ambient-caps={held} \\
            ./stint push --to {url} --service shop --spool state -a \\
                --call-graph fp --every 1h --renew 2s & push=$!
        until [ -n "$(find state -name '*.parcel')" ]; do sleep 1; done
        kill $push; wait $push || [ $? = 3 ]; kill $busy; wait
        sysctl -qw kernel.perf_event_paranoid=$before
        rmdir /sys/fs/cgroup{cgroup} /sys/fs/cgroup/pushed.slice
        cp -r state {tmp_path}/spool; rm -r /tmp/push"""
    )
    with Pyroscope(port=port) as store:
        stint("push", "--to", url, "--flush", "--spool", "spool")
    commands = collections.defaultdict(list)
    for sample in store.samples:
        commands[sample.labels["comm"]].append(sample)
    assert "swapper" not in commands
    assert any(sample.stack[-2:] == ("main", "steady") for sample in commands["budgets"])
    places = {(each.labels["cgroup"], each.labels["container"]) for each in commands["budgets"]}
    assert places == {(cgroup, container)}
    assert not any("[kernel.kallsyms]" in sample.stack for sample in store.samples)
