import { hideTooltip, showTooltip, startDrawing } from "./canvas.js";
import { button, checkBox, dispatchKey, emptyNote, fill, make } from "./dom.js";
import { formatCount, formatCountOf, formatMoment } from "./format.js";
import { LANE_HEIGHT, Lane } from "./lane_chart.js";
import { layersOf, threadsInRange } from "./lanes.js";
import { memo } from "./memo.js";
import { parseSearch } from "./search.js";
import { Selection } from "./selection.js";
import { toggled } from "./state.js";
import { ancestryOf, threadTree } from "./thread_tree.js";
import { drawAxis, enableBrush, partOfRange } from "./time_chart.js";
import { TreeTable } from "./tree_table.js";
import { describePiece, summariseWait, wakerOf } from "./waits.js";
import { durationText, legend, plainLabel, searchBox, switchOf } from "./widgets.js";

const AXIS_HEIGHT = 20;
const CELL_PADDING = 24;
/** Parts of the table's width. */
const NAME_SHARE = 0.24;
const FIGURES_SHARE = 0.27;
const FIGURE_WIDTH = 78;
const NARROW_TABLE = 700;
/** Of figures, the least first. */
const IMPORTANCE = ["tid", "runnable", "lost", "span", "chart", "running", "blocked"];

/**
 * @import { App, View } from "./app.js"
 * @import { Piece } from "./lane_chart.js"
 * @import { Layer, Layers } from "./lanes.js"
 * @import { Series } from "./series.js"
 * @import { ThreadNode } from "./thread_tree.js"
 * @typedef {import("./tree_table.js").Column<ThreadNode>} ThreadColumn
 */

/** @param {Selection} selection @param {Series} source @param {string} typed */
function listThreads(selection, source, typed) {
  const { recording } = selection;
  const present = threadsInRange(selection, source);
  const search = parseSearch(typed);
  const isListed = (/** @type {number} */ thread) => {
    const { name, process, command, tid } = recording.threads[thread];
    const texts = [name, process, command, String(tid)];
    return present[thread] && (!search || texts.some(search.matches));
  };
  const tree = threadTree(recording, isListed);
  const { size } = tree.nodes;
  return { ...tree, note: search?.describe(size) ?? formatCountOf(size, "thread") };
}

/** @param {App} app @param {ThreadNode} node */
function toggleThread(app, { thread }) {
  app.update({ threads: toggled(app.state.threads, app.recording.threads[thread].tid) });
}

/** @param {App} app @param {ThreadNode} node */
function threadLabel(app, node) {
  const { name, tid, process, pid, command } = app.recording.threads[node.thread];
  const isTicked = app.state.threads.includes(tid);
  const box = checkBox(`Select ${name} ${tid}`, isTicked, () => toggleThread(app, node));
  const title =
    tid === pid
      ? `${command || name}\nprocess ${pid}`
      : `${name}\nthread ${tid} of ${process} ${pid}`;
  const words = command.includes(" ") ? command.slice(command.indexOf(" ") + 1) : "";
  const detail = tid === pid ? words : `thread of ${process}`;
  return plainLabel(name, detail, { title, box });
}

/** @param {App} app @param {Layer} layer @returns {ThreadColumn} */
function figureColumn({ selection }, { key, title, summed }) {
  const values = selection.byThread(summed, key === "chart" ? "count" : "weight");
  const format = key === "chart" ? formatCount : durationText;
  return {
    key,
    title,
    width: FIGURE_WIDTH,
    cell: ({ thread }) => (values[thread] ? format(values[thread]) : ""),
    value: ({ thread }) => values[thread],
  };
}

/** @param {App} app @param {Layers} layers */
function adviceFor({ recording }, { states, areComplete }) {
  if (!areComplete) {
    const shown = states[0]?.key === "chart" ? "Each lane is scaled to its own peak. " : "";
    return `${shown}Record with --wall -g to see where threads wait`;
  }
  const lacksCommands = !recording.hasArguments && recording.sources.some((s) => s.isWallClock);
  return lacksCommands ? "Export with --arguments for command lines" : "";
}

class TimelineView {
  #list = memo(listThreads);
  /** @type {WeakMap<EventTarget, Lane>} */ #lanes = new WeakMap();
  #axis = make("canvas", "lane");
  #hint = make("span", { class: "hint", role: "status" });
  #legend = make("div", "legends");
  #status = make("div", { class: "status", "aria-live": "polite" });

