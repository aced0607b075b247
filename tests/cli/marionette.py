"""Lets Selenium drive Firefox without geckodriver, which Debian lacks. Firefox's own protocol,
Marionette, has WebDriver's commands under other names."""

import contextlib
import itertools
import json
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.remote.command import Command

from support import wait_until

COMMANDS = {
    Command.NEW_SESSION: "NewSession",
    Command.GET: "Navigate",
    Command.GET_TITLE: "GetTitle",
    Command.FIND_ELEMENT: "FindElement",
    Command.CLICK_ELEMENT: "ElementClick",
    Command.GET_ELEMENT_RECT: "GetElementRect",
    Command.SET_WINDOW_RECT: "SetWindowRect",
    Command.SCREENSHOT: "TakeScreenshot",
    Command.W3C_ACTIONS: "PerformActions",
    Command.W3C_EXECUTE_SCRIPT: "ExecuteScript",
    Command.W3C_EXECUTE_SCRIPT_ASYNC: "ExecuteAsyncScript",
}
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "extensions.enabledScopes": 0,
    "browser.newtabpage.enabled": False,
    "toolkit.cosmeticAnimations.enabled": False,
}


class Marionette:
    def __init__(self, stream):
        self.stream = stream
        self.ids = itertools.count()
        self.receive()

    def receive(self):
        size = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(size)))

    def execute(self, command, parameters):
        if command == Command.NEW_SESSION:
            parameters = {}
        message = json.dumps([0, next(self.ids), f"WebDriver:{COMMANDS[command]}", parameters])
        self.stream.write(f"{len(message)}:{message}".encode())
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise WebDriverException(f"{error['error']}: {error['message']}")
        return result if isinstance(result, dict) and "value" in result else {"value": result}


@contextlib.contextmanager
def firefox_driver():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        profile = pathlib.Path(home)
        lines = (f'user_pref("{key}", {json.dumps(value)});' for key, value in PREFERENCES.items())
        (profile / "user.js").write_text("\n".join(lines))
        words = [shutil.which("firefox-esr"), "--headless", "--marionette", "--profile", home]
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        with subprocess.Popen(words, env={**os.environ, "HOME": home}, **quiet) as process:
            try:
                port = profile / "MarionetteActivePort"
                wait_until(lambda: port.exists() and port.read_text())
                with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
                    executor = Marionette(connection.makefile("rwb"))
                    yield webdriver.Remote(executor, options=webdriver.FirefoxOptions())
            finally:
                process.terminate()
