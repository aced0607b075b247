// The one table of the page. Rows may have children, and only those in sight are in the document.

import { clamp, dispatchKey, fill, make } from "./dom.js";

const ROW_HEIGHT = 28;
const INDENT = 14;
const SPARE_ROWS = 6;
const LEAST_NAME_WIDTH = 200;
const LONGEST_AUTOMATIC_CHAIN = 200;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} key
 * @property {string | HTMLElement} title
 * @property {string} [hint]
 * @property {number} [width] without one, it takes what is left
 * @property {boolean} [isName] it shows the nesting, and sorts upwards first
 * @property {boolean} [isText]
 * @property {(item: Item) => import("./dom.js").Child} cell
 * @property {(item: Item) => number | string} [value] what it sorts by
 */

/**
 * @template Item
 * @typedef {object} Options
 * @property {string} label
 * @property {string} sort the default
 * @property {number} [rowHeight]
 * @property {(item: Item) => string | number} key tells an item from its siblings
 * @property {(item: Item) => boolean} [hasChildren]
 * @property {(item: Item) => Item[]} [children]
 * @property {(item: Item) => boolean} [isMuted]
 * @property {(item: Item, id: string) => void} [onSelect]
 * @property {(item: Item) => void} [onOpen] by Enter or a double click
 * @property {(item: Item) => void} [onCheck] by the space bar
 * @property {(sort: string) => void} [onSort] if given, the caller passes the order back to `show`
 */

/** @template Item @typedef {{item: Item, id: string, depth: number, parent: string}} Row */

let tables = 0;

/** @template Item */
export class TreeTable {
  /** @type {Column<Item>[]} */ #columns = [];
  /** @type {Item[]} */ #roots = [];
  /** @type {Row<Item>[]} */ #rows = [];
  /** @type {Set<string>} */ #expanded = new Set();
  #selected = "";
  #sort = "";
  #name = `table${tables++}`;
  #head = make("div", { class: "row head", role: "row" });
  #body = make("div", { class: "body", role: "rowgroup" });

