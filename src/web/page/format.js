// Numbers and names as text. Nothing follows the browser's locale.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const TIME_UNITS = /** @type {const} */ ([
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
]);
const COUNT_UNITS = /** @type {const} */ ([
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
]);

/** @param {number} value */
export function formatCount(value) {
  return GROUPED.format(value);
}

/** @param {number} value @param {string} noun */
export function formatCountOf(value, noun) {
  return `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function formatPercent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/** @param {number} value @param {readonly (readonly [number, string])[]} units */
function scaled(value, units) {
  const unit = units.find(([size]) => value >= size * 0.9995);
  if (!unit) return "";
  const amount = value / unit[0];
  return `${amount.toFixed(amount < 9.995 ? 2 : amount < 99.95 ? 1 : 0)} ${unit[1]}`;
}

/**
 * Seconds with all their digits.
 * @param {bigint} nanoseconds
 */
export function formatClockTime(nanoseconds) {
  return String(nanoseconds)
    .padStart(10, "0")
    .replace(/\d{9}$/, ".$&");
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  return scaled(nanoseconds, TIME_UNITS) || `${Math.round(nanoseconds)} ns`;
}

/**
 * A moment, with enough digits to tell it from one `step` away.
 * @param {number} nanoseconds
 * @param {number} step
 */
export function formatMoment(nanoseconds, step) {
  if (!nanoseconds) return "0";
  const [size, unit] = TIME_UNITS.find(([least]) => nanoseconds >= least) ?? [1, "ns"];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  return `${(nanoseconds / size).toFixed(decimals)} ${unit}`;
}

/** @param {{weighsTime: boolean, unit?: string}} series @param {number} weight */
export function formatWeight({ weighsTime, unit }, weight) {
  if (weighsTime) return formatDuration(weight);
  const figure = scaled(weight, COUNT_UNITS) || formatCount(weight);
  return unit ? `${figure} ${unit}` : figure;
}

/**
 * Spells out the characters that could hide or reorder the text around them.
 * @param {string} name
 */
export function printable(name) {
  return name.replace(/[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu, (character) =>
    Array.from(
      new TextEncoder().encode(character),
      (byte) => `\\x${byte.toString(16).padStart(2, "0")}`,
    ).join(""),
  );
}
