/** @import { App, Functions, Tree } from "../core/types.js" */
/** @import { State } from "../core/store.js" */
import { div, element, fill, freshContext, onKeys } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { percent, quantity, weightOf } from "../core/format.js";
import { queryOf } from "../core/store.js";
import { hueOf, isDark, themed } from "../core/theme.js";
import { badges } from "../widgets/frames.js";
import { addTooltip } from "../widgets/tooltip.js";
import { whyEmpty } from "./nothing.js";
import { Outline, selecting } from "./paths.js";

const LEVEL_HEIGHT = 20;
const FONT_SIZE = 11.5;
const PADDING = 4;

export class FlameView {
  outline = new Outline([]);
  /** @type {Functions} */
  functions = {};
  #app;
  #whole = 0;
  #selected = -1;
  /** The row that spans the whole width, or -1 for the sum of all. */
  #zoomed = -1;
  /**
   * Where each row starts and how wide it is, as shares of the width.
   * @type {{left: number, width: number}[]}
   */
  #boxes = [];
  #canvas = element("canvas");
  #content = div("flame-content", this.#canvas);
  #empty = div("cover");
  #feed;

  /**
   * @param {App} app
   * @param {(tree: Tree) => void} onTotals
   */
  constructor(app, onTotals) {
    this.#app = app;
    this.focusable = element("div", { class: "flame-scroll", tabindex: 0, role: "application" }, this.#content);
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
    addEventListener("themechange", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.focusable);
  }

  expandHotPath() {
    this.#feed.assume(null);
    this.#request(this.#app.store.state, true);
  }

  /** @param {State} state */
  #follow(state) {
    if (state.tab !== "flame") return this.#feed.assume(null);
    this.#request(state, false);
    const selected = this.outline.indexOf(state.path);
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
    this.#feed.request({ ...queryOf(state), zoom: state.zoom, pixels: innerWidth }, selection);
  }

  /**
   * @param {Tree} tree
   * @param {boolean} isLatest
   */
  #show({ rows, functions, total, whole, path }, isLatest) {
    const { store } = this.#app;
    this.outline = new Outline(rows);
    this.functions = functions;
    this.#whole = whole;
    this.#zoomed = store.state.zoom.findLastIndex((id, at) => rows[at]?.depth === at && rows[at].function === id);
    const full = rows[this.#zoomed]?.total ?? total;
    const nextLeft = [0];
    this.#boxes = rows.map(({ depth, total }) => {
      const box = { left: nextLeft[depth], width: Math.min(1, total / full) };
      nextLeft[depth] += box.width;
      nextLeft[depth + 1] = box.left;
      return box;
    });
    this.#content.style.height = `${nextLeft.length * LEVEL_HEIGHT}px`;
    fill(this.#empty, !rows.length && whyEmpty(this.#app));
    this.#selected = this.outline.indexOf(path);
    this.#draw();
    if (isLatest) store.amend(selecting(path));
  }

  #listen() {
    const surface = this.focusable;
    const { store } = this.#app;
    const zoomTo = (/** @type {number} */ index) => store.go({ zoom: this.outline.pathOf(index) });
    surface.addEventListener("scroll", () => this.#draw(), { passive: true });
    this.#canvas.addEventListener("click", (event) => {
      const index = this.#rowAt(event);
      this.#select(index);
      if (event.detail === 2 || (index >= 0 && index < this.#zoomed)) zoomTo(index);
    });
    addTooltip(this.#canvas, (event) => this.#describe(this.#rowAt(event)));
    const beside = (/** @type {1 | -1} */ step) =>
      this.#select(this.#selected < 0 ? 0 : this.outline.sibling(this.#selected, step));
    onKeys(surface, {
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
    const surface = this.focusable;
    const top = row.depth * LEVEL_HEIGHT;
    surface.scrollTop = Math.max(Math.min(surface.scrollTop, top), top + LEVEL_HEIGHT - surface.clientHeight);
    this.#app.store.amend({ ...selecting(this.outline.pathOf(index)), wait: null });
  }

  /** @param {MouseEvent} event */
  #rowAt({ offsetX, offsetY }) {
    const depth = Math.floor((offsetY + this.focusable.scrollTop) / LEVEL_HEIGHT);
    const x = offsetX / this.#canvas.clientWidth;
    const { rows } = this.outline;
    return this.#boxes.findIndex(({ left, width }, at) => rows[at].depth === depth && x >= left && x < left + width);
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
    ];
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.focusable;
    if (!clientWidth) return;
    const context = freshContext(this.#canvas, clientWidth, clientHeight);
    context.font = `${FONT_SIZE}px ${themed("mono")}`;
    context.textBaseline = "middle";
    const letter = context.measureText("m").width;
    const searching = Object.values(this.functions).some((info) => info.matched);
    const { rows } = this.outline;
    const place = (/** @type {number} */ index) => {
      const { left, width } = this.#boxes[index];
      const gap = width * clientWidth > 3 ? 1 : 0.25;
      return [left * clientWidth, rows[index].depth * LEVEL_HEIGHT - scrollTop, width * clientWidth - gap];
    };
    rows.forEach((row, index) => {
      const [x, y, width] = place(index);
      if (y < -LEVEL_HEIGHT || y > clientHeight) return;
      const { name, matched } = this.functions[row.function];
      const muted = index < this.#zoomed || (searching && !matched);
      context.fillStyle = matched ? themed("match") : this.#colour(row.function, row.inlined, muted);
      context.fillRect(x, y, width, LEVEL_HEIGHT - 1);
      const room = Math.floor((width - 2 * PADDING) / letter);
      if (room < 3) return;
      context.fillStyle = themed("text");
      context.fillText(fit(name, room), x + PADDING, y + LEVEL_HEIGHT / 2, width - PADDING);
    });
    const selected = rows[this.#selected];
    this.focusable.ariaLabel = `Flame graph${selected ? `: ${this.functions[selected.function].name}` : ""}`;
    if (!selected) return;
    const [x, y, width] = place(this.#selected);
    context.strokeStyle = themed("text");
    context.lineWidth = 1.5;
    context.strokeRect(x + 0.75, y + 0.75, Math.max(1, width - 1.5), LEVEL_HEIGHT - 2.5);
  }

  /**
   * The module's hue, varied a little so that neighbours stand apart.
   * @param {number} id
   * @param {boolean} inlined
   * @param {boolean} muted
   */
  #colour(id, inlined, muted) {
    const info = this.functions[id];
    const [a, b] = [0.618, 0.377].map((turn) => ((id * turn) % 1) - 0.5);
    const lightness = isDark() ? (inlined ? 0.36 : 0.44) : inlined ? 0.91 : 0.84;
    const chroma = muted || !info.module ? 0.012 : inlined ? 0.045 : 0.085;
    return `oklch(${lightness + a * 0.05} ${chroma} ${hueOf(info) + b * 24})`;
  }
}

/**
 * Drops a name's outer scopes first, as its end says most.
 * @param {string} name
 * @param {number} room
 */
function fit(name, room) {
  if (name.length <= room) return name;
  const bare = name.replace(/^(\w+(::|\.(?=[A-Z])))+(?=\w+(::|\.))/, "");
  return bare.length <= room ? bare : `${bare.slice(0, room - 1)}…`;
}
