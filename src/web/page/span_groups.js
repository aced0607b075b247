// Groups of spans and their statistics, by the same arithmetic as base/statistics.c.

import { partition } from "./series.js";

export const BARS_PER_OCTAVE = 4;
const STEP_BITS = 5;
const STEPS = 2 ** STEP_BITS;

/**
 * @import { Selection } from "./selection.js"
 * @import { Recording } from "./recording.js"
 * @import { Series } from "./series.js"
 * @typedef {{title: string, of: "path" | "task", keys: (recording: Recording) =>
 *   ArrayLike<number>}} Grouping
 *   `keys` gives for each path or task the frame or the task that stands for its group
 */

/**
 * @param {(recording: Recording, task: import("./recording.js").Task) => unknown} identify
 * @returns {Grouping["keys"]}
 */
function firstTaskWithSame(identify) {
  return (recording) => {
    const firsts = new Map();
    return recording.tasks.map((task, index) => {
      const identity = identify(recording, task);
      if (!firsts.has(identity)) firsts.set(identity, index);
      return firsts.get(identity);
    });
  };
}

/** @type {[string, Grouping][]} */
const groupings = [
  ["name", { title: "Name", of: "path", keys: ({ paths }) => paths.own }],
  ["thread", { title: "Thread", of: "task", keys: firstTaskWithSame((_, { thread }) => thread) }],
  [
    "process",
    {
      title: "Process",
      of: "task",
      keys: firstTaskWithSame(({ threads }, t) => threads[t.thread].pid),
    },
  ],
  ["comm", { title: "Command", of: "task", keys: firstTaskWithSame((_, { comm }) => comm) }],
];
export const GROUPINGS = new Map(groupings);

/**
 * The first duration and the width of the histogram bucket that holds one.
 * @param {number} duration
 */
function bucketOf(duration) {
  const bits = duration < 2 ** 32 ? 32 - Math.clz32(duration) : 64 - Math.clz32(duration / 2 ** 32);
  const width = 2 ** Math.max(bits - STEP_BITS - 1, 0);
  return { start: duration < STEPS ? duration : duration - (duration % width), width };
}

/**
 * Where a duration lies on the axis of a histogram. Its bars are equal parts of an octave, so that
 * no bucket lies in two.
 * @param {number} duration
 */
export function placeOf(duration) {
  const octave = Math.floor(Math.log2(Math.max(duration, 1)));
  return (octave + Math.max(duration, 1) / 2 ** octave - 1) * BARS_PER_OCTAVE;
}

/** @param {number} duration */
export function barOf(duration) {
  return Math.floor(placeOf(duration));
}

/** @param {number} bar */
export function startOfBar(bar) {
  return 2 ** Math.floor(bar / BARS_PER_OCTAVE) * (1 + (bar % BARS_PER_OCTAVE) / BARS_PER_OCTAVE);
}

export class SpanGroup {
  count = 0;
  errors = 0;
  total = 0;
  least = Infinity;
  most = 0;
  /** @type {SpanGroup[] | undefined} */ #children;
  /** @type {Map<number, number>} */ #percentiles = new Map();

  /**
   * @param {{selection: Selection, series: Series, levels: string[]}} tree
   * @param {Int32Array} members its cells, hidden ones included
   * @param {{parent: SpanGroup | null, key: number, isHidden: boolean}} place
   */
  constructor(tree, members, { parent, key, isHidden }) {
    const { series, selection } = tree;
    this.tree = tree;
    this.members = members;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.key = key;
    this.by = tree.levels[this.depth - 1] ?? "";
    /** A hidden name keeps its own figures, and is left out of all others. */
    this.isHidden = isHidden;
    this.cells = isHidden ? members : selection.shown(series, members);
    for (let i = 0; i < this.cells.length; i++) {
      const cell = this.cells[i];
      this.count += series.count[cell];
      this.errors += series.errors[cell];
      this.total += series.weight[cell];
      this.least = Math.min(this.least, series.least[cell]);
      this.most = Math.max(this.most, series.most[cell]);
    }
    if (!this.count) this.least = 0;
  }

  get mean() {
    return this.count && this.total / this.count;
  }

  get hasChildren() {
    return this.depth < this.tree.levels.length && this.members.length > 0;
  }

  /** @returns {SpanGroup[]} */
  get children() {
    if (this.#children) return this.#children;
    const { selection, series, levels } = this.tree;
    const by = levels[this.depth];
    const grouping = /** @type {Grouping} */ (GROUPINGS.get(by));
    const parts = partition(this.members, series[grouping.of], grouping.keys(selection.recording));
    return (this.#children = parts.map(({ key, members }) => {
      const isHidden = this.isHidden || (by === "name" && selection.hidden.has(key));
      return new SpanGroup(this.tree, members, { parent: this, key, isHidden });
    }));
  }

  /** The frame of its name, or -1 if it has several. @returns {number} */
  get name() {
    return this.by === "name" ? this.key : (this.parent?.name ?? -1);
  }

  /** Whether it is of only some threads. @returns {boolean} */
  get isOfTasks() {
    return this.parent !== null && (this.by !== "name" || this.parent.isOfTasks);
  }

  /**
   * Those cells of another series of spans that belong to this group.
   * @param {Series} series
   * @returns {Int32Array}
   */
  cellsIn(series) {
    const { selection } = this.tree;
    const grouping = GROUPINGS.get(this.by);
    if (!this.parent || !grouping) return selection.shown(series);
    const keys = grouping.keys(selection.recording);
    return this.parent.cellsIn(series).filter((c) => keys[series[grouping.of][c]] === this.key);
  }

  /**
   * By nearest rank, within 1.6%.
   * @param {number} percent
   */
  percentile(percent) {
    const known = this.#percentiles.get(percent);
    if (known !== undefined) return known;
    const { series } = this.tree;
    const rank = Math.ceil((this.count * percent) / 100);
    let value = this.most;
    for (let i = 0, seen = 0; rank < this.count && seen < rank; i++) {
      seen += series.count[this.cells[i]];
      if (seen < rank) continue;
      const { start, width } = bucketOf(series.least[this.cells[i]]);
      value = Math.min(Math.max(start + Math.floor(width / 2), this.least), this.most);
    }
    this.#percentiles.set(percent, value);
    return value;
  }
}

/**
 * @param {Selection} selection
 * @param {Series} series
 * @param {string[]} levels keys of GROUPINGS
 */
export function groupSpans(selection, series, levels) {
  const tree = { selection, series: selection.within(series), levels };
  return new SpanGroup(tree, selection.cells(series), { parent: null, key: 0, isHidden: false });
}

/**
 * A title and a detail.
 * @param {Recording} recording
 * @param {SpanGroup} group
 */
export function namesOf({ frames, tasks, threads }, { by, key }) {
  if (!by) return ["All", ""];
  if (by === "name") return [frames[key].name, ""];
  const { name, tid, process, pid } = threads[tasks[key].thread];
  return by === "comm"
    ? [tasks[key].comm, ""]
    : by === "thread"
      ? [name, String(tid)]
      : [process, String(pid)];
}
