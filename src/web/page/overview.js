import { button, fill, make } from "./dom.js";
import {
  formatClockTime,
  formatCount,
  formatCountOf,
  formatDuration,
  formatWeight,
  printable,
} from "./format.js";
import { layersOf, threadsInRange } from "./lanes.js";
import { sumOf } from "./series.js";
import { restarted } from "./state.js";
import { rowId } from "./tree_rows.js";
import { countTitle, describeEmptiness, frameLabel, plainLabel, shareText } from "./widgets.js";

const LIST_LENGTH = 8;

/**
 * @import { App } from "./app.js"
 * @import { Child } from "./dom.js"
 * @import { Recording } from "./recording.js"
 * @import { Series } from "./series.js"
 */

/** @param {string} title @param {string} detail @param {Child[]} children */
function card(title, detail, children) {
  const element = make("section", { class: "card", "aria-label": title });
  fill(element, [make("h2", {}, title, make("span", "detail", detail)), ...children]);
  return element;
}

/**
 * @param {Child} label
 * @param {string} figure
 * @param {number} part
 * @param {number} whole
 * @param {() => void} action
 */
function entry(label, figure, part, whole, action) {
  const row = button(label, action, { class: "entry" });
  row.append(make("span", "figure", figure), shareText(part, whole));
  return row;
}

/** @param {App} app @param {Series} series */
function countIn({ selection }, series) {
  return sumOf(series.count, selection.shown(series));
}

