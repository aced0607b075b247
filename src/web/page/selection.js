// The part of the recording that the chosen time range, threads and check boxes leave.

/**
 * @import { Recording, Series } from "./recording.js"
 * @import { State } from "./state.js"
 * @typedef {{count: number, weight: number}} Amount
 * @typedef {Amount & {paths: Int32Array, counts: Float64Array, weights: Float64Array}} Profile
 *   the paths that occur, and the amounts of all paths
 * @typedef {{frame: number, self: Amount, total: Amount}} FunctionRow
 */

/** @param {Recording} recording @param {State} state */
export function rangeOf({ slices }, { range: [from, until] }) {
  return from >= 0 && from < until && until <= slices
    ? { from, until }
    : { from: 0, until: slices };
}

/**
 * Says for each frame whether its name or object has the text, or matches a /pattern/.
 * @param {Recording} recording
 * @param {string} search
 */
export function findFrames({ frames }, search) {
  const wanted = search.toLowerCase();
  let matches = (/** @type {string} */ text) => text.toLowerCase().includes(wanted);
  try {
    const pattern = /^\/.+\/$/.test(search) && new RegExp(search.slice(1, -1));
    if (pattern) matches = (text) => pattern.test(text);
  } catch {
    // What is not a pattern is looked for as it stands.
  }
  return Uint8Array.from(frames, ({ name, object }) => Number(matches(name) || matches(object)));
}

/**
 * The same profile with only the paths through a marked frame.
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {Uint8Array} marked
 * @returns {Profile}
 */
export function profileThrough({ paths: { starts, frames } }, profile, marked) {
  const paths = profile.paths.filter((path) => {
    for (let at = starts[path]; at < starts[path + 1]; at++) if (marked[frames[at]]) return true;
    return false;
  });
  const sum = (/** @type {Float64Array} */ amounts) =>
    paths.reduce((total, path) => total + amounts[path], 0);
  return { ...profile, paths, count: sum(profile.counts), weight: sum(profile.weights) };
}

/**
 * @param {Recording} recording
 * @param {Series} series
 * @param {Int32Array} cells
 * @returns {Profile}
 */
export function profileOf(recording, series, cells) {
  const counts = new Float64Array(recording.paths.own.length);
  const weights = new Float64Array(counts.length);
  const paths = [];
  let count = 0;
  let weight = 0;
  for (let i = 0; i < cells.length; i++) {
    const cell = cells[i];
    const path = series.path[cell];
    // A wait has its weight in every slice that it covers, and is counted in the last.
    if (!counts[path] && !weights[path]) paths.push(path);
    counts[path] += series.count[cell];
    weights[path] += series.weight[cell];
    count += series.count[cell];
    weight += series.weight[cell];
  }
  return { count, weight, counts, weights, paths: Int32Array.from(paths) };
}

/**
 * As in a report, a sample counts once for a function however often that is on its stack.
 * @param {Recording} recording
 * @param {Profile} profile
 */
function functionsOf({ frames: all, paths: { starts, frames, own } }, { paths, counts, weights }) {
  const [selfCount, selfWeight, totalCount, totalWeight] = [0, 0, 0, 0].map(
    () => new Float64Array(all.length),
  );
  const lastPath = new Int32Array(all.length).fill(-1);
  for (const path of paths) {
    selfCount[own[path]] += counts[path];
    selfWeight[own[path]] += weights[path];
    for (let at = starts[path]; at <= starts[path + 1]; at++) {
      const frame = at < starts[path + 1] ? frames[at] : own[path];
      if (lastPath[frame] === path) continue;
      lastPath[frame] = path;
      totalCount[frame] += counts[path];
      totalWeight[frame] += weights[path];
    }
  }
  /** @type {FunctionRow[]} */
  const rows = [];
  totalCount.forEach((count, frame) => {
    const self = { count: selfCount[frame], weight: selfWeight[frame] };
    const total = { count, weight: totalWeight[frame] };
    if (count || total.weight) rows.push({ frame, self, total });
  });
  return rows;
}

/**
 * The same cells, with each span cut to the range. One that began earlier moves to the range's first
 * slice. Only the slice of a span's start is known, so it is taken to start in the middle of that.
 * @param {Series} spans
 * @param {{from: number, until: number}} range
 * @param {Recording} recording
 * @returns {Series}
 */
