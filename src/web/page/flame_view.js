import { changeDetector } from "./app.js";
import { NO_FRAME, wholeTree } from "./call_tree.js";
import { hideTooltip, showTooltip } from "./canvas.js";
import { button, clamp, dispatchKey, fill, make } from "./dom.js";
import { FLAME_ROW_HEIGHT, drawFlames, layOutFlames } from "./flame_chart.js";
import { formatCountOf, formatPercent, formatWeight } from "./format.js";
import { findFrames, profileThrough } from "./selection.js";
import { directionSwitch, frameLabel, legend, nounOf, searchBox } from "./widgets.js";

/** @import { App } from "./app.js" @import { Branch } from "./call_tree.js" */

const KINDS = [
  ["program", "Program"],
  ["library", "Library"],
  ["jit", "JIT"],
  ["kernel", "Kernel"],
  ["span", "Span"],
];
const ROWS_ABOVE_ZOOM = 3;

export class FlameView {
  /** @type {import("./flame_chart.js").Box[][]} */ #rows = [];
  /** @type {Uint8Array | null} */ #marked = null;
  /** @type {Branch | undefined} */ #hovered;
  /** @type {Branch | undefined} */ #focused;
  #treeChanged = changeDetector();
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
  #noStacks = make("span", "hint", "This event has no stacks. Record with -g to get them");
  #status = make("div", { class: "status", "aria-live": "polite" });

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.root = this.zoomed = this.#build();
    this.reset = button("Reset zoom", () => app.update({ zoom: [] }), { class: "button" });
    const present = new Set(app.recording.frames.map(({ kind }) => String(kind)));
    const key = legend(KINDS.filter(([kind]) => present.has(kind)));
    const tools = [
      directionSwitch(app),
      searchBox(app, "Search functions"),
      this.#matches,
      this.reset,
      this.#noStacks,
      key,
    ];
    this.#scroller.append(this.#extent);
    this.element = make(
      "div",
      "view",
      make("div", "toolbar", ...tools),
      this.#scroller,
      this.#status,
    );
    this.#scroller.addEventListener("scroll", () => this.#draw());
    this.#scroller.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", () => this.#hover(null));
    this.#canvas.addEventListener("click", (event) => this.#zoomTo(this.#branchAt(event)));
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
  }

  render() {
    const { recording, selection, source, state } = this.app;
    const profile = selection.profile(source);
    if (this.#treeChanged(profile, state.inverted)) {
      this.root = this.#build();
      this.#focused = undefined;
    }
    if (this.#searchChanged(profile, state.search)) {
      this.#marked = state.search ? findFrames(recording, state.search) : null;
      const found = this.#marked && profileThrough(recording, profile, this.#marked);
      fill(this.#matches, [found && `${formatPercent(found.weight, profile.weight)} match`]);
    }
    this.zoomed = this.root.follow(state.zoom);
    this.#noStacks.hidden = source.hasStacks;
    this.reset.hidden = this.zoomed === this.root;
    this.#hovered = undefined;
    this.#layOut();
    if (this.#zoomChanged(String(state.zoom), state.inverted))
      this.#scroller.scrollTop = (this.zoomed.depth - ROWS_ABOVE_ZOOM) * FLAME_ROW_HEIGHT;
  }

  #build() {
    const { recording, selection, source, state } = this.app;
    return wholeTree(recording, selection.profile(source), state.inverted);
  }

  #layOut() {
    this.#rows = layOutFlames(this.zoomed, this.#extent.clientWidth);
    this.#extent.style.height = `${this.#rows.length * FLAME_ROW_HEIGHT}px`;
    this.#canvas.style.height = `${Math.min(this.#scroller.clientHeight, this.#rows.length * FLAME_ROW_HEIGHT)}px`;
    this.#draw();
  }

  #draw() {
    const { frames } = this.app.recording;
    const look = {
      frames,
      zoomed: this.zoomed,
      marked: this.#marked,
      outlined: [this.#hovered, this.#focused],
    };
    drawFlames(this.#canvas, this.#rows, this.#scroller.scrollTop, look);
    const branch = this.#hovered ?? this.#focused ?? this.zoomed;
    const link = button("Callers and callees", () => this.app.showFunction(branch.frame), {
      class: "link",
    });
    fill(this.#status, [...this.#describe(branch), branch.frame !== NO_FRAME && link]);
  }

  /** @param {Branch} branch */
  #describe({ frame, count, weight, endedWeight }) {
    const { recording, source, state } = this.app;
    const figures = [formatWeight(source, weight), formatCountOf(count, nounOf(source))];
    if (frame !== NO_FRAME && !state.inverted)
      figures.push(`self ${formatPercent(endedWeight, this.root.weight)}`);
    return [
      frame === NO_FRAME ? make("span", "frame", source.name) : frameLabel(recording.frames[frame]),
      make(
        "span",
        "figures",
        make("strong", {}, formatPercent(weight, this.root.weight)),
        ` · ${figures.join(" · ")}`,
      ),
    ];
  }

  /** @param {MouseEvent} event */
  #branchAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / FLAME_ROW_HEIGHT)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.branch;
  }

  /** @param {MouseEvent | null} event */
  #hover(event) {
    const branch = event ? this.#branchAt(event) : undefined;
    if (event && branch) showTooltip(event, ...this.#describe(branch));
    else hideTooltip();
    if (branch === this.#hovered) return;
    this.#hovered = branch;
    this.#canvas.style.cursor = branch ? "pointer" : "";
    this.#draw();
  }

  /** @param {Branch | undefined} branch */
  #zoomTo(branch) {
    if (!branch) return;
    this.#focused = branch;
    this.app.update({ zoom: branch.trail });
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
    const isShown = this.#rows[this.#focused?.depth ?? -1]?.some(
      ({ branch }) => branch === this.#focused,
    );
    const current = (isShown && this.#focused) || this.zoomed;
    const row = this.#rows[current.depth];
    const place = row.findIndex(({ branch }) => branch === current);
    const below = this.#rows[current.depth + 1]?.find(({ branch }) => branch.parent === current);
    dispatchKey(event, {
      ArrowUp: () => this.#focus(current.parent),
      ArrowDown: () => this.#focus(below?.branch),
      ArrowLeft: () => this.#focus(row[place - 1]?.branch),
      ArrowRight: () => this.#focus(row[place + 1]?.branch),
      Enter: () => this.#zoomTo(current),
      Backspace: () => this.#zoomTo(this.zoomed.parent ?? undefined),
      Escape: this.zoomed !== this.root && (() => this.#zoomTo(this.root)),
      c: current !== this.root && (() => this.app.showFunction(current.frame)),
    });
  }
}
