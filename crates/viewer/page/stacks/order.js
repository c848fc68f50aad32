/** @import { App, Functions, Order } from "../core/types.js" */
/** @import { Span } from "../timeline/chart.js" */
import { div, element, emptyState, fill, onKeys } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { duration } from "../core/format.js";
import { queryOf } from "../core/store.js";
import { frameColour, hueOf, themed } from "../core/theme.js";
import { TimeChart } from "../timeline/chart.js";
import { chosenThreads } from "../timeline/tracks.js";

/** @typedef {Span & {id: number, isWait: boolean}} DrawnSlice */

/** The stacks of the busiest chosen thread in the order of time, over the selected range or else its life. */
export class OrderView {
  /** @type {Functions} */
  functions = {};
  /** @type {DrawnSlice[]} */
  #slices = [];
  /** @type {DrawnSlice | undefined} */
  #selected;
  #app;
  #chart;
  #empty = div("cover");

  /**
   * @param {App} app
   * @param {(name: string) => void} onThread
   */
  constructor(app, onThread) {
    this.#app = app;
    /** @type {TimeChart<DrawnSlice>} */
    const chart = new TimeChart(app, ["from", "to"], {
      select: (slice) => this.#select(slice),
      isSelected: (slice) => slice === this.#selected,
      describe: ({ id, isWait, start_ns, end_ns }) => [
        element("strong", {}, this.functions[id].name),
        div("muted", this.functions[id].module),
        div("", `${isWait ? "Waited" : "Ran"} for about ${duration(end_ns - start_ns)}`),
      ],
    });
    this.#chart = chart;
    this.focusable = Object.assign(chart.boxes.root, { tabIndex: 0, role: "application", ariaLabel: "Time order" });
    this.root = div("order", chart.root, this.#empty);
    const feed = new Feed(
      async (parameters) =>
        parameters.thread === null ? { slices: [], functions: {} } : app.source("order", parameters),
      (order) => this.#show(order),
    );
    app.store.watch(
      (state) => state.tab === "order" && queryOf(state),
      (state) => {
        if (state.tab !== "order") return;
        const [thread] = chosenThreads(app.overview, state.tracks).sort((a, b) => b.samples - a.samples);
        onThread(thread?.name ?? "");
        if (thread) chart.axis.whole = thread.life_s;
        const query = { ...queryOf(state), ...chart.axis.view, tree: "from-root", tracks: [] };
        feed.request({ ...query, thread: thread?.id ?? null, pixels: Math.round(innerWidth * 0.6) });
        chart.draw();
      },
    );
    this.#listen();
  }

  /** The functions that lead to the selected slice, outermost first. */
  get path() {
    const selected = this.#selected;
    if (!selected) return [];
    const callers = this.#slices.filter((slice) => slice.depth <= selected.depth && holds(slice, selected.start_ns));
    return callers.sort((a, b) => a.depth - b.depth).map(({ id }) => id);
  }

  #listen() {
    /** The slices that pass a test, in the order of time. */
    const among = (/** @type {(slice: DrawnSlice, selected: DrawnSlice) => boolean} */ test) =>
      this.#slices.filter((slice) => (this.#selected ? test(slice, this.#selected) : slice.depth === 0));
    onKeys(this.focusable, {
      ArrowUp: () => this.#select(among((slice, at) => slice.depth === at.depth - 1 && holds(slice, at.start_ns))[0]),
      ArrowDown: () => this.#select(among((slice, at) => slice.depth === at.depth + 1 && holds(at, slice.start_ns))[0]),
      ArrowLeft: () =>
        this.#select(among((slice, at) => slice.depth === at.depth && slice.start_ns < at.start_ns).at(-1)),
      ArrowRight: () => this.#select(among((slice, at) => slice.depth === at.depth && slice.start_ns > at.start_ns)[0]),
      Enter: () => {
        const { start_ns = 0, end_ns = 0 } = this.#selected ?? {};
        if (end_ns) this.#chart.zoomTo(start_ns / 1e9, end_ns - start_ns);
      },
    });
  }

  /** @param {DrawnSlice | undefined} slice */
  #select(slice) {
    if (!slice) return;
    this.#selected = slice;
    this.#chart.boxes.reveal(slice.depth);
    this.#chart.draw();
    const { store } = this.#app;
    store.amend({ function: slice.id, path: store.state.tree === "from-root" ? this.path : [], wait: null });
  }

  /** @param {Order} order */
  #show({ slices, functions }) {
    this.functions = functions;
    const searching = Boolean(this.#app.store.state.search);
    this.#slices = slices.map(([depth, id, start_ns, end_ns, isWait]) => {
      const { name, brief = name, module, matched } = functions[id];
      const hue = isWait || searching || !module ? null : hueOf(functions[id]);
      const colour = () => (matched ? themed("match") : frameColour(id, hue, isWait));
      return { depth, id, start_ns, end_ns, isWait, label: brief, colour };
    });
    const last = this.#selected;
    const middle = last ? (last.start_ns + last.end_ns) / 2 : 0;
    this.#selected = this.#slices.find(
      (slice) => slice.depth === last?.depth && slice.id === last.id && holds(slice, middle),
    );
    fill(
      this.#empty,
      !slices.length && emptyState("This thread did nothing in the range", "Click another track, or press Escape."),
    );
    this.#chart.show(this.#slices);
  }
}

/**
 * @param {DrawnSlice} slice
 * @param {number} time
 */
function holds({ start_ns, end_ns }, time) {
  return start_ns <= time && time < end_ns;
}
