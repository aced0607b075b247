// Drawing in the colours of the theme, sharp at any pixel density.

import { fill, make } from "./dom.js";

const TOOLTIP_GAP = 14;
const NARROWEST_CHARACTER = 3;
const ELLIPSIS_WIDTH = 9;
const LONGEST_QUALIFIED_NAME = 1000;
const OUTERMOST_NAMESPACE = /^(\w+|\(anonymous namespace\))::/;

/** @type {Map<string, string>} */
const properties = new Map();
const tooltip = make("div", { class: "tooltip", hidden: "" });

/** @param {string} name a custom property of the theme, without its dashes */
export function themeValue(name) {
  const root = document.documentElement;
  const key = `${root.dataset.theme} ${name}`;
  if (!properties.has(key))
    properties.set(key, getComputedStyle(root).getPropertyValue(`--${name}`).trim());
  return properties.get(key) ?? "";
}

/**
 * Clears the canvas, and gives a context whose unit is the CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
export function startDrawing(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${themeValue("sans")}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * As much of a name as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 * @returns {string}
 */
export function fitted(context, text, room) {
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

/** @param {MouseEvent} event @param {import("./dom.js").Child[]} children */
export function showTooltip(event, ...children) {
  fill(tooltip, children);
  tooltip.hidden = false;
  document.body.append(tooltip);
  const below = event.clientY + TOOLTIP_GAP;
  const top =
    below + tooltip.offsetHeight < innerHeight
      ? below
      : event.clientY - TOOLTIP_GAP - tooltip.offsetHeight;
  const left = Math.min(
    event.clientX + TOOLTIP_GAP,
    innerWidth - tooltip.offsetWidth - TOOLTIP_GAP,
  );
  tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
