// Draws one thread's lane. What is wide enough to see is a box as long as it lasts, and the rest is
// stacked by its share of the time.

import { fitted, startDrawing, themeValue } from "./canvas.js";
import { formatDuration } from "./format.js";
import { cellsOfThread } from "./lanes.js";
import { cellsWhere, timeOf } from "./series.js";
import { Bins, drawArea, rates } from "./time_chart.js";

export const LANE_HEIGHT = 32;
const SPAN_HEIGHT = 13;
const PATH_HEIGHT = 4;
const NARROWEST_BOX = 3;
const NARROWEST_LABEL = 34;
const UNINFORMATIVE_KINDS = ["kernel", "library", "other", "blocked", "runnable", "lost"];

/**
 * @import { App } from "./app.js"
 * @import { Layer, Layers } from "./lanes.js"
 * @import { Recording } from "./recording.js"
 * @typedef {{layer: Layer, cell: number, start: number, end: number}} Piece
 * @typedef {{layers: Layer[], top: number, height: number}} Band
 */

/**
 * The innermost function of the program itself, or else the innermost outside the kernel.
 * @param {Recording} recording
 * @param {number} path
 */
export function placeOfWait({ frames, paths }, path) {
  const ids = path < 0 ? [] : paths.frames.subarray(paths.starts[path], paths.starts[path + 1]);
  const stack = Array.from(ids, (frame) => frames[frame]).reverse();
  const isNamed = (/** @type {{name: string}} */ { name }) => !/(^|\+)0x/.test(name);
  const own = stack.find((frame) => isNamed(frame) && !UNINFORMATIVE_KINDS.includes(frame.kind));
  return (own ?? stack.find((frame) => isNamed(frame) && frame.kind === "library"))?.name ?? "";
}

export class Lane {
  canvas = document.createElement("canvas");
  /** Drawn last, so that nothing veils them. @type {[string, number, number][]} */ #labels = [];

  /** @param {App} app @param {Layers} layers @param {number} thread @param {number} width */
  constructor(app, { states, spans }, thread, width) {
    const { from, until } = app.selection.range;
    this.app = app;
    this.thread = thread;
    this.width = width;
    this.start = from * app.recording.sliceWidth;
    this.length = (until - from) * app.recording.sliceWidth;
    const split = !spans.length ? LANE_HEIGHT : states.length ? LANE_HEIGHT - SPAN_HEIGHT : 0;
    /** @type {Band[]} */
    this.bands = [
      { layers: states, top: 0, height: split - (spans.length && 1) },
      { layers: spans, top: split, height: LANE_HEIGHT - split },
    ].filter((band) => band.layers.length);
    this.canvas.className = "lane";
    this.context = startDrawing(this.canvas, width, LANE_HEIGHT).context;
    this.context.font = `10.5px ${themeValue("sans")}`;
    for (const band of this.bands) this.#drawBand(band);
    if (app.state.highlight || app.selection.critical) this.#drawCriticalPath();
    this.context.fillStyle = themeValue("lane-text");
    for (const label of this.#labels) this.context.fillText(...label);
    if (app.state.moment >= 0)
      this.context.fillRect(this.#xOf(app.state.moment) - 1, 0, 2, LANE_HEIGHT);
  }

  /**
   * What a point shows: the shortest thing that lasts over it, or else the heaviest beside it.
   * @param {number} part of the width
   * @param {number} y
   */
  at(part, y) {
    const time = this.start + part * this.length;
    const reach = this.length / this.width;
    const band = this.bands.find(({ top, height }) => y <= top + height) ?? this.bands[0];
    const near = this.pieces(band.layers).filter(
      (p) => p.start < time + reach && p.end > time - reach,
    );
    const boxes = near.filter((p) => this.#isBox(p) && p.start <= time && p.end > time);
    const weightOf = (/** @type {Piece} */ { layer, cell }) => layer.series.weight[cell];
    const piece =
      boxes.sort((a, b) => weightOf(a) - weightOf(b))[0] ??
      near.sort((a, b) => weightOf(b) - weightOf(a))[0];
    return { time, piece: /** @type {Piece | undefined} */ (piece) };
  }

  /** @param {Layer[]} layers @returns {Piece[]} */
  pieces(layers) {
    const { recording } = this.app;
    return layers.flatMap((layer) =>
      Array.from(this.#cellsOf(layer.series), (cell) => ({
        layer,
        cell,
        ...timeOf(recording, layer.series, cell),
      })),
    );
  }

  /** @param {import("./series.js").Series} series */
  #cellsOf(series) {
    const { recording, selection } = this.app;
    const { from, until } = selection.range;
    const passes = selection.testFor(series);
    const { slice, length } = series;
    return cellsWhere(cellsOfThread(recording, series, this.thread), (cell) => {
      const isThere =
        slice[cell] >= from || (length[cell] && timeOf(recording, series, cell).end > this.start);
      return isThere && slice[cell] < until && (!passes || passes(cell));
    });
  }

