import { functionTree } from "./call_tree.js";
import { changeColumn, changeOf } from "./comparison.js";
import { make } from "./dom.js";
import { formatCount, formatCountOf } from "./format.js";
import { memo } from "./memo.js";
import { linesOf } from "./profile.js";
import { findFrames, parseSearch } from "./search.js";
import { restarted } from "./state.js";
import { TreeTable } from "./tree_table.js";
import {
  SELF_HINT,
  branchColumns,
  branchTable,
  countTitle,
  describeEmptiness,
  frameLabel,
  isHeaviest,
  pane,
  searchBox,
  shareText,
} from "./widgets.js";

/**
 * @import { App } from "./app.js"
 * @import { ComparedRow, Profile } from "./profile.js"
 * @import { Recording, SourceLine } from "./recording.js"
 * @typedef {import("./tree_table.js").Column<ComparedRow>} FunctionColumn
 */

/** @param {"self" | "total"} key @param {number} whole @returns {FunctionColumn} */
function shareColumn(key, whole) {
  return {
    key,
    title: key === "self" ? "Self" : "Total",
    hint: key === "self" ? SELF_HINT : "In the function and all that it calls",
    width: 132,
    expendable: key === "self" ? 1 : 2,
    cell: (row) => shareText(row[key].weight, whole, key),
    value: (row) => row[key].weight,
  };
}

/** @param {App} app @param {Profile} whole @returns {FunctionColumn[]} */
function functionColumns({ recording: { frames }, source }, whole) {
  /** @param {"self" | "total"} of @param {{key: string, title: string, expendable: number}} head */
  const change = (of, head) =>
    whole.other
      ? [changeColumn(source, head, (/** @type {any} */ r) => changeOf(source, r.old[of], r[of]))]
      : [];
  return [
    shareColumn("self", whole.weight),
    ...change("self", { key: "change", title: "Change of Self", expendable: 1 }),
    {
      key: "count",
      title: countTitle(source),
      hint: SELF_HINT,
      width: 88,
      expendable: 4,
      cell: ({ self }) => formatCount(self.count),
      value: ({ self }) => self.count,
    },
    { ...shareColumn("total", whole.weight), expendable: whole.other ? 3 : 2 },
    ...change("total", { key: "totalChange", title: "Change of Total", expendable: 2 }),
    {
      key: "name",
      title: "Function",
      isName: true,
      cell: ({ frame }) => frameLabel(frames[frame]),
      value: ({ frame }) => frames[frame].name,
    },
  ];
}

/** @param {App} app @param {number} frame @param {string} otherwise */
function whyNothing({ recording, selection, source }, frame, otherwise) {
  if (frame < 0) return "No function is selected";
  const isThere = selection.functions(source).some((row) => row.frame === frame);
  const where = selection.isWhole ? `in ${source.name}` : "with these filters";
  return isThere ? otherwise : `${recording.frames[frame].name} has no samples ${where}`;
}

/** @param {App} app @param {string} title @param {boolean} callers */
function neighbours(app, title, callers) {
  const place = title.toLowerCase();
  const table = branchTable(app, { label: title, place }, (b, depth) => depth < 3 && isHeaviest(b));
  const { element, describe } = pane(title, table.element);
  const branches = memo((/** @type {Profile} */ profile, /** @type {number} */ frame) =>
    frame < 0 ? [] : functionTree(app.recording, profile, frame, callers).children,
  );
  const render = (/** @type {number} */ frame) => {
    const profile = app.selection.profile(app.source);
    const columns = branchColumns(app, app.source, profile).filter(({ key }) => key !== "weight");
    table.nothing = whyNothing(app, frame, `It has no ${place} here`);
    table.show(columns, branches(profile, frame));
    describe(frame >= 0 && `of ${app.recording.frames[frame].name}`);
  };
  return { element, render, table };
}

/** @param {App} app @param {Map<number, SourceLine>} lines */
function sourceLines(app, lines) {
  const lineOf = (/** @type {ComparedRow} */ row) =>
    /** @type {SourceLine} */ (lines.get(row.frame));
  /** @type {TreeTable<ComparedRow>} */
  const table = new TreeTable({
    label: "Lines",
    place: app.place("lines"),
    sort: "-total",
    key: ({ frame }) => frame,
  });
  const { element, describe } = pane("Lines", table.element);
  const rowsOf = memo(linesOf);
  const label = (/** @type {SourceLine} */ { path, number, text }) =>
    make(
      "span",
      { class: "frame", title: `${path}:${number}\n${text}` },
      make("span", "line-number", String(number)),
      make("code", "function", text),
    );
  const render = (/** @type {number} */ frame) => {
    const profile = app.selection.profile(app.source);
    const rows = rowsOf(app.recording, profile, frame);
    const files = rows.map(lineOf).map(({ path, problem }) => path + (problem && ` (${problem})`));
    describe(files.length > 0 && `in ${[...new Set(files)].join(", ")}`);
    table.nothing = whyNothing(app, frame, "Its binary has no line numbers. Compile it with -g");
    /** @type {FunctionColumn} */
    const text = { key: "name", title: "Line", isName: true, cell: (row) => label(lineOf(row)) };
    const shares = [shareColumn("total", profile.weight), shareColumn("self", profile.weight)];
    table.show([...shares, { ...text, value: (row) => lineOf(row).number }], rows);
  };
  return { element, render };
}

/** @param {Recording} recording @param {ComparedRow[]} all @param {string} typed */
function findFunctions(recording, all, typed) {
  const search = parseSearch(typed);
  const marked = search && findFrames(recording, search);
  const rows = marked ? all.filter(({ frame }) => marked[frame]) : all;
  return { rows, note: search?.describe(rows.length) ?? formatCountOf(rows.length, "function") };
}

/** @param {App} app @returns {import("./app.js").View} */
export function functionsView(app) {
  const { recording } = app;
  const callers = neighbours(app, "Callers", true);
  const sides = [
    callers,
    neighbours(app, "Callees", false),
    ...(recording.lines ? [sourceLines(app, recording.lines)] : []),
  ];
  /** @type {TreeTable<ComparedRow>} */
  const table = new TreeTable({
    label: "Functions",
    place: app.place("functions"),
    sort: "-self",
    key: ({ frame }) => frame,
    onSelect: ({ frame }) => {
      app.note({ function: frame, places: restarted("callers", "callees", "lines") });
      for (const side of sides) side.render(frame);
    },
    onOpen: () => callers.table.element.focus(),
  });
  const hint = make("span", { class: "hint", role: "status" });
  const find = memo(findFunctions);

  function render() {
    const { selection, source, state } = app;
    const all = selection.functions(source);
    const { rows, note } = find(recording, all, state.search);
    const profile = selection.profile(source);
    hint.textContent = note;
    table.options.sort = profile.other ? "-change" : "-self";
    table.nothing = all.length ? "No function matches" : describeEmptiness(app, source);
    table.show(functionColumns(app, profile), rows);
    if (!table.place.get("row") && rows.length) return table.select(0);
    const frame = table.place.get("row") ? app.state.function : -1;
    for (const side of sides) side.render(frame in recording.frames ? frame : -1);
  }

  const search = searchBox(app, "Filter functions", "search", ["functions", "tree"]);
  const split = make(
    "div",
    "beside",
    table.element,
    make("div", "stacked", ...sides.map(({ element }) => element)),
  );
  return { element: make("div", "view", make("div", "toolbar", search, hint), split), render };
}
