// What every view is given: the recording, the reader's choices, and the way to change them.

import { Selection, filtersOf } from "./selection.js";
import { restarted, stateFromLocation, stateToLocation } from "./state.js";
import { rowId } from "./tree_rows.js";

/**
 * @import { Recording } from "./recording.js"
 * @import { Series } from "./series.js"
 * @import { State } from "./state.js"
 * @typedef {{element: HTMLElement, render: () => void}} View
 *
 * @typedef {object} Place where one table is
 * @property {(key: string) => string} get
 * @property {(key: string, value: string) => void} note without a step in the history
 * @property {(sort: string) => void} sortBy
 */

/** Browsers limit how often the address may change. */
const NOTE_DELAY = 120;

export class App {
  /** @type {(() => void)[]} */ #watchers = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} */ #pendingNote;
  /** @type {unknown} */ #gesture;

  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.state = stateFromLocation();
    this.selection = new Selection(recording, this.state);
    addEventListener("hashchange", () => {
      clearTimeout(this.#pendingNote);
      this.#gesture = undefined;
      this.#adopt(stateFromLocation());
    });
  }

  /**
   * The chosen event. At first that is a clock, or else the spans, which say more than their
   * tracepoints.
   */
  get source() {
    const { sources } = this.recording;
    return (
      sources[this.state.event] ??
      sources.find(({ isWallClock }) => isWallClock) ??
      sources.find(({ weighsTime }) => weighsTime) ??
      sources[0]
    );
  }

  /**
   * Makes a step in the browser's history.
   * @param {Partial<State>} changes `places` are added to those that there are
   * @param {unknown} [gesture] changes in a row with the same one, as by typing, are one step
   */
  update(changes, gesture) {
    const state = this.#with(changes);
    clearTimeout(this.#pendingNote);
    stateToLocation(this.state, true);
    stateToLocation(state, gesture !== undefined && gesture === this.#gesture);
    this.#gesture = gesture;
    this.#adopt(state);
  }

  /**
   * For what is not worth a step, and is already shown.
   * @param {Partial<State>} changes
   */
  note(changes) {
    this.state = this.#with(changes);
    clearTimeout(this.#pendingNote);
    // The address may change a moment before the event that tells of it.
    const { hash } = location;
    const write = () => location.hash === hash && stateToLocation(this.state, true);
    this.#pendingNote = setTimeout(write, NOTE_DELAY);
  }

  /** @param {string} table @returns {Place} */
  place(table) {
    return {
      get: (key) => this.state.places[`${table}.${key}`] ?? "",
      note: (key, value) => this.note({ places: { [`${table}.${key}`]: value } }),
      sortBy: (sort) => this.update({ places: { [`${table}.sort`]: sort, [`${table}.top`]: "0" } }),
    };
  }

  /** @param {number} frame @param {Series} source */
  showFunction(frame, source = this.source) {
    const event =
      source === this.source ? this.state.event : this.recording.sources.indexOf(source);
    const places = restarted("functions", "callers", "callees", "lines");
    places["functions.row"] = rowId([frame]);
    this.update({ view: "functions", function: frame, search: "", event, places });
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

  /** @param {Partial<State>} changes @returns {State} */
  #with(changes) {
    return { ...this.state, ...changes, places: { ...this.state.places, ...changes.places } };
  }

  /** @param {State} state */
  #adopt(state) {
    if (filtersOf(state) !== filtersOf(this.state))
      this.selection = new Selection(this.recording, state);
    this.state = state;
    this.refresh();
  }
}
