// The part of the recording that the filters leave.

import { comparedFunctions, comparedWith, profileOf } from "./profile.js";
import { cellsWhere, timeOf } from "./series.js";
import { barOf } from "./span_groups.js";

/**
 * @import { Recording } from "./recording.js"
 * @import { Series } from "./series.js"
 * @import { State } from "./state.js"
 * @typedef {{from: number, until: number}} Range of slices
 * @typedef {Series & {cut?: Set<number>}} ClippedSeries
 */

export const NO_FILTERS = { range: [], threads: [], hidden: [], calls: [], critical: false };

/** Equal for states that have the same filters. @param {Pick<State, keyof NO_FILTERS>} state */
export function filtersOf({ range, threads, hidden, calls, critical }) {
  return [range, threads, hidden, calls, critical].join("|");
}

/** @param {Recording} recording @param {State} state */
function rangeOf({ slices }, { range: [from, until] }) {
  return from >= 0 && from < until && until <= slices
    ? { from, until }
    : { from: 0, until: slices };
}

/**
 * The same cells with only their time in the range, as --time leaves it. One that began earlier
 * moves to the range's first slice.
 * @param {Recording} recording
 * @param {Series} series
 * @param {Range} range
 * @param {boolean} critical keep only the time on the critical path, which is the end of a wait
 * @returns {ClippedSeries}
 */
function clip(recording, series, { from, until }, critical) {
  const [first, last] = [from * recording.sliceWidth, until * recording.sliceWidth];
  const [slice, weight] = [series.slice.slice(), series.weight.slice()];
  const isOfSpans = series.kind === "spans" || series.kind === "open";
  const [least, most] = [series.least, series.most].map((c) => (isOfSpans ? c.slice() : c));
  const cut = new Set();
  for (let cell = 0; cell < series.size; cell++) {
    const skipped = critical && series.critical[cell] ? series.critical[cell] - 1 : 0;
    const whole = series.length[cell];
    if (!whole) {
      weight[cell] -= skipped;
      continue;
    }
    const { start, end } = timeOf(recording, series, cell);
    const part = Math.min(end, last) - Math.max(start + skipped, first);
    slice[cell] = part > 0 ? Math.max(slice[cell], from) : -1;
    if (part <= 0 || part === whole) continue;
    const scale = (/** @type {number} */ all) =>
      all === whole ? part : Math.ceil((all * part) / whole);
    weight[cell] = scale(weight[cell]);
    if (!isOfSpans) continue;
    least[cell] = most[cell] = scale(least[cell]);
    cut.add(cell);
  }
  return { ...series, slice, weight, least, most, cut };
}

/**
 * Moves the spans that were cut to their new places in the order of durations.
 * @param {ClippedSeries} series
 * @param {Int32Array} cells
 */
function reorder({ least, cut }, cells) {
  if (!cut?.size) return cells;
  const isCut = new Uint8Array(least.length);
  for (const cell of cut) isCut[cell] = 1;
  const moved = cellsWhere(cells, (cell) => isCut[cell]).sort((a, b) => least[a] - least[b]);
  const ordered = new Int32Array(cells.length);
  let [size, next] = [0, 0];
  for (const cell of cellsWhere(cells, (each) => !isCut[each])) {
    while (next < moved.length && least[moved[next]] <= least[cell])
      ordered[size++] = moved[next++];
    ordered[size++] = cell;
  }
  ordered.set(moved.subarray(next), size);
  return ordered;
}

/** Works out each answer once, when it is first asked for. */
export class Selection {
  /** @type {Map<Series, Map<string, any>>} */
  #answers = new Map();

  /** @param {Recording} recording @param {State} state */
  constructor(recording, state) {
    const tids = new Set(state.threads);
    this.recording = recording;
    this.isWhole = filtersOf(state) === filtersOf(NO_FILTERS);
    this.range = rangeOf(recording, state);
    this.hidden = new Set(state.hidden);
    this.calls = state.calls.length === 3 ? state.calls : null;
    this.critical = state.critical && recording.activities.has("critical");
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

  /** @param {number} frame @param {number} bar */
  #isChosenCall(frame, bar) {
    const [name, from, until] = this.calls ?? [-1, 0, Infinity];
    return (name < 0 || name === frame) && bar >= from && bar < until;
  }

