// Makes elements. A string only ever becomes a text node or an attribute's value, never markup.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes a string is the class
 * @param {...Child} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) element.setAttribute(name, value);
  fill(element, children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child} label @param {() => void} action @param {Record<string, string>} attributes */
export function button(label, action, attributes = {}) {
  const element = make("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} label @param {boolean} checked @param {() => void} toggle */
export function checkBox(label, checked, toggle) {
  const box = make("input", { type: "checkbox", "aria-label": label, tabindex: "-1" });
  box.checked = checked;
  box.addEventListener("change", toggle);
  return box;
}

/**
 * @param {string} label
 * @param {string[][]} options values and titles
 * @param {(value: string) => void} choose
 */
export function menu(label, options, choose) {
  const element = make("select", { "aria-label": label });
  fill(
    element,
    options.map(([value, title]) => make("option", { value }, title)),
  );
  element.addEventListener("change", () => choose(element.value));
  return element;
}

/**
 * A share as a thin bar.
 * @param {number} fraction
 * @param {string} kind
 */
export function meter(fraction, kind = "") {
  const bar = make("i");
  bar.style.width = `${100 * Math.min(fraction || 0, 1)}%`;
  return make("span", `meter ${kind}`, bar);
}

/** @param {string} title @param {string} advice */
export function emptyNote(title, advice) {
  return make("div", "empty", make("strong", {}, title), make("p", {}, advice));
}

/**
 * Runs the action that a table has for a key, unless the key is a shortcut of the browser's.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | false | undefined>} actions
 */
export function dispatchKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
