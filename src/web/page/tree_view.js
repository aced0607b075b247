import { changeDetector } from "./app.js";
import { wholeTree } from "./call_tree.js";
import { make } from "./dom.js";
import { findFrames, profileThrough } from "./selection.js";
import { branchColumns, branchTable, directionSwitch, searchBox, shareText } from "./widgets.js";

/** @import { App } from "./app.js" */

/** The heaviest chain is opened at first for as long as it has this share. */
const HOT_SHARE = 0.15;

/** @param {App} app @returns {import("./app.js").View} */
export function treeView(app) {
  const table = branchTable(app, "Call tree", (sort) => app.update({ sort }, true));
  const hint = make("span", "hint");
  const toolbar = make(
    "div",
    "toolbar",
    directionSwitch(app),
    searchBox(app, "Only stacks through…"),
    hint,
  );
  const shapeChanged = changeDetector();

  function render() {
    const { recording, selection, source, state } = app;
    const whole = selection.profile(source);
    const profile = state.search
      ? profileThrough(recording, whole, findFrames(recording, state.search))
      : whole;
    const columns = branchColumns(app, source, whole.weight);
    if (!state.inverted)
      columns.splice(-1, 0, {
        key: "self",
        title: "Self",
        hint: "The stacks that end here",
        width: 132,
        cell: (branch) => shareText(branch.endedWeight, whole.weight, "self"),
        value: (branch) => branch.endedWeight,
      });
    hint.textContent = state.inverted
      ? "Each row opens to its callers"
      : "Each row opens to what it calls";
    table.show(columns, wholeTree(recording, profile, state.inverted).children, state.sort);
    if (shapeChanged(source, state.inverted, state.search))
      table.openFirst((child) => child.weight >= HOT_SHARE * profile.weight);
  }

  return { element: make("div", "view", toolbar, table.element), render };
}
