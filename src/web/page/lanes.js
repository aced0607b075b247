// What the lanes of the timeline hold: the states of each thread, and its spans.

import { memo } from "./memo.js";
import { STATES, cellsWhere, partOf, partition } from "./series.js";
import { cpuSeries } from "./time_chart.js";
import { countTitle } from "./widgets.js";

/**
 * @import { Recording } from "./recording.js"
 * @import { Selection } from "./selection.js"
 * @import { Series } from "./series.js"
 *
 * @typedef {object} Layer
 * @property {string} key also its colour
 * @property {string} title
 * @property {Series} series what is drawn
 * @property {Series} summed what gives the figures
 *
 * @typedef {object} Layers
 * @property {Layer[]} states from the bottom up
 * @property {Layer[]} spans
 * @property {boolean} areComplete a thread has a state for all of its life
 */

/** @type {Record<string, string>} */
const TITLES = { running: "Running", runnable: "Runnable", blocked: "Off-CPU", lost: "Lost" };

/** @param {string} key @param {Series | undefined} series @returns {Layer[]} */
function layerOf(key, series, summed = series, title = TITLES[key]) {
  return series?.size && summed ? [{ key, title, series, summed }] : [];
}

/**
 * Samples of waits come first, because they are what the other views show.
 * @param {Recording} recording
 */
function statesOf(recording) {
  const { sources, activities } = recording;
  const cpu = cpuSeries(recording) ?? activities.get("running");
  const waits =
    sources.find(({ isWallClock }) => isWallClock) ??
    sources.find(({ knowsContext, state }) => knowsContext && state.some(Boolean));
  const states = STATES.flatMap((key, state) => {
    const part =
      waits &&
      partOf(
        waits,
        cellsWhere(waits.size, (c) => waits.state[c] === state),
      );
    if (!state) return layerOf(key, cpu, waits?.isWallClock ? part : cpu);
    return layerOf(
      key,
      part?.size ? part : cpu?.name === "running" ? activities.get(key) : undefined,
    );
  });
  return { states, areComplete: Boolean(waits?.isWallClock) || cpu?.name === "running" };
}

/** The waits for a CPU are among the states. @param {Recording} recording */
function spansOf({ spans, frames, paths }) {
  if (!spans || spans.name === "runq" || !spans.name.includes("runq")) return spans;
  const isShown = (/** @type {number} */ cell) =>
    frames[paths.own[spans.path[cell]]].object !== "runq";
  return partOf(spans, cellsWhere(spans.size, isShown));
}

const [rememberedStates, rememberedSpans] = [memo(statesOf), memo(spansOf)];

/** @param {Recording} recording @param {Series} source @returns {Layers} */
export function layersOf(recording, source) {
  const { states, areComplete } = rememberedStates(recording);
  const spans = [
    ...layerOf("span", rememberedSpans(recording), recording.spans, "Spans"),
    ...layerOf("open", recording.openSpans, recording.openSpans, "Unfinished spans"),
  ];
  const rate =
    states.length || source?.kind !== "samples"
      ? []
      : layerOf("chart", source, source, countTitle(source));
  return { states: [...states, ...rate], spans, areComplete };
}

/** @type {Map<Series, Map<number, Int32Array>>} */
const cellsByThread = new Map();

/** @param {Recording} recording @param {Series} series @param {number} thread */
export function cellsOfThread(recording, series, thread) {
  if (!cellsByThread.has(series)) {
    const threads = recording.tasks.map((task) => task.thread);
    const parts = partition(
      cellsWhere(series.size, () => true),
      series.task,
      threads,
    );
    cellsByThread.set(series, new Map(parts.map(({ key, members }) => [key, members])));
  }
  return cellsByThread.get(series)?.get(thread) ?? new Int32Array();
}

/**
 * For each thread, whether it has anything in the range. Where the states are complete, a task
 * without them is outside the target, and is known only by what it did to those inside.
 * @param {Selection} selection
 * @param {Series} source
 * @param {Series[]} events whose samples count too, where the states are not complete
 */
export function threadsInRange(selection, source, events = []) {
  const { recording } = selection;
  const { states, spans, areComplete } = layersOf(recording, source);
  const tasks = new Uint8Array(recording.tasks.length);
  const all = areComplete
    ? states.map(({ summed }) => summed)
    : [...[...states, ...spans].map(({ series }) => series), ...events];
  for (const series of new Set(all)) {
    const cells = selection.inRange(series);
    const kept = selection.critical ? selection.shown(series, cells) : cells;
    for (let i = 0; i < kept.length; i++) tasks[series.task[kept[i]]] = 1;
  }
  const found = new Uint8Array(recording.threads.length);
  recording.tasks.forEach(({ thread }, task) => (found[thread] |= tasks[task]));
  return found;
}
