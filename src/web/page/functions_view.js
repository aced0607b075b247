import { changeDetector } from "./app.js";
import { functionTree } from "./call_tree.js";
import { make } from "./dom.js";
import { formatCount, formatCountOf } from "./format.js";
import { findFrames } from "./selection.js";
import { TreeTable } from "./tree_table.js";
import {
  branchColumns,
  branchTable,
  countTitle,
  frameLabel,
  pane,
  searchBox,
  shareText,
} from "./widgets.js";

/** @import { App } from "./app.js" */

/** @import { FunctionRow } from "./selection.js" */

/**
 * @param {App} app
 * @param {number} whole
 * @returns {import("./tree_table.js").Column<FunctionRow>[]}
 */
function functionColumns({ recording: { frames }, source }, whole) {
  return [
    {
      key: "self",
      title: "Self",
      hint: "In the function itself",
      width: 132,
      cell: ({ self }) => shareText(self.weight, whole, "self"),
      value: ({ self }) => self.weight,
    },
    {
      key: "count",
      title: countTitle(source),
      hint: "In the function itself",
      width: 88,
      cell: ({ self }) => formatCount(self.count),
      value: ({ self }) => self.count,
    },
    {
      key: "total",
      title: "Total",
      hint: "In the function and all that it calls",
      width: 132,
      cell: ({ total }) => shareText(total.weight, whole),
      value: ({ total }) => total.weight,
    },
    {
      key: "name",
      title: "Function",
      isName: true,
      cell: ({ frame }) => frameLabel(frames[frame]),
      value: ({ frame }) => frames[frame].name,
    },
  ];
}

/** @param {App} app @param {string} title @param {boolean} callers */
function neighbours(app, title, callers) {
  const table = branchTable(app, title);
  const { element, describe } = pane(title, table.element);
  const frameChanged = changeDetector();
  const render = (/** @type {number | undefined} */ frame) => {
    const { recording, selection, source } = app;
    const profile = selection.profile(source);
    const columns = branchColumns(app, source, profile.weight).filter(
      ({ key }) => key !== "weight",
    );
    table.show(
      columns,
      frame === undefined ? [] : functionTree(recording, profile, frame, callers).children,
    );
    describe(frame !== undefined && `of ${recording.frames[frame].name}`);
    if (frameChanged(frame)) table.openFirst((_, depth) => depth < 3);
  };
  return { element, render };
}

/** @param {App} app @returns {import("./app.js").View} */
export function functionsView(app) {
  /** @type {TreeTable<FunctionRow>} */
  const table = new TreeTable({
    label: "Functions",
    sort: "-self",
    key: ({ frame }) => frame,
    onSelect: ({ frame }) => app.update({ function: frame }, true),
    onSort: (sort) => app.update({ sort }, true),
  });
  const sides = [neighbours(app, "Callers", true), neighbours(app, "Callees", false)];
  const hint = make("span", "hint");
  const listChanged = changeDetector();

  function render() {
    const { recording, selection, source, state } = app;
    if (listChanged(selection, source, state.search, state.sort)) {
      const marked = state.search ? findFrames(recording, state.search) : null;
      const rows = selection.functions(source).filter(({ frame }) => !marked || marked[frame]);
      table.show(functionColumns(app, selection.profile(source).weight), rows, state.sort);
      hint.textContent = formatCountOf(rows.length, "function");
    }
    const chosen = table.choose(`/${state.function}`);
    for (const side of sides) side.render(chosen?.frame);
  }

  const toolbar = make("div", "toolbar", searchBox(app, "Filter functions"), hint);
  const split = make(
    "div",
    "beside",
    table.element,
    make("div", "stacked", ...sides.map(({ element }) => element)),
  );
  return { element: make("div", "view", toolbar, split), render };
}
