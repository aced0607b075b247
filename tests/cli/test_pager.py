"""The pager, and the options before the command."""

import os
import pathlib
import signal
import subprocess

import pytest

from support import STINT, stint

MARKING = "sed s/^/paged:/"


@pytest.fixture(autouse=True)
def no_pager_settings(monkeypatch):
    for name in ("PERF_PAGER", "PAGER", "LESS"):
        monkeypatch.delenv(name, raising=False)


def on_terminal(*words, **options):
    """What reaches the terminal, and stderr. The terminal's buffer holds a short help."""
    ours, theirs = os.openpty()
    result = stint(*words, stdout=theirs, **options)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return shown.decode(), result.stderr


def first_word(*words, **env):
    return on_terminal(*words, "help", "version", env=env)[0].split()[0]


def test_only_a_terminal_is_paged():
    assert first_word(PAGER=MARKING) == "paged:Usage:"
    assert stint("-p", "help", env={"PAGER": MARKING}).stdout.startswith("Usage:")


def test_which_pager_wins():
    stint("config", "core.pager=sed 's/^/configured:/'")
    assert first_word(PAGER=MARKING) == "configured:Usage:"
    assert first_word(PERF_PAGER=MARKING) == "paged:Usage:"
    assert first_word(PERF_PAGER="") == "Usage:"


def test_flags_win_over_the_configuration():
    assert first_word("--no-pager", PAGER=MARKING) == "Usage:"
    stint("config", "pager.help=false")
    assert first_word(PAGER=MARKING) == "Usage:"
    assert first_word("--paginate", PAGER=MARKING) == "paged:Usage:"


def test_stint_waits_for_the_pager_and_sets_up_less():
    assert first_word(PAGER="cat >/dev/null; sleep 0.2; echo $LESS") == "FRSX"


def test_a_missing_pager_loses_nothing():
    shown, errors = on_terminal("help", "version", env={"PAGER": "no-such-pager -x"})
    assert shown.startswith("Usage:") and "cannot start the pager 'no-such-pager -x'" in errors


def test_an_interrupted_stint_outlasts_its_pager():
    pager = "cat >/dev/null; kill -TERM $PPID; sleep 0.2; touch ended"
    ours, theirs = os.openpty()
    result = subprocess.run([STINT, "help"], stdout=theirs, env={**os.environ, "PAGER": pager})
    os.close(ours)
    os.close(theirs)
    assert result.returncode == -signal.SIGTERM and pathlib.Path("ended").exists()


def test_the_buildid_folder_is_exported(tmp_path):
    show = "cat >/dev/null; echo $PERF_BUILDID_DIR"
    stint("config", "buildid.dir=~/cache")
    assert first_word(PAGER=show) == f"{tmp_path}/cache"
    assert first_word(PAGER=show, PERF_BUILDID_DIR="/a") == "/a"
    assert first_word("--buildid-dir", "/b", PAGER=show, PERF_BUILDID_DIR="/a") == "/b"


def test_wrong_usage_before_the_command():
    assert "Commands:" in stint(status=2).stdout
    assert "did you mean '--no-pager'" in stint("--nopager", "help", status=2).stderr
    assert "perf's --exec-path is not in stint" in stint("--exec-path", status=2).stderr
    assert "did you mean 'config'" in stint("cnofig", status=2).stderr
