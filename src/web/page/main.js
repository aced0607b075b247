// The frame around the views: title, tabs, event, theme and the keys that work everywhere.

import { App } from "./app.js";
import { hideTooltip } from "./canvas.js";
import { button, byId, dispatchKey, emptyNote, fill, make, menu } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { printable } from "./format.js";
import { functionsView } from "./functions_view.js";
import { overview } from "./overview.js";
import { loadRecording } from "./recording.js";
import { NO_FILTERS } from "./selection.js";
import { spansView } from "./spans_view.js";
import { startStrip } from "./strip.js";
import { timelineView } from "./timeline_view.js";
import { treeView } from "./tree_view.js";
import { setDirection } from "./widgets.js";

/** @import { View } from "./app.js" */

/** @type {{key: string, title: string, create: (app: App) => View}[]} */
const VIEWS = [
  { key: "overview", title: "Overview", create: overview },
  { key: "flame", title: "Flame graph", create: (app) => new FlameView(app) },
  { key: "tree", title: "Call tree", create: treeView },
  { key: "functions", title: "Functions", create: functionsView },
  { key: "spans", title: "Spans", create: spansView },
  { key: "timeline", title: "Timeline", create: timelineView },
];

/**
 * The workload's command, or else the file's name.
 * @param {import("./recording.js").Recording} recording
 */
function titleOf({ title, header }) {
  const baseName = (/** @type {string} */ path) => path.slice(path.lastIndexOf("/") + 1);
  const start = header.command_line.indexOf("--") + 1;
  const [program, ...words] = start ? header.command_line.slice(start) : [];
  return printable(title ?? [baseName(program ?? header.file), ...words].join(" "));
}

/** @param {App} app */
function startTheme(app) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (app.state.theme ? app.state.theme === "dark" : prefersDark.matches);
  app.watch(() => (document.documentElement.dataset.theme = isDark() ? "dark" : "light"));
  prefersDark.addEventListener("change", () => app.refresh());
  byId("theme").addEventListener("click", () => app.update({ theme: isDark() ? "light" : "dark" }));
}

/** @param {App} app */
function startHeader(app) {
  const { sources } = app.recording;
  const title = titleOf(app.recording);
  document.title = `${title} – stint`;
  byId("title").textContent = title;
  const choices = sources.map(({ name, kind }, index) => [
    String(index),
    kind === "spans" ? `Spans: ${name}` : name,
  ]);
  const events = menu("Event", choices, (event) => app.update({ event: Number(event), zoom: [] }));
  events.disabled = sources.length < 2;
  fill(byId("event"), sources.length ? ["Event", events] : []);
  app.watch(() => (events.value = String(sources.indexOf(app.source))));
}

/** @param {App} app @param {string} key */
function createView(app, key) {
  const { create } = VIEWS.find((view) => view.key === key) ?? VIEWS[0];
  const canShow =
    app.source ||
    key === "overview" ||
    (key === "timeline" && app.recording.activities.has("running"));
  return canShow
    ? create(app)
    : { element: emptyNote("There are no samples", "The overview says why."), render() {} };
}

/** @param {App} app */
function startViews(app) {
  const { warnings } = app.recording;
  /** @type {Map<string, View>} */
  const views = new Map();
  const tabs = VIEWS.map(({ key, title }) => button(title, () => app.update({ view: key })));
  if (warnings.length)
    tabs[0].append(make("span", { class: "badge", title: "Warnings" }, String(warnings.length)));
  fill(byId("tabs"), tabs);
  app.watch(() => {
    const chosen = VIEWS.find(({ key }) => key === app.state.view) ?? VIEWS[0];
    const view = views.get(chosen.key) ?? createView(app, chosen.key);
    const isNew = !view.element.isConnected;
    views.set(chosen.key, view);
    tabs.forEach((tab, index) => tab.setAttribute("aria-current", String(VIEWS[index] === chosen)));
    hideTooltip();
    if (isNew) fill(byId("view"), [view.element]);
    view.render();
    if (document.activeElement === document.body) focusContent();
  });
}

function focusContent() {
  /** @type {HTMLElement | null} */ (document.querySelector("#view [tabindex='0']"))?.focus({
    preventScroll: true,
  });
}

/** After the pointer has used a control, the keys go on working in the view. */
function startFocus() {
  let byKeyboard = false;
  addEventListener("keydown", () => (byKeyboard = true), true);
  addEventListener("pointerdown", () => (byKeyboard = false), true);
  addEventListener("change", ({ target }) => {
    if (target instanceof HTMLSelectElement && !byKeyboard) focusContent();
  });
  addEventListener("click", () => {
    const control = document.activeElement;
    if (byKeyboard || !control?.matches("button, body")) return;
    const table = /** @type {HTMLElement | null} */ (control.closest(".table"));
    if (table) table.focus({ preventScroll: true });
    else focusContent();
  });
}

/** @param {App} app */
function startKeys(app) {
  const help = /** @type {HTMLDialogElement} */ (byId("keys"));
  const searchBox = () =>
    /** @type {HTMLInputElement | null} */ (document.querySelector("#view [type=search]"));
  const search = () => {
    if (!searchBox()) app.update({ view: "functions" });
    searchBox()?.focus();
    searchBox()?.select();
  };
  const dropSearch = () => {
    const box = /** @type {HTMLInputElement} */ (searchBox());
    if (box.value) box.dispatchEvent(((box.value = ""), new Event("input")));
    focusContent();
  };
  const choose = (/** @type {string} */ view) => () => (app.update({ view }), focusContent());
  const noSearches = { search: "", threadSearch: "", spanSearch: "" };
  byId("help").addEventListener("click", () => help.showModal());
  help.addEventListener("click", () => help.close());
  addEventListener("keydown", (event) => {
    if (help.open) return;
    if (event.target === searchBox())
      return dispatchKey(event, {
        Enter: focusContent,
        ArrowDown: focusContent,
        Escape: dropSearch,
      });
    dispatchKey(event, {
      ...Object.fromEntries(VIEWS.map(({ key }, index) => [index + 1, choose(key)])),
      Escape: event.target instanceof HTMLSelectElement && focusContent,
      "/": search,
      "?": () => help.showModal(),
      i: () => setDirection(app, !app.state.inverted),
      r: () => byId("strip-chart").focus(),
      t: () => byId("theme").click(),
      x: () => app.update({ ...NO_FILTERS, ...noSearches, zoom: [], moment: -1 }),
    });
  });
}

async function start() {
  const app = new App(await loadRecording());
  for (const part of [startTheme, startHeader, startStrip, startViews, startKeys]) part(app);
  startFocus();
}

start()
  .catch((error) => {
    const advice = `The file may be damaged, or the browser older than 2023. ${error}`;
    fill(byId("view"), [emptyNote("The recording could not be shown", advice)]);
    reportError(error);
  })
  .finally(() => document.body.setAttribute("aria-busy", "false"));
