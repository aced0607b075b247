import { hideTooltip, showTooltip, startDrawing } from "./canvas.js";
import { checkBox, clamp, emptyNote, make } from "./dom.js";
import { formatCount, formatMoment, formatPercent } from "./format.js";
import { partition } from "./span_groups.js";
import { toggled } from "./state.js";
import { cpuSeries, drawArea, drawAxis, enableBrush, rates } from "./time_chart.js";
import { TreeTable } from "./tree_table.js";
import { countTitle, durationText, legend } from "./widgets.js";

const LANE_HEIGHT = 30;
const AXIS_HEIGHT = 20;
const STATES = [
  ["running", "Running"],
  ["runnable", "Runnable"],
  ["blocked", "Blocked"],
];

/**
 * @import { App } from "./app.js"
 * @import { Recording, Series } from "./recording.js"
 * @typedef {{series: Series, colour: string, title: string}} Layer
 * @typedef {import("./tree_table.js").Column<number>} ThreadColumn
 */

/**
 * What the lanes show, from the bottom up.
 * @param {App} app
 * @returns {Layer[]}
 */
function layersOf({ recording, source }) {
  const cpu = cpuSeries(recording) ?? recording.activities.get("running");
  if (!cpu) return [{ series: source, colour: "chart", title: countTitle(source) }];
  if (cpu.name === "sampled") return [{ series: cpu, colour: "running", title: "On a CPU" }];
  return STATES.flatMap(([colour, title]) => {
    const series = recording.activities.get(colour);
    return series ? [{ series, colour, title }] : [];
  });
}

/** @type {Map<Series, Map<number, Int32Array>>} */
const cellsByThread = new Map();

/** @param {Recording} recording @param {Series} series @param {number} thread */
function cellsOf(recording, series, thread) {
  if (!cellsByThread.has(series)) {
    const all = new Int32Array(series.size).map((_, cell) => cell);
    const threads = recording.tasks.map((task) => task.thread);
    cellsByThread.set(
      series,
      new Map(partition(all, series.task, threads).map(({ key, members }) => [key, members])),
    );
  }
  return cellsByThread.get(series)?.get(thread) ?? new Int32Array();
}

/** @param {App} app @param {Layer[]} layers @param {number} thread @param {number} width */
function drawLane({ recording, selection }, layers, thread, width) {
  const canvas = make("canvas", "lane");
  const { context } = startDrawing(canvas, width, LANE_HEIGHT);
  const shares = layers.map(({ series }) => {
    const cells = selection.withoutHidden(series, cellsOf(recording, series, thread));
    return rates(recording, series, cells, selection.range, width);
  });
  const stacked = shares.map((values) => values.slice());
  stacked.forEach(
    (values, layer) => layer && stacked[layer - 1].forEach((below, bin) => (values[bin] += below)),
  );
  const full = layers[0].series.kind === "activity" ? 1 : Math.max(...stacked[0]);
  for (let layer = layers.length; layer--;)
    drawArea(
      context,
      stacked[layer],
      { width, bottom: LANE_HEIGHT, scale: LANE_HEIGHT / full },
      layers[layer].colour,
    );
  canvas.addEventListener("pointermove", (event) => {
    const part = clamp(event.offsetX / canvas.clientWidth, 0, 0.9999);
    const { from, until } = selection.range;
    const length = (until - from) * recording.sliceWidth;
    const moment = formatMoment(from * recording.sliceWidth + part * length, length / 1000);
    const figures = layers.map(({ series, title }, layer) => {
      const rate = shares[layer][Math.floor(part * shares[layer].length)];
      return `${title} ${series.kind === "activity" ? formatPercent(rate, 1) : `${formatCount(rate)} a second`}`;
    });
    showTooltip(event, make("strong", {}, moment), make("span", "figures", figures.join(" · ")));
  });
  return canvas;
}

/** @param {App} app @param {number} thread */
function toggleThread(app, thread) {
  app.update({ threads: toggled(app.state.threads, app.recording.threads[thread].tid) });
}