  /** @param {number} time */
  #xOf(time) {
    return Math.max(Math.min(((time - this.start) * this.width) / this.length, this.width + 2), -2);
  }

  /** @param {{layer: Layer, cell: number}} piece */
  #isBox({ layer, cell }) {
    return layer.series.length[cell] * this.width >= NARROWEST_BOX * this.length;
  }

  /** @param {Band} band */
  #drawBand(band) {
    const { recording, selection } = this.app;
    const { layers, top, height } = band;
    const frame = { width: this.width, bottom: top + height, scale: height };
    if (layers[0].key === "chart") {
      const { series } = layers[0];
      const values = rates(recording, series, this.#cellsOf(series), selection.range, this.width);
      return drawArea(
        this.context,
        values,
        { ...frame, scale: height / Math.max(...values) },
        "chart",
      );
    }
    const [stacked, covered] = [0, 0].map(() => new Bins(recording, selection.range, this.width));
    /** @type {Piece[]} */
    const boxes = [];
    const levels = layers.map((layer) => {
      for (const cell of this.#cellsOf(layer.series)) {
        const isBox = this.#isBox({ layer, cell });
        (isBox ? covered : stacked).addTime(layer.series, cell);
        if (isBox) boxes.push({ layer, cell, ...timeOf(recording, layer.series, cell) });
      }
      return stacked.sums.slice();
    });
    for (let i = layers.length; i--;) {
      const room = (/** @type {number} */ bin) =>
        Math.max(stacked.widthOf(bin) - covered.sums[bin], 1);
      const shares = levels[i].map((sum, bin) => sum && Math.min(sum / room(bin), 1));
      drawArea(this.context, shares, frame, layers[i].key);
    }
    boxes.sort((a, b) => a.start - b.start || b.end - a.end);
    boxes.forEach((box, i) => this.#drawBox(box, band, boxes[i + 1]?.start ?? Infinity));
  }

  /** @param {Piece} piece @param {Band} band @param {number} next when the next box begins */
  #drawBox({ layer: { key, series }, cell, start, end }, { top, height }, next) {
    const { context, app } = this;
    const [left, right] = [this.#xOf(start), this.#xOf(end)];
    context.fillStyle = themeValue(key);
    context.fillRect(left, top, right - left, height);
    if (key === "running" || key === "runnable") return;
    context.clearRect(right - 1, top, 1, height);
    const room = Math.min(right, this.#xOf(next)) - left;
    if (room < NARROWEST_LABEL) return;
    const { frames, paths } = app.recording;
    const isSpan = key === "span" || key === "open";
    const name = isSpan
      ? frames[paths.own[series.path[cell]]].name
      : key === "lost"
        ? "lost"
        : placeOfWait(app.recording, series.path[cell]);
    const label = `${name} ${formatDuration(end - start)}`.trim();
    this.#labels.push([
      fitted(context, label, room - 8),
      Math.max(left, 0) + 4,
      top + height / 2 + 0.5,
    ]);
  }

  /** The rest of the lane is veiled. */
  #drawCriticalPath() {
    const { recording, selection } = this.app;
    const path = recording.activities.get("critical");
    if (!path) return;
    const bins = new Bins(recording, selection.range, this.width);
    /** @type {number[][]} */
    const parts = [];
    for (const cell of this.#cellsOf(path)) {
      const { start, end } = timeOf(recording, path, cell);
      if (path.length[cell]) parts.push([start, end]);
      else bins.addTime(path, cell);
    }
    bins.sums.forEach((sum, bin) => sum && parts.push([bins.startOf(bin), bins.startOf(bin + 1)]));
    let veiled = 0;
    for (const [start, end] of parts.sort((a, b) => a[0] - b[0])) {
      const [left, right] = [this.#xOf(start), this.#xOf(end)];
      this.#veil(veiled, left);
      veiled = Math.max(veiled, right, left + 1);
      this.context.fillStyle = themeValue("critical");
      this.context.fillRect(left, 0, Math.max(right - left, 1), PATH_HEIGHT);
    }
    this.#veil(veiled, this.width);
  }

  /** @param {number} left @param {number} right */
  #veil(left, right) {
    this.context.fillStyle = themeValue("veil");
    if (left < right) this.context.fillRect(left, 0, right - left, LANE_HEIGHT);
  }
}
