// What a search box holds: a text in any case, or a /pattern/ with its flags.

import { formatCount } from "./format.js";

/** @typedef {{matches: (text: string) => boolean, describe: (count: number) => string}} Search */

/**
 * Null if there is nothing to look for.
 * @param {string} typed
 * @returns {Search | null}
 */
export function parseSearch(typed) {
  const text = typed.trim();
  const [, source, flags] = /^\/(.+)\/([imsu]*)$/.exec(text) ?? [];
  /** @param {string} what @returns {Search["describe"]} */
  const found = (what) => (count) => `${count ? formatCount(count) : "None"} ${what}`;
  const lower = text.toLowerCase();
  const holds = (/** @type {string} */ name) => name.toLowerCase().includes(lower);
  if (!source) return text ? { matches: holds, describe: found(`with “${text}”`) } : null;
  try {
    const pattern = new RegExp(source, flags);
    return { matches: (name) => pattern.test(name), describe: found(`like ${text}`) };
  } catch (error) {
    const reason = String(error).split(": ").at(-1)?.toLowerCase();
    return { matches: holds, describe: found(`with “${text}”, which is a bad pattern: ${reason}`) };
  }
}

/**
 * Says for each frame whether its name or its object matches.
 * @param {import("./recording.js").Recording} recording
 * @param {Search} search
 */
export function findFrames({ frames }, { matches }) {
  return Uint8Array.from(frames, ({ name, object }) => Number(matches(name) || matches(object)));
}