/** @param {App} app @param {Layer[]} layers @returns {ThreadColumn[]} */
function threadColumns(app, layers) {
  const { threads } = app.recording;
  const label = (/** @type {number} */ thread) => {
    const { name, tid, process, pid } = threads[thread];
    const box = checkBox(`Select ${name} ${tid}`, app.state.threads.includes(tid), () =>
      toggleThread(app, thread),
    );
    const title = `${name}, a thread of ${process} ${pid}`;
    return make("span", { class: "frame", title }, box, make("span", "function", name));
  };
  /** @type {ThreadColumn[]} */
  const sums = layers.map(({ series, colour, title }, index) => {
    const isTime = series.kind === "activity";
    const values = app.selection.byThread(series, isTime ? "weight" : "count");
    const cell = (/** @type {number} */ thread) =>
      (isTime ? durationText : formatCount)(values[thread]);
    return {
      key: index ? colour : "busy",
      title,
      width: 92,
      cell,
      value: (thread) => values[thread],
    };
  });
  return [
    {
      key: "name",
      title: "Thread",
      width: 180,
      isName: true,
      cell: label,
      value: (thread) => threads[thread].name,
    },
    {
      key: "tid",
      title: "TID",
      width: 76,
      cell: (t) => String(threads[t].tid),
      value: (t) => threads[t].tid,
    },
    ...sums,
  ];
}

/** @param {Layer[]} layers */
function hintFor([{ series }]) {
  if (series.name === "running")
    return "Tick threads to filter every view, and drag across the lanes to zoom";
  const shown =
    series.kind === "activity" ? "Estimated from samples" : "Each lane is scaled to its own peak";
  return `${shown}. Record with --timeline to see threads runnable and blocked`;
}

/** @param {App} app @returns {import("./app.js").View} */
export function timelineView(app) {
  const { recording } = app;
  if (!recording.timed)
    return {
      element: emptyNote("This recording has no times", "Record with -T to get a timeline."),
      render() {},
    };
  /** @type {TreeTable<number>} */
  const table = new TreeTable({
    label: "Threads",
    sort: "-busy",
    rowHeight: LANE_HEIGHT + 6,
    key: (thread) => thread,
    isMuted: (thread) =>
      app.state.threads.length > 0 && !app.state.threads.includes(recording.threads[thread].tid),
    onCheck: (thread) => toggleThread(app, thread),
    onOpen: (thread) => app.update({ threads: [recording.threads[thread].tid] }),
    onSort: (sort) => app.update({ sort }, true),
  });
  const toolbar = make("div", "toolbar");

  function render() {
    const layers = layersOf(app);
    const columns = threadColumns(app, layers);
    const width = Math.max(
      table.element.clientWidth - columns.reduce((sum, each) => sum + (each.width ?? 0), 24),
      196,
    );
    const axis = make("canvas", "lane");
    drawAxis(
      startDrawing(axis, width, AXIS_HEIGHT).context,
      recording,
      app.selection.range,
      width,
      3,
    );
    columns.push({
      key: "lane",
      title: axis,
      isText: true,
      cell: (thread) => drawLane(app, layers, thread, width),
    });
    // A task outside the target has no states, and is known only by the wake-ups that it made.
    const threads = [...recording.threads.keys()].filter(
      (thread) =>
        layers[0].series.name !== "running" ||
        layers.some(({ series }) => cellsOf(recording, series, thread).length),
    );
    table.show(columns, threads, app.state.sort);
    const key = legend(layers.map(({ colour, title }) => [colour, title]));
    toolbar.replaceChildren(make("span", "hint", hintFor(layers)), key);
  }

  for (const type of ["pointerout", "pointerleave", "scroll"])
    table.element.addEventListener(type, hideTooltip);
  enableBrush(
    table.element,
    () => app.selection.range,
    (range) => app.update({ range }),
  );
  new ResizeObserver(() => table.element.isConnected && render()).observe(table.element);
  return { element: make("div", "view", toolbar, table.element), render };
}
