// The durations of a group of spans, on a logarithmic axis.

import { hideTooltip, showTooltip, startDrawing, themeValue } from "./canvas.js";
import { make } from "./dom.js";
import { formatCountOf, formatDuration, formatPercent } from "./format.js";

const BARS_PER_OCTAVE = 4;
const FEWEST_OCTAVES = 6;
const MARGIN = { side: 16, top: 26, bottom: 26 };

/** @import { SpanGroup } from "./span_groups.js" */

/**
 * Bars are equal parts of an octave, so that no bucket lies in two.
 * @param {number} duration
 */
function placeOf(duration) {
  const octave = Math.floor(Math.log2(Math.max(duration, 1)));
  return (octave + Math.max(duration, 1) / 2 ** octave - 1) * BARS_PER_OCTAVE;
}

/** @param {number} bar */
function startOf(bar) {
  return 2 ** Math.floor(bar / BARS_PER_OCTAVE) * (1 + (bar % BARS_PER_OCTAVE) / BARS_PER_OCTAVE);
}

/** @param {SpanGroup} group */
function countBars({ cells, least, most, tree: { series } }) {
  const [low, high] = [Math.floor(placeOf(least)), Math.floor(placeOf(most))];
  const spare = Math.max(Math.ceil((FEWEST_OCTAVES * BARS_PER_OCTAVE - (high - low)) / 2), 1);
  const first = Math.max(low - spare, 0);
  const counts = new Float64Array(high + spare + 1 - first);
  const errors = new Float64Array(counts.length);
  for (let i = 0, bar = 0, end = startOf(first + 1); i < cells.length; i++) {
    while (series.least[cells[i]] >= end) end = startOf(first + ++bar + 1);
    counts[bar] += series.count[cells[i]];
    errors[bar] += series.errors[cells[i]];
  }
  return { first, counts, errors };
}

export class Histogram {
  /** @type {SpanGroup | undefined} */ #group;
  #bars = { first: 0, counts: new Float64Array(), errors: new Float64Array() };
  #canvas = make("canvas", { role: "img" });
  element = make("div", "histogram", this.#canvas);

  constructor() {
    new ResizeObserver(() => this.#draw()).observe(this.element);
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {SpanGroup} group */
  show(group) {
    this.#group = group;
    this.#bars = countBars(group);
    const range = `from ${formatDuration(group.least)} to ${formatDuration(group.most)}`;
    this.#canvas.setAttribute(
      "aria-label",
      `Histogram of ${formatCountOf(group.count, "span")} ${range}`,
    );
    this.#draw();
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
    const { counts, errors } = this.#bars;
    const bottom = height - MARGIN.bottom;
    const scale = (bottom - MARGIN.top) / Math.max(...counts);
    counts.forEach((count, bar) => {
      const [left, size] = [
        MARGIN.side + bar * this.#barWidth,
        count && Math.max(count * scale, 2),
      ];
      const failed = count && (size * errors[bar]) / count;
      context.fillStyle = themeValue("chart");
      context.fillRect(left, bottom - size, this.#barWidth - 1, size - failed);
      context.fillStyle = themeValue("danger");
      context.fillRect(left, bottom - failed, this.#barWidth - 1, failed);
    });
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
    const range = [bar, bar + 1].map((each) => formatDuration(startOf(first + each))).join(" – ");
    const figures = [
      formatCountOf(counts[bar], "span"),
      formatPercent(counts[bar], this.#group.count),
    ];
    if (errors[bar]) figures.push(formatCountOf(errors[bar], "error"));
    showTooltip(event, make("strong", {}, range), make("span", "figures", figures.join(" · ")));
  }
}
