// Lays out and draws a flame graph. Only branches that are wide enough to see are expanded.

import { NO_FRAME } from "./call_tree.js";
import { fitted, startDrawing, themeValue } from "./canvas.js";
import { formatCount } from "./format.js";
import { STATES } from "./series.js";

export const FLAME_ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.6;
const NARROWEST_LABEL = 26;
const LABEL_MARGIN = 5;

/**
 * @import { Branch } from "./call_tree.js"
 * @import { Frame } from "./recording.js"
 * @typedef {{branch: Branch, left: number, width: number, narrow?: Branch[]}} Box with `narrow`,
 *   it stands for those children of the branch, which are too thin to draw
 *
 * @typedef {object} Look
 * @property {Frame[]} frames
 * @property {Branch} zoomed
 * @property {Uint8Array | null} marked
 * @property {(Box | undefined)[]} outlined
 * @property {((branch: Branch) => import("./comparison.js").Change) | null} changeOf
 */

/**
 * The boxes of each row, from left to right. Those above `zoomed` have the full width.
 * @param {Branch} zoomed
 * @param {number} width
 */
export function layOutFlames(zoomed, width) {
  /** @type {Box[][]} */
  const rows = [];
  for (let branch = /** @type {Branch | null} */ (zoomed); branch; branch = branch.parent)
    rows.push([{ branch, left: 0, width }]);
  rows.reverse();
  const scale = width / (zoomed.weight || 1);
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1]) {
      if (box.narrow) continue;
      const { children } = box.branch;
      let left = box.left;
      for (const branch of children) {
        if (branch.weight * scale < NARROWEST_BOX) break;
        row.push({ branch, left, width: branch.weight * scale });
        left += branch.weight * scale;
      }
      const narrow = children.filter(({ weight }) => weight && weight * scale < NARROWEST_BOX);
      const rest = narrow.reduce((sum, { weight }) => sum + weight * scale, 0);
      if (rest >= NARROWEST_BOX) row.push({ branch: box.branch, left, width: rest, narrow });
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

/**
 * The hue says what kind of code it is, and the name varies it so that neighbours differ.
 * @param {Frame} frame
 */
function colourOf({ name, kind }) {
  if (STATES.includes(kind)) return themeValue(`${kind}-box`);
  let hash = 7;
  for (let i = 0; i < Math.min(name.length, 64); i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  const vary = (/** @type {number} */ shift) => ((hash >>> shift) & 7) / 7 - 0.5;
  const lightness = Number(themeValue("flame-lightness")) + 0.06 * vary(29);
  const chroma = kind === "other" ? 0.01 : Number(themeValue("flame-chroma"));
  return `oklch(${lightness} ${chroma} ${Number(themeValue(`${kind}-hue`)) + 18 * vary(26)})`;
}

/**
 * Red grew and blue shrank, the more so the larger the ratio.
 * @param {import("./comparison.js").Change} change
 */
function colourOfChange({ before, now, change, isNoise }) {
  const strength = isNoise
    ? 0
    : 0.3 + 0.7 * Math.min((1.5 * Math.abs(change)) / Math.max(before, now), 1);
  const lightness = Number(themeValue("flame-lightness")) + 0.05 - 0.11 * strength;
  return `oklch(${lightness} ${0.14 * strength} ${change > 0 ? 25 : 250})`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} top
 * @param {Look} look
 */
function drawBox(context, box, top, { frames, zoomed, marked, outlined, changeOf }) {
  const { branch, left, width, narrow } = box;
  const frame = narrow || branch.frame === NO_FRAME ? null : frames[branch.frame];
  const isMatch = frame && marked?.[branch.frame];
  const inner = width > 2.5 ? width - 1 : width;
  const isFaded = !isMatch && (marked || branch.depth < zoomed.depth);
  const colour = !frame
    ? themeValue("line")
    : changeOf
      ? colourOfChange(changeOf(branch))
      : colourOf(frame);
  context.globalAlpha = isFaded ? 0.3 : 1;
  context.fillStyle = isMatch ? themeValue("match") : colour;
  context.beginPath();
  context.roundRect(left, top, inner, FLAME_ROW_HEIGHT - 1, width > 8 ? 2.5 : 0);
  context.fill();
  context.globalAlpha = 1;
  if (outlined.includes(box)) context.stroke();
  if (width < NARROWEST_LABEL) return;
  context.fillStyle = themeValue(
    isMatch ? "match-text" : isFaded || !frame ? "text" : "flame-text",
  );
  const name = narrow ? `${formatCount(narrow.length)} too narrow to draw` : (frame?.name ?? "all");
  const label = fitted(context, name, inner - LABEL_MARGIN - 2);
  context.fillText(label, left + LABEL_MARGIN, top + FLAME_ROW_HEIGHT / 2);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Box[][]} rows
 * @param {number} scrolled
 * @param {Look} look
 */
export function drawFlames(canvas, rows, scrolled, look) {
  const { context, height } = startDrawing(canvas);
  context.font = `11.5px ${themeValue("sans")}`;
  context.strokeStyle = themeValue("text");
  context.lineWidth = 1.5;
  const end = Math.min(Math.ceil((scrolled + height) / FLAME_ROW_HEIGHT), rows.length);
  for (let depth = Math.max(Math.floor(scrolled / FLAME_ROW_HEIGHT), 0); depth < end; depth++)
    for (const box of rows[depth]) drawBox(context, box, depth * FLAME_ROW_HEIGHT - scrolled, look);
}
