// Amounts by stack, and by function.

/**
 * @import { Recording } from "./recording.js"
 * @import { Series } from "./series.js"
 * @typedef {{count: number, weight: number}} Amount
 *
 * @typedef {object} Profile
 * @property {number} count
 * @property {number} weight
 * @property {Int32Array} paths those that occur, here or in `other`
 * @property {Float64Array} counts of all paths, like `weights`
 * @property {Float64Array} weights
 * @property {Profile} [other] what it is compared with
 *
 * @typedef {{frame: number, self: Amount, total: Amount}} FunctionRow
 * @typedef {FunctionRow & {old?: FunctionRow}} ComparedRow
 */

/**
 * @param {Recording} recording
 * @param {Series} series
 * @param {Int32Array} cells
 * @returns {Profile}
 */
export function profileOf(recording, series, cells) {
  const counts = new Float64Array(recording.paths.own.length);
  const weights = new Float64Array(counts.length);
  const seen = new Uint8Array(counts.length);
  const paths = [];
  let count = 0;
  let weight = 0;
  for (let i = 0; i < cells.length; i++) {
    const cell = cells[i];
    const path = series.path[cell];
    if (!seen[path]) paths.push(path);
    seen[path] = 1;
    counts[path] += series.count[cell];
    weights[path] += series.weight[cell];
    count += series.count[cell];
    weight += series.weight[cell];
  }
  return { count, weight, counts, weights, paths: Int32Array.from(paths) };
}

/** @param {Profile} profile @param {Profile} other @returns {Profile} */
export function comparedWith(profile, other) {
  return { ...profile, other, paths: Int32Array.from(new Set([...profile.paths, ...other.paths])) };
}

/**
 * The same profile with only some of its paths.
 * @param {Profile} profile
 * @param {(path: number) => boolean} passes
 * @returns {Profile}
 */
export function profileWhere(profile, passes) {
  const paths = profile.paths.filter(passes);
  const sum = (/** @type {Float64Array} */ amounts) =>
    paths.reduce((total, path) => total + amounts[path], 0);
  return { ...profile, paths, count: sum(profile.counts), weight: sum(profile.weights) };
}

/** @param {Recording} recording @param {Profile} profile @param {Uint8Array} marked frames */
export function profileThrough({ paths: { starts, frames } }, profile, marked) {
  return profileWhere(profile, (path) => {
    for (let at = starts[path]; at < starts[path + 1]; at++) if (marked[frames[at]]) return true;
    return false;
  });
}

/**
 * As in a report, a sample counts once for a function however often that is on its stack.
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {{frames: Int32Array, own: Float64Array}} columns those of functions, or of lines
 */
export function functionsOf(recording, { paths, counts, weights }, columns = recording.paths) {
  const { starts } = recording.paths;
  const { frames, own } = columns;
  const [selfCount, selfWeight, totalCount, totalWeight] = [0, 0, 0, 0].map(
    () => new Float64Array(recording.frames.length),
  );
  const lastPath = new Int32Array(recording.frames.length).fill(-1);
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
 * The functions of both sides of a comparison, or else of the one profile.
 * @param {Recording} recording
 * @param {Profile} profile
 * @returns {ComparedRow[]}
 */
export function comparedFunctions(recording, profile) {
  const rows = functionsOf(recording, profile);
  if (!profile.other) return rows;
  const byFrame = (/** @type {FunctionRow[]} */ list) => new Map(list.map((r) => [r.frame, r]));
  const [now, before] = [rows, functionsOf(recording, profile.other)].map(byFrame);
  const nothing = { count: 0, weight: 0 };
  return [...new Set([...now.keys(), ...before.keys()])].map((frame) => {
    const absent = { frame, self: nothing, total: nothing };
    return { ...(now.get(frame) ?? absent), old: before.get(frame) ?? absent };
  });
}

/**
 * The lines of one function that are on the profile's stacks, as rows whose `frame` is the line.
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {number} frame
 */
export function linesOf(recording, profile, frame) {
  const { frames, own, lines, ownLine } = recording.paths;
  const wanted = new Set();
  for (let at = 0; at < frames.length; at++) if (frames[at] === frame) wanted.add(lines[at]);
  own.forEach((each, path) => each === frame && wanted.add(ownLine[path]));
  return functionsOf(recording, profile, { frames: lines, own: ownLine }).filter(
    (row) => wanted.has(row.frame) && recording.lines?.has(row.frame),
  );
}
