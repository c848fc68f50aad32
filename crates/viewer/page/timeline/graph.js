// Draws one track.

/** @import { Series, Timeline } from "../core/types.js" */
/** @import { Axis } from "./axis.js" */
/** @import { Track } from "./tracks.js" */
import { element, freshContext } from "../core/dom.js";
import { themed } from "../core/theme.js";

/** @typedef {{left: number, step: number, floor: number}} Box Where the bins lie. */

/** @type {Record<string, string>} */
export const STATES = { r: "running", q: "runnable", b: "blocked" };

/**
 * `data` may be of an earlier view: it is stretched into place until the new answer comes.
 * @param {number} height
 * @param {Axis} axis
 * @param {Track} track
 * @param {Timeline | null} data
 * @param {Timeline | null} part Where the selected function was on the stack.
 */
export function drawTrack(height, axis, track, data, part) {
  const canvas = element("canvas");
  const context = freshContext(canvas, axis.width, height);
  const series = data?.tracks[track.id];
  if (!data || !series) return canvas;
  const strip = series.states ? Math.round(height / 4) : 0;
  const left = axis.xOf(data.start_s);
  const box = { left, step: axis.xOf(data.start_s + data.bin_s) - left, floor: strip ? height - strip - 1 : height };
  if (track.kind === "events" || track.kind === "event") drawMarks(context, series, box);
  else drawArea(context, series, box, track.kind === "counter" ? "counter-fill" : "graph-fill");
  const values = part?.bin_s === data.bin_s && part.start_s === data.start_s && part.tracks[track.id]?.values;
  if (values) drawArea(context, { values, full: series.full }, box, "part-fill");
  if (series.states)
    drawStates(context, series.states, [axis.xOf(data.from_s), axis.xOf(data.to_s)], [height - strip, strip]);
  return canvas;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Series} series
 * @param {Box} box
 * @param {string} colour
 */
function drawArea(context, { values, full }, { left, step, floor }, colour) {
  context.moveTo(left, floor);
  values.forEach((value, bin) => {
    const y = value ? floor - Math.max(1.5, Math.min(1, value / full) * (floor - 4)) : floor;
    context.lineTo(left + bin * step, y);
    context.lineTo(left + (bin + 1) * step, y);
  });
  context.lineTo(left + values.length * step, floor);
  context.fillStyle = themed(colour);
  context.fill();
  context.beginPath();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Series} series
 * @param {Box} box
 */
function drawMarks(context, { values, full }, { left, step, floor }) {
  context.fillStyle = themed("event");
  values.forEach((value, bin) => {
    if (!value) return;
    const height = 7 + (floor - 13) * Math.sqrt(value / full);
    context.fillRect(left + bin * step, (floor - height) / 2, Math.max(1.5, step - 1), height);
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} states
 * @param {[number, number]} sides
 * @param {[number, number]} strip
 */
function drawStates(context, states, [left, right], [top, height]) {
  const step = (right - left) / states.length;
  for (const run of states.matchAll(/r+|q+|b+/g)) {
    context.fillStyle = themed(STATES[run[0][0]]);
    context.fillRect(left + run.index * step, top, run[0].length * step, height);
  }
}