  /** For each value of a cell's `enclosure`, whether it is in no hidden span and in a chosen one. */
  #judgeEnclosures() {
    const { inner, bar, frame } = this.recording.enclosures;
    const [isHidden, isChosen] = [0, 0].map(() => new Uint8Array(inner.length + 1));
    inner.forEach((inside, i) => {
      isHidden[i + 1] = isHidden[inside] || Number(this.hidden.has(frame[i]));
      isChosen[i + 1] = isChosen[inside] || Number(this.#isChosenCall(frame[i], bar[i]));
    });
    return isHidden.map((hidden, i) => Number(!hidden && (isChosen[i] || !this.calls)));
  }

  /**
   * The test that hidden names, chosen calls and the critical path put to a cell; null for none.
   * Chosen calls leave the spans alone, so that others can be chosen.
   * @param {Series} series
   * @returns {((cell: number) => unknown) | null}
   */
  testFor(series) {
    return this.#remember(series, "test", () => {
      const { path, enclosure, critical } = series;
      if (["spans", "open", "holders"].includes(series.kind) && this.hidden.size) {
        const shown = Uint8Array.from(this.recording.paths.own, (f) => Number(!this.hidden.has(f)));
        return (/** @type {number} */ cell) => shown[path[cell]];
      }
      if (!series.knowsContext || !(this.hidden.size || this.calls || this.critical)) return null;
      const passes = this.#judgeEnclosures();
      return (/** @type {number} */ cell) =>
        passes[enclosure[cell]] && (!this.critical || critical[cell]);
    });
  }

  /**
   * The series as the chosen time sees it.
   * @param {Series} series
   * @returns {ClippedSeries}
   */
  within(series) {
    const { from, until } = this.range;
    const critical = this.critical && series.knowsContext;
    if (until - from === this.recording.slices && !critical) return series;
    return this.#remember(series, "within", () =>
      clip(this.recording, series, this.range, critical),
    );
  }

  /** The cells of the chosen time, whatever the other filters say. @param {Series} series */
  inRange(series) {
    return this.#remember(series, "range", () => {
      const { from, until } = this.range;
      const seen = this.within(series);
      const { slice } = seen;
      return reorder(
        seen,
        cellsWhere(series.size, (cell) => slice[cell] >= from && slice[cell] < until),
      );
    });
  }

  /** Those of the chosen threads too. @param {Series} series */
  cells(series) {
    return this.#remember(series, "cells", () =>
      this.tasks.includes(0)
        ? cellsWhere(this.inRange(series), (cell) => this.tasks[series.task[cell]])
        : this.inRange(series),
    );
  }

  /** Those of some cells that pass `testFor`. @param {Series} series */
  shown(series, cells = this.cells(series)) {
    const passes = this.testFor(series);
    return passes ? cellsWhere(cells, passes) : cells;
  }

  /** Those of some spans that are among the chosen calls. @param {Series} spans */
  chosenCalls(spans, cells = this.shown(spans)) {
    const { own } = this.recording.paths;
    return this.calls
      ? cellsWhere(cells, (c) => this.#isChosenCall(own[spans.path[c]], barOf(spans.least[c])))
      : cells;
  }

  /** Without filters, it is compared with the base. @param {Series} series */
  profile(series) {
    return this.#remember(series, "profile", () => {
      const cells = series.kind === "spans" ? this.chosenCalls(series) : this.shown(series);
      const profile = profileOf(this.recording, this.within(series), cells);
      const base = this.isWhole && this.recording.bases.get(series.event);
      return base
        ? comparedWith(profile, profileOf(this.recording, base, this.inRange(base)))
        : profile;
    });
  }

  /** @param {Series} series */
  functions(series) {
    return this.#remember(series, "functions", () =>
      comparedFunctions(this.recording, this.profile(series)),
    );
  }

  /**
   * Each thread's sum, whether or not the thread is chosen.
   * @param {Series} series
   * @param {"count" | "weight"} column
   */
  byThread(series, column) {
    return this.#remember(series, column, () => {
      const { tasks, threads } = this.recording;
      const sums = new Float64Array(threads.length);
      const amounts = this.within(series)[column];
      for (const cell of this.shown(series, this.inRange(series)))
        sums[tasks[series.task[cell]].thread] += amounts[cell];
      return sums;
    });
  }
}
