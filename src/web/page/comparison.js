// How an amount changed from the base, by the arithmetic of analysis/diff/diff.c.

import { make } from "./dom.js";
import { formatWeight } from "./format.js";
import { memo } from "./memo.js";

const NOISE_STANDARD_ERRORS = 3;

/**
 * @import { Amount } from "./profile.js"
 * @import { Series } from "./series.js"
 * @typedef {{before: number, now: number, change: number, isNoise: boolean}} Change
 */

const isSampled = memo(
  (/** @type {Series} */ { kind, count, weight }) =>
    kind !== "spans" && count.some((each, cell) => each !== weight[cell]),
);

/** @param {Series} series @param {Amount} before @param {Amount} now @returns {Change} */
export function changeOf(series, before, now) {
  const variance = (/** @type {Amount} */ { count, weight }) => count && weight ** 2 / count;
  const margin = NOISE_STANDARD_ERRORS * Math.sqrt(variance(before) + variance(now));
  const change = now.weight - before.weight;
  const isNoise = !change || (isSampled(series) && Math.abs(change) <= margin);
  return { before: before.weight, now: now.weight, change, isNoise };
}

/**
 * @param {Series} series
 * @param {import("./call_tree.js").Branch} branch
 * @param {boolean} isOld its own amounts are the base's
 */
export function changeOfBranch(series, branch, isOld = false) {
  const other = { count: branch.otherCount, weight: branch.otherWeight };
  return isOld ? changeOf(series, branch, other) : changeOf(series, other, branch);
}

/** @param {Series} series @param {Change} change */
export function formatChange(series, { change, isNoise }) {
  const size = formatWeight(series, Math.abs(change));
  return change ? `${isNoise ? "~" : ""}${change > 0 ? "+" : "−"}${size}` : "0";
}

/** @param {Change} change */
export function formatRatio({ before, now }) {
  return before && now ? `${(now / before).toFixed(2)}×` : now ? "new" : before ? "gone" : "";
}

/**
 * It sorts by the size of the change.
 * @template Item
 * @param {Series} series
 * @param {{key: string, title: string, expendable?: number}} heading
 * @param {(item: Item) => Change} changeOfItem
 * @returns {import("./tree_table.js").Column<Item>}
 */
export function changeColumn(series, heading, changeOfItem) {
  const cell = (/** @type {Item} */ item) => {
    const change = changeOfItem(item);
    const kind = change.isNoise ? "zero" : change.change > 0 ? "danger" : "gain";
    const ratio = make("span", "ratio", formatRatio(change));
    const title = `${change.before} → ${change.now}`;
    return make("span", { class: kind, title }, formatChange(series, change), ratio);
  };
  const hint = "From the base. ~ marks a change that is within sampling noise";
  const value = (/** @type {Item} */ item) => Math.abs(changeOfItem(item).change);
  return { ...heading, hint, width: 140, cell, value };
}
