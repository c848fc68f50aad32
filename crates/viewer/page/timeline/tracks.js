// Which tracks the timeline lists, and which of them are chosen.

/** @import { Overview, Process, Unit } from "../core/types.js" */
import { clamp } from "../core/dom.js";
import { count } from "../core/format.js";

/**
 * @typedef {object} Track
 * @property {string} id `all`, or a letter for its kind and a number.
 * @property {"all" | "process" | "thread" | "events" | "event" | "counter"} kind
 * @property {string} label
 * @property {string} note
 * @property {string} [command]
 * @property {boolean} [isAmbiguous] Whether other processes have its label.
 * @property {number} depth
 * @property {boolean} [open] Absent where there is nothing to fold.
 * @property {string} [parent]
 * @property {number} [thread] The thread whose waits it shows.
 * @property {Unit} [unit] Absent where it shows the weight.
 */

// With more threads than this, only the busiest process starts unfolded.
const FEW_THREADS = 12;
const FEW_EVENT_KINDS = 3;
// ETW's mark for an event of no thread.
const NO_THREAD = 0xffffffff;

/**
 * @param {Overview} overview
 * @param {string[]} toggled The groups that are folded the other way than at first.
 * @returns {Track[]}
 */
export function listTracks(overview, toggled) {
  const { processes, event_kinds, counter_tracks } = overview;
  const threads = processes.reduce((sum, process) => sum + process.threads.length, 0);
  const isOpen = (/** @type {string} */ id, /** @type {boolean} */ atFirst) => toggled.includes(id) !== atFirst;
  /** @type {Track[]} */
  const tracks = [];
  if (processes.length > 1) {
    tracks.push({
      id: "all",
      kind: "all",
      label: hasIdle(overview) ? "All but idle" : "All processes",
      note: "",
      depth: 0,
    });
  }
  for (const { id, label, unit } of counter_tracks) {
    tracks.push({ id, kind: "counter", label, note: "", depth: 0, unit });
  }
  if (event_kinds.length) {
    const open = isOpen("events", event_kinds.length <= FEW_EVENT_KINDS);
    const note = count(event_kinds.reduce((sum, kind) => sum + kind.count, 0));
    tracks.push({ id: "events", kind: "events", label: "Events", note, depth: 0, open, unit: "count" });
    for (const kind of open ? event_kinds : []) {
      const named = { id: `e${kind.id}`, label: kind.short, note: count(kind.count) };
      tracks.push({ ...named, kind: "event", depth: 1, parent: "events", unit: "count" });
    }
  }
  const unfolded = (/** @type {number} */ rank) => threads <= FEW_THREADS || (processes.length <= 3 && rank === 0);
  const named = Map.groupBy(processes, ({ name }) => name);
  const tracksOf = (/** @type {Process} */ process, /** @type {number} */ rank) =>
    processTracks(process, isOpen(`p${process.id}`, unfolded(rank)), named.get(process.name)?.length !== 1);
  return tracks.concat(processes.flatMap(tracksOf));
}

/**
 * @param {Process} process
 * @param {boolean} open
 * @param {boolean} isAmbiguous
 * @returns {Track[]}
 */
function processTracks({ id, pid, name, command, threads }, open, isAmbiguous) {
  /** @type {Track} */
  const own = { id: `p${id}`, kind: "process", label: name, note: `pid ${pid}`, command, isAmbiguous, depth: 0 };
  if (threads.length <= 1) return [{ ...own, thread: threads[0]?.id }];
  /** @type {Track[]} */
  const members = (open ? threads : []).map((thread) => ({
    id: `t${thread.id}`,
    kind: "thread",
    label: thread.name || (thread.tid === NO_THREAD ? "No thread" : "Thread"),
    note: thread.tid === NO_THREAD ? "" : String(thread.tid),
    depth: 1,
    parent: own.id,
    thread: thread.id,
  }));
  return [{ ...own, open }, ...members];
}

/**
 * Whether some of a track's samples are among those counted.
 * @param {Overview} overview
 * @param {string[]} chosen
 * @param {Track} track
 */
export function counts(overview, chosen, { id, kind, parent }) {
  if (!chosen.length || chosen.includes(id)) return true;
  if (chosen.includes("all"))
    return !overview.processes.some((at) => at.pid === 0 && [id, parent].includes(`p${at.id}`));
  if (kind === "thread") return chosen.includes(parent ?? "");
  if (kind !== "process") return true;
  const process = overview.processes.find((candidate) => `p${candidate.id}` === id);
  return Boolean(process?.threads.some((thread) => chosen.includes(`t${thread.id}`)));
}

/**
 * @template T
 * @param {T[]} list
 * @param {T} item
 */
export function toggle(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}

/** @param {Overview} overview */
export function hasIdle({ processes }) {
  return processes.some(({ pid }) => pid === 0);
}

/**
 * The threads whose samples are counted, each named as the server names it.
 * @param {Overview} overview
 * @param {string[]} tracks
 */
export function chosenThreads({ processes }, tracks) {
  const chosen = new Set(tracks);
  return processes.flatMap(({ id, pid, name, threads }) => {
    const isWhole = !chosen.size || chosen.has(`p${id}`) || (chosen.has("all") && pid !== 0);
    const own = threads.filter((thread) => isWhole || chosen.has(`t${thread.id}`));
    return own.map((thread) => ({ ...thread, name: `${thread.name || name} (${thread.tid})` }));
  });
}

/**
 * The fewer the tracks, the taller.
 * @param {Overview} overview
 */
export function trackHeight(overview) {
  return clamp(Math.floor(170 / listTracks(overview, []).length), 30, 56);
}
