/** @import { App, CallChart as Chart, CallSpan } from "../core/types.js" */
/** @import { Span } from "../timeline/chart.js" */
import { div, element } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, duration } from "../core/format.js";
import { frameColour, hueOf, themed } from "../core/theme.js";
import { TimeChart } from "../timeline/chart.js";

/** @typedef {Span & CallSpan & {name: string, module: string}} DrawnCall */

/**
 * One thread's calls in the order of time, over the timeline's view.
 * @extends {TimeChart<DrawnCall>}
 */
export class CallChart extends TimeChart {
  #feed;

  /** @param {App} app */
  constructor(app) {
    super(app, ["viewFrom", "viewTo"], {
      select: ({ sequence }) => app.store.amend({ call: sequence }),
      isSelected: ({ sequence }) => sequence === app.store.state.call,
      describe: ({ name, module, calls, start_ns, end_ns }) => [
        element("strong", {}, name),
        div("muted", module),
        div("", (calls > 1 ? `${count(calls)} calls in ` : "") + duration(end_ns - start_ns)),
      ],
    });
    this.boxes.root.tabIndex = -1;
    this.#feed = new Feed(
      (parameters) => app.source("call-chart", parameters),
      (chart) => this.show(drawn(chart)),
    );
  }

  /**
   * @param {number} thread
   * @param {[number, number] | undefined} life
   */
  follow(thread, life) {
    if (life) this.axis.whole = life;
    this.#feed.request({ thread, ...this.axis.view, pixels: innerWidth });
    this.draw();
  }
}

/**
 * @param {Chart} chart
 * @returns {DrawnCall[]}
 */
function drawn({ spans, methods }) {
  const modules = [...new Set(Object.values(methods).map(({ module }) => module))].sort();
  return spans.map((span) => {
    const { name, module } = span.method === null ? { name: "Short calls", module: "" } : methods[span.method];
    const hue = hueOf({ kernel: false, module_id: modules.indexOf(module) });
    const colour = () => (span.method === null ? themed("blocked") : frameColour(span.method, hue, span.calls > 1));
    return { ...span, name, module, colour, label: span.calls > 1 ? `${name} ×${count(span.calls)}` : name };
  });
}
