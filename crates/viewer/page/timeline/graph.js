// Draws one track.

/** @import { Series, Timeline } from "../core/types.js" */
/** @import { Axis } from "./axis.js" */
/** @import { Track } from "./tracks.js" */
import { freshContext } from "../core/dom.js";
import { themed } from "../core/theme.js";

export const TRACK_HEIGHT = 30;
const STRIP_HEIGHT = 7;

/** @type {Record<string, string>} */
export const STATES = { r: "running", q: "runnable", b: "blocked" };

/**
 * `data` may be of an earlier view: it is stretched into place until the new answer comes.
 * @param {HTMLCanvasElement} canvas
 * @param {Axis} axis
 * @param {Track} track
 * @param {Timeline | null} data
 * @param {Timeline | null} part Where the selected function was on the stack.
 */
export function drawTrack(canvas, axis, track, data, part) {
  const context = freshContext(canvas, axis.width, TRACK_HEIGHT - 1);
  const series = data?.tracks[track.id];
  if (!data || !series) return;
  const floor = TRACK_HEIGHT - 1 - (series.states ? STRIP_HEIGHT + 1 : 0);
  const left = axis.xOf(data.start_s);
  const step = axis.xOf(data.start_s + data.bin_s) - left;
  if (track.kind === "events" || track.kind === "event") drawMarks(context, series, left, step);
  else drawArea(context, series, left, step, floor, track.kind === "counter" ? "counter" : "graph");
  const values = part?.bin_s === data.bin_s && part.start_s === data.start_s && part.tracks[track.id]?.values;
  if (values) drawArea(context, { values, full: series.full }, left, step, floor, "part");
  if (series.states) drawStates(context, series.states, axis.xOf(data.from_s), axis.xOf(data.to_s), floor + 1);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Series} series
 * @param {number} left
 * @param {number} step
 * @param {number} floor
 * @param {string} colour
 */
function drawArea(context, { values, full }, left, step, floor, colour) {
  const [area, edge] = [new Path2D(), new Path2D()];
  area.moveTo(left, floor);
  values.forEach((value, bin) => {
    const x = left + bin * step;
    const y = value ? floor - Math.max(1.5, Math.min(1, value / full) * (floor - 4)) : floor;
    area.lineTo(x, y);
    area.lineTo(x + step, y);
    if (value) edge.rect(x, y, step, 1.25);
  });
  area.lineTo(left + values.length * step, floor);
  context.fillStyle = themed(`${colour}-fill`);
  context.fill(area);
  context.fillStyle = themed(colour);
  context.fill(edge);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Series} series
 * @param {number} left
 * @param {number} step
 */
function drawMarks(context, { values, full }, left, step) {
  context.fillStyle = themed("event");
  values.forEach((value, bin) => {
    if (!value) return;
    const height = 7 + 16 * Math.sqrt(value / full);
    context.fillRect(left + bin * step, (TRACK_HEIGHT - height) / 2, Math.max(1.5, step - 1), height);
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} states
 * @param {number} left
 * @param {number} right
 * @param {number} top
 */
function drawStates(context, states, left, right, top) {
  const step = (right - left) / states.length;
  for (const run of states.matchAll(/r+|q+|b+/g)) {
    context.fillStyle = themed(STATES[run[0][0]]);
    context.fillRect(left + run.index * step, top, run[0].length * step, STRIP_HEIGHT);
  }
}
