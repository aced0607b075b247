// The filters, each as a button that removes it.

import { button, make } from "./dom.js";
import { formatCount, formatCountOf } from "./format.js";
import { describeBars } from "./histogram.js";
import { describeRange, timeOption } from "./time_chart.js";

/** @import { App } from "./app.js" */

const MOST_NAMES = 3;

/** @param {string[]} names */
function listOf(names) {
  const more = names.length - MOST_NAMES;
  return names.slice(0, MOST_NAMES).join(", ") + (more > 0 ? ` and ${formatCount(more)} more` : "");
}

/** What the filters cannot do for the chosen event. @param {App} app */
function caveatOf({ recording, selection, source }) {
  if (!source) return "";
  if (recording.bases.size && !selection.isWhole) return "Only the whole is compared with the base";
  const isNarrowed = selection.critical || selection.calls || selection.hidden.size;
  if (source.kind === "spans" || !isNarrowed) return "";
  return source.knowsContext && (recording.hasEnclosures || selection.critical)
    ? ""
    : `Only time and threads narrow ${source.name}`;
}

/** @param {App} app */
export function chips(app) {
  const { recording, state, selection } = app;
  const { calls, range } = selection;
  /** @param {string} text @param {Partial<import("./state.js").State>} undo */
  const chip = (text, undo, option = "") => {
    const title = `${text}\nRemove this filter${option && `, which is the same as ${option}`}`;
    return button(make("span", {}, text), () => app.update(undo), { class: "chip", title });
  };
  const nameOf = (/** @type {number} */ frame) => recording.frames[frame]?.name ?? "spans";
  const only =
    state.threads.length === 1 && recording.threads.find(({ tid }) => tid === state.threads[0]);
  const threads = only ? `${only.name} ${only.tid}` : formatCountOf(state.threads.length, "thread");
  const all = [
    state.range.length > 0 &&
      chip(describeRange(recording, range), { range: [] }, timeOption(recording, range)),
    state.threads.length > 0 && chip(threads, { threads: [] }, `--tid ${state.threads}`),
    state.hidden.length > 0 && chip(`Without ${listOf(state.hidden.map(nameOf))}`, { hidden: [] }),
    calls &&
      chip(`Inside ${nameOf(calls[0])} of ${describeBars(calls[1], calls[2])}`, { calls: [] }),
    selection.critical && chip("Critical path", { critical: false }, "--critical-path"),
  ];
  return all.some(Boolean)
    ? [make("span", "hint", caveatOf(app)), ...all]
    : [recording.timed && make("span", "hint", "Drag to select a time range")];
}