  /** @param {App} app */
  constructor(app) {
    const { threads } = app.recording;
    this.app = app;
    /** @type {TreeTable<ThreadNode>} */
    this.table = new TreeTable({
      label: "Threads",
      place: app.place("threads"),
      sort: "name",
      rowHeight: LANE_HEIGHT + 5,
      key: ({ thread }) => thread,
      hasChildren: ({ children }) => children.length > 0,
      children: ({ children }) => children,
      startsOpen: () => true,
      classOf: ({ thread }) =>
        app.state.threads.length && !app.state.threads.includes(threads[thread].tid) ? "muted" : "",
      onSelect: () => this.#describeWait(),
      onCheck: (node) => toggleThread(app, node),
      onOpen: ({ thread }) => app.update({ threads: [threads[thread].tid] }),
      onResize: () => this.render(),
      onColumns: () => this.#drawAxis(),
    });
    const path =
      app.recording.activities.has("critical") &&
      switchOf(
        app,
        "Critical path",
        ["All time", "Highlight the critical path", "Only that"],
        () => (app.state.critical ? 2 : Number(app.state.highlight)),
        (index) => app.update({ highlight: index === 1, critical: index === 2 }),
      );
    const search = searchBox(app, "Search threads and commands", "threadSearch", ["threads"]);
    const toolbar = make("div", "toolbar", search, path, this.#hint, this.#legend);
    this.element = make("div", "view", toolbar, this.table.element, this.#status);
    this.#listen(this.table.element);
  }

  get #layers() {
    return layersOf(this.app.recording, this.app.source);
  }

  get #tree() {
    return this.#list(this.app.selection, this.app.source, this.app.state.threadSearch);
  }

