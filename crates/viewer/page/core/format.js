/** @import { App, Unit } from "./types.js" */

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export function count(value) {
  return WHOLE.format(value);
}

/**
 * @param {number} value
 * @param {string[]} units Each a thousand times the last.
 */
function scaled(value, units) {
  let [rest, step] = [value, 0];
  for (; rest >= 999.5 && step + 1 < units.length; step++) rest /= 1000;
  return `${step > 0 && rest < 999.5 ? rest.toPrecision(3) : count(rest)} ${units[step]}`;
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  return scaled(nanoseconds, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function quantity(value, unit) {
  if (unit === "nanoseconds") return duration(value);
  if (unit === "bytes") return scaled(value, ["B", "kB", "MB", "GB", "TB"]);
  return unit === "ratio" ? value.toFixed(2) : count(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${((part * 100) / (whole || 1)).toFixed(1)}%`;
}

/**
 * The weight that the trees now show.
 * @param {App} app
 */
export function weightOf({ store, overview }) {
  return overview.weights.find(({ id }) => id === store.state.weight) ?? overview.weights[0];
}

/**
 * @param {number} before
 * @param {number} after
 * @param {Unit} unit
 */
export function difference(before, after, unit) {
  return before === after ? "" : `${after > before ? "+" : "−"}${quantity(Math.abs(after - before), unit)}`;
}

/**
 * Whether a change is worth a colour: over two standard deviations of a count, and over a fiftieth.
 * @param {number} before
 * @param {number} after
 */
export function standsOut(before, after) {
  return Math.abs(after - before) > Math.max(2 * Math.sqrt(before + after), before / 50);
}