function clipSpans(spans, { from, until }, { sliceWidth, slices }) {
  const [slice, weight, least, most] = [spans.slice, spans.weight, spans.least, spans.most].map(
    (column) => column.slice(),
  );
  for (let cell = 0; cell < spans.size; cell++) {
    if (most[cell] < sliceWidth || slice[cell] >= until) continue;
    const start = Math.round((slice[cell] + 0.5) * sliceWidth);
    const room = until < slices ? until * sliceWidth - start : Infinity;
    const before = Math.max(from * sliceWidth - start, 0);
    const cut = (/** @type {number} */ time) => Math.max(Math.min(time, room) - before, 1);
    if (most[cell] <= before || (!before && most[cell] <= room)) continue;
    slice[cell] = Math.max(slice[cell], from);
    weight[cell] = Math.round(cut(weight[cell] / spans.count[cell]) * spans.count[cell]);
    least[cell] = cut(least[cell]);
    most[cell] = cut(most[cell]);
  }
  return { ...spans, slice, weight, least, most };
}

/** Works out each answer once, when it is first asked for. */
export class Selection {
  /** @type {Map<Series, Map<string, any>>} */
  #answers = new Map();

  /** @param {Recording} recording @param {State} state */
  constructor(recording, state) {
    const tids = new Set(state.threads);
    this.recording = recording;
    this.range = rangeOf(recording, state);
    this.hidden = new Set(state.hidden);
    this.tasks = Uint8Array.from(recording.tasks, ({ thread }) =>
      Number(!tids.size || tids.has(recording.threads[thread].tid)),
    );
  }

  /**
   * @template T
   * @param {Series} series
   * @param {string} question
   * @param {() => T} work
   * @returns {T}
   */
  #remember(series, question, work) {
    const answers = this.#answers.get(series) ?? new Map();
    this.#answers.set(series, answers);
    if (!answers.has(question)) answers.set(question, work());
    return answers.get(question);
  }

  /**
   * The series as the chosen time sees it.
   * @param {Series} series
   */
  within(series) {
    const { from, until } = this.range;
    if (series.kind !== "spans" || until - from === this.recording.slices) return series;
    return this.#remember(series, "within", () => clipSpans(series, this.range, this.recording));
  }

  /**
   * The cells of the chosen time and threads, hidden spans included.
   * @param {Series} series
   */
  cells(series) {
    return this.#remember(series, "cells", () => {
      const { from, until } = this.range;
      const { slice, least } = this.within(series);
      const cells = new Int32Array(series.size);
      let size = 0;
      for (let cell = 0; cell < series.size; cell++)
        if (slice[cell] >= from && slice[cell] < until && this.tasks[series.task[cell]])
          cells[size++] = cell;
      const chosen = cells.subarray(0, size);
      return least === series.least ? chosen : chosen.sort((a, b) => least[a] - least[b]);
    });
  }

  /** @param {Series} series @param {Int32Array} cells */
  withoutHidden(series, cells) {
    if (series.kind !== "spans" || !this.hidden.size) return cells;
    const shown = Uint8Array.from(this.recording.paths.own, (frame) =>
      Number(!this.hidden.has(frame)),
    );
    const kept = new Int32Array(cells.length);
    let size = 0;
    for (let i = 0; i < cells.length; i++)
      if (shown[series.path[cells[i]]]) kept[size++] = cells[i];
    return kept.subarray(0, size);
  }

  /** @param {Series} series */
  profile(series) {
    return this.#remember(series, "profile", () =>
      profileOf(
        this.recording,
        this.within(series),
        this.withoutHidden(series, this.cells(series)),
      ),
    );
  }

  /** @param {Series} series */
  functions(series) {
    return this.#remember(series, "functions", () =>
      functionsOf(this.recording, this.profile(series)),
    );
  }

  /**
   * Each thread's sum over the chosen time, whether or not the thread is chosen.
   * @param {Series} series
   * @param {"count" | "weight"} column
   */
  byThread(series, column) {
    return this.#remember(series, column, () => {
      const { from, until } = this.range;
      const { tasks, threads, paths } = this.recording;
      const sums = new Float64Array(threads.length);
      const mayHide = series.kind === "spans" && this.hidden.size;
      const seen = this.within(series);
      for (let cell = 0; cell < series.size; cell++) {
        if (seen.slice[cell] < from || seen.slice[cell] >= until) continue;
        if (mayHide && this.hidden.has(paths.own[series.path[cell]])) continue;
        sums[tasks[series.task[cell]].thread] += seen[column][cell];
      }
      return sums;
    });
  }
}
