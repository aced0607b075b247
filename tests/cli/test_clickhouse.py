"""Profiles go into a real ClickHouse, and the same figures come out."""

import collections
import os
import pathlib
import random
import shutil
import signal
import subprocess
import urllib.parse
import urllib.request
import uuid

import pytest

from stores import DIRECT, PASSWORD, ClickHouse, Server, hang_up
from support import ROOT, STINT, needs, stint, stint_json, wait_until

pytestmark = [needs("clickhouse-server"), pytest.mark.xdist_group("clickhouse")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ClickHouse(tmp_path_factory.mktemp("clickhouse")) as running:
        yield running


class Database:
    def __init__(self, server):
        self.server, self.name = server, f"test_{uuid.uuid4().hex}"
        self.url = f"{server.url}/{self.name}"
        server.sql(f"CREATE DATABASE {self.name}")

    def sql(self, statement):
        return self.server.sql(statement, self.name)

    def push(self, stacks, *words, service="shop", url=None, **options):
        pathlib.Path("stacks").write_text(stacks, errors="surrogateescape")
        words = ["--to", url or self.url, "--service", service, *words, "-i", "stacks"]
        return stint("push", *words, **options)

    def read(self, *words, query="", **options):
        return folded(self.url + query, *words, **options)


def folded(source, *words, **options):
    lines = stint("export", "folded", "-i", source, *words, **options).stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


@pytest.fixture
def db(server, monkeypatch):
    for name in ("XDG_STATE_HOME", "STINT_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "*")
    return Database(server)


def rows(report):
    return report["events"][0]["rows"]


def test_a_recording_comes_back_as_it_went_in_however_often_it_is_pushed(db, workload):
    stint("record", "-g", "-N", "--", workload("budgets"), 100, 150)
    for _ in range(2):
        stint("push", "--to", db.url, "--service", "shop", "--every", "100ms", "-i", "perf.data")
    assert int(db.sql("SELECT uniqExact(time, milliseconds) FROM stint_samples")) > 1
    assert db.read("--since", "10m") == folded("perf.data")
    assert db.read("--count") == folded("perf.data", "--count")
    words = ["--no-children", "-n", "-g", "none", "--stdio", "-q"]
    tables = [stint("report", "-i", source, *words).stdout for source in (db.url, "perf.data")]
    assert sorted(tables[0].splitlines()) == sorted(tables[1].splitlines())
    assert "<html" in stint("export", "html", "-o", "-", "-i", db.url).stdout


def test_a_command_is_pushed_with_its_labels(db, workload):
    stint("push", "--to", db.url, "--service", "a", "-F", 199, workload("budgets"), 200, 0)
    stacks = db.read("--label", f"host={os.uname().nodename}", "--label", "command=budgets")
    steady = sum(weight for stack, weight in stacks.items() if "main;steady" in stack)
    # A late sample also covers the time that a hypervisor took, which the program does not count.
    length = int(db.sql("SELECT max(milliseconds) FROM stint_samples")) * 1e6
    assert 0.1e9 < steady < 1.1 * length


def test_any_choice_adds_up_the_right_profiles(db):
    chance, profiles = random.Random(7), []
    for index in range(12):
        facts = {key: chance.choice("ab") for key in ("service", "host", "zone", "container")}
        facts["zone"] = chance.choice("abc")
        stacks = {f"main;f{chance.randrange(4)}": chance.randrange(1, 1000) for _ in range(3)}
        labels = [f"--label={key}={facts[key]}" for key in ("host", "zone", "container")]
        text = "".join(f"{stack} {count}\n" for stack, count in stacks.items())
        db.push(text, *labels, "--at", f"{index * 5}h", service=facts["service"])
        profiles.append((index * 5, facts, stacks))
    for _ in range(12):
        wanted = {key: chance.sample("ab", 1 + (key == "zone")) for key in profiles[0][1]}
        wanted = dict(chance.sample(sorted(wanted.items()), chance.randrange(3)))
        until, since = 5 * chance.randrange(4) + 2, 5 * chance.randrange(7, 12) + 2
        key, expected = chance.choice(sorted(profiles[0][1])), collections.Counter()
        for age, facts, stacks in profiles:
            if until < age < since and all(facts[each] in wanted[each] for each in wanted):
                expected.update({f"{facts[key]};{stack}": n for stack, n in stacks.items()})
        query = "&".join(f"{each}={value}" for each in wanted for value in wanted[each])
        words = ["--since", f"{since}h", "--until", f"{until}h", "--group-by", key]
        assert db.read(*words, query=f"?{query}", status=int(not expected)) == expected


def test_periods_that_meet_share_no_profile(db):
    db.push("a 1\n", "--at", "2026-03-01T23:59:59Z")
    db.push("b 1\n", "--at", "2026-03-02T01:00+01:00")
    for midnight in ("2026-03-02T00:00Z", "1772409600", "2026-03-01 19:00"):
        assert db.read("--until", midnight, env={"TZ": "EST5"}) == {"[none];a": 1}
        assert db.read("--since", midnight, env={"TZ": "EST5"}) == {"[none];b": 1}


@pytest.mark.parametrize("words", [[], ["-g", "none"], ["-g", "none", "--focus", "busy"]])
def test_hosts_are_told_apart_when_asked(db, words):
    for host, count in (("web-1", 3), ("web-2", 5), ("web", 7)):
        db.push(f"main;busy {count}\nmain 10\n", "--label", f"host={host}", "--label", "comm=web")
    found = rows(stint_json("report", "-i", db.url, "--sort", "host,comm", *words))
    rest = 0 if "--focus" in words else 10
    assert [(row["host"], row["comm"], row["samples"] - rest) for row in found] == [
        ("web", "web", 7),
        ("web-2", "web", 5),
        ("web-1", "web", 3),
    ]


def test_a_container_is_found_by_its_short_id(db):
    db.push("main 1\n", "--label", f"container={'0123456789abcdef' * 4}")
    db.push("main 2\n", "--label", f"container={'f' * 64}")
    assert db.read("--label", "container=0123456789ab") == {"[none];main": 1}


def test_diff_compares_two_labels_and_two_periods(db):
    db.push("main;parse 1000\nmain;emit 1000\n", "--label", "version=1", "--at", "90m")
    db.push("main;parse 3000\nmain;emit 1000\n", "--label", "version=2", "--at", "30m")
    db.push("main;emit 9000\n", "--label", "version=2", service="other")
    for old, new in (("version=1", "version=2"), ("since=2h&until=1h", "since=1h")):
        sides = f"{db.url}?{old}", f"{db.url}?{new}"
        lines = stint("diff", "-q", "--service", "shop", *sides).stdout
        assert " 3.0x " in lines.splitlines()[0] and "parse" in lines.splitlines()[0]
        assert "~1.00x " in next(line for line in lines.splitlines() if "emit" in line)


def test_bare_counts_stay_counts(db):
    line = "a 1 1.000000: {}cpu-clock: \n\t1 f (/a)\n"
    pathlib.Path("timed").write_text(line.format("1000 "))
    db.push(line.format(""))
    assert stint_json("diff", "stacks", db.url)["events"][0]["total"]["ratio"] == 1
    assert "unknown rate" in stint("diff", db.url, "timed", status=1).stderr
    db.push(line.format("1000 "))
    assert sorted(each["period"] for each in stint_json("report", "-i", db.url)["events"]) == [
        1, 1000]


@pytest.mark.parametrize("text", ["x' OR '1'='1", "\\'); DROP TABLE stint_samples; --", "\t\n%&é"])
def test_a_users_text_never_becomes_sql(db, text):
    db.push("other 1\n")
    labels = ["--label", f"note={text}", "--label", f"host={text}"]
    db.push("it's \\;\"q\"\t(é) 5\n", *labels, service=text)
    expected = {f"[none];{stack}": count for stack, count in folded("stacks").items()}
    assert db.read("--service", text) == expected
    assert db.read(*labels) == expected
    assert db.read(query=f"?note={urllib.parse.quote(text)}") == expected
    said = stint("report", "-i", db.url, "--service", text + "'", status=1).stderr
    assert "no profile matches" in said
    assert "the new side" in stint("diff", db.url, f"{db.url}?note=none", status=1).stderr
    stint("report", "-i", db.url, "--group-by", text, status=2)
    stint("report", "-i", db.url, "--label", f"{text}=1", status=2)
    stint("report", "-i", db.url, "--since", text, status=2)


def test_inlined_and_native_frames_keep_their_roles(db):
    def sample(*frames):
        return "app 1 1.000000: 5 cpu-clock:\n" + "".join(f"\t{1:16x} {each}\n" for each in frames)

    db.push(sample("copy (inlined)", "main (/bin/app)") + "\n"
            + sample("malloc (/lib/libc.so.6)", "price ([python])", "main (/bin/app)"))
    assert db.read() == {"app;main;copy": 5, "app;main;price;malloc": 5}
    assert db.read("--no-native") == {"app;main;copy": 5, "app;price": 5}
    report = stint_json("report", "--no-children", "-g", "none", "-i", db.url)
    assert {row["sym"] for row in rows(report)} == {"main", "malloc"}


def test_an_insert_whose_answer_is_lost_counts_once(db):
    def forward(request):
        address = f"http://127.0.0.1:{db.server.port}{request.path}"
        packing = {name: value for name, value in request.headers.items() if "Encoding" in name}
        DIRECT.open(urllib.request.Request(address, request.body, packing)).read()
        is_samples = "stint_samples" in request.path
        inserts.extend([request] * is_samples)
        return hang_up(request) if is_samples and len(inserts) < 3 else request.answer(200)

    inserts = []
    stint("push", "--to", db.url, "--flush")
    with Server("clickhouse") as proxy:
        proxy.respond = forward
        db.push("main 5\n", url=f"{proxy.url}/{db.name}")
    assert len(inserts) == 3 and db.read() == {"[none];main": 5}


def test_a_frozen_server_and_a_killed_push_lose_and_double_nothing(db, workload):
    words = [STINT, "push", "--to", db.url, "--service", "a", "-F", "99", "--every", "100ms", "-p"]
    spool = pathlib.Path(".local/state/stint/spool")
    stint("push", "--to", db.url, "--flush")
    with subprocess.Popen([workload("budgets"), "200000", "0"]) as program:
        with subprocess.Popen([*words, str(program.pid)]) as process:
            try:
                wait_until(lambda: db.sql("SELECT count() FROM stint_samples") != "0")
                db.server.process.send_signal(signal.SIGSTOP)
                wait_until(lambda: len(list(spool.glob("*/*.parcel"))) >= 4)
            finally:
                process.kill()
                program.kill()
                db.server.process.send_signal(signal.SIGCONT)
    spooled = sorted(spool.glob("*/*.parcel"))
    counts = [int(path.name.split("_")[2]) for path in spooled]
    saved = {path: path.read_bytes() for path in spooled}
    stint("push", "--to", db.url, "--flush")
    total = sum(db.read("--count").values())
    assert total >= sum(counts)
    for path, data in saved.items():
        path.write_bytes(data)
    assert f"{sum(counts)} samples" in stint("push", "--to", db.url, "--flush").stderr
    assert sum(db.read("--count").values()) == total


def test_credentials_and_a_user_who_can_only_read(db):
    def user(name, password=PASSWORD):
        return {"STINT_CREDENTIALS": f"{name}:{password}"}

    said = db.push("main 5\n", env=user("writer", "wr0ng"), status=1).stderr
    assert "--credentials" in said and "wr0ng" not in said
    said = stint("push", "--to", db.url, "--flush", env=user("reader"), status=1).stderr
    assert "readonly" in said
    stint("push", "--to", db.url, "--flush", env=user("writer"))
    pathlib.Path("secret").write_text(f"reader:{PASSWORD}\n")
    assert db.read("--credentials", "secret") == {"[none];main": 5}


def test_sums_beyond_one_record_are_exact_and_beyond_the_limit_refused(db):
    db.push("main 1\n")
    copy = "INSERT INTO stint_samples SELECT day, service, time, id + {}, milliseconds, host, comm,"
    copy += " cgroup, container, labels, event, unit, stack, 1, {} FROM stint_samples LIMIT 1"
    db.sql(copy.format(100, 2**60 + 2))
    assert db.read() == {"[none];main": 2**60 + 3}
    db.sql(copy.format(1000, 2**64 - 2**60))
    assert "shorter period" in stint("report", "-i", db.url, status=1).stderr


def test_what_is_missing_is_said(db):
    def refusal(*words, url=db.url, status=1):
        return stint("report", "-i", url, *words, status=status).stderr

    assert "stint push" in refusal()
    assert "create the database" in refusal(url=f"{db.url}_absent")
    db.push("main 5\n", "--at", "2026-03-01T10:00Z")
    assert "shop, from 2026-03-01 10:00:00Z" in refusal("--since", "2026-03-02")
    assert "has no times" in refusal("--time", "1,2")
    assert "has no threads" in refusal("--sort", "tid")
    assert "is not one" in refusal("--service", "shop", url="stacks", status=2)
    assert "only ClickHouse" in refusal(url="pyroscope+http://127.0.0.1:1", status=2)
    db.sql("ALTER TABLE stint_stacks DROP PARTITION '2026-03-01'")
    assert db.read(status=3) == {"[none];[missing stack]": 5}


def test_another_kind_of_server_is_not_believed(db):
    with Server("clickhouse") as other:
        other.respond = lambda request: request.answer(200, b"<html>Welcome</html>")
        assert "not one of ClickHouse's" in stint("report", "-i", other.url, status=1).stderr
        assert "not ClickHouse" in db.push("main 5\n", url=other.url, status=1).stderr


def test_what_an_earlier_version_left_in_the_spool_is_sent(db):
    stint("push", "--to", db.url, "--flush")
    (folder,) = pathlib.Path(".local/state/stint/spool").iterdir()
    shutil.copy(*(ROOT / "tests" / "fixtures").glob("*.parcel"), folder)
    stint("push", "--to", db.url, "--flush")
    assert db.read() == {"[none];main;parse": 3, "[none];main;emit;write": 4}
