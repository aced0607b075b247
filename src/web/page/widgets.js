// The pieces that several views show.

import { button, fill, make, meter } from "./dom.js";
import { formatCount, formatDuration, formatPercent, formatWeight } from "./format.js";
import { TreeTable } from "./tree_table.js";

/**
 * @import { App } from "./app.js"
 * @import { Branch } from "./call_tree.js"
 * @import { Frame, Series } from "./recording.js"
 * @import { Column } from "./tree_table.js"
 */

/** @param {Series} series */
export function nounOf(series) {
  return series.kind === "spans" ? "span" : "sample";
}

/** @param {Series} series */
export function countTitle(series) {
  return series.kind === "spans" ? "Spans" : "Samples";
}

/** @param {Frame} frame */
export function frameLabel({ name, object, kind, inlined }) {
  return make(
    "span",
    { class: "frame", title: object ? `${name}\n${object}` : name },
    make("i", `swatch ${kind}`),
    make("span", "function", name),
    inlined && make("span", "tag", "inlined"),
    object !== name && make("span", "object", object),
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

/** @param {App} app @param {string} placeholder */
export function searchBox(app, placeholder) {
  const input = make("input", {
    type: "search",
    placeholder,
    "aria-label": placeholder,
    spellcheck: "false",
  });
  input.addEventListener("input", () => app.update({ search: input.value }, true));
  app.watch(() => input.value === app.state.search || (input.value = app.state.search));
  return make("label", "search", input, make("kbd", {}, "/"));
}

/** @param {App} app */
export function directionSwitch(app) {
  const choices = ["Top-down", "Bottom-up"].map((title, i) =>
    button(title, () => app.update({ inverted: Boolean(i), zoom: [] })),
  );
  app.watch(() =>
    choices.forEach((choice, i) =>
      choice.setAttribute("aria-pressed", String(app.state.inverted === Boolean(i))),
    ),
  );
  return make("div", { class: "switch", role: "group", "aria-label": "Direction" }, ...choices);
}

/**
 * A titled part of a view.
 * @param {string} title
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
 * @param {string} label
 * @param {(sort: string) => void} [onSort]
 * @returns {TreeTable<Branch>}
 */
export function branchTable(app, label, onSort, source = () => app.source) {
  return new TreeTable({
    label,
    sort: "-total",
    key: (branch) => branch.frame,
    hasChildren: (branch) => branch.hasChildren,
    children: (branch) => branch.children,
    onOpen: (branch) => app.showFunction(branch.frame, source()),
    onSort,
  });
}

/** @param {App} app @param {Series} series @param {number} whole @returns {Column<Branch>[]} */
export function branchColumns({ recording: { frames } }, series, whole) {
  return [
    {
      key: "total",
      title: "Total",
      width: 132,
      cell: (b) => shareText(b.weight, whole),
      value: (b) => b.weight,
    },
    {
      key: "weight",
      title: series.weighsTime ? "Time" : "Events",
      width: 84,
      cell: (b) => weightText(series, b.weight),
    },
    {
      key: "count",
      title: countTitle(series),
      width: 88,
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