  /** @param {Options<Item>} options */
  constructor(options) {
    this.options = options;
    this.rowHeight = options.rowHeight ?? ROW_HEIGHT;
    const attributes = {
      class: "table",
      role: "treegrid",
      tabindex: "0",
      "aria-label": options.label,
    };
    this.element = make("div", attributes, this.#head, this.#body);
    this.element.addEventListener("scroll", () => this.#paint());
    this.element.addEventListener(
      "keydown",
      (event) => event.target === this.element && this.#onKey(event),
    );
    this.#body.addEventListener("click", (event) => this.#onClick(event));
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  /**
   * Rows stay open and selected if their keys are still there.
   * @param {Column<Item>[]} columns
   * @param {Item[]} roots
   */
  show(columns, roots, sort = this.#sort) {
    const known = columns.some(({ key, value }) => value && key === sort.replace("-", ""));
    this.#columns = columns;
    this.#roots = roots;
    this.#sort = known ? sort : this.options.sort;
    const widths = columns.map(({ width }) => (width ? `${width}px` : "minmax(0, 1fr)"));
    this.element.style.setProperty("--columns", widths.join(" "));
    this.#paintHead();
    this.#layOut();
  }

  /**
   * Selects a row without telling `onSelect`, and gives its item: the first, if there is no such
   * row.
   * @param {string} id
   */
  choose(id) {
    const parts = id.split("/");
    for (let size = 2; size < parts.length; size++)
      this.#expanded.add(parts.slice(0, size).join("/"));
    if (parts.length > 2) this.#layOut();
    const index = Math.max(this.#indexOf(id), 0);
    if (this.#rows[index] && this.#rows[index].id !== this.#selected) this.#moveTo(index);
    return this.#rows.at(index)?.item;
  }

  /**
   * Closes everything, then opens the first rows for as long as `goesOn` says.
   * @param {(child: Item, depth: number) => boolean} goesOn
   */
  openFirst(goesOn) {
    this.#expanded.clear();
    this.#layOut();
    if (this.#rows.length)
      this.#openChain(this.#rows[0], (children, depth) => goesOn(children[0], depth));
    this.element.scrollTo(0, 0);
  }

  /** @param {string} id */
  #indexOf(id) {
    return this.#rows.findIndex((row) => row.id === id);
  }

  /** @param {Item[]} items */
  #sorted(items) {
    const sign = this.#sort.startsWith("-") ? -1 : 1;
    const value = this.#columns.find(({ key }) => key === this.#sort.replace("-", ""))?.value;
    if (!value) return items;
    return items
      .map((item) => ({ item, rank: value(item) }))
      .sort((a, b) => (a.rank < b.rank ? -sign : a.rank > b.rank ? sign : 0))
      .map(({ item }) => item);
  }

  /** @param {Item} item @param {Row<Item> | null} parent @returns {Row<Item>} */
  #rowFor(item, parent) {
    const id = `${parent?.id ?? ""}/${this.options.key(item)}`;
    return { item, id, depth: parent ? parent.depth + 1 : 0, parent: parent?.id ?? "" };
  }

  /** @param {Row<Item>} row */
  #childrenOf({ item }) {
    return this.options.hasChildren?.(item)
      ? this.#sorted(this.options.children?.(item) ?? [])
      : [];
  }

  #layOut() {
    const pending = this.#sorted(this.#roots).map((item) => this.#rowFor(item, null));
    let deepest = 0;
    pending.reverse();
    this.#rows = [];
    for (let row; (row = pending.pop());) {
      this.#rows.push(row);
      deepest = Math.max(deepest, row.depth);
      const children = this.#expanded.has(row.id) ? this.#childrenOf(row) : [];
      for (let i = children.length; i--;) pending.push(this.#rowFor(children[i], row));
    }
    const width = this.#columns.reduce(
      (sum, column) => sum + (column.width ?? LEAST_NAME_WIDTH),
      deepest * INDENT,
    );
    this.#head.style.minWidth = this.#body.style.minWidth = `${width}px`;
    this.#body.style.height = `${this.#rows.length * this.rowHeight}px`;
    this.element.setAttribute("aria-rowcount", String(this.#rows.length + 1));
    this.#paint();
  }

  /** @param {Row<Item>} row @param {(children: Item[], depth: number) => boolean} goesOn */
  #openChain(row, goesOn) {
    for (let steps = 0; steps < LONGEST_AUTOMATIC_CHAIN; steps++) {
      this.#expanded.add(row.id);
      const children = this.#childrenOf(row);
      if (!children.length || !goesOn(children, row.depth + 1)) break;
      row = this.#rowFor(children[0], row);
    }
    this.#layOut();
  }

  /** @param {Row<Item>} row */
  #toggle(row) {
    if (this.#expanded.delete(row.id)) this.#layOut();
    else this.#openChain(row, (children) => children.length === 1);
  }

  /** @param {Column<Item>} column */
  #sortBy({ key, isName, isText }) {
    const first = isName || isText ? key : `-${key}`;
    const sort = this.#sort !== first ? first : first === key ? `-${key}` : key;
    const hadFocus = this.#head.contains(document.activeElement);
    if (this.options.onSort) this.options.onSort(sort);
    else this.show(this.#columns, this.#roots, sort);
    if (hadFocus)
      /** @type {HTMLElement} */ (this.#head.querySelector("[aria-sort] button")).focus();
  }

  /** @param {Column<Item>} column @param {string} role */
  #emptyCell({ key, isName, isText }, role) {
    return make("div", {
      role,
      class: isName ? "cell name" : isText ? "cell" : "cell number",
      "data-column": key,
    });
  }

  #paintHead() {
    const cells = this.#columns.map((column) => {
      const cell = this.#emptyCell(column, "columnheader");
      const title = column.value ? make("button", { type: "button" }, column.title) : column.title;
      if (column.hint) cell.title = column.hint;
      if (column.value) cell.addEventListener("click", () => this.#sortBy(column));
      if (this.#sort.replace("-", "") === column.key)
        cell.setAttribute("aria-sort", this.#sort.startsWith("-") ? "descending" : "ascending");
      cell.append(title);
      return cell;
    });
    fill(this.#head, cells);
  }

  /** @param {Row<Item>} row @param {number} index */
  #paintRow({ item, id, depth }, index) {
    const element = make("div", {
      class: this.options.isMuted?.(item) ? "row muted" : "row",
      role: "row",
      id: `${this.#name}-${index}`,
      "aria-rowindex": String(index + 2),
      "aria-level": String(depth + 1),
      "aria-selected": String(id === this.#selected),
    });
    element.style.height = `${this.rowHeight}px`;
    element.style.top = `${index * this.rowHeight}px`;
    if (this.options.hasChildren?.(item))
      element.setAttribute("aria-expanded", String(this.#expanded.has(id)));
    if (id === this.#selected) this.element.setAttribute("aria-activedescendant", element.id);
    for (const column of this.#columns) {
      const cell = this.#emptyCell(column, "gridcell");
      const twisty = column.isName && this.options.children && make("span", "twisty");
      if (twisty) twisty.style.marginLeft = `${depth * INDENT}px`;
      fill(cell, [twisty, column.cell(item)]);
      element.append(cell);
    }
    return element;
  }

  #paint() {
    const first = Math.max(Math.floor(this.element.scrollTop / this.rowHeight) - SPARE_ROWS, 0);
    const count = Math.ceil(this.element.clientHeight / this.rowHeight) + 2 * SPARE_ROWS;
    const rows = this.#rows
      .slice(first, first + count)
      .map((row, i) => this.#paintRow(row, first + i));
    // Removing a check box that has the focus would leave the keyboard nowhere.
    if (this.#body.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    fill(this.#body, this.#rows.length ? rows : [make("p", "nothing", "Nothing to show")]);
  }

  /** @param {number} index */
  #moveTo(index) {
    const room = this.element.clientHeight - this.#head.offsetHeight;
    this.#selected = this.#rows[index].id;
    this.element.scrollTop = clamp(
      this.element.scrollTop,
      (index + 1) * this.rowHeight - room,
      index * this.rowHeight,
    );
    this.#paint();
  }

  /** @param {number} wanted */
  #select(wanted) {
    const index = clamp(wanted, 0, this.#rows.length - 1);
    this.#moveTo(index);
    this.options.onSelect?.(this.#rows[index].item, this.#selected);
  }

  /** @param {Row<Item>} row */
  #open(row) {
    if (this.options.onOpen) this.options.onOpen(row.item);
    else this.#toggle(row);
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const target = /** @type {Element} */ (event.target);
    const index = Number(target.closest(".row")?.getAttribute("aria-rowindex")) - 2;
    const row = this.#rows[index];
    if (!row || target.matches("input")) return;
    this.#select(index);
    if (target.matches(".twisty")) this.#toggle(row);
    else if (event.detail === 2) this.#open(row);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.#rows.length) return;
    const index = this.#indexOf(this.#selected);
    const row = this.#rows[Math.max(index, 0)];
    const page = Math.floor(this.element.clientHeight / this.rowHeight) - 2;
    const canOpen = this.options.hasChildren?.(row.item);
    const isOpen = canOpen && this.#expanded.has(row.id);
    dispatchKey(event, {
      ArrowDown: () => this.#select(index + 1),
      ArrowUp: () => this.#select(index - 1),
      PageDown: () => this.#select(index + page),
      PageUp: () => this.#select(index - page),
      Home: () => this.#select(0),
      End: () => this.#select(Infinity),
      ArrowRight: canOpen && (() => (isOpen ? this.#select(index + 1) : this.#toggle(row))),
      ArrowLeft: () =>
        isOpen ? this.#toggle(row) : row.parent && this.#select(this.#indexOf(row.parent)),
      "*": () => this.#openChain(row, () => true),
      Enter: () => this.#open(row),
      " ": () => (this.options.onCheck ? this.options.onCheck(row.item) : this.#toggle(row)),
    });
  }
}
