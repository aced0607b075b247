// The one table of the page. Rows may have children, and only those in sight are in the document.
// Its order, open rows, selected row and scroll position live in its place, and so in the link.

import { clamp, dispatchKey, fill, make } from "./dom.js";
import { changeDetector } from "./memo.js";
import { TreeRows } from "./tree_rows.js";

const ROW_HEIGHT = 28;
const INDENT = 14;
const SPARE_ROWS = 6;
const LEAST_FLEXIBLE_WIDTH = 260;
/** Indentation leaves a name this much, or else two thirds of its column. */
const NAME_ROOM = 300;

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} key
 * @property {string | HTMLElement} title
 * @property {string} [hint]
 * @property {number} [width] without one, it takes what is left
 * @property {number} [expendable] where there is no room, the highest goes first
 * @property {boolean} [isName] it shows the nesting, and sorts upwards first
 * @property {boolean} [isText]
 * @property {(item: Item) => import("./dom.js").Child} cell
 * @property {(item: Item) => number | string} [value] what it sorts by
 */

/**
 * @template Item
 * @typedef {object} Behaviour
 * @property {string} label
 * @property {import("./app.js").Place} place
 * @property {string} sort the default: a column, after a minus sign if it descends
 * @property {number} [rowHeight]
 * @property {(item: Item) => string} [classOf]
 * @property {(item: Item) => boolean} [comesLast] in any order
 * @property {(item: Item) => void} [onSelect]
 * @property {(item: Item) => void} [onOpen] by Enter or a double click
 * @property {(item: Item) => void} [onCheck] by the space bar
 * @property {() => void} [onResize] if given, it calls `show` with columns for the new width
 * @property {() => void} [onColumns] they have been fitted to a new width
 */

/** @import { Row, Shape } from "./tree_rows.js" */

/**
 * The columns that leave the flexible one its room.
 * @template Item
 * @param {Column<Item>[]} all
 * @param {number} room
 * @param {string} needed
 */
function fitColumns(all, room, needed) {
  let excess = all.reduce((sum, { width }) => sum + (width ?? LEAST_FLEXIBLE_WIDTH), -room);
  const dropped = new Set();
  for (const column of [...all].sort((a, b) => (b.expendable ?? 0) - (a.expendable ?? 0))) {
    if (excess <= 0 || !column.expendable || column.key === needed) continue;
    dropped.add(column);
    excess -= column.width ?? 0;
  }
  return all.filter((column) => !dropped.has(column));
}

/** @template Item */
export class TreeTable {
  /** What it says when it has no rows. */
  nothing = "Nothing to show";
  /** @type {Column<Item>[]} */ #allColumns = [];
  /** @type {Column<Item>[]} */ #columns = [];
  /** @type {Map<number, HTMLElement>} */ #painted = new Map();
  #rowsChanged = changeDetector();
  #headChanged = changeDetector();
  #selected = -1;
  #width = 0;
  #flexibleWidth = 0;
  #head = make("div", { class: "row head", role: "row" });
  #body = make("div", { class: "body", role: "rowgroup" });

