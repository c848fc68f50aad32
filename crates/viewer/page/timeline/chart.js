/** @import { App } from "../core/types.js" */
/** @import { Child } from "../core/dom.js" */
import { clamp, div, element } from "../core/dom.js";
import { Boxes } from "../widgets/boxes.js";
import { addTooltip } from "../widgets/tooltip.js";
import { Axis } from "./axis.js";

/** @typedef {{depth: number, start_ns: number, end_ns: number, label: string, colour: () => string}} Span */

/**
 * Nested spans of time under a ruler. The wheel zooms and pans, and a double click zooms to a span.
 * @template {Span} S
 */
export class TimeChart {
  #ruler = element("canvas", { class: "ruler" });
  /** @type {S[]} */
  #spans = [];
  #isSelected;
  boxes = new Boxes(() => this.draw());

  /**
   * @param {App} app
   * @param {ConstructorParameters<typeof Axis>[2]} keys
   * @param {{select: (span: S) => void, isSelected: (span: S) => boolean, describe: (span: S) => Child[]}} spans
   */
  constructor(app, keys, { select, isSelected, describe }) {
    const { canvas, content, root } = this.boxes;
    this.#isSelected = isSelected;
    this.root = div("time-chart", this.#ruler, root);
    this.axis = new Axis(app, content, keys);
    this.axis.followWheel(this.root);
    const spanAt = (/** @type {MouseEvent} */ event) => this.#spans[this.boxes.indexAt(event)];
    canvas.addEventListener("click", (event) => {
      const span = spanAt(event);
      if (span) select(span);
      if (span && event.detail === 2) this.zoomTo(span.start_ns / 1e9, span.end_ns - span.start_ns);
    });
    addTooltip(canvas, (event) => (spanAt(event) ? describe(spanAt(event)) : null));
  }

  /** @param {S[]} spans */
  show(spans) {
    this.#spans = spans;
    this.boxes.levels = spans.reduce((most, { depth }) => Math.max(most, depth + 1), 0);
    this.draw();
  }

  /**
   * @param {number} start
   * @param {number} nanoseconds
   */
  zoomTo(start, nanoseconds) {
    const margin = nanoseconds / 2e10;
    this.axis.show(start - margin, nanoseconds / 1e9 + 2 * margin);
  }

  draw() {
    const { width, view } = this.axis;
    if (!width) return;
    this.axis.drawRuler(this.#ruler);
    const xOf = (/** @type {number} */ time) => clamp((time / 1e9 - view.from) / (view.to - view.from), 0, 1);
    const boxes = this.#spans.map(({ depth, start_ns, end_ns, label, colour }) => {
      return { depth, left: xOf(start_ns), width: xOf(end_ns) - xOf(start_ns), label, colour };
    });
    this.boxes.draw(boxes, this.#spans.findIndex(this.#isSelected));
  }
}
