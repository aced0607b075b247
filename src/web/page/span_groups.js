// Groups of spans and their statistics, by the same arithmetic as base/statistics.c.

const STEP_BITS = 5;
const STEPS = 2 ** STEP_BITS;

/**
 * @import { Selection } from "./selection.js"
 * @import { Recording, Series } from "./recording.js"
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
export function bucketOf(duration) {
  const bits = duration < 2 ** 32 ? 32 - Math.clz32(duration) : 64 - Math.clz32(duration / 2 ** 32);
  const width = 2 ** Math.max(bits - STEP_BITS - 1, 0);
  return { start: duration < STEPS ? duration : duration - (duration % width), width };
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
   * @param {{depth: number, key: number, isHidden: boolean}} place
   */
  constructor(tree, members, { depth, key, isHidden }) {
    const { series, selection } = tree;
    this.tree = tree;
    this.members = members;
    this.depth = depth;
    this.key = key;
    this.by = tree.levels[depth - 1] ?? "";
    /** A hidden name keeps its own figures, and is left out of all others. */
    this.isHidden = isHidden;
    this.cells = isHidden ? members : selection.withoutHidden(series, members);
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
      return new SpanGroup(this.tree, members, { depth: this.depth + 1, key, isHidden });
    }));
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

/**
 * @param {Selection} selection
 * @param {Series} series
 * @param {string[]} levels keys of GROUPINGS
 */
export function groupSpans(selection, series, levels) {
  const tree = { selection, series: selection.within(series), levels };
  return new SpanGroup(tree, selection.cells(series), {
    depth: 0,
    key: 0,
    isHidden: false,
  });
}
