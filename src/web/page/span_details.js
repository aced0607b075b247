// The selected row of the spans: its histogram, and where its spans began, who held its lock, or
// what happened inside.

import { wholeTree } from "./call_tree.js";
import { make } from "./dom.js";
import { Histogram, describeBars } from "./histogram.js";
import { memo } from "./memo.js";
import { profileOf } from "./profile.js";
import { Selection } from "./selection.js";
import { namesOf } from "./span_groups.js";
import { restarted } from "./state.js";
import { branchColumns, branchTable, isHeaviest, legend, pane, switchOf } from "./widgets.js";

/**
 * @import { App } from "./app.js"
 * @import { Branch } from "./call_tree.js"
 * @import { Series } from "./series.js"
 * @import { SpanGroup } from "./span_groups.js"
 *
 * @typedef {object} Detail
 * @property {string} key
 * @property {string} title
 * @property {Series} series
 * @property {string} nothing why it may be empty
 * @property {(group: SpanGroup) => Branch} treeOf
 */

/** Inside calls, branches with this share are open at first. */
const HOT_SHARE = 0.25;
const DEEPEST_OPEN_ROW = 300;
const ALL_BARS = [0, 1000];

/**
 * The filters that choose some of a group's calls.
 * @param {App} app
 * @param {SpanGroup} group
 * @param {number[]} bars
 */
function filtersFor({ recording: { tasks, threads }, state }, group, bars) {
  const tidOf = (/** @type {number} */ cell) =>
    threads[tasks[group.tree.series.task[cell]].thread].tid;
  const tids = group.isOfTasks ? [...new Set(Array.from(group.cells, tidOf))] : state.threads;
  return { calls: [group.name, ...bars], threads: tids.sort((a, b) => a - b) };
}

/** The chosen bars, if they are this group's. @param {App} app @param {SpanGroup} group */
function barsOf({ selection: { calls } }, group) {
  return calls?.[0] === group.name ? calls.slice(1) : [];
}

/** Of the callers that all stacks share, only the last is kept. @param {Branch} root */
function withoutTrunk(root) {
  const leadsOn = (/** @type {Branch} */ { children, weight }) =>
    children.length === 1 && children[0].weight === weight;
  const isCaller = (/** @type {Branch} */ { frame }) =>
    ["program", "library"].includes(root.tree.recording.frames[frame].kind);
  while (leadsOn(root) && leadsOn(root.children[0]) && isCaller(root.children[0].children[0]))
    root = root.children[0];
  return root;
}

/** The event that tells what happened inside spans. @param {App} app */
function profilerOf({ recording, source }) {
  const all = recording.hasEnclosures ? [source, ...recording.sources] : [];
  return all.find(({ knowsContext }) => knowsContext);
}

/** @param {App} app @param {Series} spans @returns {Detail[]} */
function detailsOf(app, spans) {
  const { recording } = app;
  /** @param {Series} series @param {Int32Array} cells @param {boolean} inverted */
  const treeOf = (series, cells, inverted, selection = app.selection) =>
    wholeTree(recording, profileOf(recording, selection.within(series), cells), inverted);
  /** @type {Detail[]} */
  const details = [
    {
      key: "stacks",
      title: "Stacks",
      series: spans,
      nothing: "No stacks were recorded. Record with -g to see where each span began",
      treeOf: (group) => {
        const isNarrowed = barsOf(app, group).length;
        const cells = isNarrowed ? app.selection.chosenCalls(spans, group.cells) : group.cells;
        return treeOf(spans, spans.hasStacks ? cells : new Int32Array(), true);
      },
    },
  ];
  const [holders, profiler] = [recording.holders, profilerOf(app)];
  if (holders)
    details.push({
      key: "holders",
      title: "Holders",
      series: holders,
      nothing: "No release of it was seen",
      treeOf: (group) => treeOf(holders, group.cellsIn(holders), true),
    });
  if (profiler)
    details.push({
      key: "inside",
      title: "Inside",
      series: profiler,
      nothing: `No sample of ${profiler.name} lies inside. Record with --wall -g to see the waits too`,
      treeOf: (group) => {
        const bars = barsOf(app, group);
        const filters = filtersFor(app, group, bars.length ? bars : ALL_BARS);
        const inside = new Selection(recording, { ...app.state, ...filters });
        return withoutTrunk(treeOf(profiler, inside.shown(profiler), false, inside));
      },
    });
  return details;
}

/** @param {App} app @param {Series} spans */
export function spanDetails(app, spans) {
  /** @type {SpanGroup | undefined} */
  let shown;
  const current = () => {
    const all = detailsOf(app, spans);
    return all.find(({ key }) => key === app.state.detail) ?? all[0];
  };
  const places = restarted("details");
  const histogram = new Histogram((bars) => {
    if (!shown || !bars.length) return app.update({ calls: [] });
    app.update({ ...filtersFor(app, shown, bars), detail: "inside", places });
  });
  const table = branchTable(
    app,
    {
      label: "Stacks",
      place: "details",
      source: () => (current().key === "inside" ? current().series : spans),
    },
    (branch) =>
      current().key === "inside"
        ? branch.weight >= HOT_SHARE * branch.tree.profile.weight && branch.depth < DEEPEST_OPEN_ROW
        : isHeaviest(branch),
  );
  const keys = detailsOf(app, spans).map(({ key }) => key);
  const tabs = switchOf(
    app,
    "Detail",
    detailsOf(app, spans).map(({ title }) => title),
    () => keys.indexOf(current().key),
    (index) => app.update({ detail: keys[index], places }),
  );
  const [left, right] = [
    pane("Latency", histogram.element),
    pane(keys.length > 1 ? tabs : "Stacks", table.element),
  ];
  const failed = legend([["danger", "Failed"]]);
  left.element.firstElementChild?.append(failed);
  const branchesOf = memo((/** @type {SpanGroup} */ group, /** @type {Series} */ series) =>
    detailsOf(app, spans)
      .find((each) => each.series === series)
      ?.treeOf(group),
  );

  const render = (/** @type {SpanGroup | undefined} */ group) => {
    const { key, series, nothing } = current();
    const bars = group ? barsOf(app, group) : [];
    const name = group?.by ? `of ${namesOf(app.recording, group).join(" ").trim()}` : "";
    const root = group && branchesOf(group, series);
    shown = group;
    histogram.element.hidden = !group;
    if (group) histogram.show(group, bars);
    failed.hidden = !group?.errors;
    left.describe(group && [name, "drag to choose calls"].filter(Boolean).join(" · "));
    right.describe(
      bars.length && key !== "holders" ? `${name} ${describeBars(bars[0], bars[1])}` : name,
    );
    table.nothing = group ? nothing : "The selected row has no spans here";
    const columns = root ? branchColumns(app, series, root.tree.profile) : [];
    table.show(
      columns.filter((c) => c.key !== (key === "stacks" ? "weight" : "count")),
      root?.children ?? [],
    );
  };
  return { element: make("div", "beside details", left.element, right.element), render };
}
