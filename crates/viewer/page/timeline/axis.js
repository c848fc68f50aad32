// The time axis: what part of the trace is in view, and the gestures that select, zoom and pan.

/** @import { App } from "../core/types.js" */
import { clamp, freshContext, trackPointer } from "../core/dom.js";
import { themed } from "../core/theme.js";

const SHORTEST_VIEW_S = 1e-6;
const DRAG_PIXELS = 3;
const GRAB_PIXELS = 5;

export class Axis {
  #app;
  #area;
  #keys;
  /** What is in view until it is zoomed. */
  whole;

  /**
   * @param {App} app
   * @param {HTMLElement} area The element whose width the view spans.
   * @param {["viewFrom", "viewTo"] | ["from", "to"]} keys The part of the state that is in view.
   */
  constructor(app, area, keys = ["viewFrom", "viewTo"]) {
    this.#app = app;
    this.#area = area;
    this.#keys = keys;
    this.whole = [app.overview.start_s, app.overview.end_s];
  }

  get width() {
    return this.#area.clientWidth;
  }

  get view() {
    const [viewFrom, viewTo] = this.#keys.map((key) => this.#app.store.state[key]);
    const from = viewFrom ?? this.whole[0];
    return { from, to: Math.max(viewTo ?? this.whole[1], from + SHORTEST_VIEW_S) };
  }

  /** @param {number} time */
  xOf(time) {
    const { from, to } = this.view;
    return ((time - from) / (to - from)) * this.width;
  }

  /** @param {MouseEvent} event */
  xAt(event) {
    return event.clientX - this.#area.getBoundingClientRect().left;
  }

  /**
   * Rounded to about a tenth of a pixel, so that it reads well in the URL.
   * @param {MouseEvent} event
   */
  timeAt(event) {
    const { from, to } = this.view;
    return this.round(from + clamp(this.xAt(event) / this.width, 0, 1) * (to - from));
  }

  /** @param {number} time */
  round(time) {
    const { from, to } = this.view;
    return Number(time.toFixed(clamp(Math.ceil(Math.log10(2000 / (to - from))), 0, 9)));
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  show(from, length) {
    const [start_s, end_s] = this.whole;
    const viewFrom = Number(clamp(from, start_s, end_s - length).toFixed(9));
    const viewTo = Number((viewFrom + Math.max(length, SHORTEST_VIEW_S)).toFixed(9));
    const ends = length >= end_s - start_s ? [null, null] : [viewFrom, viewTo];
    this.#app.store.amend({ [this.#keys[0]]: ends[0], [this.#keys[1]]: ends[1] });
  }

  /**
   * @param {number} factor Below 1 zooms in.
   * @param {number} [pivot] The time that stays in place.
   */
  zoom(factor, pivot) {
    const { from, to } = this.view;
    const { state } = this.#app.store;
    const fixed = pivot ?? clamp(((state.from ?? from) + (state.to ?? to)) / 2, from, to);
    const bounded = Math.max(factor, SHORTEST_VIEW_S / (to - from));
    this.show(fixed - (fixed - from) * bounded, (to - from) * bounded);
  }

  /** @param {number} share Of the view's width. */
  pan(share) {
    const { from, to } = this.view;
    this.show(from + (to - from) * share, to - from);
  }

  /** Zooms to the selected range, or out to everything when already there. */
  fitSelection() {
    const { store } = this.#app;
    const { from, to, viewFrom, viewTo } = store.state;
    const there = from === viewFrom && to === viewTo;
    store.go(there ? { viewFrom: null, viewTo: null } : { viewFrom: from, viewTo: to });
  }

  /**
   * The far edge of the selection, if the pointer is on the near one.
   * @param {MouseEvent} event
   */
  oppositeEdge(event) {
    const { from, to } = this.#app.store.state;
    if (from === null || to === null) return null;
    const near = (/** @type {number} */ time) => Math.abs(this.xOf(time) - this.xAt(event)) <= GRAB_PIXELS;
    if (near(to)) return from;
    return near(from) ? to : null;
  }

  /**
   * Makes drags on `surface` select, and the wheel zoom and pan.
   * @param {HTMLElement} surface
   * @param {(press: PointerEvent) => void} onClick
   */
  listen(surface, onClick) {
    surface.addEventListener("pointerdown", (press) => {
      const x = this.xAt(press);
      if (!this.#app.overview.is_fixed && press.button === 0 && x >= 0 && x <= this.width) this.#drag(press, onClick);
    });
    surface.addEventListener("mousemove", (event) => {
      surface.classList.toggle("on-edge", this.oppositeEdge(event) !== null);
    });
    this.followWheel(surface);
  }

  /** @param {HTMLElement} surface */
  followWheel(surface) {
    const wheel = (/** @type {WheelEvent} */ event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      const onRuler = event.target instanceof Element && event.target.matches(".ruler");
      if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(sideways / this.width);
      else if (event.ctrlKey || event.metaKey || onRuler) {
        this.zoom(Math.exp(clamp(event.deltaY / 120, -0.4, 0.4)), this.timeAt(event));
      } else return;
      event.preventDefault();
    };
    surface.addEventListener("wheel", wheel, { passive: false });
  }

  /**
   * @param {PointerEvent} press
   * @param {(press: PointerEvent) => void} onClick
   */
  #drag(press, onClick) {
    const { store } = this.#app;
    const anchor = this.oppositeEdge(press) ?? this.timeAt(press);
    let dragging = false;
    const move = (/** @type {PointerEvent} */ event) => {
      if (!dragging && Math.abs(event.clientX - press.clientX) < DRAG_PIXELS) return;
      const time = this.timeAt(event);
      const range = { from: Math.min(anchor, time), to: Math.max(anchor, time) };
      if (dragging) store.amend(range);
      else store.go(range);
      dragging = true;
    };
    trackPointer(move, () => dragging || onClick(press));
  }

  /** @param {HTMLCanvasElement} canvas */
  drawRuler(canvas) {
    const height = 24;
    const context = freshContext(canvas, this.width, height);
    const { from, to } = this.view;
    const rough = ((to - from) * 80) / Math.max(this.width, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
    const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 9);
    context.font = `11px ${themed("sans")}`;
    const first = Math.ceil(from / step);
    for (let tick = 0; tick <= (to - from) / step; tick++) {
      const time = (first + tick) * step;
      const x = Math.round(this.xOf(time));
      context.fillStyle = themed("border-strong");
      context.fillRect(x, 8, 1, height);
      context.fillStyle = themed("muted");
      context.fillText(`${time.toFixed(decimals)} s`, x + 5, 17);
    }
  }
}
