import { wholeTree } from "./call_tree.js";
import { button, dispatchKey, make } from "./dom.js";
import { formatPercent } from "./format.js";
import { changeDetector, memo } from "./memo.js";
import { profileThrough } from "./profile.js";
import { findFrames, parseSearch } from "./search.js";
import {
  SELF_HINT,
  branchColumns,
  branchTable,
  describeEmptiness,
  directionSwitch,
  isHeaviest,
  searchBox,
  shareText,
} from "./widgets.js";

/**
 * @import { App } from "./app.js"
 * @import { Branch } from "./call_tree.js"
 * @import { Profile } from "./profile.js"
 * @import { Recording } from "./recording.js"
 */

/** The heaviest chain is open at first for as long as it has this share. */
const HOT_SHARE = 0.15;

/** @param {Recording} recording @param {Profile} whole @param {string} typed @param {boolean} up */
function buildTree(recording, whole, typed, up) {
  const search = parseSearch(typed);
  const marked = search && findFrames(recording, search);
  const root = wholeTree(recording, marked ? profileThrough(recording, whole, marked) : whole, up);
  return { root, search, marked };
}

/**
 * The outermost matches, the heaviest branches first. Every path of the tree has one.
 * @param {Branch} root
 * @param {Uint8Array} marked
 */
function* matchesIn(root, marked) {
  const pending = [root];
  for (let branch; (branch = pending.pop());) {
    if (marked[branch.frame]) yield branch;
    else for (let i = branch.children.length; i--;) pending.push(branch.children[i]);
  }
}

/** @param {App} app @param {Profile} whole */
function treeColumns(app, whole) {
  const columns = branchColumns(app, app.source, whole);
  if (!app.state.inverted)
    columns.splice(-1, 0, {
      key: "self",
      title: "Self",
      hint: SELF_HINT,
      width: 132,
      expendable: 3,
      cell: (branch) => shareText(branch.selfWeight, whole.weight, "self"),
      value: (branch) => branch.selfWeight,
    });
  return columns;
}

/** @param {App} app @returns {import("./app.js").View} */
export function treeView(app) {
  const build = memo(buildTree);
  const tree = () =>
    build(app.recording, app.selection.profile(app.source), app.state.search, app.state.inverted);
  const classOf = (/** @type {Branch} */ { frame }) => (tree().marked?.[frame] ? "match" : "");
  const table = branchTable(
    app,
    { label: "Call tree", place: "tree", classOf },
    (branch) =>
      isHeaviest(branch) && !tree().marked && branch.weight >= HOT_SHARE * tree().root.weight,
  );
  const treeChanged = changeDetector();
  /** @type {Iterator<Branch>} */
  let matches;

  function showNextMatch() {
    const { root, marked } = tree();
    if (!marked) return;
    const next = treeChanged(root) ? undefined : matches.next().value;
    const match = next ?? (matches = matchesIn(root, marked)).next().value;
    if (match) table.reveal(match.lineage);
  }

  const hint = make("span", { class: "hint", role: "status" });
  const next = button("Next match", showNextMatch, { class: "button", title: "Next match (n)" });
  const search = searchBox(app, "Only stacks through…", "search", ["tree", "functions"]);
  table.element.addEventListener("keydown", (event) => dispatchKey(event, { n: showNextMatch }));

  function render() {
    const { selection, source, state } = app;
    const whole = selection.profile(source);
    const { root, search, marked } = tree();
    const found = marked && selection.functions(source).filter(({ frame }) => marked[frame]).length;
    hint.textContent = search
      ? `${search.describe(found ?? 0)} · ${formatPercent(root.weight, whole.weight)} of all`
      : `Each row opens to ${state.inverted ? "its callers" : "what it calls"}`;
    next.hidden = !found;
    table.nothing = whole.paths.length ? "No stack has a match" : describeEmptiness(app, source);
    table.show(treeColumns(app, whole), root.children);
    if (!table.place.get("row")) showNextMatch();
  }

  const toolbar = make("div", "toolbar", directionSwitch(app), search, next, hint);
  return { element: make("div", "view", toolbar, table.element), render };
}
