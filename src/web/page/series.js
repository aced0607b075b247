// Unpacks the cells that series.c wrote.

import { printable } from "./format.js";

/**
 * A cell is a sum of what lies within one slice, or one thing that crosses the edge of a slice.
 * Where it lacks an index, that is -1.
 * @typedef {object} Cells
 * @property {Float64Array} task
 * @property {Float64Array} slice in which it begins
 * @property {Float64Array} lead the time before the end of that slice; 0 for a sum, like `length`
 * @property {Float64Array} length
 * @property {Float64Array} weight
 * @property {Float64Array} count
 * @property {Float64Array} path
 * @property {Float64Array} errors of spans, like `least` and `most`. Their cells are ordered by
 *   duration.
 * @property {Float64Array} least
 * @property {Float64Array} most
 * @property {Float64Array} state of a sample: an index into STATES
 * @property {Float64Array} wokenBy 0 unknown, 1 a timer, 2 an interrupt, 3 the task `waker`
 * @property {Float64Array} waker
 * @property {Float64Array} wakerPath
 * @property {Float64Array} enclosure the outermost span around a sample, plus 1
 * @property {Float64Array} critical 0 off the critical path, else the weight that is off it plus 1
 *
 * @typedef {object} About
 * @property {"samples" | "spans" | "open" | "holders" | "activity" | "losses" | "base"} kind
 * @property {string} name
 * @property {number} event -1 unless it is of samples
 * @property {boolean} hasStacks
 * @property {boolean} weighsTime
 * @property {string} weightField the field that weighs its samples, or ""
 * @property {string} unit of that field, or ""
 * @property {boolean} isWallClock
 * @property {boolean} knowsContext its cells have `enclosure` and `critical`
 * @property {number} size
 *
 * @typedef {Cells & About} Series
 * @typedef {{at: number, count: number, steps: boolean}} Column
 */

export const STATES = ["running", "runnable", "blocked", "lost"];

/** @param {number} coded */
function unzigzag(coded) {
  return coded % 2 ? -(coded + 1) / 2 : coded / 2;
}

/** @param {Uint8Array} bytes @param {Column} column */
export function readColumn(bytes, { at, count, steps }, bias = 0) {
  const values = new Float64Array(count);
  for (let i = 0, last = 0; i < count; i++) {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    values[i] = (steps ? (last += unzigzag(value)) : value) + bias;
  }
  return values;
}

/** @param {Uint8Array} bytes @param {any} described @returns {Series} */
export function readSeries(bytes, { cells, size, ...about }) {
  const [zeros, none] = [new Float64Array(size), new Float64Array(size).fill(-1)];
  const read = (/** @type {string} */ name) =>
    cells[name] ? readColumn(bytes, cells[name]) : zeros;
  const readIndex = (/** @type {string} */ name) =>
    cells[name] ? readColumn(bytes, cells[name], -1) : none;
  const [mean, count, remainder, lead] = ["mean", "count", "remainder", "lead"].map(read);
  const [below, above, beyond] = ["least", "most", "length"].map(read);
  const hasDurations = about.kind === "spans" || about.kind === "open";
  const [weight, length, least, most] = [true, cells.lead, hasDurations, hasDurations].map(
    (isNeeded) => (isNeeded ? new Float64Array(size) : zeros),
  );
  for (let cell = 0; cell < size; cell++) {
    weight[cell] = mean[cell] * (count[cell] || 1) + remainder[cell];
    if (lead[cell]) length[cell] = weight[cell] + unzigzag(beyond[cell]);
    if (!hasDurations) continue;
    least[cell] = mean[cell] + unzigzag(below[cell]);
    most[cell] = mean[cell] + unzigzag(above[cell]);
  }
  return {
    kind: about.kind,
    name: printable(about.name),
    event: about.event ?? -1,
    hasStacks: Boolean(about.has_stacks),
    weighsTime: about.weighs_time ?? true,
    weightField: printable(about.weight_field ?? ""),
    unit: about.unit ?? "",
    isWallClock: Boolean(about.is_wall_clock),
    knowsContext: about.kind === "samples" && !about.is_tracepoint,
    ...{ size, lead, length, weight, count, least, most },
    task: readIndex("thread"),
    slice: read("slice"),
    path: readIndex("path"),
    errors: read("errors"),
    state: read("state"),
    wokenBy: read("woken_by"),
    waker: readIndex("waker"),
    wakerPath: readIndex("waker_path"),
    enclosure: read("enclosure"),
    critical: read("critical"),
  };
}

/**
 * The cells that pass a test.
 * @param {Int32Array | number} among some cells, or how many there are in all
 * @param {(cell: number) => unknown} passes
 */
export function cellsWhere(among, passes) {
  const isAll = typeof among === "number";
  const kept = new Int32Array(isAll ? among : among.length);
  let size = 0;
  for (let i = 0; i < kept.length; i++) {
    const cell = isAll ? i : among[i];
    if (passes(cell)) kept[size++] = cell;
  }
  return kept.subarray(0, size);
}

/**
 * A series of only some cells.
 * @param {Series} series
 * @param {Int32Array} cells
 * @returns {Series}
 */
export function partOf(series, cells) {
  /** @type {Map<unknown, Float64Array>} */
  const copies = new Map();
  for (const column of Object.values(series)) {
    if (!(column instanceof Float64Array) || copies.has(column)) continue;
    const copy = new Float64Array(cells.length);
    for (let i = 0; i < cells.length; i++) copy[i] = column[cells[i]];
    copies.set(column, copy);
  }
  const entries = Object.entries(series).map(([name, value]) => [name, copies.get(value) ?? value]);
  return { ...Object.fromEntries(entries), size: cells.length };
}

/**
 * When a cell begins and ends. For a sum, that is its slice.
 * @param {{sliceWidth: number}} recording
 * @param {Series} series
 * @param {number} cell
 */
export function timeOf({ sliceWidth }, { slice, lead, length }, cell) {
  const start = (slice[cell] + 1) * sliceWidth - (lead[cell] || sliceWidth);
  return { start, end: start + (length[cell] || sliceWidth) };
}

/** @param {Float64Array} column @param {Int32Array} cells */
export function sumOf(column, cells) {
  let sum = 0;
  for (let i = 0; i < cells.length; i++) sum += column[cells[i]];
  return sum;
}

/**
 * Splits cells by `keys[column[cell]]`, keeping their order.
 * @param {Int32Array} cells
 * @param {Float64Array} column
 * @param {ArrayLike<number>} keys
 */
export function partition(cells, column, keys) {
  let limit = 0;
  for (let i = 0; i < keys.length; i++) limit = Math.max(limit, keys[i] + 1);
  const sizes = new Int32Array(limit);
  for (let i = 0; i < cells.length; i++) sizes[keys[column[cells[i]]]]++;
  const sorted = new Int32Array(cells.length);
  const next = new Int32Array(limit);
  const parts = [];
  for (let key = 0, start = 0; key < limit; start += sizes[key++]) {
    next[key] = start;
    if (sizes[key]) parts.push({ key, members: sorted.subarray(start, start + sizes[key]) });
  }
  for (let i = 0; i < cells.length; i++) sorted[next[keys[column[cells[i]]]]++] = cells[i];
  return parts;
}
