/** @import { App, Functions, Tree } from "../core/types.js" */
/** @import { State } from "../core/store.js" */
import { div, element, fill, onKeys } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { percent, quantity, standsOut, weightOf } from "../core/format.js";
import { queryOf } from "../core/store.js";
import { changeColour, frameColour, hueOf, themed } from "../core/theme.js";
import { Boxes } from "../widgets/boxes.js";
import { badges } from "../widgets/frames.js";
import { addTooltip } from "../widgets/tooltip.js";
import { whyEmpty } from "./nothing.js";
import { Outline, selecting } from "./paths.js";

export class FlameView {
  outline = new Outline([]);
  /** @type {Functions} */
  functions = {};
  #app;
  #whole = 0;
  /** @type {number[] | null} */
  #baseline = null;
  #selected = -1;
  #revealed = "";
  /** The row that spans the whole width, or -1 for the sum of all. */
  #zoomed = -1;
  /** @type {import("../widgets/boxes.js").Box[]} */
  #boxes = [];
  #surface = new Boxes(() => this.#draw());
  #empty = div("cover");
  #feed;

  /**
   * @param {App} app
   * @param {(tree: Tree) => void} onTotals
   */
  constructor(app, onTotals) {
    this.#app = app;
    this.focusable = Object.assign(this.#surface.root, { tabIndex: 0, role: "application" });
    this.root = div("flame", this.focusable, this.#empty);
    this.#feed = new Feed(
      (parameters) => app.source("flame", parameters),
      (tree, isLatest) => {
        if (app.store.state.tab !== "flame") return;
        onTotals(tree);
        this.#show(tree, isLatest);
      },
    );
    this.#listen();
    app.store.subscribe((state) => this.#follow(state));
  }

  expandHotPath() {
    this.#feed.assume(null);
    this.#request(this.#app.store.state, true);
  }

  /** @param {State} state */
  #follow(state) {
    if (state.tab !== "flame") return this.#feed.assume(null);
    const selected = this.outline.indexOf(state.path);
    // Another view chose a function, whose frame the server finds.
    if (!state.path.length && this.#selected >= 0) this.#feed.assume(null);
    this.#request(state, false);
    if (selected === this.#selected) return;
    this.#selected = selected;
    this.#draw();
  }

  /**
   * @param {State} state
   * @param {boolean} hot
   */
  #request(state, hot) {
    const selection = { path: state.path, function: state.function, hot };
    this.#feed.request({ ...queryOf(state), zoom: state.zoom, pixels: Math.round(innerWidth * 0.6) }, selection);
  }

  /**
   * @param {Tree} tree
   * @param {boolean} isLatest
   */
  #show({ rows, functions, total, whole, path, baseline }, isLatest) {
    this.#baseline = baseline ?? null;
    const { store } = this.#app;
    this.outline = new Outline(rows);
    this.functions = functions;
    this.#whole = whole;
    this.#zoomed = store.state.zoom.findLastIndex((id, at) => rows[at]?.depth === at && rows[at].function === id);
    const full = rows[this.#zoomed]?.total ?? total;
    const nextLeft = [0];
    const searching = Object.values(functions).some((info) => info.matched);
    this.#boxes = rows.map(({ depth, total, function: id, inlined }, index) => {
      const [left, width, info] = [nextLeft[depth], Math.min(1, total / full), functions[id]];
      nextLeft[depth] += width;
      nextLeft[depth + 1] = left;
      const hue = index < this.#zoomed || searching || !info.module ? null : hueOf(info);
      const before = baseline?.[index] ?? total;
      const change = standsOut(before, total) ? (total - before) / Math.max(total, before) : 0;
      const plain = () => (baseline ? changeColour(change) : frameColour(id, hue, inlined));
      const colour = () => (info.matched ? themed("match") : plain());
      return { depth, left, width, label: info.brief ?? info.name, colour };
    });
    this.#surface.levels = nextLeft.length;
    fill(this.#empty, !rows.length && whyEmpty(this.#app));
    this.#selected = this.outline.indexOf(path);
    if (String(path) !== this.#revealed && this.#selected >= 0) this.#surface.reveal(path.length - 1, 5);
    this.#revealed = String(path);
    this.#draw();
    if (isLatest) store.amend(selecting(path));
  }

  #listen() {
    const { store } = this.#app;
    const zoomTo = (/** @type {number} */ index) => store.go({ zoom: this.outline.pathOf(index) });
    this.#surface.canvas.addEventListener("click", (event) => {
      const index = this.#surface.indexAt(event);
      this.#select(index);
      if (event.detail === 2 || (index >= 0 && index < this.#zoomed)) zoomTo(index);
    });
    addTooltip(this.#surface.canvas, (event) => this.#describe(this.#surface.indexAt(event)));
    const beside = (/** @type {1 | -1} */ step) =>
      this.#select(this.#selected < 0 ? 0 : this.outline.sibling(this.#selected, step));
    onKeys(this.focusable, {
      ArrowUp: () => this.#select(this.outline.parents[this.#selected] ?? 0),
      ArrowDown: () => this.outline.isOpen(this.#selected) && this.#select(this.#selected + 1),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      Enter: () => zoomTo(this.#selected),
      Backspace: () => store.go({ zoom: store.state.zoom.slice(0, -1) }),
    });
  }

  /** @param {number} index */
  #select(index) {
    const row = this.outline.rows[index];
    if (!row) return;
    this.#surface.reveal(row.depth);
    this.#app.store.amend({ ...selecting(this.outline.pathOf(index)), wait: null });
  }

  /** @param {number} index */
  #describe(index) {
    const row = this.outline.rows[index];
    if (!row) return null;
    const { name, module, kernel } = this.functions[row.function];
    const amount = (/** @type {number} */ part) =>
      `${quantity(part, weightOf(this.#app).unit)} (${percent(part, this.#whole)})`;
    return [
      div("title", element("strong", {}, name), ...badges({ inlined: row.inlined, kernel })),
      div("muted", module),
      div("", `Total ${amount(row.total)} · Self ${amount(row.self)}`),
      this.#baseline && div("", `Before ${quantity(this.#baseline[index], weightOf(this.#app).unit)}`),
    ];
  }

  #draw() {
    const selected = this.outline.rows[this.#selected];
    this.focusable.ariaLabel = `Flame graph${selected ? `: ${this.functions[selected.function].name}` : ""}`;
    this.#surface.draw(this.#boxes, this.#selected);
  }
}
