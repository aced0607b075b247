// The pieces that several views show.

import { changeColumn, changeOfBranch } from "./comparison.js";
import { button, fill, make, meter } from "./dom.js";
import { formatCount, formatDuration, formatPercent, formatWeight } from "./format.js";
import { restarted } from "./state.js";
import { TreeTable } from "./tree_table.js";

/**
 * @import { App } from "./app.js"
 * @import { Branch } from "./call_tree.js"
 * @import { Child } from "./dom.js"
 * @import { Profile } from "./profile.js"
 * @import { Frame } from "./recording.js"
 * @import { Series } from "./series.js"
 * @import { Column } from "./tree_table.js"
 */

const LONGEST_OPEN_CHAIN = 200;

export const SELF_HINT = "In the function itself, and in what was inlined into it";

/** @param {Series} series */
export function nounOf(series) {
  return series.kind === "spans" ? "span" : "sample";
}

/** @param {Series} series */
export function countTitle(series) {
  return series.kind === "spans" ? "Spans" : "Samples";
}

/** @param {Frame} frame */
export function frameLabel({ name, object, kind, inlined, isIdle }) {
  return make(
    "span",
    { class: "frame", title: object ? `${name}\n${object}` : name },
    make("i", `swatch ${kind}`),
    make("span", "function", name),
    inlined && make("span", "tag", "inlined"),
    isIdle && make("span", "tag", "idle"),
    object !== name && make("span", "object", object),
  );
}

/**
 * Looks like a frame's label, for a thread, a span or an event.
 * @param {string} name
 * @param {string} detail
 * @param {{ title?: string, box?: Child }} extras its tooltip, and a check box before it
 */
export function plainLabel(name, detail = "", { title, box } = {}) {
  return make(
    "span",
    title ? { class: "frame", title } : "frame",
    box,
    make("span", "function", name),
    make("span", "object", detail),
  );
}

/**
 * Rounded, with the exact figure as its tooltip.
 * @param {number} nanoseconds
 */
export function durationText(nanoseconds) {
  return make("span", { title: `${formatCount(nanoseconds)} ns` }, formatDuration(nanoseconds));
}

/** @param {Series} series @param {number} weight */
export function weightText(series, weight) {
  if (series.weighsTime) return durationText(weight);
  return make("span", { title: formatCount(weight) }, formatWeight(series, weight));
}

/** @param {number} part @param {number} whole */
export function shareText(part, whole, kind = "") {
  return make(
    "span",
    part ? "share" : "share zero",
    meter(part / whole, kind),
    formatPercent(part, whole),
  );
}

/** @param {string[][]} entries classes and titles */
export function legend(entries) {
  return make(
    "div",
    "legend",
    ...entries.map(([kind, title]) => make("span", {}, make("i", `swatch ${kind}`), title)),
  );
}

/**
 * @param {App} app
 * @param {string} placeholder
 * @param {"search" | "threadSearch" | "spanSearch"} field
 * @param {string[]} tables that start over with each search
 */
export function searchBox(app, placeholder, field, tables) {
  const input = make("input", {
    type: "search",
    placeholder,
    "aria-label": placeholder,
    spellcheck: "false",
  });
  let typing = {};
  input.addEventListener("focus", () => (typing = {}));
  input.addEventListener("input", () =>
    app.update({ [field]: input.value, places: restarted(...tables) }, typing),
  );
  app.watch(() => input.value === app.state[field] || (input.value = app.state[field]));
  return make("label", "search", input, make("kbd", {}, "/"));
}

/**
 * Buttons of which one is pressed.
 * @param {App} app
 * @param {string} label
 * @param {string[]} titles
 * @param {() => number} pressed
 * @param {(index: number) => void} choose
 */
export function switchOf(app, label, titles, pressed, choose) {
  const choices = titles.map((title, i) => button(title, () => choose(i)));
  app.watch(() =>
    choices.forEach((choice, i) => choice.setAttribute("aria-pressed", String(pressed() === i))),
  );
  return make("div", { class: "switch", role: "group", "aria-label": label }, ...choices);
}

/** @param {App} app @param {boolean} inverted */
export function setDirection(app, inverted) {
  app.update({ inverted, zoom: [], places: restarted("tree", "flame") });
}

/** @param {App} app */
export function directionSwitch(app) {
  return switchOf(
    app,
    "Direction",
    ["Top-down", "Bottom-up"],
    () => Number(app.state.inverted),
    (index) => setDirection(app, index > 0),
  );
}

/** Why a profile is empty. @param {App} app @param {Series} series */
export function describeEmptiness({ selection }, series) {
  const what = series.kind === "spans" ? "no spans" : `no samples of ${series.name}`;
  return selection.isWhole ? `There are ${what}` : `The filters leave ${what}`;
}

/**
 * A titled part of a view.
 * @param {string | HTMLElement} title
 * @param {HTMLElement} content
 */
export function pane(title, content) {
  const detail = make("span", "detail");
  const element = make("section", "pane", make("h2", {}, title, detail), content);
  return {
    element,
    describe: (/** @type {import("./dom.js").Child} */ text) => fill(detail, [text]),
  };
}

/**
 * A table of a call tree, where Enter shows a function's callers and callees.
 * @param {App} app
 * @param {{label: string, place: string, source?: () => Series, classOf?: (b: Branch) => string}} o
 * @param {(branch: Branch, depth: number) => boolean} startsOpen
 * @returns {TreeTable<Branch>}
 */
export function branchTable(app, { label, place, source, classOf }, startsOpen) {
  return new TreeTable({
    label,
    place: app.place(place),
    sort: "-total",
    key: (branch) => branch.frame,
    hasChildren: (branch) => branch.hasChildren,
    children: (branch) => branch.children,
    onOpen: (branch) => app.showFunction(branch.frame, source?.()),
    startsOpen,
    classOf,
  });
}

/** Whether it is on its tree's heaviest chain. @param {Branch} branch */
export function isHeaviest(branch) {
  return branch.depth < LONGEST_OPEN_CHAIN && branch.parent?.children[0] === branch;
}

/** @param {App} app @param {Series} series @param {Profile} whole @returns {Column<Branch>[]} */
export function branchColumns({ recording: { frames } }, series, whole) {
  const change = changeColumn(series, { key: "change", title: "Change", expendable: 1 }, (b) =>
    changeOfBranch(series, /** @type {Branch} */ (b)),
  );
  return [
    {
      key: "total",
      title: "Total",
      width: 132,
      cell: (b) => shareText(b.weight, whole.weight),
      value: (b) => b.weight,
    },
    {
      key: "weight",
      title: series.weighsTime ? "Time" : series.weightField || "Events",
      width: 84,
      expendable: 2,
      cell: (b) => weightText(series, b.weight),
      value: (b) => b.weight,
    },
    ...(whole.other ? [change] : []),
    {
      key: "count",
      title: countTitle(series),
      width: 88,
      expendable: 4,
      cell: (b) => formatCount(b.count),
      value: (b) => b.count,
    },
    {
      key: "name",
      title: "Function",
      isName: true,
      cell: (branch) => frameLabel(frames[branch.frame]),
      value: (branch) => frames[branch.frame].name,
    },
  ];
}
