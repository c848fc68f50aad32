/** @import { App, Timeline as TimelineData } from "../core/types.js" */
/** @import { Track } from "./tracks.js" */
import { clamp, div, element, fill, onKeys, span } from "../core/dom.js";
import { busy, Feed } from "../core/feed.js";
import { count, duration, percent, quantity, weightOf } from "../core/format.js";
import { VirtualList } from "../widgets/list.js";
import { addTooltip } from "../widgets/tooltip.js";
import { Axis } from "./axis.js";
import { drawTrack, STATES } from "./graph.js";
import { counts, hasIdle, listTracks, toggle, trackHeight } from "./tracks.js";

// Tracks are fetched in whole pages around the visible ones, so that scrolling seldom waits.
const PAGE = 16;

export class Timeline {
  #app;
  #overlay = div("overlay");
  #ruler = element("canvas", { class: "ruler" });
  /** @type {Track[]} */
  #tracks = [];
  /** @type {TimelineData | null} */
  #data = null;
  /** @type {TimelineData | null} */
  #part = null;
  #partFeed;
  #cursor = 0;
  #window = [0, 0];
  #feed;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.axis = new Axis(app, this.#overlay);
    const attributes = { role: "tree", "aria-label": "Tracks", "aria-multiselectable": true };
    this.list = new VirtualList(attributes, trackHeight(app.overview), (index) => this.#makeRow(index));
    const legend = Object.values(STATES).map((state) => span(`key ${state}`, state));
    const partKey = !app.overview.is_fixed && span("key part", "in the selected function");
    const head = div("timeline-head", div("legend", ...(app.overview.has_waits ? legend : [partKey])), this.#ruler);
    this.root = element("section", { class: "timeline", "aria-label": "Timeline" }, head, this.list.root);
    this.root.append(this.#overlay);
    this.#feed = new Feed(
      (parameters) => app.source("timeline", parameters),
      (data) => {
        this.#data = data;
        this.#draw();
      },
    );
    this.#partFeed = new Feed(
      (parameters) => app.source("highlight", parameters),
      (part) => {
        this.#part = part;
        this.list.refresh();
      },
    );
    this.#listen();
    this.#follow();
  }

