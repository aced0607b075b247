import { NO_FRAME, wholeTree } from "./call_tree.js";
import { hideTooltip, showTooltip } from "./canvas.js";
import { changeOfBranch, formatChange, formatRatio } from "./comparison.js";
import { button, clamp, dispatchKey, fill, make } from "./dom.js";
import { FLAME_ROW_HEIGHT, drawFlames, layOutFlames } from "./flame_chart.js";
import { formatCountOf, formatPercent, formatWeight } from "./format.js";
import { changeDetector, memo } from "./memo.js";
import { profileThrough, profileWhere } from "./profile.js";
import { findFrames, parseSearch } from "./search.js";
import { restarted } from "./state.js";
import {
  describeEmptiness,
  directionSwitch,
  frameLabel,
  legend,
  nounOf,
  searchBox,
  switchOf,
} from "./widgets.js";

/**
 * @import { App } from "./app.js"
 * @import { Branch } from "./call_tree.js"
 * @import { Box } from "./flame_chart.js"
 * @import { Profile } from "./profile.js"
 * @import { Recording } from "./recording.js"
 */

const KINDS = [
  ["program", "Program"],
  ["library", "Library"],
  ["python", "Python"],
  ["java", "Java"],
  ["javascript", "JavaScript"],
  ["jit", "JIT"],
  ["kernel", "Kernel"],
  ["span", "Span"],
  ["blocked", "Off-CPU"],
  ["runnable", "Runnable"],
  ["lost", "Lost"],
];
const CHANGES = [
  ["grew", "Grew"],
  ["shrank", "Shrank"],
  ["other", "Within noise"],
];
const ROWS_ABOVE_ZOOM = 3;

/** @param {Recording} recording @param {Profile} profile @param {boolean} up @param {boolean} old */
function buildTree(recording, profile, up, old) {
  const { other, paths } = profile;
  return wholeTree(recording, old && other ? { ...other, paths, other: profile } : profile, up);
}

