// The chart of the whole recording above every view, where a time range is chosen.

import { changeDetector } from "./app.js";
import { hideTooltip, showTooltip, startDrawing, themeValue } from "./canvas.js";
import { button, byId, clamp, dispatchKey, fill, make } from "./dom.js";
import { formatCount, formatCountOf, formatMoment } from "./format.js";
import { Selection } from "./selection.js";
import {
  cpuSeries,
  describeRange,
  drawArea,
  drawAxis,
  enableBrush,
  rates,
  timeOption,
} from "./time_chart.js";

/** @import { App } from "./app.js" */

const AXIS_HEIGHT = 17;
const BIN_WIDTH = 2;

/** @param {App} app */
function chips(app) {
  const { recording, state, selection } = app;
  /** @param {string} text @param {Partial<import("./state.js").State>} undo */
  const chip = (text, undo, option = "") => {
    const title = `Remove this filter${option && `, which is the same as ${option}`}`;
    return button(text, () => app.update(undo), { class: "chip", title });
  };
  const only =
    state.threads.length === 1 && recording.threads.find(({ tid }) => tid === state.threads[0]);
  const threads = only ? `${only.name} ${only.tid}` : formatCountOf(state.threads.length, "thread");
  const all = [
    state.range.length > 0 &&
      chip(
        describeRange(recording, selection.range),
        { range: [] },
        timeOption(recording, selection.range),
      ),
    state.threads.length > 0 && chip(threads, { threads: [] }, `--tid ${state.threads}`),
    state.hidden.length > 0 &&
      chip(`${formatCountOf(state.hidden.length, "name")} hidden`, { hidden: [] }),
  ];
  return all.some(Boolean)
    ? all
    : [recording.timed && make("span", "faint", "Drag to select a time range")];
}

/** @param {App} app @param {KeyboardEvent} event */
function onKey(app, event) {
  const { slices } = app.recording;
  const { from, until } = app.selection.range;
  /** @param {number} shift in widths @param {number} factor */
  const move = (shift, factor) => () => {
    const width = clamp(Math.round((until - from) * factor), 1, slices);
    const step = Math.sign(shift) * Math.ceil(Math.abs(shift) * width);
    const start = clamp(Math.round((from + until - width) / 2) + step, 0, slices - width);
    app.update({ range: width < slices ? [start, start + width] : [] }, true);
  };
  dispatchKey(event, {
    ArrowLeft: move(-0.25, 1),
    ArrowRight: move(0.25, 1),
    "+": move(0, 0.5),
    "=": move(0, 0.5),
    "-": move(0, 2),
    Escape: () => app.update({ range: [] }),
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {App} app
 * @param {number} width
 * @param {number} height
 */
function shadeOutsideRange(context, { recording, selection, state }, width, height) {
  if (!state.range.length) return;
  const { from, until } = selection.range;
  const [left, right] = [from, until].map((slice) =>
    Math.round((slice * width) / recording.slices),
  );
  context.fillStyle = themeValue("veil");
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width - right, height);
  context.fillStyle = themeValue("accent-wash");
  context.fillRect(left, 0, right - left, height);
  context.fillStyle = themeValue("accent");
  context.fillRect(left, 0, 1.5, height);
  context.fillRect(right - 1.5, 0, 1.5, height);
}

/** @param {App} app */
export function startStrip(app) {
  const { recording } = app;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("strip-chart"));
  const whole = { from: 0, until: recording.slices };
  const changed = changeDetector();
  let [all, chosen] = [new Float64Array(1), new Float64Array(1)];
  const describeRate = (/** @type {number} */ rate) =>
    cpuSeries(recording) ? `${rate.toFixed(2)} CPUs` : `${formatCount(rate)} a second`;

  function draw() {
    const series = cpuSeries(recording) ?? app.source;
    canvas.hidden = !series || !recording.timed;
    fill(byId("filters"), chips(app));
    if (canvas.hidden) return;
    const { context, width, height } = startDrawing(canvas);
    if (changed(series, width, String(app.state.threads), String(app.state.hidden))) {
      const ofThreads = new Selection(recording, { ...app.state, range: [] });
      const everything = new Selection(recording, { ...app.state, range: [], threads: [] });
      all = rates(recording, series, everything.cells(series), whole, width / BIN_WIDTH);
      const cells = ofThreads.withoutHidden(series, ofThreads.cells(series));
      chosen = rates(recording, series, cells, whole, width / BIN_WIDTH);
    }
    const [bottom, peak] = [height - AXIS_HEIGHT, Math.max(...all)];
    const frame = { width, bottom, scale: (bottom - 2) / (peak || 1) };
    const title = series.kind === "activity" ? "CPU usage" : series.name;
    fill(byId("strip-title"), [
      make("strong", {}, title),
      make("span", "faint", `peak ${describeRate(peak)}`),
    ]);
    if (app.state.threads.length || app.state.hidden.length)
      drawArea(context, all, frame, "line-strong");
    drawArea(context, chosen, frame, "chart");
    context.fillStyle = themeValue("line-strong");
    context.fillRect(0, bottom, width, 1);
    drawAxis(context, recording, whole, width, bottom);
    shadeOutsideRange(context, app, width, bottom);
  }

  enableBrush(
    canvas,
    () => whole,
    (range) => app.update({ range }),
  );
  canvas.addEventListener("dblclick", () => app.update({ range: [] }));
  canvas.addEventListener("keydown", (event) => onKey(app, event));
  canvas.addEventListener("pointerleave", hideTooltip);
  canvas.addEventListener("pointermove", (event) => {
    const part = clamp(event.offsetX / canvas.clientWidth, 0, 0.9999);
    const length = recording.slices * recording.sliceWidth;
    const rate = describeRate(chosen[Math.floor(part * chosen.length)]);
    showTooltip(
      event,
      make("strong", {}, rate),
      ` at ${formatMoment(part * length, length / 1000)}`,
    );
  });
  new ResizeObserver(draw).observe(canvas);
  app.watch(draw);
}
