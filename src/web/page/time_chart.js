// Amounts over time, their axis, and choosing a range with the pointer.

import { themeValue } from "./canvas.js";
import { clamp, make } from "./dom.js";
import { formatClockTime, formatDuration, formatMoment } from "./format.js";

const LEAST_TICK_DISTANCE = 90;
const LEAST_DRAG = 4;

/**
 * @import { Recording, Series } from "./recording.js"
 * @typedef {{from: number, until: number}} Range of slices
 */

/**
 * The series of time on a CPU: by the scheduler's events, or else by samples of a clock.
 * @param {Recording} recording
 */
export function cpuSeries({ activities, statesHaveGaps }) {
  return (statesHaveGaps ? undefined : activities.get("running")) ?? activities.get("sampled");
}

/**
 * What the cells add up to in each of `bins` equal parts of a range: the share of the time for an
 * activity, and events a second for anything else.
 * @param {Recording} recording
 * @param {Series} series
 * @param {ArrayLike<number>} cells
 * @param {Range} range
 * @param {number} bins
 */
export function rates({ sliceWidth }, series, cells, { from, until }, bins) {
  const [column, scale] = series.kind === "activity" ? [series.weight, 1] : [series.count, 1e9];
  const sums = new Float64Array(Math.max(Math.min(Math.floor(bins), until - from), 1));
  const binOf = (/** @type {number} */ slice) =>
    Math.floor(((slice - from) * sums.length) / (until - from));
  const widths = new Float64Array(sums.length);
  for (let slice = from; slice < until; slice++) widths[binOf(slice)] += sliceWidth;
  for (let i = 0; i < cells.length; i++) {
    const slice = series.slice[cells[i]];
    if (slice >= from && slice < until) sums[binOf(slice)] += column[cells[i]];
  }
  return sums.map((sum, bin) => (sum * scale) / widths[bin]);
}

/**
 * Fills the area under steps.
 * @param {CanvasRenderingContext2D} context
 * @param {Float64Array} values
 * @param {{width: number, bottom: number, scale: number}} frame
 * @param {string} colour
 */
export function drawArea(context, values, { width, bottom, scale }, colour) {
  context.beginPath();
  context.moveTo(0, bottom);
  values.forEach((value, bin) => {
    const y = bottom - (value ? Math.max(value * scale, 1.5) : 0);
    context.lineTo((bin * width) / values.length, y);
    context.lineTo(((bin + 1) * width) / values.length, y);
  });
  context.lineTo(width, bottom);
  context.fillStyle = themeValue(colour);
  context.fill();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Recording} recording
 * @param {Range} range
 * @param {number} width
 * @param {number} top
 */
export function drawAxis(context, { sliceWidth }, { from, until }, width, top) {
  const [start, length] = [from * sliceWidth, (until - from) * sliceWidth];
  const rough = (length * LEAST_TICK_DISTANCE) / Math.max(width, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  for (let time = Math.ceil(start / step) * step; time < start + length; time += step) {
    const x = Math.round(((time - start) * width) / length);
    const label = formatMoment(time, step);
    context.fillStyle = themeValue("line-strong");
    context.fillRect(x, top, 1, 14);
    context.fillStyle = themeValue("faint");
    if (x + 5 + context.measureText(label).width < width) context.fillText(label, x + 5, top + 9);
  }
}

/** @param {Recording} recording @param {Range} range */
export function describeRange({ sliceWidth }, { from, until }) {
  const length = (until - from) * sliceWidth;
  const moment = (/** @type {number} */ slice) =>
    formatMoment(slice * sliceWidth, Math.max(sliceWidth, length / 100));
  return `${moment(from)} – ${moment(until)} (${formatDuration(length)})`;
}

/**
 * The option that gives a text command the same range.
 * @param {Recording} recording
 * @param {Range} range
 */
export function timeOption({ origin, sliceWidth }, { from, until }) {
  const [first, end] = [from, until].map((slice) => origin + BigInt(slice) * BigInt(sliceWidth));
  return `--time ${formatClockTime(first)},${formatClockTime(end - 1n)}`;
}

/**
 * Lets a drag that starts on a canvas inside `area` choose a part of the range that the canvas
 * shows.
 * @param {HTMLElement} area
 * @param {() => Range} shown
 * @param {(range: number[]) => void} choose
 */
export function enableBrush(area, shown, choose) {
  area.addEventListener("pointerdown", (down) => {
    if (down.button || !(down.target instanceof HTMLCanvasElement)) return;
    const [box, outer] = [down.target.getBoundingClientRect(), area.getBoundingClientRect()];
    const band = make("div", "band");
    const drag = new AbortController();
    const ends = (/** @type {PointerEvent} */ event) =>
      [down.clientX, clamp(event.clientX, box.left, box.right)].sort((a, b) => a - b);
    const follow = (/** @type {PointerEvent} */ event) => {
      const [left, right] = ends(event);
      const place = { left, width: right - left, top: outer.top, height: outer.height };
      for (const [name, pixels] of Object.entries(place))
        band.style.setProperty(name, `${pixels}px`);
      document.body.append(band);
    };
    const finish = (/** @type {PointerEvent} */ event) => {
      drag.abort();
      band.remove();
      const { from, until } = shown();
      const [left, right] = ends(event);
      const slice = (/** @type {number} */ x) =>
        from + ((x - box.left) * (until - from)) / box.width;
      if (event.type === "pointerup" && right - left >= LEAST_DRAG)
        choose([Math.floor(slice(left)), Math.min(Math.ceil(slice(right)), until)]);
    };
    addEventListener("pointermove", follow, { signal: drag.signal });
    addEventListener("pointerup", finish, { signal: drag.signal });
    addEventListener("pointercancel", finish, { signal: drag.signal });
  });
}
