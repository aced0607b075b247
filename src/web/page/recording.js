// Unpacks what payload.c wrote.

import { byId } from "./dom.js";
import { printable } from "./format.js";

/**
 * @typedef {"program" | "library" | "jit" | "kernel" | "span" | "other"} FrameKind
 * @typedef {{name: string, object: string, kind: FrameKind, inlined: boolean}} Frame
 * @typedef {{tid: number, pid: number, name: string, process: string}} Thread
 * @typedef {{thread: number, comm: string}} Task a thread under one of its names
 *
 * @typedef {object} Paths distinct stacks; path p is frames[starts[p]] up to starts[p + 1], root
 *   first
 * @property {Int32Array} starts
 * @property {Int32Array} frames
 * @property {Float64Array} own the frame that takes each path's Self time
 *
 * @typedef {object} Series the cells of one event, of all spans, or of one activity of threads
 * @property {"samples" | "spans" | "activity"} kind
 * @property {string} name
 * @property {boolean} hasStacks
 * @property {boolean} weighsTime
 * @property {number} size
 * @property {Float64Array} task
 * @property {Float64Array} slice
 * @property {Float64Array} weight
 * @property {Float64Array} path empty for an activity, like `count`
 * @property {Float64Array} count
 * @property {Float64Array} errors only for spans, like `least` and `most`. Their cells are ordered
 *   by duration.
 * @property {Float64Array} least
 * @property {Float64Array} most
 *
 * @typedef {{at: number, count: number, steps: boolean}} Column
 * @typedef {Awaited<ReturnType<typeof loadRecording>>} Recording
 */

/** @param {string} id */
function inflate(id) {
  const element = byId(id);
  const text = atob(element.textContent ?? "");
  element.remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** @param {Uint8Array} bytes @param {Column | undefined} column */
function readColumn(bytes, column) {
  const values = new Float64Array(column?.count ?? 0);
  for (let i = 0, at = column?.at ?? 0, last = 0; i < values.length; i++) {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    if (column?.steps) value = last += value % 2 ? -(value + 1) / 2 : value / 2;
    values[i] = value;
  }
  return values;
}

/** @param {Uint8Array} bytes @param {Record<string, Column>} columns @returns {Paths} */
function readPaths(bytes, columns) {
  const [shared, added, fresh, own] = ["shared", "added", "frames", "own"].map((name) =>
    readColumn(bytes, columns[name]),
  );
  const starts = new Int32Array(shared.length + 1);
  for (let path = 0; path < shared.length; path++)
    starts[path + 1] = starts[path] + shared[path] + added[path];
  const frames = new Int32Array(starts[shared.length]);
  for (let path = 0, next = 0; path < shared.length; path++) {
    if (path) frames.copyWithin(starts[path], starts[path - 1], starts[path - 1] + shared[path]);
    for (let at = starts[path] + shared[path]; at < starts[path + 1]; at++)
      frames[at] = fresh[next++];
    own[path] = own[path] ? own[path] - 1 : frames[starts[path + 1] - 1];
  }
  return { starts, frames, own };
}

/** @param {Uint8Array} bytes @param {any} described @returns {Series} */
function readSeries(bytes, described) {
  const read = (/** @type {string} */ name) => readColumn(bytes, described.cells[name]);
  const [weight, count, remainder, least, most] = [
    "mean",
    "count",
    "remainder",
    "below_mean",
    "above_mean",
  ].map(read);
  for (let cell = 0; cell < least.length; cell++) {
    least[cell] = weight[cell] - least[cell];
    most[cell] += weight[cell];
  }
  for (let cell = 0; cell < count.length; cell++)
    weight[cell] = weight[cell] * (count[cell] || 1) + remainder[cell];
  const [task, slice, path, errors] = ["thread", "slice", "path", "errors"].map(read);
  return {
    kind: described.kind,
    name: printable(described.name),
    hasStacks: Boolean(described.has_stacks),
    weighsTime: described.weighs_time ?? true,
    size: weight.length,
    ...{ task, slice, weight, path, count, errors, least, most },
  };
}

/** @param {string} name @param {string} object @param {string} level @returns {FrameKind} */
function kindOfFrame(name, object, level) {
  if (level === "s") return "span";
  if (object === "[unknown]" || (name === object && name.startsWith("["))) return "other";
  if (level === "k" || level === "g") return "kernel";
  if (/^\[JIT\]|^jitted-/.test(object)) return "jit";
  return /\.so(\.|$)|^\[vdso/.test(object) ? "library" : "program";
}

/** @param {[string, string, string, boolean]} described @returns {Frame} */
function readFrame([name, object, level, inlined]) {
  return {
    name: printable(name),
    object: printable(object),
    kind: kindOfFrame(name, object, level),
    inlined,
  };
}

/** @param {(Thread & {comm: string})[]} described in order of pid and tid */
function readThreads(described) {
  /** @type {Thread[]} */
  const threads = [];
  /** @type {Task[]} */
  const tasks = described.map(({ pid, tid, comm, name, process }) => {
    const last = threads.at(-1);
    if (last?.pid !== pid || last.tid !== tid)
      threads.push({ pid, tid, name: printable(name), process: printable(process) });
    return { thread: threads.length - 1, comm: printable(comm) };
  });
  return { threads, tasks };
}

export async function loadRecording() {
  const [about, buffer] = await Promise.all([
    inflate("description").json(),
    inflate("columns").arrayBuffer(),
  ]);
  const bytes = new Uint8Array(buffer);
  /** @type {Series[]} */
  const series = about.series.map((/** @type {any} */ described) => readSeries(bytes, described));
  return {
    /** @type {Record<string, any>} */ header: about.header,
    /** @type {{code: string, message: string}[]} */ warnings: about.warnings,
    /** @type {string} */ version: about.stint_version,
    /** @type {string | null} */ title: about.title,
    /** @type {boolean} */ timed: about.timed,
    /** @type {boolean} */ crowded: about.crowded,
    /** @type {boolean} */ statesHaveGaps: about.states_have_gaps,
    /** @type {boolean} */ filtered: about.filtered,
    origin: BigInt(about.origin_ns),
    /** @type {number} */ sliceWidth: about.slice_ns,
    /** @type {number} */ slices: about.slices,
    /** @type {number} */ length: about.length_ns,
    /** @type {number} */ lost: about.lost,
    /** @type {number} */ unmatchedBegins: about.unmatched_begins,
    /** @type {number} */ unmatchedEnds: about.unmatched_ends,
    /** @type {Frame[]} */ frames: about.frames.map(readFrame),
    ...readThreads(about.threads),
    paths: readPaths(bytes, about.paths),
    sources: series.filter(({ kind }) => kind !== "activity"),
    spans: series.find(({ kind }) => kind === "spans"),
    activities: new Map(
      series.filter(({ kind }) => kind === "activity").map((each) => [each.name, each]),
    ),
  };
}
