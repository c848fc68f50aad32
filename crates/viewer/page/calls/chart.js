/** @import { App, CallChart as Chart, CallSpan } from "../core/types.js" */
import { div, element } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, duration } from "../core/format.js";
import { frameColour, hueOf, themed } from "../core/theme.js";
import { Axis } from "../timeline/axis.js";
import { Boxes } from "../widgets/boxes.js";
import { addTooltip } from "../widgets/tooltip.js";

/** One thread's calls in the order of time, over the timeline's view. */
export class CallChart {
  #app;
  #ruler = element("canvas", { class: "ruler" });
  #boxes = new Boxes(() => this.#draw());
  /** @type {Chart} */
  #chart = { spans: [], methods: {} };
  #feed;

  /**
   * @param {App} app
   * @param {(call: number) => void} select
   */
  constructor(app, select) {
    this.#app = app;
    const { canvas, root } = this.#boxes;
    this.root = div("call-chart", this.#ruler, root);
    root.tabIndex = -1;
    this.axis = new Axis(app, this.#boxes.content);
    this.axis.followWheel(this.root);
    this.#feed = new Feed(
      (parameters) => app.source("call-chart", parameters),
      (chart) => {
        this.#chart = chart;
        this.#boxes.levels = chart.spans.reduce((most, { depth }) => Math.max(most, depth + 1), 0);
        this.#draw();
      },
    );
    canvas.addEventListener("click", (event) => {
      const span = this.#spanAt(event);
      if (span) select(span.sequence);
      if (span && event.detail === 2) this.zoomTo(span.start_ns / 1e9, span.end_ns - span.start_ns);
    });
    addTooltip(canvas, (event) => {
      const span = this.#spanAt(event);
      if (!span) return null;
      const { name, module } = this.#methodOf(span);
      const what = span.calls > 1 ? `${count(span.calls)} calls in ` : "";
      return [element("strong", {}, name), div("muted", module), div("", what + duration(span.end_ns - span.start_ns))];
    });
  }

  /** @param {number} thread */
  show(thread) {
    this.#feed.request({ thread, ...this.axis.view, pixels: innerWidth });
    this.#draw();
  }

  /**
   * @param {number} start
   * @param {number} nanoseconds
   */
  zoomTo(start, nanoseconds) {
    const margin = nanoseconds / 2e10;
    this.axis.show(start - margin, nanoseconds / 1e9 + 2 * margin);
  }

  /** @param {CallSpan} span */
  #methodOf({ method }) {
    return method === null ? { name: "Short calls", module: "" } : this.#chart.methods[method];
  }

  /** @param {MouseEvent} event */
  #spanAt(event) {
    return this.#chart.spans[this.#boxes.indexAt(event)];
  }

  #draw() {
    const { width, view } = this.axis;
    if (!width) return;
    this.axis.drawRuler(this.#ruler);
    const xOf = (/** @type {number} */ time) =>
      Math.max(0, Math.min(1, (time / 1e9 - view.from) / (view.to - view.from)));
    const modules = [...new Set(Object.values(this.#chart.methods).map(({ module }) => module))].sort();
    const boxes = this.#chart.spans.map((span) => {
      const { name, module } = this.#methodOf(span);
      const hue = hueOf({ kernel: false, module_id: modules.indexOf(module) });
      const colour = () => (span.method === null ? themed("blocked") : frameColour(span.method, hue, span.calls > 1));
      const label = span.calls > 1 ? `${name} ×${count(span.calls)}` : name;
      return {
        depth: span.depth,
        left: xOf(span.start_ns),
        width: xOf(span.end_ns) - xOf(span.start_ns),
        label,
        colour,
      };
    });
    this.#boxes.draw(
      boxes,
      this.#chart.spans.findIndex(({ sequence }) => sequence === this.#app.store.state.call),
    );
  }
}
