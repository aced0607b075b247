// The rows of a tree table: which are open, and their order.

const LONGEST_AUTOMATIC_CHAIN = 200;

/**
 * @template Item
 * @typedef {object} Shape
 * @property {(item: Item) => number} key tells an item from its siblings
 * @property {(item: Item) => boolean} [hasChildren]
 * @property {(item: Item) => Item[]} [children]
 * @property {(item: Item, depth: number) => boolean} [startsOpen]
 */

/**
 * `hash` is of the keys that lead to it, and `id` spells that for a link.
 * @template Item
 * @typedef {{item: Item, hash: number, id: string, depth: number, parent: Row<Item> | null}} Row
 */

/** @param {number} parent @param {number} key */
function hashOf(parent, key) {
  const mixed = Math.imul(parent ^ (parent >>> 15), 0x2c1b3c6d) + key + 1;
  return Math.imul(mixed, 0x9e3779b1) >>> 0;
}

/** @param {number[]} keys from the top down */
export function rowId(keys) {
  return keys.reduce(hashOf, 0).toString(36);
}

/** @template Item */
export class TreeRows {
  /** The visible ones. @type {Row<Item>[]} */ list = [];
  /** The rows that the reader opened or closed. @type {Map<string, boolean>} */ #folds = new Map();
  /** @type {Item[]} */ #roots = [];
  /** @type {(items: Item[]) => Item[]} */ #sorted = (items) => items;

  /** @param {Shape<Item>} shape */
  constructor(shape) {
    this.shape = shape;
  }

  /** For a link. */
  get folds() {
    return [...this.#folds].map(([id, isOpen]) => (isOpen ? id : `-${id}`)).join(".");
  }

  /** @param {Item[]} roots @param {(items: Item[]) => Item[]} sorted @param {string} folds */
  load(roots, sorted, folds) {
    const words = folds.split(".").filter(Boolean);
    this.#roots = roots;
    this.#sorted = sorted;
    this.#folds = new Map(words.map((word) => [word.replace("-", ""), !word.startsWith("-")]));
    this.#layOut();
  }

  /** @param {string} id */
  indexOf(id) {
    return this.list.findIndex((row) => row.id === id);
  }

  /** @param {Row<Item>} row */
  isOpen({ item, id, depth }) {
    const { hasChildren, startsOpen } = this.shape;
    if (!hasChildren?.(item)) return false;
    return this.#folds.get(id) ?? Boolean(startsOpen?.(item, depth));
  }

  /** @param {Row<Item>} row */
  close(row) {
    this.#folds.set(row.id, false);
    this.#layOut();
  }

  /**
   * Opens a row, and then first children for as long as `goesOn` says.
   * @param {Row<Item>} row
   * @param {(children: Row<Item>[]) => boolean} goesOn
   */
  open(row, goesOn) {
    for (let steps = 0; steps < LONGEST_AUTOMATIC_CHAIN; steps++) {
      if (!this.shape.hasChildren?.(row.item)) break;
      if (!this.isOpen(row)) this.#folds.set(row.id, true);
      const children = this.#childrenOf(row);
      if (!children.length || !goesOn(children)) break;
      row = children[0];
    }
    this.#layOut();
  }

  /** Opens the rows above an item. @param {Item[]} items from the top down to it */
  reveal(items) {
    /** @type {Row<Item> | null} */
    let row = null;
    for (const item of items) {
      if (row && !this.isOpen(row)) this.#folds.set(row.id, true);
      row = this.#rowFor(item, row);
    }
    this.#layOut();
    return this.indexOf(row?.id ?? "");
  }

  /** @param {Item} item @param {Row<Item> | null} parent @returns {Row<Item>} */
  #rowFor(item, parent) {
    const hash = hashOf(parent?.hash ?? 0, this.shape.key(item));
    return { item, hash, id: hash.toString(36), depth: parent ? parent.depth + 1 : 0, parent };
  }

  /** @param {Row<Item> | null} row */
  #childrenOf(row) {
    const items = row ? (this.shape.children?.(row.item) ?? []) : this.#roots;
    return this.#sorted(items).map((item) => this.#rowFor(item, row));
  }

  #layOut() {
    const pending = this.#childrenOf(null).reverse();
    this.list = [];
    for (let row; (row = pending.pop());) {
      this.list.push(row);
      const children = this.isOpen(row) ? this.#childrenOf(row) : [];
      for (let i = children.length; i--;) pending.push(children[i]);
    }
  }
}
