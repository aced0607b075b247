// Drawing in the colours of the theme, sharp at any pixel density.

import { fill, make } from "./dom.js";

const TOOLTIP_GAP = 14;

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
  tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${top}px)`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
