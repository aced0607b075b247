"""Drives an exported page in headless Chromium or Firefox."""

import contextlib
import itertools
import os
import pathlib
import shutil
import tempfile
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from marionette import firefox_driver

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --in-process-gpu
    --disable-site-isolation-trials --disable-features=BackForwardCache,RenderDocument""".split()
PATIENCE = 60

# Only the rows in sight are in the document, so this scrolls through the table.
READ_TABLE = """
const table = document.querySelector(`[role=treegrid][aria-label="${arguments[0]}"]`);
const rows = new Map();
const start = table.scrollTop;
for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
  table.scrollTop = top;
  table.dispatchEvent(new Event("scroll"));
  for (const row of table.querySelectorAll(".body .row")) {
    const cells = { level: Number(row.ariaLevel), selected: row.ariaSelected === "true" };
    for (const cell of row.children) {
      const exact = cell.querySelector(":scope > [title]:not(.frame)")?.title;
      cells[cell.dataset.column] = exact ?? (cell.querySelector(".function") ?? cell).textContent;
    }
    rows.set(row.id, { ...cells, object: row.querySelector(".object")?.textContent });
  }
}
table.scrollTop = start;
table.dispatchEvent(new Event("scroll"));
return [...rows.values()];
"""
CHANGE = """
const [fragment, done] = arguments;
if (location.hash.slice(1) === fragment) return done();
addEventListener("hashchange", () => done(), { once: true });
location.hash = fragment;
"""
KEEP_ERRORS = 'window.errors = []; addEventListener("error", (e) => errors.push(e.message))'
BACK = 'addEventListener("hashchange", () => arguments[0](), { once: true }); history.back()'


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.loads = itertools.count()

    def open(self, path, **state):
        self.load(f"{pathlib.Path(path).resolve().as_uri()}#{urllib.parse.urlencode(state)}")

    def load(self, url):
        """A new query makes the browser load the file again, in the process that it has."""
        parts = urllib.parse.urlsplit(url)._replace(query=str(next(self.loads)))
        self.driver.get(parts.geturl())
        is_new = f"location.search === '?{parts.query}'"
        self.wait_for(f"return {is_new} && document.body?.ariaBusy === 'false'")

    def wait_for(self, script):
        WebDriverWait(self.driver, PATIENCE, 0.02).until(lambda _: self.run(script))

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def table(self, label):
        """The rows as dictionaries by column. A rounded figure is given as its exact tooltip."""
        return self.run(READ_TABLE, label)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def pointer_at(self, selector, fraction, y=10):
        """Actions that start `fraction` of the way across an element, `y` below its top."""
        box = self.find(selector).rect
        actions = ActionChains(self.driver, duration=0)
        x = box["x"] + fraction * box["width"]
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(box["y"] + y))
        return actions

    def hover(self, selector, fraction, y=10):
        """The text of the tooltip there."""
        self.pointer_at(selector, fraction, y).perform()
        return "".join(self.texts(".tooltip:not([hidden])"))

    def drag(self, selector, start, end):
        distance = int((end - start) * self.find(selector).rect["width"])
        actions = self.pointer_at(selector, start).click_and_hold()
        actions.move_by_offset(distance, 0).release().perform()

    def change(self, **state):
        """Goes to another fragment without loading the page again."""
        self.driver.execute_async_script(CHANGE, urllib.parse.urlencode(state))

    def back(self):
        self.driver.execute_async_script(BACK)

    def resize(self, width, height, scale=1):
        metrics = dict(width=width, height=height, deviceScaleFactor=scale, mobile=False)
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def url(self):
        """Firefox tells its driver of a new fragment only a moment later."""
        return self.run("return location.href")

    def state(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlparse(self.url()).fragment))

    def errors(self):
        """Exceptions and refused requests since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]


@contextlib.contextmanager
def chromium(width=1400, height=900, scale=1):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*FLAGS, *as_root, f"--user-data-dir={home}/profile"):
            options.add_argument(flag)
        service = Service(shutil.which("chromedriver"), env={**os.environ, "HOME": home})
        with webdriver.Chrome(service=service, options=options) as driver:
            browser = Browser(driver)
            browser.resize(width, height, scale)
            yield browser


class Firefox(Browser):
    """It has no log to ask, so the page keeps its own errors from when it has loaded."""

    def load(self, url):
        super().load(url)
        self.run(KEEP_ERRORS)

    def errors(self):
        return self.run("return window.errors?.splice(0) ?? []")


@contextlib.contextmanager
def firefox(width=1400, height=1000):
    with firefox_driver() as driver:
        driver.set_window_rect(width=width, height=height)
        yield Firefox(driver)
