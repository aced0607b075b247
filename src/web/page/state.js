// Everything that the reader has chosen. It lives in the URL's fragment, so a link shows the same
// view.

const DEFAULTS = {
  view: "overview",
  event: -1,
  /** Two slices, the second excluded; or empty. @type {number[]} */
  range: [],
  /** Tids; empty for all. @type {number[]} */
  threads: [],
  /** The frames of spans that are filtered out. @type {number[]} */
  hidden: [],
  /** The frame of some spans, or -1 for any, and two bars, the second excluded. @type {number[]} */
  calls: [],
  /** Only the critical path counts. */
  critical: false,
  /** The timeline highlights it. */
  highlight: false,
  search: "",
  threadSearch: "",
  spanSearch: "",
  inverted: false,
  /** Frames, from the top of the flame graph down. @type {number[]} */
  zoom: [],
  function: -1,
  group: "name",
  then: "thread",
  /** What the pane beside the histogram shows. */
  detail: "stacks",
  /** The flame graph has the widths of the base. */
  old: false,
  /** The time that the timeline marks. */
  moment: -1,
  theme: "",
};

/**
 * `places` says where each table is, under keys such as "tree.sort". An empty value is the default.
 * @typedef {typeof DEFAULTS & {places: Record<string, string>}} State
 */

/** @param {string} text @param {unknown} model */
function parseLike(text, model) {
  if (Array.isArray(model))
    return text.split(".").filter(Boolean).map(Number).filter(Number.isSafeInteger);
  if (typeof model === "number") return Number.isSafeInteger(Number(text)) ? Number(text) : model;
  return typeof model === "boolean" ? text === "true" : text;
}

/** @returns {State} */
export function stateFromLocation() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([name, model]) => {
    const text = given.get(name);
    return [name, text === null ? model : parseLike(text, model)];
  });
  const places = Object.fromEntries([...given].filter(([name]) => name.includes(".")));
  return { ...Object.fromEntries(entries), places };
}

/** @param {State} state @param {boolean} replace rather than add a step to the history */
export function stateToLocation(state, replace) {
  const spell = (/** @type {unknown} */ value) =>
    Array.isArray(value) ? value.join(".") : String(value);
  const fields = new URLSearchParams();
  for (const name of /** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS)))
    if (spell(state[name]) !== spell(DEFAULTS[name])) fields.set(name, spell(state[name]));
  for (const [name, value] of Object.entries(state.places)) if (value) fields.set(name, value);
  if (location.hash.slice(1) === fields.toString()) return;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", `#${fields}`);
  } catch {
    // A sandboxed frame has no history, and Safari limits how often it may change.
  }
}

/** @param {number[]} list @param {number} item */
export function toggled(list, item) {
  return list.includes(item)
    ? list.filter((each) => each !== item)
    : [...list, item].sort((a, b) => a - b);
}

/**
 * The places that take some tables back to their start. They keep their order.
 * @param {string[]} tables
 */
export function restarted(...tables) {
  const keys = tables.flatMap((table) => ["open", "row", "top"].map((key) => `${table}.${key}`));
  return Object.fromEntries(keys.map((key) => [key, ""]));
}
