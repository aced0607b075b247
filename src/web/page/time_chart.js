// Amounts over time, their axis, and choosing a range with the pointer.

import { themeValue } from "./canvas.js";
import { clamp, make } from "./dom.js";
import { formatClockTime, formatDuration, formatMoment } from "./format.js";
import { timeOf } from "./series.js";

const LEAST_TICK_DISTANCE = 90;
const LEAST_DRAG = 4;

/**
 * @import { Recording } from "./recording.js"
 * @import { Range } from "./selection.js"
 * @import { Series } from "./series.js"
 */

/**
 * The series of time on a CPU: by the scheduler's events, or else by samples of a clock.
 * @param {Recording} recording
 */
export function cpuSeries({ activities, statesHaveGaps }) {
  return (statesHaveGaps ? undefined : activities.get("running")) ?? activities.get("sampled");
}

/** Equal parts of a range, each of whole slices, with a sum for each. */
export class Bins {
  /** @param {Recording} recording @param {Range} range @param {number} most */
  constructor(recording, range, most) {
    this.recording = recording;
    this.range = range;
    this.sums = new Float64Array(clamp(Math.floor(most), 1, range.until - range.from));
  }

  /** @param {number} slice */
  binOf(slice) {
    const { from, until } = this.range;
    return Math.floor(((slice - from) * this.sums.length) / (until - from));
  }

  /** In nanoseconds. @param {number} bin */
  startOf(bin) {
    const { from, until } = this.range;
    return (
      (from + Math.ceil((bin * (until - from)) / this.sums.length)) * this.recording.sliceWidth
    );
  }

  /** @param {number} bin */
  widthOf(bin) {
    return this.startOf(bin + 1) - this.startOf(bin);
  }

  /** @param {number} slice @param {number} amount */
  add(slice, amount) {
    if (slice >= this.range.from && slice < this.range.until)
      this.sums[this.binOf(slice)] += amount;
  }

  /** Adds the time that a cell takes in each bin. @param {Series} series @param {number} cell */
  addTime(series, cell) {
    if (!series.length[cell]) return this.add(series.slice[cell], series.weight[cell]);
    const { start, end } = timeOf(this.recording, series, cell);
    let bin = Math.max(this.binOf(series.slice[cell]), 0);
    for (; bin < this.sums.length && this.startOf(bin) < end; bin++)
      this.sums[bin] += Math.min(end, this.startOf(bin + 1)) - Math.max(start, this.startOf(bin));
  }
}

/**
 * What the cells add up to in each of `most` equal parts of a range: the share of the time for an
 * activity or for spans, and samples a second for an event.
 * @param {Recording} recording
 * @param {Series} series
 * @param {Int32Array} cells
 * @param {Range} range
 * @param {number} most
 */
export function rates(recording, series, cells, range, most) {
  const bins = new Bins(recording, range, most);
  for (let i = 0; i < cells.length; i++) {
    if (series.kind !== "samples") bins.addTime(series, cells[i]);
    else bins.add(series.slice[cells[i]], 1e9 * series.count[cells[i]]);
  }
  return bins.sums.map((sum, bin) => sum / bins.widthOf(bin));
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
  for (let bin = 0, end = 0; bin < values.length; bin = end) {
    for (end = bin + 1; values[end] === values[bin];) end++;
    const y = bottom - (values[bin] ? Math.max(values[bin] * scale, 1.5) : 0);
    context.lineTo((bin * width) / values.length, y);
    context.lineTo((end * width) / values.length, y);
  }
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
 * The part of a range that lies between two fractions of it.
 * @param {Range} range
 * @param {number} left
 * @param {number} right
 */
export function partOfRange({ from, until }, left, right) {
  const slice = (/** @type {number} */ part) => from + part * (until - from);
  return [Math.floor(slice(left)), Math.min(Math.ceil(slice(right)), until)];
}

/**
 * Tells of a drag that starts on a canvas inside `area`, by fractions of that canvas's width. For
 * a click they are equal.
 * @param {HTMLElement} area
 * @param {(left: number, right: number, canvas: HTMLCanvasElement, y: number) => void} choose
 */
export function enableBrush(area, choose) {
  area.addEventListener("pointerdown", (down) => {
    const canvas = down.target;
    if (down.button || !(canvas instanceof HTMLCanvasElement)) return;
    const [box, outer] = [canvas.getBoundingClientRect(), area.getBoundingClientRect()];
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
      const isDrag = Math.abs(event.clientX - down.clientX) >= LEAST_DRAG;
      const [left, right] = ends(isDrag ? event : down).map((x) => (x - box.left) / box.width);
      if (event.type === "pointerup") choose(left, right, canvas, down.clientY - box.top);
    };
    addEventListener("pointermove", follow, { signal: drag.signal });
    addEventListener("pointerup", finish, { signal: drag.signal });
    addEventListener("pointercancel", finish, { signal: drag.signal });
  });
}
