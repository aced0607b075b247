// Lays out and draws a flame graph. Only branches that are wide enough to see are expanded.

import { NO_FRAME } from "./call_tree.js";
import { startDrawing, themeValue } from "./canvas.js";

export const FLAME_ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.6;
const NARROWEST_LABEL = 26;
const LABEL_MARGIN = 5;
const NARROWEST_CHARACTER = 3;
const ELLIPSIS_WIDTH = 9;
const LONGEST_QUALIFIED_NAME = 1000;
const OUTERMOST_NAMESPACE = /^(\w+|\(anonymous namespace\))::/;

/**
 * @import { Branch } from "./call_tree.js"
 * @import { Frame } from "./recording.js"
 * @typedef {{branch: Branch, left: number, width: number}} Box
 * @typedef {{frames: Frame[], zoomed: Branch, marked: Uint8Array | null, outlined: (Branch |
 *   undefined)[]}} Look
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
      let left = box.left;
      for (const branch of box.branch.children) {
        if (branch.weight * scale < NARROWEST_BOX) break;
        row.push({ branch, left, width: branch.weight * scale });
        left += branch.weight * scale;
      }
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
  let hash = 7;
  for (let i = 0; i < Math.min(name.length, 64); i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  const vary = (/** @type {number} */ shift) => ((hash >>> shift) & 7) / 7 - 0.5;
  const lightness = Number(themeValue("flame-lightness")) + 0.06 * vary(29);
  const chroma = kind === "other" ? 0.01 : Number(themeValue("flame-chroma"));
  return `oklch(${lightness} ${chroma} ${Number(themeValue(`${kind}-hue`)) + 18 * vary(26)})`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 * @returns {string}
 */
function fitted(context, text, room) {
  let shown = text.slice(0, Math.ceil(room / NARROWEST_CHARACTER));
  let width = context.measureText(shown).width;
  if (shown === text && width <= room) return text;
  // Neighbours share their namespaces, so those go before the end of the name does.
  const unqualified = text.replace(OUTERMOST_NAMESPACE, "");
  if (unqualified !== text && text.length < LONGEST_QUALIFIED_NAME)
    return fitted(context, unqualified, room);
  for (; shown && width > room - ELLIPSIS_WIDTH; width = context.measureText(shown).width)
    shown = shown.slice(
      0,
      Math.min(Math.floor((shown.length * (room - ELLIPSIS_WIDTH)) / width), shown.length - 1),
    );
  return shown && `${shown}…`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} top
 * @param {Look} look
 */
function drawBox(context, { branch, left, width }, top, { frames, zoomed, marked, outlined }) {
  const frame = branch.frame === NO_FRAME ? null : frames[branch.frame];
  const isMatch = marked?.[branch.frame];
  const inner = width > 2.5 ? width - 1 : width;
  const isFaded = !isMatch && (marked || branch.depth < zoomed.depth);
  context.globalAlpha = isFaded ? 0.3 : 1;
  context.fillStyle = isMatch ? themeValue("match") : frame ? colourOf(frame) : themeValue("line");
  context.beginPath();
  context.roundRect(left, top, inner, FLAME_ROW_HEIGHT - 1, width > 8 ? 2.5 : 0);
  context.fill();
  context.globalAlpha = isFaded ? 0.75 : 1;
  if (outlined.includes(branch)) context.stroke();
  if (width < NARROWEST_LABEL) return;
  context.fillStyle = themeValue(
    isMatch ? "match-text" : isFaded || !frame ? "text" : "flame-text",
  );
  const label = fitted(context, frame?.name ?? "all", inner - LABEL_MARGIN - 2);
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
