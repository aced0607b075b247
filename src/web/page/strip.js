// The chart of the whole recording above every view, where a time range is chosen.

import { hideTooltip, showTooltip, startDrawing, themeValue } from "./canvas.js";
import { chips } from "./chips.js";
import { byId, clamp, dispatchKey, fill, make } from "./dom.js";
import { formatCount, formatMoment } from "./format.js";
import { changeDetector } from "./memo.js";
import { Selection, filtersOf } from "./selection.js";
import { cpuSeries, drawArea, drawAxis, enableBrush, partOfRange, rates } from "./time_chart.js";

/** @import { App } from "./app.js" */

const AXIS_HEIGHT = 17;
const BIN_WIDTH = 2;
const LOSS_HEIGHT = 8;

/** @param {App} app @param {KeyboardEvent} event @param {object} gesture */
function onKey(app, event, gesture) {
  const { slices } = app.recording;
  const { from, until } = app.selection.range;
  /** @param {number} shift in widths @param {number} factor */
  const move = (shift, factor) => () => {
    const width = clamp(Math.round((until - from) * factor), 1, slices);
    const step = Math.sign(shift) * Math.ceil(Math.abs(shift) * width);
    const start = clamp(Math.round((from + until - width) / 2) + step, 0, slices - width);
    app.update({ range: width < slices ? [start, start + width] : [] }, gesture);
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
  const describeRate = (/** @type {number} */ rate) => {
    if (cpuSeries(recording)) return `${rate.toFixed(2)} CPUs`;
    return app.source.kind === "spans"
      ? `${rate.toFixed(2)} under way`
      : `${formatCount(rate)} a second`;
  };

  function draw() {
    const series = cpuSeries(recording) ?? app.source;
    canvas.hidden = !series || !recording.timed;
    if (canvas.hidden) return;
    const { context, width, height } = startDrawing(canvas);
    const state = { ...app.state, range: [] };
    if (changed(series, width, filtersOf(state))) {
      const selection = new Selection(recording, state);
      all = rates(recording, series, selection.inRange(series), whole, width / BIN_WIDTH);
      chosen = rates(recording, series, selection.shown(series), whole, width / BIN_WIDTH);
    }
    const [bottom, peak] = [height - AXIS_HEIGHT, Math.max(...all)];
    const frame = { width, bottom, scale: (bottom - 2) / (peak || 1) };
    const title = series.kind === "activity" ? "CPU usage" : series.name;
    fill(byId("strip-title"), [
      make("strong", {}, title),
      make("span", "faint", `peak ${describeRate(peak)}`),
      recording.losses && make("span", "danger", "▮ events lost"),
    ]);
    if (!app.selection.isWhole) drawArea(context, all, frame, "line-strong");
    drawArea(context, chosen, frame, "chart");
    context.fillStyle = themeValue("line-strong");
    context.fillRect(0, bottom, width, 1);
    context.fillStyle = themeValue("lost");
    for (const slice of recording.losses?.slice ?? [])
      context.fillRect((slice * width) / recording.slices - 1, 0, 2, LOSS_HEIGHT);
    drawAxis(context, recording, whole, width, bottom);
    shadeOutsideRange(context, app, width, bottom);
  }

  enableBrush(canvas, (left, right) => {
    if (left < right) app.update({ range: partOfRange(whole, left, right) });
  });
  canvas.addEventListener("dblclick", () => app.update({ range: [] }));
  let press = {};
  canvas.addEventListener("keydown", (event) =>
    onKey(app, event, event.repeat ? press : (press = {})),
  );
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
  app.watch(() => fill(byId("filters"), chips(app)));
  app.watch(draw);
}
