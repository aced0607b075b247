import { changeDetector } from "./app.js";
import { wholeTree } from "./call_tree.js";
import { checkBox, emptyNote, make, menu } from "./dom.js";
import { formatCount } from "./format.js";
import { Histogram } from "./histogram.js";
import { profileOf } from "./selection.js";
import { GROUPINGS, groupSpans } from "./span_groups.js";
import { toggled } from "./state.js";
import { TreeTable } from "./tree_table.js";
import { branchColumns, branchTable, durationText, legend, pane, shareText } from "./widgets.js";

/** @import { App } from "./app.js" @import { SpanGroup } from "./span_groups.js" */

/** @typedef {import("./tree_table.js").Column<SpanGroup>} SpanColumn */

/**
 * A title and a detail.
 * @param {import("./recording.js").Recording} recording
 * @param {SpanGroup} group
 */
function namesOf({ frames, tasks, threads }, { by, key }) {
  if (!by) return ["All", ""];
  if (by === "name") return [frames[key].name, frames[key].object];
  const { name, tid, process, pid } = threads[tasks[key].thread];
  return by === "comm"
    ? [tasks[key].comm, ""]
    : by === "thread"
      ? [name, String(tid)]
      : [process, String(pid)];
}

/** @param {App} app @param {SpanGroup} group */
function toggleHidden(app, { by, key }) {
  if (by === "name") app.update({ hidden: toggled(app.state.hidden, key) });
}

/** @param {App} app @param {SpanGroup} group */
function groupLabel(app, group) {
  const [title, detail] = namesOf(app.recording, group);
  const box =
    group.by === "name" &&
    checkBox(`Count ${title}`, !group.isHidden, () => toggleHidden(app, group));
  return make(
    "span",
    { class: "frame", title },
    box,
    make("span", "function", title),
    make("span", "object", detail),
  );
}

/**
 * @param {string} key
 * @param {string} title
 * @param {(group: SpanGroup) => number} value
 * @returns {SpanColumn}
 */
function durationColumn(key, title, value) {
  return {
    key,
    title,
    width: 78,
    value,
    cell: (group) => (group.count ? durationText(value(group)) : ""),
  };
}

/** @param {App} app @param {number} whole @returns {SpanColumn[]} */
function spanColumns(app, whole) {
  return [
    {
      key: "name",
      title: "Name",
      isName: true,
      cell: (group) => groupLabel(app, group),
      value: (group) => namesOf(app.recording, group)[0],
    },
    {
      key: "share",
      title: "Share",
      width: 120,
      cell: (group) => !group.isHidden && shareText(group.total, whole),
    },
    durationColumn("total", "Total", ({ total }) => total),
    {
      key: "count",
      title: "Count",
      width: 90,
      cell: ({ count }) => formatCount(count),
      value: ({ count }) => count,
    },
    {
      key: "errors",
      title: "Errors",
      width: 78,
      cell: ({ errors }) => make("span", errors ? "danger" : "zero", formatCount(errors)),
      value: ({ errors }) => errors,
    },
    durationColumn("min", "Min", ({ least }) => least),
    durationColumn("mean", "Mean", ({ mean }) => mean),
    ...[50, 90, 99].map((percent) =>
      durationColumn(`p${percent}`, `p${percent}`, (g) => g.percentile(percent)),
    ),
    durationColumn("max", "Max", ({ most }) => most),
  ];
}

/**
 * The histogram and the stacks of the selected row.
 * @param {App} app
 * @param {import("./recording.js").Series} series
 */
function spanDetails(app, series) {
  const histogram = new Histogram();
  const stacks = branchTable(app, "Stacks", undefined, () => series);
  const noStacks = emptyNote(
    "No stacks were recorded",
    "Record with -g to see where each span began.",
  );
  const panes = [
    pane("Latency", histogram.element),
    pane("Stacks", series.hasStacks ? stacks.element : noStacks),
  ];
  const rowChanged = changeDetector();
  const key = legend([["danger", "Failed"]]);
  panes[0].element.firstElementChild?.append(key);

  const render = (/** @type {SpanGroup} */ group) => {
    for (const each of panes)
      each.describe(group.by && `of ${namesOf(app.recording, group).join(" ")}`);
    histogram.show(group);
    key.hidden = !group.errors;
    if (!series.hasStacks) return;
    const profile = profileOf(app.recording, group.tree.series, group.cells);
    const root = wholeTree(app.recording, profile, true);
    const columns = branchColumns(app, series, root.weight).filter(
      (column) => column.key !== "weight",
    );
    stacks.show(columns, root.children);
    if (rowChanged(app.state.row)) stacks.openFirst(() => true);
  };
  return { element: make("div", "beside details", ...panes.map(({ element }) => element)), render };
}

/** @param {App} app @returns {import("./app.js").View} */
export function spansView(app) {
  const series = app.recording.spans;
  if (!series) {
    const advice = "Record them with “stint record --timeline” or “stint spans --save”.";
    return {
      element: emptyNote("This recording has no system calls or other spans", advice),
      render() {},
    };
  }
  /** @type {TreeTable<SpanGroup>} */
  const table = new TreeTable({
    label: "Spans",
    sort: "-total",
    key: ({ key }) => key,
    hasChildren: (group) => group.hasChildren,
    children: (group) => group.children,
    isMuted: (group) => group.isHidden,
    onSelect: (_, row) => app.update({ row }, true),
    onCheck: (group) => toggleHidden(app, group),
    onSort: (sort) => app.update({ sort }, true),
  });
  const choices = [...GROUPINGS].map(([key, { title }]) => [key, title]);
  const first = menu("Group by", choices, (group) => app.update({ group, row: "" }));
  const second = menu("Then by", [...choices, ["none", "Nothing"]], (then) =>
    app.update({ then, row: "" }),
  );
  const hint = make(
    "span",
    "hint",
    `${series.name} · clear a check box to leave a name out of every view`,
  );
  const toolbar = make(
    "div",
    "toolbar",
    make("label", {}, "Group by", first),
    make("label", {}, "then", second),
    hint,
  );
  const details = spanDetails(app, series);
  const [groupsChanged, levelsChanged] = [changeDetector(), changeDetector()];

  const render = () => {
    const { selection, state } = app;
    first.value = GROUPINGS.has(state.group) ? state.group : "name";
    second.value = GROUPINGS.has(state.then) && state.then !== first.value ? state.then : "none";
    const levels = [first.value, second.value].filter((by) => GROUPINGS.has(by));
    if (groupsChanged(selection, String(levels), state.sort)) {
      const all = groupSpans(selection, series, levels);
      table.show(spanColumns(app, all.total), [all], state.sort);
    }
    if (levelsChanged(String(levels))) table.openFirst((child) => child.depth < 1);
    details.render(/** @type {SpanGroup} */ (table.choose(state.row)));
  };
  return { element: make("div", "view", toolbar, table.element, details.element), render };
}
