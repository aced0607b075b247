"""Drives a program in a private tmux, and reads its screen."""

import os
import re
import shlex
import subprocess
import tempfile
import time

import pytest

from support import STINT, stint

PATIENCE = 60


class Terminal:
    """A shell with job control. `start` types a command, after which the shell prints its status,
    and whether the terminal's modes are what they were."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(prefix="tmux")
        self.running = False
        self.asked = 0

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-L", "stint", *map(str, words)]
        env = {**os.environ, "TMUX_TMPDIR": self.folder.name, "LC_ALL": "C.UTF-8", "PS1": "$ "}
        for name in ("TMUX", "NO_COLOR"):
            env.pop(name, None)
        return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout.decode()

    def start(self, *words, size=(120, 40), before="", until=r"\? help"):
        """Runs stint with these words. `before` is shell text, such as an assignment."""
        self.close()
        with open("start.sh", "w") as script:
            inner = shlex.quote('echo $$ >pid; exec "$@"')
            script.write(f"{before} sh -c {inner} sh {shlex.join(map(str, (STINT, *words)))}\n")
        self.tmux("new", "-d", "-x", size[0], "-y", size[1], "-c", os.getcwd(), "sh -i")
        self.running = True
        self.keys("stty -g >modes; . ./start.sh", "Enter")
        return self.wait(until)

    def pid(self):
        with open("pid") as file:
            return int(file.read())

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait(self, wanted):
        """The screen, once it holds a pattern or satisfies a function, and has stopped changing."""
        holds = wanted if callable(wanted) else lambda text: re.search(wanted, text, re.MULTILINE)
        deadline, previous = time.monotonic() + PATIENCE, None
        while True:
            text = self.screen()
            if holds(text) and text == previous:
                return text
            assert time.monotonic() < deadline, f"waited for {wanted}:\n{text}"
            previous = text
            time.sleep(0.02)

    def press(self, keys, wanted):
        """`keys` are tmux's names for them, with blanks between."""
        self.keys(*keys.split())
        return self.wait(wanted)

    def status(self):
        """Waits for the shell, checks that it has the terminal as it was, and gives $?."""
        self.wait(lambda text: self.tmux("display", "-p", "#{pane_current_command}") == "sh\n")
        self.asked += 1
        self.keys(f"s=$?; stty -g | cmp -s - modes; echo answer{self.asked} $s $?", "Enter")
        answer = rf"answer{self.asked} (\d+) (\d)"
        found = re.search(answer, self.wait(answer))
        flags = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        assert (found[2], self.tmux("display", "-p", flags)) == ("0", "0 1 0\n")
        return int(found[1])

    def close(self):
        if self.running:
            self.tmux("kill-server")
            self.folder.cleanup()
            self.folder = tempfile.TemporaryDirectory(prefix="tmux")
        self.running = False


@pytest.fixture
def terminal():
    if "without ncursesw" in stint("report", "--tui", status=None).stderr:
        pytest.skip("built without ncursesw")
    made = Terminal()
    yield made
    made.close()


def rows(screen):
    """The words of each row of the table, without the tree's lines and marks."""
    lines = screen.splitlines()[3:-2]
    return [re.sub(r"[▸▾↳│├└─]|\[[.k]\]", " ", line).split() for line in lines if line.strip()]


def row(screen, name):
    """The first row that has this word."""
    return next(words for words in rows(screen) if name in words)