  get #laneWidth() {
    return Math.max(this.table.flexibleWidth - CELL_PADDING, 1);
  }

  render() {
    const layers = this.#layers;
    const { roots, note } = this.#tree;
    const shown = [...layers.states, ...layers.spans].map(({ key, title }) => [key, title]);
    if (this.app.state.highlight || this.app.selection.critical)
      shown.push(["critical", "Critical path"]);
    this.#hint.textContent = [note, adviceFor(this.app, layers)].filter(Boolean).join(" · ");
    fill(this.#legend, [legend(shown)]);
    this.table.nothing = this.app.state.threadSearch
      ? "No thread matches"
      : "No thread has anything here";
    this.table.show(this.#columns(layers), roots);
    this.#describeWait();
  }

  /** @param {HTMLElement} element */
  #listen(element) {
    const { app } = this;
    element.addEventListener("pointermove", (event) => this.#hover(event));
    for (const type of ["pointerleave", "scroll"]) element.addEventListener(type, hideTooltip);
    element.addEventListener("keydown", (event) =>
      dispatchKey(event, { w: () => this.#followWait() }),
    );
    // The brush takes the clicks on lanes, and may select another row.
    element.addEventListener(
      "click",
      (e) => this.#lanes.has(e.target ?? element) && e.preventDefault(),
      true,
    );
    enableBrush(element, (left, right, canvas, y) => {
      if (left < right) return app.update({ range: partOfRange(app.selection.range, left, right) });
      const lane = this.#lanes.get(canvas);
      if (!lane) return;
      const { time, piece } = lane.at(left, y);
      if (piece && this.#canFollow(piece)) this.#goTo(wakerOf(app.recording, piece), piece.end);
      else this.#goTo(lane.thread, time);
    });
  }

  /**
   * The lanes matter most, so figures get only a part of the width.
   * @param {Layers} layers
   * @returns {ThreadColumn[]}
   */
  #columns(layers) {
    const { app } = this;
    const { threads } = app.recording;
    const room = this.table.element.clientWidth;
    const summed = layers.states.length ? layers.states : layers.spans.slice(0, 1);
    /** @type {ThreadColumn[]} */
    const figures = [
      ...summed.map((layer) => figureColumn(app, layer)),
      {
        key: "tid",
        title: "TID",
        width: FIGURE_WIDTH,
        cell: ({ thread }) => String(threads[thread].tid),
        value: ({ thread }) => threads[thread].tid,
      },
    ];
    const most = room < NARROW_TABLE ? 0 : Math.floor((room * FIGURES_SHARE) / FIGURE_WIDTH);
    const kept = [...figures]
      .sort((a, b) => IMPORTANCE.indexOf(b.key) - IMPORTANCE.indexOf(a.key))
      .slice(0, most);
    return [
      {
        key: "name",
        title: "Thread, by start",
        width: Math.round(Math.max(room * NAME_SHARE, 190)),
        isName: true,
        cell: (node) => threadLabel(app, node),
        value: ({ thread }) => threads[thread].start,
      },
      ...figures.filter((column) => kept.includes(column)),
      {
        key: "lane",
        title: this.#axis,
        isText: true,
        cell: ({ thread }) => this.#laneOf(thread).canvas,
      },
    ];
  }

  /** @param {number} thread */
  #laneOf(thread) {
    const lane = new Lane(this.app, this.#layers, thread, this.#laneWidth);
    this.#lanes.set(lane.canvas, lane);
    return lane;
  }

  #drawAxis() {
    const { context, width } = startDrawing(this.#axis, this.#laneWidth, AXIS_HEIGHT);
    drawAxis(context, this.app.recording, this.app.selection.range, width, 3);
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const lane = event.target && !event.buttons && this.#lanes.get(event.target);
    if (!lane) return hideTooltip();
    const { time, piece } = lane.at(event.offsetX / lane.canvas.clientWidth, event.offsetY);
    const canFollow = Boolean(piece && this.#canFollow(piece));
    const moment = formatMoment(time, lane.length / 1000);
    lane.canvas.style.cursor = canFollow ? "pointer" : "";
    if (piece) showTooltip(event, ...describePiece(this.app.recording, piece, moment, canFollow));
    else hideTooltip();
  }

  #everPresent = memo((/** @type {Series} */ source) => {
    const { recording, state } = this.app;
    return threadsInRange(
      new Selection(recording, { ...state, range: [], critical: false }),
      source,
    );
  });

  /** @param {Piece} piece */
  #canFollow(piece) {
    const waker = wakerOf(this.app.recording, piece);
    return waker >= 0 && Boolean(this.#everPresent(this.app.source)[waker]);
  }

  /** The selected thread's last wait that ends by the mark, or without a mark its longest. */
  get #wait() {
    const node = this.table.selected;
    const { moment } = this.app.state;
    const layers = this.#layers.states.filter(({ key }) => key === "blocked");
    const waits = node && layers.length ? this.#laneOf(node.thread).pieces(layers) : [];
    const rank = (/** @type {Piece} */ { layer, cell, start }) =>
      moment < 0 ? layer.series.weight[cell] : start;
    const earlier = waits.filter(({ start }) => moment < 0 || start < moment);
    return earlier.sort((a, b) => rank(b) - rank(a)).at(0);
  }

  #describeWait() {
    const [node, wait] = [this.table.selected, this.#wait];
    this.#status.hidden = !this.#layers.states.some(({ key }) => key === "blocked");
    const text = node && wait ? summariseWait(this.app.recording, node.thread, wait) : "";
    const follow = button("Go to its waker (w)", () => this.#followWait(), { class: "link" });
    fill(this.#status, [
      make(
        "span",
        text ? "function" : "hint",
        text || "Point at a wait for its stack and its waker",
      ),
      wait && this.#canFollow(wait) && follow,
    ]);
  }

  #followWait() {
    const wait = this.#wait;
    if (wait && this.#canFollow(wait)) this.#goTo(wakerOf(this.app.recording, wait), wait.end);
  }

  /**
   * Marks a moment and selects a thread, and drops or moves what would hide them.
   * @param {number} thread
   * @param {number} time
   */
  #goTo(thread, time) {
    const { app } = this;
    const gesture = {};
    const { from, until } = app.selection.range;
    const slice = Math.floor((time - 1) / app.recording.sliceWidth);
    const start = Math.max(
      Math.min(slice - ((until - from) >> 1), app.recording.slices - (until - from)),
      0,
    );
    const range = slice >= from && slice < until ? app.state.range : [start, start + until - from];
    app.update({ moment: Math.round(time), range }, gesture);
    for (const wider of [{ threadSearch: "" }, { critical: false }, { range: [] }])
      if (!this.#tree.nodes.has(thread)) app.update(wider, gesture);
    const node = this.#tree.nodes.get(thread);
    if (node) this.table.reveal(ancestryOf(node));
    this.table.element.focus({ preventScroll: true });
  }
}

/** @param {App} app @returns {View} */
export function timelineView(app) {
  if (app.recording.timed) return new TimelineView(app);
  return {
    element: emptyNote("This recording has no times", "Record with -T to get a timeline."),
    render() {},
  };
}
