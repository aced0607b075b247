// Redraws the flame graph of svg.c at the window's width, with zoom and search. Names only ever
// reach the document as text nodes.

/**
 * @typedef {object} Box
 * @property {number} name an index into the names
 * @property {number} depth
 * @property {number} colour
 * @property {number[]} weights now, and in the base
 * @property {Box | null} parent
 * @property {Box[]} children
 */

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const CHARACTER_WIDTH = 6.7;
  const NARROWEST_BOX = 0.5;
  const CONTROLS_WIDTH = 620;
  const HINT = "Click a box to zoom, / to search, Esc to reset.";

  const part = (/** @type {string} */ id) => /** @type {Element} */ (document.getElementById(id));
  const page = document.documentElement;
  const names = (part("names").textContent ?? "").split("\n");
  /** @type {{unit: string, hasBase: boolean, margin: number, top: number, rowHeight: number, boxes: number[][]}} */
  const data = JSON.parse(part("data").textContent ?? "");
  const root = buildTree();
  /** @type {WeakMap<EventTarget, Box>} */
  const boxOf = new WeakMap();
  let focus = root;
  let side = 0;
  let matches = names.map(() => false);

  function buildTree() {
    /** @type {Box[]} */
    const open = [];
    for (const [name, depth, colour, ...weights] of data.boxes) {
      const box = { name, depth, colour, weights, parent: open[depth - 1] ?? null, children: [] };
      box.parent?.children.push(box);
      open[depth] = box;
    }
    return open[0];
  }

  /**
   * @param {Element | DocumentFragment} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  function add(parent, tag, attributes = {}, text = "", namespace = SVG) {
    const element = document.createElementNS(namespace, tag);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, `${value}`);
    element.textContent = text;
    return parent.appendChild(element);
  }

  /** @param {number} weight */
  function amount(weight) {
    if (data.unit !== "ms") return `${weight.toLocaleString("en-US")} ${data.unit}`;
    const power = Math.max(0, Math.min(3, Math.floor(Math.log10(weight) / 3)));
    return `${Number((weight / 1000 ** power).toPrecision(4))} ${["ns", "us", "ms", "s"][power]}`;
  }

  /** @param {number} weight */
  function share(weight, whole = root.weights[side]) {
    return `${((100 * weight) / (whole || 1)).toFixed(2)}%`;
  }

  /** @param {Box} box */
  function describe(box) {
    const [now, before] = box.weights;
    if (!data.hasBase) return `${amount(now)}, ${share(now)}: ${names[box.name]}`;
    const ratio = !before ? "new" : !now ? "gone" : `${(now / before).toFixed(2)}x`;
    return `${amount(before)} \u2192 ${amount(now)}, ${ratio}: ${names[box.name]}`;
  }

  /**
   * @param {DocumentFragment} into
   * @param {Box} box
   * @param {number} x
   * @param {number} width
   */
  function drawBox(into, box, x, width) {
    const y = data.top + box.depth * data.rowHeight;
    const classes = [box.depth < focus.depth ? "above" : "", matches[box.name] ? "match" : ""];
    const group = add(into, "g", { class: classes.join(" ").trim() });
    add(group, "title", {}, describe(box));
    const shape = { x, y, width: width > 2 ? width - 0.7 : width, height: data.rowHeight - 1 };
    boxOf.set(add(group, "rect", { class: `c${box.colour}`, ...shape }), box);
    const room = Math.floor((width - 6) / CHARACTER_WIDTH);
    if (room < 3) return;
    const letters = [...names[box.name]];
    const label = letters.length > room ? [...letters.slice(0, room - 1), "\u2026"] : letters;
    add(group, "text", { x: x + 3, y: y + 12 }, label.join(""));
  }

  function draw() {
    const pageWidth = Math.max(page.clientWidth, 400);
    const width = pageWidth - 2 * data.margin;
    const drawing = document.createDocumentFragment();
    for (let box = focus.parent; box; box = box.parent) drawBox(drawing, box, data.margin, width);
    const scale = width / (focus.weights[side] || 1);
    const pending = [{ box: focus, x: data.margin }];
    let deepest = focus.depth;
    for (const { box, x } of pending) {
      drawBox(drawing, box, x, box.weights[side] * scale);
      deepest = box.depth;
      let left = x;
      for (const child of box.children) {
        const size = child.weights[side] * scale;
        if (size >= NARROWEST_BOX) pending.push({ box: child, x: left });
        left += size;
      }
    }
    part("boxes").replaceChildren(drawing);
    const bottom = data.top + (deepest + 1) * data.rowHeight;
    const warnings = part("warnings");
    warnings.setAttribute("transform", `translate(0 ${bottom})`);
    const height = bottom + warnings.childElementCount * data.rowHeight + data.margin;
    page.setAttribute("height", `${height}`);
    panel.setAttribute("x", `${pageWidth - data.margin - CONTROLS_WIDTH}`);
    found.textContent = search.value ? `Matched: ${share(matchedWeight())}` : "";
  }

  /** A stack counts once, however many of its frames match. */
  function matchedWeight() {
    let weight = 0;
    const pending = [...root.children];
    for (const box of pending) {
      if (matches[box.name]) weight += box.weights[side];
      else for (const child of box.children) pending.push(child);
    }
    return weight;
  }

  /** The text is found as it is typed, and also as a regular expression if it is one. */
  function find() {
    const text = search.value.toLowerCase();
    /** @type {RegExp | null} */
    let pattern = null;
    try {
      pattern = new RegExp(search.value, "i");
    } catch {
      // "operator(" is only text.
    }
    const test = (/** @type {string} */ name) =>
      name.toLowerCase().includes(text) || Boolean(pattern?.test(name));
    matches = names.map((name, index) => text !== "" && index !== root.name && test(name));
    draw();
  }

  function reset() {
    focus = root;
    search.value = "";
    find();
  }

  function switchSide(/** @type {Element} */ button) {
    side = 1 - side;
    button.textContent = side ? "Widths: old" : "Widths: new";
    while (focus.parent && !focus.weights[side]) focus = focus.parent;
    draw();
  }

  page.setAttribute("width", "100%");
  const panel = add(page, "foreignObject", { y: 6, width: CONTROLS_WIDTH, height: 30 });
  const controls = add(panel, "div", { id: "controls" }, "", HTML);
  const found = add(controls, "span", { id: "found" }, "", HTML);
  const field = { id: "search", type: "search", placeholder: "Search", "aria-label": "Search" };
  const search = /** @type {HTMLInputElement} */ (add(controls, "input", field, "", HTML));
  if (data.hasBase) {
    const button = add(controls, "button", { id: "side" }, "Widths: new", HTML);
    button.addEventListener("click", () => switchSide(button));
  }
  add(controls, "button", { id: "reset" }, "Reset", HTML).addEventListener("click", reset);
  search.addEventListener("input", find);
  window.addEventListener("resize", draw);
  window.addEventListener("keydown", (event) => {
    if (event.key === "Escape") reset();
    const asks = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (!asks || event.target === search) return;
    event.preventDefault();
    search.focus();
  });
  page.addEventListener("click", (event) => {
    const box = event.target && boxOf.get(event.target);
    if (!box) return;
    focus = box;
    draw();
  });
  page.addEventListener("mouseover", (event) => {
    const box = event.target && boxOf.get(event.target);
    part("details").textContent = box ? describe(box) : HINT;
  });
  part("details").textContent = HINT;
  draw();
  // The first drawing may have brought a scroll bar.
  requestAnimationFrame(draw);
})();
