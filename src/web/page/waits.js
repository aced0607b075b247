// Puts a piece of a lane into words: how long it was, its stack, and who ended it.

import { make } from "./dom.js";
import { formatCountOf, formatDuration, formatMoment } from "./format.js";
import { placeOfWait } from "./lane_chart.js";
import { frameLabel, nounOf } from "./widgets.js";

const MOST_FRAMES = 7;
const KERNEL_PLUMBING =
  /^(_*schedule|_*traceiter_|(perf_)?trace_|entry_SYSCALL|do_syscall_|x64_sys_call|el0|do_el0|invoke_syscall|asm_)/;

/**
 * @import { Piece } from "./lane_chart.js"
 * @import { Recording } from "./recording.js"
 */

/** The thread that ended a wait, or -1. @param {Recording} recording @param {Piece} piece */
export function wakerOf({ tasks }, { layer, cell }) {
  return tasks[layer.series.waker[cell]]?.thread ?? -1;
}

/** @param {Recording} recording @param {Piece} piece */
function nameOfWaker(recording, piece) {
  const { waker, wokenBy } = piece.layer.series;
  const thread = recording.threads[wakerOf(recording, piece)];
  if (thread) return `${recording.tasks[waker[piece.cell]].comm} ${thread.tid}`;
  return ["something that was not recorded", "a timer", "an interrupt"][wokenBy[piece.cell]];
}

/**
 * The innermost frames. Of the kernel's, only the two ends say much.
 * @param {Recording} recording
 * @param {number} path
 * @param {number} skipped how many frames at the leaf only repeat the heading
 */
function stackList({ frames, paths }, path, skipped) {
  if (path < 0) return null;
  const ids = paths.frames.subarray(paths.starts[path], paths.starts[path + 1] - skipped);
  const all = Array.from(ids, (frame) => frames[frame]).reverse();
  const kernel = all.filter(({ kind, name }) => kind === "kernel" && !KERNEL_PLUMBING.test(name));
  const user = all.filter(({ kind }) => kind !== "kernel");
  const ends = user.length ? kernel.filter((_, i) => !i || i === kernel.length - 1) : kernel;
  const shown = [...ends, ...user].slice(0, MOST_FRAMES).map(frameLabel);
  const more = all.length - shown.length;
  return make("div", "stack", ...shown, more > 0 && make("span", "faint", `and ${more} more`));
}

/** @param {Recording} recording @param {Piece} piece */
function headingOf({ frames, paths }, { layer: { key, title, series }, cell }) {
  const isSpan = key === "span" || key === "open";
  const name = isSpan ? frames[paths.own[series.path[cell]]].name : title;
  if (key === "chart") return formatCountOf(series.count[cell], nounOf(series));
  const time = formatDuration(series.length[cell] || series.weight[cell]);
  if (key === "open") return `${name} for ${time}, and it never ended`;
  if (series.length[cell] || series.count[cell] === 1) return `${name} for ${time}`;
  const times = series.count[cell] ? `, ${series.count[cell]} times` : "";
  return `${name} for ${time} of this slice${times}`;
}

/**
 * @param {Recording} recording
 * @param {Piece} piece
 * @param {string} moment
 * @param {boolean} canFollow its waker has a lane
 */
export function describePiece(recording, piece, moment, canFollow) {
  const { key, series } = piece.layer;
  const hasMarker = series.kind !== "activity" && key !== "chart";
  const waker = key === "blocked" && `Woken by ${nameOfWaker(recording, piece)}`;
  const advice = canFollow ? " · click to go there" : " · outside the recording";
  return [
    make(
      "p",
      {},
      make("strong", {}, headingOf(recording, piece)),
      make("span", "faint", ` at ${moment}`),
    ),
    stackList(recording, series.path[piece.cell], Number(hasMarker)),
    waker &&
      make(
        "p",
        "waker",
        make("strong", {}, waker),
        wakerOf(recording, piece) >= 0 && make("span", "faint", advice),
      ),
    waker && stackList(recording, series.wakerPath[piece.cell], 0),
  ];
}

/** One line about a thread's wait. @param {Recording} recording @param {number} thread @param {Piece} wait */
export function summariseWait(recording, thread, wait) {
  const { name, tid } = recording.threads[thread];
  const place = placeOfWait(recording, wait.layer.series.path[wait.cell]);
  // An export's filter may have cut off its end.
  const when = recording.filtered ? "" : ` at ${formatMoment(wait.end, recording.sliceWidth)}`;
  const heading = headingOf(recording, wait) + (place && ` in ${place}`);
  return `${name} ${tid}: ${heading}, woken${when} by ${nameOfWaker(recording, wait)}`;
}
