import { checkBox, emptyNote, make, menu } from "./dom.js";
import { formatCount } from "./format.js";
import { changeDetector } from "./memo.js";
import { parseSearch } from "./search.js";
import { sumOf } from "./series.js";
import { spanDetails } from "./span_details.js";
import { GROUPINGS, groupSpans, namesOf } from "./span_groups.js";
import { restarted, toggled } from "./state.js";
import { TreeTable } from "./tree_table.js";
import { describeEmptiness, durationText, plainLabel, searchBox, shareText } from "./widgets.js";

/** @import { App } from "./app.js" @import { SpanGroup } from "./span_groups.js" */

/** @typedef {import("./tree_table.js").Column<SpanGroup>} SpanColumn */

/** @param {App} app @param {SpanGroup} group */
function toggleHidden(app, { by, key }) {
  if (by === "name") app.update({ hidden: toggled(app.state.hidden, key) });
}

/** @param {App} app @param {SpanGroup} group */
function isIdle({ recording }, { by, key }) {
  return by === "name" && recording.frames[key].isIdle;
}

/** @param {App} app @param {SpanGroup} group */
function groupLabel(app, group) {
  const [title, detail] = namesOf(app.recording, group);
  const box =
    group.by === "name" &&
    checkBox(`Count ${title}`, !group.isHidden, () => toggleHidden(app, group));
  return plainLabel(title, isIdle(app, group) ? "idle" : detail, { title, box });
}

/**
 * @param {string} key
 * @param {string} title
 * @param {number} expendable
 * @param {(group: SpanGroup) => number} value
 * @returns {SpanColumn}
 */
function durationColumn(key, title, expendable, value) {
  return {
    key,
    title,
    width: 78,
    expendable,
    value,
    cell: (group) => (group.count ? durationText(value(group)) : ""),
  };
}

/** @param {App} app @param {number} whole @returns {SpanColumn[]} */
function spanColumns(app, whole) {
  const { frames, spans } = app.recording;
  const kindOf = (/** @type {SpanGroup} */ { by, key }) =>
    by === "name" ? frames[key].object || (spans?.name ?? "") : "";
  return [
    {
      key: "name",
      title: "Name",
      isName: true,
      cell: (group) => groupLabel(app, group),
      value: (group) => namesOf(app.recording, group)[0],
    },
    {
      key: "kind",
      title: "Kind",
      width: 104,
      isText: true,
      expendable: 1,
      cell: (group) => make("span", "object", kindOf(group)),
      value: kindOf,
    },
    {
      key: "share",
      title: "Share",
      width: 120,
      expendable: 4,
      value: ({ isHidden, total }) => (isHidden ? 0 : total),
      cell: (group) => !group.isHidden && shareText(group.total, whole),
    },
    durationColumn("total", "Total", 0, ({ total }) => total),
    {
      key: "count",
      title: "Count",
      width: 90,
      expendable: 2,
      cell: ({ count }) => formatCount(count),
      value: ({ count }) => count,
    },
    {
      key: "errors",
      title: "Errors",
      expendable: 6,
      width: 78,
      cell: ({ errors }) => make("span", errors ? "danger" : "zero", formatCount(errors)),
      value: ({ errors }) => errors,
    },
    durationColumn("min", "Min", 8, ({ least }) => least),
    durationColumn("mean", "Mean", 7, ({ mean }) => mean),
    ...[50, 90, 99].map((percent) =>
      durationColumn(`p${percent}`, `p${percent}`, percent === 90 ? 9 : 5, (g) =>
        g.percentile(percent),
      ),
    ),
    durationColumn("max", "Max", 3, ({ most }) => most),
  ];
}

/** Names stay on one of the levels, unless there is only one. @param {import("./state.js").State} state */
function levelsOf({ group, then }) {
  const first = GROUPINGS.has(group) ? group : "name";
  const second = then !== first ? then : first === "name" ? "thread" : "name";
  return GROUPINGS.has(second) ? [first, second] : [first];
}

/** @param {App} app @param {SpanGroup} all */
function hintFor({ recording, selection, state }, all) {
  const { openSpans } = recording;
  const search = parseSearch(state.spanSearch);
  const open = openSpans ? sumOf(openSpans.count, selection.shown(openSpans)) : 0;
  const found = all.children.filter((group) => search?.matches(namesOf(recording, group)[0]));
  const parts = [
    search?.describe(found.length),
    open && `${formatCount(open)} more never ended, and are only in the timeline`,
    selection.critical && "The critical path does not narrow spans",
    "Clear a name to leave it, and the samples inside it, out of every view",
  ];
  return parts.filter(Boolean).join(" · ");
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
  const details = spanDetails(app, series);
  const childrenOf = (/** @type {SpanGroup} */ group) => {
    const search = group.depth ? null : parseSearch(app.state.spanSearch);
    return group.children.filter(
      (each) => search?.matches(namesOf(app.recording, each)[0]) ?? true,
    );
  };
  /** @type {TreeTable<SpanGroup>} */
  const table = new TreeTable({
    label: "Spans",
    place: app.place("spans"),
    sort: "-total",
    key: ({ key }) => key,
    hasChildren: (group) => group.hasChildren,
    children: childrenOf,
    startsOpen: (group) => !group.depth,
    comesLast: (group) => isIdle(app, group),
    classOf: (group) => (group.isHidden ? "muted" : ""),
    onSelect: (group) => {
      app.note({ places: restarted("details") });
      details.render(group);
    },
    onCheck: (group) => toggleHidden(app, group),
  });
  const choices = [...GROUPINGS].map(([key, { title }]) => [key, title]);
  const places = restarted("spans", "details");
  const first = menu("Group by", choices, (group) => app.update({ group, places }));
  const second = menu("Then by", [...choices, ["none", "Nothing"]], (then) =>
    app.update({ then, places }),
  );
  const hint = make("span", { class: "hint", role: "status" });
  const toolbar = make(
    "div",
    "toolbar",
    make("label", {}, "Group by", first),
    make("label", {}, "then", second),
    searchBox(app, "Filter rows", "spanSearch", ["spans"]),
    hint,
  );
  const rowsChanged = changeDetector();
  /** @type {SpanGroup[]} */
  let roots = [];

  const render = () => {
    const levels = levelsOf(app.state);
    if (rowsChanged(app.selection, String(levels), app.state.spanSearch))
      roots = [groupSpans(app.selection, series, levels)].filter((all) => all.members.length);
    [first.value, second.value] = [...levels, "none"];
    hint.textContent = hint.title = roots.length ? hintFor(app, roots[0]) : "";
    table.nothing = describeEmptiness(app, series);
    table.show(spanColumns(app, roots[0]?.total), roots);
    details.render(table.selected);
  };
  return { element: make("div", "view", toolbar, table.element, details.element), render };
}
