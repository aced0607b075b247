// The durations of a group of spans, on a logarithmic axis.

import { hideTooltip, showTooltip, startDrawing, themeValue } from "./canvas.js";
import { clamp, dispatchKey, make } from "./dom.js";
import { formatCountOf, formatDuration, formatPercent } from "./format.js";
import { BARS_PER_OCTAVE, placeOf, startOfBar } from "./span_groups.js";
import { enableBrush } from "./time_chart.js";

const FEWEST_OCTAVES = 6;
const MARGIN = { side: 16, top: 26, bottom: 26 };

/** @import { SpanGroup } from "./span_groups.js" */

/** @param {SpanGroup} group */
function countBars({ cells, least, most, tree: { series } }) {
  const [low, high] = [Math.floor(placeOf(least)), Math.floor(placeOf(most))];
  const spare = Math.max(Math.ceil((FEWEST_OCTAVES * BARS_PER_OCTAVE - (high - low)) / 2), 1);
  const first = Math.max(low - spare, 0);
  const counts = new Float64Array(high + spare + 1 - first);
  const errors = new Float64Array(counts.length);
  for (let i = 0, bar = 0, end = startOfBar(first + 1); i < cells.length; i++) {
    while (series.least[cells[i]] >= end) end = startOfBar(first + ++bar + 1);
    counts[bar] += series.count[cells[i]];
    errors[bar] += series.errors[cells[i]];
  }
  return { first, counts, errors };
}

/** @param {number} from @param {number} until bars */
export function describeBars(from, until) {
  return [from, until].map((bar) => formatDuration(startOfBar(bar))).join(" – ");
}

export class Histogram {
  /** Two bars, the second excluded; or empty. @type {number[]} */ #chosen = [];
  /** @type {SpanGroup | undefined} */ #group;
  #bars = { first: 0, counts: new Float64Array(), errors: new Float64Array() };
  #canvas = make("canvas", { role: "application", tabindex: "0" });
  element = make("div", "histogram", this.#canvas);

  /** @param {(bars: number[]) => void} choose */
  constructor(choose) {
    this.choose = choose;
    enableBrush(this.element, (left, right) => this.#chooseBetween(left, right));
    this.#canvas.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(this.element);
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {SpanGroup} group @param {number[]} chosen */
  show(group, chosen) {
    this.#chosen = chosen;
    this.#group = group;
    this.#bars = countBars(group);
    const range = `from ${formatDuration(group.least)} to ${formatDuration(group.most)}`;
    this.#canvas.setAttribute(
      "aria-label",
      `Histogram of ${formatCountOf(group.count, "span")} ${range}`,
    );
    this.#draw();
  }

  /** @param {number} left @param {number} right fractions of the width */
  #chooseBetween(left, right) {
    const { first, counts } = this.#bars;
    const [from, last] = [left, right].map((part) => {
      const bar = (part * this.#canvas.clientWidth - MARGIN.side) / this.#barWidth;
      return clamp(Math.floor(bar), 0, counts.length - 1);
    });
    const hasCalls = counts.subarray(from, last + 1).some(Boolean);
    this.choose(hasCalls ? [first + from, first + last + 1] : []);
  }

  /** The arrows move the lower end of a choice of the slowest. @param {KeyboardEvent} event */
  #onKey(event) {
    const { first, counts } = this.#bars;
    const filled = [...counts.keys()].filter((bar) => counts[bar]).map((bar) => first + bar);
    const end = (filled.at(-1) ?? 0) + 1;
    const [from = end] = this.#chosen;
    const startAt = (/** @type {number | undefined} */ bar) =>
      bar !== undefined && (() => this.choose([bar, end]));
    dispatchKey(event, {
      ArrowLeft: startAt(filled.filter((bar) => bar < from).at(-1)),
      ArrowRight: startAt(filled.find((bar) => bar > from)),
      Escape: () => this.choose([]),
    });
  }

  get #barWidth() {
    return (this.#canvas.clientWidth - 2 * MARGIN.side) / this.#bars.counts.length;
  }

  /** @param {number} duration */
  #xOf(duration) {
    return Math.round(MARGIN.side + (placeOf(duration) - this.#bars.first) * this.#barWidth);
  }

  #draw() {
    const { context, width, height } = startDrawing(this.#canvas);
    if (!this.#group?.count) return;
    const { first, counts, errors } = this.#bars;
    const bottom = height - MARGIN.bottom;
    const [start, end] = this.#chosen.map((bar) => this.#xOf(startOfBar(bar)));
    context.fillStyle = themeValue("accent-wash");
    context.fillRect(start, 0, end - start, bottom);
    const scale = (bottom - MARGIN.top) / Math.max(...counts);
    counts.forEach((count, bar) => {
      const [left, size] = [
        MARGIN.side + bar * this.#barWidth,
        count && Math.max(count * scale, 5),
      ];
      const failed = count && (size * errors[bar]) / count;
      const [from = 0, until = Infinity] = this.#chosen;
      context.globalAlpha = first + bar >= from && first + bar < until ? 1 : 0.35;
      context.fillStyle = themeValue("chart");
      context.fillRect(left, bottom - size, this.#barWidth - 1, size - failed);
      context.fillStyle = themeValue("danger");
      context.fillRect(left, bottom - failed, this.#barWidth - 1, failed);
    });
    context.globalAlpha = 1;
    this.#drawAxis(context, width, bottom);
    this.#drawPercentiles(context, this.#group, bottom);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} bottom */
  #drawAxis(context, width, bottom) {
    const factors = this.#barWidth * BARS_PER_OCTAVE > 56 ? [1, 2, 5] : [1];
    context.textAlign = "center";
    context.fillStyle = themeValue("line-strong");
    context.fillRect(MARGIN.side, bottom, width - 2 * MARGIN.side, 1);
    context.fillStyle = themeValue("faint");
    for (let power = 1; power < 1e15; power *= 10) {
      for (const duration of factors.map((factor) => factor * power)) {
        const x = this.#xOf(duration);
        if (x < MARGIN.side || x > width - MARGIN.side) continue;
        context.fillRect(x, bottom, 1, 4);
        context.fillText(formatDuration(duration).replace(/\.0+ /, " "), x, bottom + 14);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} context @param {SpanGroup} group @param {number} bottom */
  #drawPercentiles(context, group, bottom) {
    context.fillStyle = themeValue("muted");
    for (const percent of [50, 99]) {
      const x = this.#xOf(group.percentile(percent));
      context.textAlign = percent === 50 ? "right" : "left";
      for (let y = 8; y < bottom - 3; y += 6) context.fillRect(x, y, 1, 3);
      context.fillText(`p${percent}`, x + (percent === 50 ? -4 : 5), 14);
    }
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const { first, counts, errors } = this.#bars;
    const bar = Math.floor((event.offsetX - MARGIN.side) / this.#barWidth);
    if (!this.#group || !counts[bar]) return hideTooltip();
    const range = describeBars(first + bar, first + bar + 1);
    const figures = [
      formatCountOf(counts[bar], "span"),
      formatPercent(counts[bar], this.#group.count),
    ];
    if (errors[bar]) figures.push(formatCountOf(errors[bar], "error"));
    showTooltip(event, make("strong", {}, range), make("span", "figures", figures.join(" · ")));
  }
}