  /** @param {Shape<Item> & Behaviour<Item>} options */
  constructor(options) {
    this.options = options;
    this.place = options.place;
    this.rows = new TreeRows(options);
    this.rowHeight = options.rowHeight ?? ROW_HEIGHT;
    const attributes = {
      class: "table",
      role: "treegrid",
      tabindex: "0",
      "aria-label": options.label,
    };
    this.element = make("div", attributes, this.#head, this.#body);
    this.element.addEventListener("scroll", () => this.#onScroll());
    this.element.addEventListener(
      "keydown",
      (event) => event.target === this.element && this.#onKey(event),
    );
    this.#body.addEventListener("click", (event) => this.#onClick(event));
    new ResizeObserver(() => this.element.isConnected && this.#onResize()).observe(this.element);
  }

  /** Undefined if the selected row is gone. Until one is selected, it is the first. */
  get selected() {
    return this.rows.list[this.place.get("row") ? this.#selected : 0]?.item;
  }

  /** The width of the column that has none of its own. */
  get flexibleWidth() {
    return this.#flexibleWidth;
  }

  /** @param {Column<Item>[]} columns @param {Item[]} roots the same array while they are the same */
  show(columns, roots) {
    this.#allColumns = columns;
    const sort = this.#sort;
    if (this.#rowsChanged(roots, sort) || this.place.get("open") !== this.rows.folds)
      this.rows.load(roots, (items) => this.#sorted(items, sort), this.place.get("open"));
    this.#measure();
    const top = this.place.get("top");
    if (Math.abs(this.element.scrollTop - Number(top)) >= 1) this.element.scrollTop = Number(top);
    if (!top && this.#selected >= 0) this.#scrollTo(this.#selected, true);
    this.#fit();
  }

  /** Opens the way to an item, and selects it. @param {Item[]} items from the top down to it */
  reveal(items) {
    const index = this.rows.reveal(items);
    this.#folded();
    if (index < 0) return;
    this.#scrollTo(index, true);
    this.select(index);
  }

  /** @param {number} wanted */
  select(wanted) {
    if (!this.rows.list.length) return;
    this.#selected = clamp(wanted, 0, this.rows.list.length - 1);
    const { id, item } = this.rows.list[this.#selected];
    this.place.note("row", id);
    this.#scrollTo(this.#selected, false);
    this.#paint();
    this.options.onSelect?.(item);
  }

  get #sort() {
    const sort = this.place.get("sort");
    const isKnown = this.#allColumns.some(
      ({ key, value }) => value && key === sort.replace("-", ""),
    );
    return isKnown ? sort : this.options.sort;
  }

  /** @param {Item[]} items @param {string} sort */
  #sorted(items, sort) {
    const sign = sort.startsWith("-") ? -1 : 1;
    const value = this.#allColumns.find(({ key }) => key === sort.replace("-", ""))?.value;
    if (!value) return items;
    return items
      .map((item) => ({ item, rank: value(item), tier: this.options.comesLast?.(item) ? 1 : 0 }))
      .sort((a, b) => a.tier - b.tier || (a.rank < b.rank ? -sign : a.rank > b.rank ? sign : 0))
      .map(({ item }) => item);
  }

  #measure() {
    this.#selected = this.rows.indexOf(this.place.get("row"));
    this.#body.style.height = `${this.rows.list.length * this.rowHeight}px`;
    this.element.setAttribute("aria-rowcount", String(this.rows.list.length + 1));
  }

  #folded() {
    this.place.note("open", this.rows.folds);
    this.#measure();
    this.#repaint();
  }

  #onResize() {
    if (this.element.clientWidth === this.#width) this.#paint();
    else if (this.options.onResize) this.options.onResize();
    else this.#fit();
  }

  #fit() {
    const room = (this.#width = this.element.clientWidth);
    this.#columns = fitColumns(this.#allColumns, room, this.#sort.replace("-", ""));
    this.#flexibleWidth = this.#columns.reduce((left, { width }) => left - (width ?? 0), room);
    const widths = this.#columns.map(({ width }) => (width ? `${width}px` : "minmax(0, 1fr)"));
    this.element.style.setProperty("--columns", widths.join(" "));
    this.options.onColumns?.();
    if (this.#headChanged(this.#sort, this.#columns.map(({ key, title }) => key + title).join()))
      this.#paintHead();
    this.#repaint();
  }

  /** @param {Row<Item>} row */
  #toggle(row) {
    if (this.rows.isOpen(row)) this.rows.close(row);
    else this.rows.open(row, (children) => children.length === 1);
    this.#folded();
  }

  /** @param {Column<Item>} column */
  #sortBy({ key, isName, isText }) {
    const first = isName || isText ? key : `-${key}`;
    const hadFocus = this.#head.contains(document.activeElement);
    this.place.sortBy(this.#sort !== first ? first : first === key ? `-${key}` : key);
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

  /** @param {number} index */
  #paintRow(index) {
    const row = this.rows.list[index];
    const element = make("div", {
      class: `row ${this.options.classOf?.(row.item) ?? ""}`,
      role: "row",
      id: `${this.options.label}-${index}`.replaceAll(" ", "-"),
      "aria-rowindex": String(index + 2),
      "aria-level": String(row.depth + 1),
    });
    element.style.height = `${this.rowHeight}px`;
    element.style.top = `${index * this.rowHeight}px`;
    element.style.setProperty("--depth", String(row.depth));
    if (this.options.hasChildren?.(row.item))
      element.setAttribute("aria-expanded", String(this.rows.isOpen(row)));
    for (const column of this.#columns) {
      const cell = this.#emptyCell(column, "gridcell");
      const twisty = column.isName && this.options.children && make("span", "twisty");
      fill(cell, [twisty, column.cell(row.item)]);
      element.append(cell);
    }
    return element;
  }

  /** Deep rows lose the indentation that those in sight share. @param {Row<Item>[]} rows */
  #indent(rows) {
    const width = this.#columns.find(({ isName }) => isName)?.width ?? this.#flexibleWidth;
    const room = Math.max(width - NAME_ROOM, width / 4);
    const depths = rows.map(({ depth }) => depth);
    const [least, most] = [Math.min(...depths), Math.max(...depths)];
    const base = clamp(Math.ceil(most - room / INDENT), 0, least);
    this.#body.style.setProperty("--base", String(base));
    this.#body.style.setProperty("--indent", `${Math.min(room / (most - base), INDENT)}px`);
  }

  #repaint() {
    // Removing a check box that has the focus would leave the keyboard nowhere.
    if (this.#body.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    this.#painted.clear();
    fill(this.#body, [!this.rows.list.length && make("p", "nothing", this.nothing)]);
    this.#paint();
  }

  /** Rows that stay in sight keep their elements. */
  #paint() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / this.rowHeight) - SPARE_ROWS, 0);
    const last = Math.ceil((scrollTop + clientHeight) / this.rowHeight) + SPARE_ROWS;
    const end = Math.min(last, this.rows.list.length);
    for (const [index, element] of this.#painted) {
      if (index >= first && index < end) continue;
      element.remove();
      this.#painted.delete(index);
    }
    if (first < end) this.#indent(this.rows.list.slice(first, end));
    const selected = this.place.get("row") ? this.#selected : 0;
    for (let index = end; index-- > first;) {
      const element = this.#painted.get(index) ?? this.#paintRow(index);
      if (!element.parentNode)
        this.#body.insertBefore(element, this.#painted.get(index + 1) ?? null);
      this.#painted.set(index, element);
      if (element.getAttribute("aria-selected") === String(index === selected)) continue;
      element.setAttribute("aria-selected", String(index === selected));
      if (index === selected) this.element.setAttribute("aria-activedescendant", element.id);
    }
  }

  #onScroll() {
    if (!this.element.isConnected) return;
    const top = Math.round(this.element.scrollTop);
    if (top !== Number(this.place.get("top"))) this.place.note("top", String(top));
    this.#paint();
  }

  /** @param {number} index @param {boolean} jumps if it is out of sight, it goes to the middle */
  #scrollTo(index, jumps) {
    const room = this.element.clientHeight - this.#head.offsetHeight;
    const top = index * this.rowHeight;
    const nearest = clamp(this.element.scrollTop, top + this.rowHeight - room, top);
    if (nearest === this.element.scrollTop) return;
    this.element.scrollTop = jumps ? top - room / 2 : nearest;
    this.#onScroll();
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
    const row = this.rows.list[index];
    if (!row || target.matches("input") || event.defaultPrevented) return;
    this.select(index);
    if (target.matches(".twisty")) this.#toggle(row);
    else if (event.detail === 2 && !target.matches("canvas")) this.#open(row);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.rows.list.length) return;
    const index = Math.max(this.#selected, 0);
    const row = this.rows.list[index];
    const page = Math.floor(this.element.clientHeight / this.rowHeight) - 2;
    const isOpen = this.rows.isOpen(row);
    dispatchKey(event, {
      ArrowDown: () => this.select(index + 1),
      ArrowUp: () => this.select(index - 1),
      PageDown: () => this.select(index + page),
      PageUp: () => this.select(index - page),
      Home: () => this.select(0),
      End: () => this.select(Infinity),
      ArrowRight: () => (isOpen ? this.select(index + 1) : this.#toggle(row)),
      ArrowLeft: () =>
        isOpen ? this.#toggle(row) : row.parent && this.select(this.rows.indexOf(row.parent.id)),
      "*": () => (this.rows.open(row, () => true), this.#folded()),
      Enter: () => this.#open(row),
      " ": () => (this.options.onCheck ? this.options.onCheck(row.item) : this.#toggle(row)),
    });
  }
}