  #follow() {
    const { store, overview } = this.#app;
    this.list.onWindow = (first, last) => {
      this.#window = [first, last];
      this.#request();
    };
    store.watch(
      (state) => [state.toggled, state.tracks, state.eventKind],
      (state) => {
        this.#tracks = listTracks(overview, state.toggled);
        this.list.refresh(this.#tracks.length);
      },
    );
    store.watch(
      (state) => [state.viewFrom, state.viewTo],
      () => this.#draw(),
    );
    store.watch(
      (state) => [state.from, state.to],
      () => this.#drawOverlay(),
    );
    store.subscribe(() => this.#request());
    addEventListener("themechange", () => this.#draw());
    new ResizeObserver(() => {
      this.#overlay.style.right = `${this.list.root.offsetWidth - this.list.root.clientWidth}px`;
      this.#draw();
      this.#request();
    }).observe(this.list.root);
  }

  #listen() {
    const { list, axis } = this;
    axis.listen(this.root, (press) => this.#clickGraph(press));
    list.root.addEventListener("click", (event) => {
      const index = list.indexOf(event);
      if (index < 0 || axis.xAt(event) >= 0) return;
      if (event.target instanceof Element && event.target.matches(".twisty")) this.#fold(index);
      else this.#choose(index, event);
    });
    addTooltip(this.root, (event) => this.#describe(event));
    onKeys(list.root, {
      ...list.cursorKeys(
        () => this.#cursor,
        (index) => this.#moveTo(index),
      ),
      ArrowLeft: () => this.#tracks[this.#cursor]?.open && this.#fold(this.#cursor),
      ArrowRight: () => this.#tracks[this.#cursor]?.open === false && this.#fold(this.#cursor),
      Enter: (event) => this.#choose(this.#cursor, event),
      " ": () => this.#choose(this.#cursor, { ctrlKey: true, metaKey: false, shiftKey: false }),
      ",": () => this.#stepWait(-1),
      ".": () => this.#stepWait(1),
    });
  }

  /**
   * Brings a thread's track and a moment into view, and chooses the thread.
   * @param {number} thread
   * @param {number} time
   */
  jumpTo(thread, time) {
    const { store, overview } = this.#app;
    const process = overview.processes.find(({ threads }) => threads.some(({ id }) => id === thread));
    const group = this.#tracks.findIndex(({ id }) => id === `p${process?.id}`);
    if (this.#tracks[group]?.open === false) this.#fold(group);
    const index = this.#tracks.findIndex((track) => track.thread === thread);
    if (index < 0) return;
    store.go({ tracks: [this.#tracks[index].id] });
    this.#moveTo(index);
    const { from, to } = this.axis.view;
    if (time < from || time > to) this.axis.show(time - (to - from) / 2, to - from);
  }

  /**
   * Outlines the wait that the side pane shows.
   * @param {import("../core/types.js").Wait | null} wait
   */
  markWait(wait) {
    this.wait = wait;
    this.#draw();
  }

  #request() {
    if (!this.axis.width || !this.#tracks.length) return;
    const [first, last] = this.#window.map((index) => Math.floor(index / PAGE));
    const rows = this.#tracks.slice(Math.max(0, first - 1) * PAGE, (last + 2) * PAGE);
    const { weight, tracks, function: selected } = this.#app.store.state;
    // Only the tracks of events and counters follow the chosen threads.
    const chosen = rows.some((track) => track.unit) ? tracks : [];
    const show = rows.map(({ id }) => id);
    const graphs = { ...this.axis.view, pixels: this.axis.width, show, weight };
    this.#feed.request({ ...graphs, tracks: chosen });
    if (selected !== null) this.#partFeed.request({ ...graphs, function: selected });
  }

  /** @param {number} index */
  #makeRow(index) {
    const { store, overview } = this.#app;
    const track = this.#tracks[index];
    const chosen = store.state.tracks.includes(track.id) || track.id === `e${store.state.eventKind}`;
    const canvas = drawTrack(this.list.rowHeight - 1, this.axis, track, this.#data, this.#part);
    const row = element(
      "div",
      {
        class: `track ${track.kind}`,
        role: "treeitem",
        "data-track": track.id,
        "aria-level": track.depth + 1,
        "aria-selected": chosen,
        "aria-expanded": track.open ?? null,
        "--depth": track.depth,
      },
      element(
        "div",
        { class: "track-label", title: `${track.label} ${track.note}\n${track.command ?? ""}`.trim() },
        span("twisty"),
        span("name", track.label),
        span("note", track.note),
      ),
      canvas,
      Boolean(track.isAmbiguous) && span("command name", track.command?.replace(/^\S*[\\/]/, "") ?? ""),
    );
    row.classList.toggle("cursor", index === this.#cursor);
    row.classList.toggle("left-out", !counts(overview, store.state.tracks, track));
    const { wait } = this;
    if (wait && wait.thread === track.thread) row.append(div("marks", this.#band("wait-mark", wait.from_s, wait.to_s)));
    if (wait?.waker && wait.waker.thread === track.thread) {
      row.append(div("marks", this.#band("waker-mark", wait.waker.at_s, wait.waker.at_s)));
    }
    return row;
  }

  #draw() {
    this.axis.drawRuler(this.#ruler);
    this.list.refresh();
    this.#drawOverlay();
  }

  /**
   * @param {string} classes
   * @param {number} from
   * @param {number} to
   */
  #band(classes, from, to) {
    const [left, right] = [from, to].map((time) => clamp(this.axis.xOf(time), -4, this.axis.width + 4));
    return element("div", { class: `band ${classes}`, "--left": `${left}px`, "--width": `${right - left}px` });
  }

  #drawOverlay() {
    const { store, overview } = this.#app;
    const bands = overview.losses.map((loss) => this.#band("loss", loss.from_s, loss.to_s));
    if (store.state.from !== null || store.state.to !== null) {
      const [from, to] = [store.state.from ?? overview.start_s, store.state.to ?? overview.end_s];
      const range = this.#band("range", from, to);
      range.append(span("length", duration((to - from) * 1e9)));
      bands.push(this.#band("shade", 0, from), this.#band("shade", to, overview.end_s), range);
    }
    fill(this.#overlay, ...bands);
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#cursor = index;
    this.list.reveal(index);
    this.list.refresh();
  }

  /** @param {number} index */
  #fold(index) {
    const { store } = this.#app;
    const { id, open } = this.#tracks[index];
    if (open !== undefined) store.amend({ toggled: toggle(store.state.toggled, id) });
  }

  /**
   * @param {number} index
   * @param {{ctrlKey: boolean, metaKey: boolean, shiftKey: boolean}} keys
   */
  #choose(index, { ctrlKey, metaKey, shiftKey }) {
    const { store } = this.#app;
    const { id, kind } = this.#tracks[index] ?? {};
    const { tracks } = store.state;
    const between = this.#tracks.slice(Math.min(index, this.#cursor), Math.max(index, this.#cursor) + 1);
    this.#moveTo(index);
    if (this.#app.overview.is_fixed) this.#fold(index);
    else if (kind === "events") store.go({ tab: "events", eventKind: null, event: null });
    else if (kind === "event") store.go({ tab: "events", eventKind: Number(id.slice(1)), event: null });
    else if (kind === "counter") store.go({ tab: "tables", by: "process" });
    else if (kind === "all") store.go({ tracks: hasIdle(this.#app.overview) ? [id] : [] });
    else if (shiftKey) store.go({ tracks: between.map((track) => track.id).filter((id) => /^[pt]\d/.test(id)) });
    else if (ctrlKey || metaKey) store.go({ tracks: toggle(tracks, id) });
    else if (id) store.go({ tracks: String(tracks) === id ? [] : [id] });
  }

  /** @param {PointerEvent} press */
  #clickGraph(press) {
    const { store } = this.#app;
    const index = this.list.indexOf(press);
    if (index < 0) return store.go({ from: null, to: null });
    const { thread, id } = this.#tracks[index];
    const time = this.axis.timeAt(press);
    const waiting = ["q", "b"].includes(this.#stateAt(id, time));
    if (thread === undefined || !waiting || press.ctrlKey || press.metaKey || press.shiftKey) {
      return this.#choose(index, press);
    }
    this.#moveTo(index);
    this.#showWait({ thread, at: time }, id);
  }

  /** @param {number} step */
  #stepWait(step) {
    const { thread, id } = this.#tracks[this.#cursor] ?? {};
    if (thread === undefined || !this.#app.overview.has_waits) return;
    const { wait } = this;
    this.#showWait(wait?.thread === thread ? { id: wait.id, step } : { thread, at: this.axis.view.from }, id);
  }

  /**
   * @param {import("../core/types.js").Parameters} parameters
   * @param {string} track
   */
  #showWait(parameters, track) {
    void busy(async () => {
      const wait = await this.#app.source("wait", parameters);
      if (wait) this.#app.store.go({ wait: wait.id, tracks: [track] });
    });
  }

  /**
   * @param {string} track
   * @param {number} time
   */
  #stateAt(track, time) {
    const states = this.#data?.tracks[track]?.states;
    if (!this.#data || !states) return " ";
    const { from_s, to_s } = this.#data;
    return states[Math.floor(((time - from_s) / (to_s - from_s)) * states.length)] ?? " ";
  }

  /** @param {MouseEvent} event */
  #describe(event) {
    const [track, data] = [this.#tracks[this.list.indexOf(event)], this.#data];
    if (!track || !data || this.axis.xAt(event) < 0) return null;
    const time = this.axis.timeAt(event);
    const [value = 0, part = 0] = [data, this.#part].map(
      (graphs) => graphs?.tracks[track.id]?.values[Math.floor((time - graphs.start_s) / graphs.bin_s)],
    );
    const amount = `${quantity(value, track.unit ?? weightOf(this.#app).unit)} in ${duration(data.bin_s * 1e9)}`;
    const state = STATES[this.#stateAt(track.id, time)];
    const slack = data.bin_s;
    const loss = this.#app.overview.losses.find(({ from_s, to_s }) => time > from_s - slack && time < to_s + slack);
    return [
      element("strong", {}, track.label),
      div("", `${time} s · ${data.one_cpu && !track.unit ? `${percent(value, data.one_cpu)} of a CPU` : amount}`),
      part > 0 && div("muted", `${percent(part, value)} of it in the selected function`),
      Boolean(state) &&
        div("muted", state === "running" || this.#app.overview.is_fixed ? state : `${state} · click to see why`),
      loss ? div("bad", `${count(loss.count)} events were lost here`) : null,
    ];
  }
}
