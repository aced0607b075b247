"""The files that stint writes: their modes, their quoting, and places that cannot be renamed to."""

import contextlib
import csv
import os
import pathlib
import shlex

import pytest

from recording import Background, recorder, stats
from support import NOBODY, STINT, needs_root, ordinary_user, run, stint, wait_until
from synth import Synth, address

WRITERS = [
    "record -N -o out true",
    "export svg -f -i made.data -o out",
    "trace --capture=ptrace -o out true",
    "stat -o out true",
    "stat -I 100 -o out true",
    "stat --append -o out true",
    "archive -f -o out made.data",
]
OLD = b"older contents\n" * 100_000


def make_recording(path="made.data", name="app", function="main"):
    synth = Synth()
    synth.write(synth.process(1, name, [function]), synth.sample(5, 1, address(0)), path=path)


def check_written(path, words):
    data = path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600
    if "--append" in words:
        assert data.startswith(OLD) and data != OLD
    else:
        assert data and b"older contents" not in data
    if words.startswith("record"):
        assert data[8] == 104, "the header of a file, not that of a pipe"
        stats(path)


def old_file(path, mode=0o666):
    path.write_bytes(OLD)
    path.chmod(mode)
    return path


@pytest.mark.parametrize("words", WRITERS)
def test_files_are_private(words, tmp_path):
    make_recording()
    stint(*words.split(), umask=0)
    assert os.stat("out").st_mode & 0o777 == 0o600
    old_file(tmp_path / "out")
    stint(*words.split(), umask=0)
    check_written(tmp_path / "out", words)


def with_mount(source, target, words, **options):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("needs mount namespaces")
    script = f"mount --bind {source} {target} && exec {shlex.quote(str(STINT))} {words}"
    return run("unshare", "-m", "sh", "-c", script, **options)


@needs_root
@pytest.mark.parametrize("words", WRITERS)
def test_a_mounted_file_is_written(words, tmp_path):
    make_recording()
    (tmp_path / "out").touch()
    with_mount(old_file(tmp_path / "host"), "out", words)
    check_written(tmp_path / "host", words)


@needs_root
def test_a_mounted_file_outlasts_a_run_that_cannot_start(tmp_path):
    (tmp_path / "out").touch()
    host = old_file(tmp_path / "host")
    with_mount(host, "out", "record -o out ./absent", status=127)
    with_mount(host, "out", "export svg -i absent -o out", status=1)
    refusal = with_mount(host, "out", "record --switch-output -o out true", status=1).stderr
    assert "mount point" in refusal and host.read_bytes() == OLD


@needs_root
def test_an_export_does_not_overwrite_its_mounted_input(tmp_path):
    make_recording()
    (tmp_path / "out").touch()
    refusal = with_mount("made.data", "out", "export svg -i made.data -o out", status=2).stderr
    assert "its own input" in refusal


@needs_root
def test_a_mounted_folder_is_filled():
    make_recording()
    os.mkdir("host")
    os.mkdir("out")
    with_mount("host", "out", "export ctf -i made.data -o out")
    stint("export", "ctf", "-i", "made.data", "-o", "plain")
    assert sorted(os.listdir("host")) == sorted(os.listdir("plain"))


@pytest.mark.parametrize("words", WRITERS)
def test_a_file_in_a_closed_folder_is_written(words):
    with ordinary_user() as (call, folder):
        make_recording(folder / "made.data")
        out = old_file(folder / "out", 0o644)
        os.chown(out, folder.stat().st_uid, -1)
        folder.chmod(0o555)
        call(*words.split())
        check_written(out, words)


@needs_root
@pytest.mark.parametrize("words", WRITERS)
def test_a_planted_link_in_a_closed_folder_is_refused(words):
    with ordinary_user() as (call, folder):
        make_recording(folder / "made.data")
        victim = old_file(folder / "victim")
        (folder / "out").symlink_to("victim")
        os.lchown(folder / "out", NOBODY - 1, -1)
        folder.chmod(0o555)
        assert "another user" in call(*words.split(), status=1).stderr
        assert victim.read_bytes() == OLD


def test_a_second_recorder_is_refused_before_its_command_runs():
    with recorder("cat") as first:
        assert "another stint" in stint("record", "touch", "ran", status=1).stderr
        stint("record", "-N", "-o", "other.data", "true")
        first.finish()
    assert sorted(os.listdir()) == ["other.data", "perf.data"]
    stint("record", "-N", "true")


def test_of_recorders_that_start_together_one_records():
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Background(STINT, "record", "-N", "cat")) for _ in range(3)]
        wait_until(lambda: [each.poll() for each in runs].count(1) >= 2)
        (winner,) = [each for each in runs if each.returncode is None]
        assert "perf.data" in winner.finish()
    assert os.listdir() == ["perf.data"] and stats()


@pytest.mark.parametrize("separator", [",", ";"])
def test_report_quotes_names(separator):
    make_recording("perf.data", "=1+2", 'f<a,b;c|d>("x")')
    text = stint("report", "--stdio", "-q", "-s", "comm,sym", "-t", separator).stdout
    row = next(csv.reader(text.splitlines(), delimiter=separator))
    assert row == ["100.00%", "\\x3d1+2", '[.] f<a,b;c|d>("x")']


def test_stat_quotes_names():
    pathlib.Path("@a,b").symlink_to("/bin/cat")
    with Background("./@a,b") as cat:
        words = ("-x,", "-e", "task-clock", "--per-thread", "-p", cat.pid, "true")
        row = next(csv.reader(stint("stat", *words).stderr.splitlines()))
    assert (row[0], row[2]) == (f"\\x40a,b-{cat.pid}", "msec")
