/** @import { App, CallRow } from "../core/types.js" */
/** @import { Timeline } from "../timeline/timeline.js" */
import { button, div, element, onKeys, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, duration } from "../core/format.js";
import { chosenThreads, toggle } from "../timeline/tracks.js";
import { VirtualList } from "../widgets/list.js";
import { CallChart } from "./chart.js";
import { CallSide } from "./side.js";

const INDENT = 12;
const DEEPEST_INDENT = 10;
const LONGEST_RESULT = 24;

/** Traced .NET calls, one thread at a time. */
export class CallsView {
  #app;
  /** @type {CallRow[]} */
  #rows = [];
  #selected = -1;
  #asked = "";
  #feed;

  /**
   * @param {App} app
   * @param {Timeline} timeline
   */
  constructor(app, timeline) {
    this.#app = app;
    const { store, overview } = app;
    this.list = new VirtualList({ role: "tree", "aria-label": "Calls in order" }, 24, (at) => this.#makeRow(at));
    this.focusable = this.list.root;
    this.chart = new CallChart(app);
    const side = new CallSide(app, ({ thread, call, time_s }) => {
      timeline.jumpTo(thread, time_s);
      store.amend({ call, callsOpen: [] });
    });
    this.side = side.root;
    const options = overview.call_threads.map(({ id, name, calls }) =>
      element("option", { value: id }, `${name}: ${count(calls)} calls`),
    );
    const choice = element("select", { "aria-label": "Thread" }, ...options);
    choice.addEventListener("change", () => timeline.jumpTo(Number(choice.value), this.chart.axis.view.from));
    const zoom = button("Zoom to call", "Also Enter, or a double click in the chart", () => this.#zoom());
    const tools = div("toolbar", choice, zoom, span("sum", "Ctrl and the wheel zoom the chart"));
    const head = div("row head", span("amount", "Began (s)"), span("amount", "Took"), span("function", "Call"));
    this.root = div("calls", tools, this.chart.root, div("tree", head, this.list.root));
    this.#feed = new Feed(
      (parameters) => app.source("call-tree", parameters),
      (rows) => {
        this.#rows = rows;
        this.#mark();
      },
    );
    this.#listen();
    let thread = this.#thread();
    store.subscribe((state) => {
      if (thread !== this.#thread()) {
        // A call's number means nothing in another thread.
        thread = this.#thread();
        return store.amend({ call: null, callsOpen: [] });
      }
      if (state.tab !== "calls") return;
      choice.value = String(thread);
      zoom.disabled = state.call === null;
      this.chart.follow(thread, chosenThreads(overview, [`t${thread}`])[0]?.life_s);
      side.show(thread, state);
      this.#follow(thread);
    });
  }

  /** The busiest of the chosen threads. */
  #thread() {
    const { store, overview } = this.#app;
    const chosen = new Set(chosenThreads(overview, store.state.tracks).map(({ id }) => id));
    return (overview.call_threads.find(({ id }) => chosen.has(id)) ?? overview.call_threads[0]).id;
  }

  /** @param {number} thread */
  #follow(thread) {
    const { call, callsOpen } = this.#app.store.state;
    if (this.#asked !== `${thread} ${call}`) {
      this.#asked = `${thread} ${call}`;
      this.#mark();
      if (this.#selected < 0) this.#feed.assume(null);
    }
    this.#feed.request({ thread, open: callsOpen }, { call });
  }

  #mark() {
    this.#selected = this.#rows.findIndex(({ id, is_rest }) => id === this.#app.store.state.call && !is_rest);
    this.list.refresh(this.#rows.length);
    if (this.#selected >= 0) this.list.reveal(this.#selected);
  }

  #listen() {
    const { list } = this;
    const select = (/** @type {number} */ index) =>
      index in this.#rows && this.#app.store.amend({ call: this.#rows[index].id });
    const parent = () =>
      this.#rows.findLastIndex(({ depth }, at) => at < this.#selected && depth < this.#rows[this.#selected].depth);
    list.root.addEventListener("click", (event) => {
      const onTwisty = event.target instanceof Element && event.target.matches(".twisty");
      if (onTwisty || event.detail === 2) this.#toggle(list.indexOf(event));
      else select(list.indexOf(event));
    });
    onKeys(list.root, {
      ...list.cursorKeys(() => this.#selected, select),
      ArrowLeft: () => (this.#isOpen(this.#selected) ? this.#toggle(this.#selected) : select(parent())),
      ArrowRight: () => (this.#isOpen(this.#selected) ? select(this.#selected + 1) : this.#toggle(this.#selected)),
      Enter: () => this.#zoom(),
    });
  }

  #zoom() {
    const row = this.#rows[this.#selected];
    if (row) this.chart.zoomTo(row.start_s, row.duration_ns);
  }

  /** @param {number} index */
  #isOpen(index) {
    return this.#rows[index + 1]?.depth > this.#rows[index]?.depth;
  }

  /** @param {number} index */
  #toggle(index) {
    const row = this.#rows[index];
    if (!row?.branches) return;
    const open = this.#rows.filter((_, at) => this.#isOpen(at)).map(({ id }) => id);
    this.#feed.assume(null);
    this.#app.store.amend({ call: row.id, callsOpen: toggle(open, row.id) });
  }

  /** @param {number} index */
  #makeRow(index) {
    const row = this.#rows[index];
    const shift = Math.max(0, (this.#rows[this.#selected]?.depth ?? 0) - DEEPEST_INDENT);
    const text = span(
      "name",
      span("muted", row.before.length > LONGEST_RESULT ? `${row.before.slice(0, LONGEST_RESULT - 2)}… ` : row.before),
      element("strong", {}, row.name),
      span(row.threw ? "bad" : "", row.after),
    );
    return element(
      "div",
      {
        class: row.depth < shift ? "row slid" : "row",
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-selected": index === this.#selected,
        "aria-expanded": row.branches ? this.#isOpen(index) : null,
        "--indent": `${Math.max(0, row.depth - shift) * INDENT}px`,
      },
      span("amount muted", row.is_rest ? "" : row.start_s.toFixed(6)),
      span("amount", row.is_rest ? "" : duration(row.duration_ns)),
      element(
        "span",
        { class: "function", "data-depth": row.depth },
        span("twisty"),
        row.is_rest ? span("link", row.name) : text,
      ),
    );
  }
}
