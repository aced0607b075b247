// What every view is given: the recording, the reader's choices, and the way to change them.

import { Selection } from "./selection.js";
import { stateFromLocation, stateToLocation } from "./state.js";

/**
 * @import { Recording, Series } from "./recording.js"
 * @import { State } from "./state.js"
 * @typedef {{element: HTMLElement, render: () => void}} View
 */

export class App {
  /** @type {(() => void)[]} */
  #watchers = [];

  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.state = stateFromLocation();
    this.selection = new Selection(recording, this.state);
    addEventListener("hashchange", () => this.#adopt(stateFromLocation()));
  }

  /**
   * The chosen event. At first that is a clock, or else the spans, which say more than their
   * tracepoints.
   */
  get source() {
    const { sources } = this.recording;
    return sources[this.state.event] ?? sources.find(({ weighsTime }) => weighsTime) ?? sources[0];
  }

  /**
   * @param {Partial<State>} changes
   * @param {boolean} minor not worth a step in the browser's history
   */
  update(changes, minor = false) {
    const state = { ...this.state, ...changes };
    stateToLocation(state, minor);
    this.#adopt(state);
  }

  /** @param {number} frame @param {Series} source */
  showFunction(frame, source = this.source) {
    const event =
      source === this.source ? this.state.event : this.recording.sources.indexOf(source);
    this.update({ view: "functions", function: frame, search: "", sort: "", event });
  }

  /**
   * Calls `watcher` now, and after every change.
   * @param {() => void} watcher
   */
  watch(watcher) {
    this.#watchers.push(watcher);
    watcher();
  }

  refresh() {
    for (const watcher of this.#watchers) watcher();
  }

  /** @param {State} state */
  #adopt(state) {
    const filterOf = (/** @type {State} */ { range, threads, hidden }) =>
      `${range}|${threads}|${hidden}`;
    if (filterOf(state) !== filterOf(this.state))
      this.selection = new Selection(this.recording, state);
    this.state = state;
    this.refresh();
  }
}

/** Gives a test of whether its arguments differ from those of the call before. */
export function changeDetector() {
  /** @type {unknown[]} */
  let last = [];
  return (/** @type {unknown[]} */ ...values) => {
    const changed = values.some((value, i) => value !== last[i]);
    last = values;
    return changed;
  };
}
