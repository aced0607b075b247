// Unpacks what payload.c wrote.

import { byId } from "./dom.js";
import { printable } from "./format.js";
import { readColumn, readSeries } from "./series.js";

/**
 * @import { Column, Series } from "./series.js"
 * @typedef {{name: string, object: string, kind: string, inlined: boolean, isIdle: boolean}} Frame
 * @typedef {{thread: number, comm: string}} Task a thread under one of its names
 * @typedef {{path: string, problem: string, number: number, text: string}} SourceLine
 *
 * @typedef {object} Thread
 * @property {number} tid
 * @property {number} pid
 * @property {string} name
 * @property {string} process
 * @property {string} command the command line of a process's first thread; or empty
 * @property {number} parent the tid above it in the tree of processes; or 0
 * @property {number} start the slice in which it was born
 *
 * @typedef {object} Paths distinct stacks; path p is frames[starts[p]] up to starts[p + 1], root
 *   first
 * @property {Int32Array} starts
 * @property {Int32Array} frames
 * @property {Float64Array} own the frame that takes each path's Self time
 * @property {Int32Array} lines like `frames`, but as keys of the recording's `lines`
 * @property {Float64Array} ownLine
 *
 * @typedef {Awaited<ReturnType<typeof loadRecording>>} Recording
 */

const KINDS_OF_OBJECTS = new Map([
  ["[python]", "python"],
  ["[java]", "java"],
  ["[javascript]", "javascript"],
  ["[off-cpu]", "blocked"],
  ["[runnable]", "runnable"],
  ["[lost]", "lost"],
  ["[unknown]", "other"],
]);

/** @param {string} id */
function inflate(id) {
  const element = byId(id);
  const text = atob(element.textContent ?? "");
  element.remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/**
 * @param {Uint8Array} bytes
 * @param {Record<string, Column>} columns
 * @param {unknown[]} described the frames; one that stands for another is that one's number
 * @returns {Paths}
 */
function readPaths(bytes, columns, described) {
  const [shared, added, fresh, ownLine] = ["shared", "added", "frames", "own"].map((name) =>
    readColumn(bytes, columns[name]),
  );
  const starts = new Int32Array(shared.length + 1);
  for (let path = 0; path < shared.length; path++)
    starts[path + 1] = starts[path] + shared[path] + added[path];
  const lines = new Int32Array(starts[shared.length]);
  for (let path = 0, next = 0; path < shared.length; path++) {
    if (path) lines.copyWithin(starts[path], starts[path - 1], starts[path - 1] + shared[path]);
    for (let at = starts[path] + shared[path]; at < starts[path + 1]; at++)
      lines[at] = fresh[next++];
    ownLine[path] = ownLine[path] ? ownLine[path] - 1 : lines[starts[path + 1] - 1];
  }
  if (described.every(Array.isArray))
    return { starts, frames: lines, own: ownLine, lines, ownLine };
  const functions = described.map((each, frame) => (typeof each === "number" ? each : frame));
  const functionOf = (/** @type {number} */ line) => functions[line];
  return { starts, frames: lines.map(functionOf), own: ownLine.map(functionOf), lines, ownLine };
}

/** @param {string} name @param {string} object @param {string} level */
function kindOfFrame(name, object, level) {
  if (level === "s" || level === "i") return "span";
  const known = KINDS_OF_OBJECTS.get(object);
  if (known || (name === object && name.startsWith("["))) return known ?? "other";
  if (level === "k" || level === "g") return "kernel";
  if (/^\[JIT\]|^jitted-/.test(object)) return "jit";
  return /\.so(\.|$)|^\[vdso/.test(object) ? "library" : "program";
}

/** @param {([string, string, string, boolean] | number)[]} described @returns {Frame[]} */
function readFrames(described) {
  return described.map((each) => {
    const [name, object, level, inlined] = typeof each === "number" ? ["", "", "", false] : each;
    const kind = name ? kindOfFrame(name, object, level) : "other";
    const isIdle = level === "i";
    return { name: printable(name), object: printable(object), kind, inlined, isIdle };
  });
}

/** @param {{lines?: [number, number, number, string][], files: [string, string][]}} about */
function readLines({ lines, files }) {
  /** @type {[number, SourceLine][] | undefined} */
  const entries = lines?.map(([frame, file, number, text]) => {
    const [path, problem] = files[file].map(printable);
    return [frame, { path, problem, number, text: printable(text.replaceAll("\t", " ")) }];
  });
  return entries && new Map(entries);
}

/** @param {any[]} described in order of pid and tid; only a thread's first task has its `tid` */
function readThreads(described) {
  /** @type {Thread[]} */
  const threads = [];
  /** @type {Task[]} */
  const tasks = described.map(({ comm, pid, tid, parent, start, ...texts }) => {
    if (tid !== undefined) {
      const [name, process, command] = [texts.name, texts.process, texts.command ?? ""].map(
        printable,
      );
      threads.push({ pid, tid, parent, start, name, process, command });
    }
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
  const all = (/** @type {string} */ wanted) => series.filter(({ kind }) => kind === wanted);
  const [inner, bar, frame] = ["inner", "bar", "frame"].map((name) =>
    readColumn(bytes, about.enclosures[name]),
  );
  return {
    /** @type {Record<string, any>} */ header: about.header,
    /** @type {{code: string, message: string}[]} */ warnings: about.warnings,
    /** @type {string} */ version: about.stint_version,
    /** @type {string | null} */ title: about.title,
    /** @type {string[]} */ baseFiles: about.base,
    /** @type {boolean} */ timed: about.timed,
    /** @type {boolean} */ crowded: about.crowded,
    /** @type {boolean} */ statesHaveGaps: about.states_have_gaps,
    /** @type {boolean} */ filtered: about.filtered,
    /** @type {boolean} */ hasArguments: about.has_arguments,
    /** @type {boolean} */ hasEnclosures: about.has_enclosures,
    origin: BigInt(about.origin_ns),
    /** @type {number} */ sliceWidth: about.slice_ns,
    /** @type {number} */ slices: about.slices,
    /** @type {number} */ length: about.length_ns,
    /** @type {number} */ lost: about.lost,
    isImported: Boolean(about.is_imported),
    lacksThreads: Boolean(about.lacks_threads),
    /** @type {number} */ unmatchedBegins: about.unmatched_begins,
    /** @type {number} */ unmatchedEnds: about.unmatched_ends,
    frames: readFrames(about.frames),
    lines: readLines(about),
    ...readThreads(about.threads),
    paths: readPaths(bytes, about.paths, about.frames),
    /** The spans around samples. `inner` is the place of the next one inside, plus 1. */
    enclosures: { inner, bar, frame },
    sources: [...all("samples"), ...all("spans")],
    bases: new Map(all("base").map((each) => [each.event, each])),
    spans: all("spans").at(0),
    openSpans: all("open").at(0),
    holders: all("holders").at(0),
    losses: all("losses").at(0),
    activities: new Map(all("activity").map((each) => [each.name, each])),
  };
}
