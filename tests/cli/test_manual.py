"""Help, man pages and completions agree, and the completions work in their shells."""

import os
import pathlib
import re
import select
import subprocess

import pytest

from support import STINT, needs, run, stint

GENERATED = STINT.parent / "man"


def command_names():
    listing = stint("help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(r"  +| (?=[A-Z])", line.strip())[0] for line in listing.splitlines()]


def spellings(name):
    options = stint("help", *name.split()).stdout.split("\nExamples:")[0]
    labels = re.findall(r"^ {2,6}(-[^\s,]+(?:, -[^\s,]+)*)", options, re.MULTILINE)
    return [word.split("[=")[0] for label in labels for word in label.split(", ")]


def long_options(name):
    return {word.replace("[no-]", "") for word in spellings(name) if word.startswith("--")}


@needs("groff")
def test_each_command_has_a_clean_page_with_its_options():
    for name in command_names():
        page = GENERATED / "man1" / f"stint-{name.replace(' ', '-')}.1"
        result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", page)
        assert result.stderr == ""
        assert "EXAMPLES" in result.stdout
        assert [word for word in spellings(name) if word not in result.stdout] == []


def test_no_two_options_of_a_command_share_a_spelling():
    for name in command_names():
        assert sorted(spellings(name)) == sorted(set(spellings(name))), name


def bash(line):
    script = (
        'source "$1"; COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDBREAKS=" =:"; _stint;'
        'printf "%s\\n" "${COMPREPLY[@]}"'
    )
    result = run("bash", "-c", script, "bash", GENERATED / "stint", line)
    assert result.stderr == ""
    return result.stdout.split()


def fish(line):
    script = "source $argv[1]; complete -C $argv[2]"
    result = run("fish", "--no-config", "-c", script, GENERATED / "stint.fish", line)
    assert result.stderr == ""
    return [each.split("\t")[0] for each in result.stdout.splitlines()]


def zsh(line):
    """zsh completes only in its line editor. This types a tab, and gives the line's last word."""
    pathlib.Path(".zshrc").write_text(
        f"fpath=({GENERATED} $fpath); autoload -U compinit; compinit -u -D\n"
        'show() { print -r -- "<<${${=BUFFER}[-1]}>>"; exit }; zle -N show; bindkey "^X" show\n'
        "ready() { print READY }; zle -N zle-line-init ready\n"
    )
    ours, theirs = os.openpty()
    streams = dict(stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    with subprocess.Popen(["zsh", "-d", "-i"], **streams) as shell:
        shown = b""
        try:
            for typed, awaited in (("", b"READY"), (f"{line}\t\x18", b">>")):
                os.write(ours, typed.encode())
                while awaited not in shown:
                    assert select.select([ours], [], [], 60)[0], shown
                    shown += os.read(ours, 4096)
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    return re.findall("<<(.*)>>", shown.decode())


SHELLS = [pytest.param(shell, marks=needs(shell.__name__)) for shell in (bash, fish, zsh)]


@pytest.fixture(autouse=True)
def stint_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{STINT.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("ZDOTDIR", raising=False)


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "line, word",
    [
        ("stint vers", "version"),
        ("stint --no-pa", "--no-pager"),
        ("stint --buildid-dir fol", "folder"),
        ("stint --buildid-dir folder config --show-o", "--show-origin"),
        ("stint config call-graph.thr", "call-graph.threshold"),
        ("stint help conf", "config"),
        ("stint stat -e task-cl", "task-clock"),
        ("stint stat -ae cs,task-cl", "cs,task-clock"),
        ("stint report -i foli", "folio.data"),
        ("stint trace --summary-mode tot", "total"),
        ("stint stat -a ls foli", "folio.data"),
    ],
)
def test_completion(shell, line, word):
    pathlib.Path("folder").mkdir()
    pathlib.Path("folio.data").touch()
    assert [each.rstrip("/") for each in shell(line)] == [word]


def test_bash_offers_every_option():
    for name in command_names():
        assert long_options(name) - set(bash(f"stint {name} --")) == set()


def test_bash_completes_after_the_colon_of_a_tracepoint():
    tracer = pathlib.Path("tracer")
    tracer.write_text("#!/bin/sh\necho cs sched:sched_switch sched:sched_waking\n")
    tracer.chmod(0o755)
    assert bash("./tracer stat --event=cs,sched:sched_sw") == ["sched_switch"]