export class FlameView {
  /** @type {Box[][]} */ #rows = [];
  /** @type {Uint8Array | null} */ #marked = null;
  /** @type {Box | undefined} */ #hovered;
  /** @type {Branch | undefined} */ #focused;
  #build = memo(buildTree);
  #searchChanged = changeDetector();
  #zoomChanged = changeDetector();
  #canvas = make("canvas");
  #extent = make("div", "extent", this.#canvas);
  #scroller = make("div", {
    class: "flames",
    tabindex: "0",
    role: "application",
    "aria-label": "Flame graph",
  });
  #matches = make("span", { class: "matches", role: "status" });
  #hint = make("span", "hint");
  #legend = make("div", "legends");
  #status = make("div", { class: "status", "aria-live": "polite" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.place = app.place("flame");
    this.zoomed = this.root;
    this.reset = button("Reset zoom", () => this.#zoomTo(this.root), { class: "button" });
    this.widths = switchOf(
      app,
      "Widths",
      ["New", "Old"],
      () => Number(app.state.old),
      (index) => app.update({ old: index > 0 }),
    );
    const search = searchBox(app, "Search functions", "search", ["tree", "functions"]);
    const tools = [directionSwitch(app), this.widths, search, this.#matches, this.reset];
    const toolbar = make("div", "toolbar", ...tools, this.#hint, this.#legend);
    this.#scroller.append(this.#extent);
    this.element = make("div", "view", toolbar, this.#scroller, this.#status);
    this.#scroller.addEventListener("scroll", () => this.#onScroll());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", () => this.#hover(null));
    this.#canvas.addEventListener(
      "click",
      (event) => event.detail < 2 && this.#zoomTo(this.#boxAt(event)?.branch),
    );
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
  }

  get root() {
    const { recording, selection, source, state } = this.app;
    return this.#build(recording, selection.profile(source), state.inverted, state.old);
  }

  get #changeOf() {
    const { source, state } = this.app;
    if (!this.root.tree.profile.other) return null;
    return (/** @type {Branch} */ branch) => changeOfBranch(source, branch, state.old);
  }

  render() {
    const { state } = this.app;
    this.zoomed = this.root.follow(state.zoom);
    if (this.#zoomChanged(this.zoomed)) this.#focused = undefined;
    if (this.#searchChanged(this.zoomed, state.search)) this.#search();
    this.#hint.textContent = this.#describeLack();
    this.reset.hidden = !state.zoom.length;
    this.widths.hidden = !this.#changeOf;
    this.#layOut();
    const above = (this.zoomed.depth - ROWS_ABOVE_ZOOM) * FLAME_ROW_HEIGHT;
    this.#scroller.scrollTop = Number(this.place.get("top") || above);
  }

  #describeLack() {
    const { source, state } = this.app;
    if (!this.root.hasChildren) return describeEmptiness(this.app, source);
    if (this.zoomed.depth < state.zoom.length) return "The frame of the zoom has no samples here";
    return source.hasStacks ? "" : "This event has no stacks. Record with -g to get them";
  }

  #search() {
    const { recording, selection, source, state } = this.app;
    const search = parseSearch(state.search);
    const marked = (this.#marked = search && findFrames(recording, search));
    this.#matches.textContent = "";
    if (!search || !marked) return;
    const found = profileThrough(recording, this.root.tree.profile, marked);
    const parts = [
      search.describe(selection.functions(source).filter(({ frame }) => marked[frame]).length),
      `${formatPercent(found.weight, this.root.weight)} of all`,
    ];
    const inZoom = this.zoomed !== this.root && profileWhere(found, this.zoomed.holds);
    if (inZoom) parts.push(`${formatPercent(inZoom.weight, this.zoomed.weight)} of the zoom`);
    this.#matches.textContent = this.#matches.title = parts.join(" · ");
  }

  #layOut() {
    const height = (this.#rows = layOutFlames(this.zoomed, this.#extent.clientWidth)).length;
    const { frames } = this.app.recording;
    const kinds = new Set(this.#rows.flat().map(({ branch }) => frames[branch.frame]?.kind));
    fill(this.#legend, [legend(this.#changeOf ? CHANGES : KINDS.filter(([k]) => kinds.has(k)))]);
    this.#hovered = undefined;
    this.#extent.style.height = `${height * FLAME_ROW_HEIGHT}px`;
    this.#canvas.style.height = `${Math.min(this.#scroller.clientHeight, height * FLAME_ROW_HEIGHT)}px`;
    this.#draw();
  }

  #onScroll() {
    if (this.element.isConnected)
      this.place.note("top", String(Math.round(this.#scroller.scrollTop)));
    this.#hover(null);
    this.#draw();
  }

  /** @param {Branch | undefined} wanted */
  #boxOf(wanted) {
    return this.#rows[wanted?.depth ?? -1]?.find(({ branch }) => branch === wanted);
  }

  #draw() {
    const focused = this.#boxOf(this.#focused);
    drawFlames(this.#canvas, this.#rows, this.#scroller.scrollTop, {
      frames: this.app.recording.frames,
      zoomed: this.zoomed,
      marked: this.#marked,
      outlined: [this.#hovered, focused],
      changeOf: this.#changeOf,
    });
    const { branch, narrow } = this.#hovered ?? focused ?? { branch: this.zoomed };
    const link = button("Callers and callees", () => this.app.showFunction(branch.frame), {
      class: "link",
    });
    fill(this.#status, [...this.#describe({ branch, narrow }), branch.frame !== NO_FRAME && link]);
  }

  /** @param {{branch: Branch, narrow?: Branch[]}} box */
  #describe({ branch, narrow }) {
    const { recording, source, state } = this.app;
    const sum = (/** @type {"count" | "weight"} */ of) =>
      (narrow ?? [branch]).reduce((total, each) => total + each[of], 0);
    const figures = [
      formatWeight(source, sum("weight")),
      formatCountOf(sum("count"), nounOf(source)),
    ];
    const change = !narrow && this.#changeOf?.(branch);
    if (branch.frame !== NO_FRAME && !narrow && !state.inverted)
      figures.push(`self ${formatPercent(branch.selfWeight, this.root.weight)}`);
    if (change) figures.push(`${formatChange(source, change)} ${formatRatio(change)}`);
    const title = narrow
      ? `${formatCountOf(narrow.length, "function")} too narrow to draw. The call tree lists them`
      : source.name;
    const share = make("strong", {}, formatPercent(sum("weight"), this.root.weight));
    return [
      narrow || branch.frame === NO_FRAME
        ? make("span", "frame", title)
        : frameLabel(recording.frames[branch.frame]),
      make("span", "figures", share, ` · ${figures.join(" · ")}`),
    ];
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / FLAME_ROW_HEIGHT)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width);
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const box = event ? this.#boxAt(event) : undefined;
    if (event && box) showTooltip(event, ...this.#describe(box));
    else hideTooltip();
    if (box === this.#hovered) return;
    this.#hovered = box;
    this.#canvas.style.cursor = box ? "pointer" : "";
    this.#draw();
  }

  /** @param {Branch | null | undefined} branch */
  #zoomTo(branch) {
    if (branch) this.app.update({ zoom: branch.trail, places: restarted("flame") });
  }

  /** @param {Branch | null | undefined} branch */
  #focus(branch) {
    if (!branch) return;
    const top = branch.depth * FLAME_ROW_HEIGHT;
    const least = top + FLAME_ROW_HEIGHT - this.#scroller.clientHeight;
    this.#focused = branch;
    this.#hovered = undefined;
    this.#scroller.scrollTop = clamp(this.#scroller.scrollTop, least, top);
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const current = this.#boxOf(this.#focused)?.branch ?? this.zoomed;
    const branchesAt = (/** @type {number} */ depth) =>
      (this.#rows[depth] ?? []).filter(({ narrow }) => !narrow).map(({ branch }) => branch);
    const row = branchesAt(current.depth);
    dispatchKey(event, {
      ArrowUp: () => this.#focus(current.parent),
      ArrowDown: () => this.#focus(branchesAt(current.depth + 1).find((b) => b.parent === current)),
      ArrowLeft: () => this.#focus(row[row.indexOf(current) - 1]),
      ArrowRight: () => this.#focus(row[row.indexOf(current) + 1]),
      Enter: () => this.#zoomTo(current),
      Backspace: () => this.#zoomTo(this.zoomed.parent),
      Escape: this.app.state.zoom.length > 0 && (() => this.#zoomTo(this.root)),
      c: current !== this.root && (() => this.app.showFunction(current.frame)),
    });
  }
}