/** Only some losses have a time. @param {App} app */
function describeLosses({ recording: { lost, losses, isImported }, selection, state }) {
  if (!lost) return isImported ? "losses not known" : "none lost";
  if (!state.range.length) return `${formatCount(lost)} lost`;
  const here = losses ? sumOf(losses.count, selection.inRange(losses)) : 0;
  const undated = lost - (losses?.count.reduce((sum, count) => sum + count, 0) ?? 0);
  const parts = [
    (here || undated <= 0) && `${here ? formatCount(here) : "none"} lost in this range`,
    undated > 0 && `${formatCount(undated)} lost at unknown times`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {App} app */
function tiles(app) {
  const { recording, selection } = app;
  const { from, until } = selection.range;
  const tids = new Set(app.state.threads);
  const length =
    Math.min(until * recording.sliceWidth, recording.length) - from * recording.sliceWidth;
  const cpu = layersOf(recording, app.source).states.find(({ key }) => key === "running")?.summed;
  const busy = cpu ? sumOf(selection.within(cpu).weight, selection.shown(cpu)) : 0;
  const events = recording.sources.filter(({ kind }) => kind === "samples");
  const present = threadsInRange(selection, app.source, recording.sources);
  const threads = [...present.keys()].filter(
    (thread) => present[thread] && (!tids.size || tids.has(recording.threads[thread].tid)),
  );
  const processes = new Set(threads.map((thread) => recording.threads[thread].pid)).size;
  const samples = events.reduce((sum, series) => sum + countIn(app, series), 0);
  /** @type {(string[] | false | undefined)[]} */
  const figures = [
    recording.timed && [
      "Duration",
      formatDuration(length),
      app.state.range.length ? "selected" : "recorded",
    ],
    cpu &&
      !(recording.statesHaveGaps && cpu.name === "running") && [
        "CPU time",
        formatDuration(busy),
        `${(busy / length).toFixed(2)} CPUs on average`,
      ],
    ["Samples", formatCount(samples), describeLosses(app)],
    recording.spans && [
      "Spans",
      formatCount(selection.profile(recording.spans).count),
      recording.spans.name,
    ],
    !recording.lacksThreads && [
      "Threads",
      formatCount(threads.length),
      `in ${formatCount(processes)} process${processes === 1 ? "" : "es"}`,
    ],
  ];
  const tile = (/** @type {string[]} */ [title, figure, detail]) =>
    make(
      "div",
      { class: "tile", "aria-label": title },
      title,
      make("strong", {}, figure),
      make("small", {}, detail),
    );
  return make("div", "tiles", ...figures.map((each) => each && tile(each)));
}

/** @param {Recording} recording */
function warningList({ warnings }) {
  const items = warnings.map(({ code, message }) =>
    make(
      "li",
      {},
      make("span", "tag", code.replaceAll("_", " ")),
      make("span", {}, printable(message)),
    ),
  );
  return items.length > 0 && make("ul", { class: "warnings", "aria-label": "Warnings" }, ...items);
}

/** @param {App} app */
function eventsCard(app) {
  const events = app.recording.sources
    .map((series, event) => ({ series, event, count: countIn(app, series) }))
    .filter(({ series, count }) => series.kind === "samples" && count)
    .sort((a, b) => b.count - a.count);
  const whole = events.reduce((sum, { count }) => sum + count, 0);
  const rows = events.map(({ series, event, count }) =>
    entry(plainLabel(series.name), formatCount(count), count, whole, () =>
      app.update({ event, view: "flame" }),
    ),
  );
  return card("Events", "by samples", rows);
}

/** @param {App} app @param {Series} series */
function hottestCard(app, series) {
  const whole = app.selection.profile(series).weight;
  const tierOf = (/** @type {number} */ frame) => Number(app.recording.frames[frame].isIdle);
  const rows = app.selection
    .functions(series)
    .filter(({ self }) => self.count || self.weight)
    .sort((a, b) => tierOf(a.frame) - tierOf(b.frame) || b.self.weight - a.self.weight)
    .slice(0, LIST_LENGTH)
    .map(({ frame, self: { weight } }) =>
      entry(
        frameLabel(app.recording.frames[frame]),
        formatWeight(series, weight),
        weight,
        whole,
        () => {
          const places = { ...restarted("spans", "details"), "spans.row": rowId([0, frame]) };
          if (series.kind !== "spans") app.showFunction(frame);
          else app.update({ view: "spans", group: "name", spanSearch: "", places });
        },
      ),
    );
  const content = rows.length ? rows : [make("p", {}, describeEmptiness(app, series))];
  return series.kind === "spans"
    ? card("Spans", "by total time", content)
    : card("Functions", `by their own share of ${series.name}`, content);
}

/** @param {App} app */
function threadsCard(app) {
  const { recording, selection, source, state } = app;
  const weights = selection.byThread(source, "weight");
  const whole = sumOf(selection.within(source).weight, selection.shown(source));
  const rows = recording.threads
    .map((thread, index) => ({ ...thread, weight: weights[index] }))
    .filter(({ tid, weight }) => weight && (!state.threads.length || state.threads.includes(tid)))
    .sort((a, b) => b.weight - a.weight)
    .slice(0, LIST_LENGTH)
    .map(({ name, tid, weight }) =>
      entry(plainLabel(name, String(tid)), formatWeight(source, weight), weight, whole, () =>
        app.update({ threads: [tid] }),
      ),
    );
  return card("Threads", `by ${source.name}`, rows);
}

/** @param {Recording} recording */
function factsCard({ header, origin, timed, version, baseFiles }) {
  const cpus = header.cpus_online && formatCountOf(header.cpus_online, "CPU");
  const memory = header.memory_kb && `${(header.memory_kb / 2 ** 20).toFixed(1)} GiB`;
  const facts = [
    ["Command", header.command_line.join(" ")],
    ["File", header.file],
    ["Base", ...baseFiles],
    ["Host", header.hostname],
    ["Kernel", header.os_release, header.arch],
    ["Machine", header.cpu, cpus, memory],
    ["Time 0", timed && `${formatClockTime(origin)} s by the recording's clock`],
    ["Exported by", `stint ${version}`],
  ];
  const rows = facts.flatMap(([title, ...parts]) => {
    const text = printable(parts.filter(Boolean).join(" · "));
    return text ? [make("dt", {}, title), make("dd", {}, text)] : [];
  });
  return card("Recording", "", [make("dl", {}, ...rows)]);
}

/** @param {Recording} recording */
function summaryCard(recording) {
  const { sources, slices, sliceWidth, unmatchedBegins, unmatchedEnds } = recording;
  const sums = ["samples", "spans"].flatMap((kind) => {
    const all = sources.filter((series) => series.kind === kind);
    const count = all.reduce(
      (total, series) => series.count.reduce((sum, each) => sum + each, total),
      0,
    );
    return all.length ? [`${formatCount(count)} ${countTitle(all[0]).toLowerCase()}`] : [];
  });
  const width = `${formatCountOf(slices, "slice")} of ${formatDuration(sliceWidth)}`;
  const notes = [
    sums.length > 0 &&
      `${sums.join(" and ")} are added up by stack and thread${recording.timed ? ` in ${width}` : ""}. ` +
        "None is left out, so counts and totals are exact in any range. The fields of events are not here.",
    recording.crowded &&
      "The slices were widened to keep the page small. Export a part with --time for finer ones.",
    recording.spans && "Percentiles come from a histogram and are within 1.6%.",
    unmatchedBegins + unmatchedEnds > 0 &&
      `${formatCountOf(unmatchedBegins, "begin")} and ${formatCountOf(unmatchedEnds, "end")} had no partner, and are not spans.`,
    recording.filtered && "The page was exported with a filter, and its shares are of what passed.",
  ];
  return card(
    "What was summarised",
    "",
    notes.map((note) => note && make("p", {}, note)),
  );
}

/** @param {App} app @returns {import("./app.js").View} */
export function overview(app) {
  const { recording } = app;
  const content = make("div", "overview");
  const fixed = [factsCard(recording), summaryCard(recording)];

  const element = make("div", { class: "scrolling", tabindex: "0" }, content);
  const place = app.place("overview");
  element.addEventListener("scroll", () =>
    place.note("top", String(Math.round(element.scrollTop))),
  );

  function render() {
    const { source } = app;
    const lists = source && [
      source.kind === "samples" && hottestCard(app, source),
      recording.spans && hottestCard(app, recording.spans),
      threadsCard(app),
      eventsCard(app),
    ];
    fill(content, [
      tiles(app),
      warningList(recording),
      make("div", "cards", ...(lists ?? []), ...fixed),
    ]);
    element.scrollTop = Number(place.get("top"));
  }

  return { element, render };
}
