/** @import { App, Functions, Row, Tree } from "../core/types.js" */
/** @import { State } from "../core/store.js" */
import { clamp, div, element, fill, onKeys, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, difference, percent, quantity, standsOut, weightOf } from "../core/format.js";
import { queryOf } from "../core/store.js";
import { hueOf } from "../core/theme.js";
import { badges, functionName } from "../widgets/frames.js";
import { VirtualList } from "../widgets/list.js";
import { whyEmpty } from "./nothing.js";
import { Outline, selecting, withOpen } from "./paths.js";

const ROW_HEIGHT = 24;
const INDENT = 12;
// The width that the columns of numbers, the module and a readable name need.
const FIXED_WIDTH = 740;

/** @param {State} state */
function requestOf(state) {
  return { ...queryOf(state), open: state.open, limit: state.limit };
}

export class TreeView {
  outline = new Outline([]);
  /** @type {Functions} */
  functions = {};
  #app;
  #whole = 0;
  /** @type {number[] | null} */
  #baseline = null;
  #selected = -1;
  /** The levels of indentation that are scrolled out on the left, and those that fit. */
  #shift = 0;
  #levels = 0;
  #empty = div("cover");
  #totalTitle = span("amount", "Samples");
  #feed;

  /**
   * @param {App} app
   * @param {(tree: Tree) => void} onTotals
   */
  constructor(app, onTotals) {
    this.#app = app;
    this.list = new VirtualList({ role: "tree", "aria-label": "Calls" }, ROW_HEIGHT, (index) => this.#makeRow(index));
    const titles = [
      span("share", "Total"),
      this.#totalTitle,
      span("amount", "Self"),
      app.overview.has_baseline && span("amount", "Change"),
      span("function", "Function"),
    ];
    this.root = div("tree", div("row head", ...titles, span("module", "Module")), this.list.root, this.#empty);
    this.focusable = this.list.root;
    this.#feed = new Feed(
      (parameters) => app.source("tree", parameters),
      (tree, isLatest) => {
        if (app.store.state.tab !== "tree") return;
        onTotals(tree);
        this.#show(tree, isLatest);
      },
    );
    this.list.onWindow = (first, last) => this.#fitIndentation(first, last);
    this.#listen();
    app.store.subscribe((state) => this.#follow(state));
  }

  expandHotPath() {
    const { state } = this.#app.store;
    this.#feed.assume(null);
    this.#feed.request(requestOf(state), { path: state.path, hot: true });
  }

  /** @param {State} state */
  #follow(state) {
    if (state.tab !== "tree") return this.#feed.assume(null);
    if (String(state.path) !== String(this.outline.pathOf(this.#selected))) {
      const index = this.outline.indexOf(state.path);
      if (index < 0) this.#feed.assume(null);
      else this.#mark(index);
    }
    this.#feed.request(requestOf(state), { path: state.path, function: state.function });
  }

  /**
   * @param {Tree} tree
   * @param {boolean} isLatest
   */
  #show(tree, isLatest) {
    const { store } = this.#app;
    const before = String(this.outline.pathOf(this.#selected));
    const wasOpen = this.outline.isOpen(this.#selected);
    this.outline = new Outline(tree.rows);
    this.functions = tree.functions;
    this.#whole = tree.whole;
    this.#baseline = tree.baseline ?? null;
    this.#selected = this.outline.indexOf(tree.path);
    this.#totalTitle.textContent = weightOf(this.#app).unit === "nanoseconds" ? "Time" : "Count";
    if (weightOf(this.#app).id === "samples") this.#totalTitle.textContent = "Samples";
    fill(this.#empty, !tree.rows.length && whyEmpty(this.#app));
    this.list.refresh(tree.rows.length);
    if (String(tree.path) !== before || (!wasOpen && this.outline.isOpen(this.#selected)))
      this.list.reveal(this.#selected, 6);
    if (!isLatest) return;
    const change = { ...selecting(tree.path), open: withOpen(store.state.open, tree.path.slice(0, -1), true) };
    this.#feed.assume(requestOf({ ...store.state, ...change }));
    store.amend(change);
  }

  #listen() {
    const { list } = this;
    list.root.addEventListener("click", (event) => {
      const index = list.indexOf(event);
      if (index < 0 || !(event.target instanceof Element)) return;
      if (event.target.matches(".more")) this.#listMore();
      else if (event.detail === 2 || event.target.matches(".twisty")) this.#toggle(index);
      else this.#select(index);
    });
    onKeys(list.root, {
      ...list.cursorKeys(
        () => this.#selected,
        (index) => this.#select(index),
      ),
      ArrowLeft: () => {
        if (this.outline.isOpen(this.#selected)) this.#toggle(this.#selected);
        else this.#select(this.outline.parents[this.#selected]);
      },
      ArrowRight: () => {
        if (this.outline.isOpen(this.#selected)) this.#select(this.#selected + 1);
        else this.#toggle(this.#selected);
      },
      Enter: () => this.#toggle(this.#selected),
      a: () => this.#listMore(),
    });
  }

  #listMore() {
    this.#app.store.amend({ limit: this.#app.store.state.limit * 8 });
  }

  /** @param {number} index */
  #select(index) {
    if (this.outline.rows[index]) this.#app.store.amend({ ...selecting(this.outline.pathOf(index)), wait: null });
  }

  /** @param {number} index */
  #mark(index) {
    this.#selected = index;
    this.list.reveal(index);
    this.list.refresh();
  }

  /** @param {number} index */
  #toggle(index) {
    if (!this.outline.rows[index]?.branches) return;
    const { store } = this.#app;
    const path = this.outline.pathOf(index);
    store.amend({ ...selecting(path), open: withOpen(store.state.open, path, !this.outline.isOpen(index)) });
  }

  /**
   * Slides deep rows to the left, so that their names stay readable.
   * @param {number} first
   * @param {number} last
   */
  #fitIndentation(first, last) {
    const depths = this.outline.rows.slice(first, last + 1).map((row) => row.depth);
    const levels = Math.max(4, Math.floor((this.list.root.clientWidth - FIXED_WIDTH) / INDENT));
    const anchor = depths[this.#selected - first] ?? depths[depths.length >> 1] ?? 0;
    const shift = clamp(Math.max(0, ...depths) - levels, 0, Math.max(0, anchor - 2));
    if (shift === this.#shift && levels === this.#levels) return;
    [this.#shift, this.#levels] = [shift, levels];
    for (const [index, row] of this.list.rows()) this.#indent(row, this.outline.rows[index]);
  }

  /**
   * @param {HTMLElement} node
   * @param {Row} row
   */
  #indent(node, { depth }) {
    const level = clamp(depth - this.#shift, 0, this.#levels);
    node.style.setProperty("--indent", `${level * INDENT}px`);
    node.classList.toggle("slid", level !== depth);
  }

  /**
   * @param {number} total
   * @param {number | undefined} before
   */
  #change(total, before) {
    if (before === undefined) return span("amount");
    const verdict = standsOut(before, total) ? (total > before ? "bad" : "better") : "muted";
    return span(`amount change ${verdict}`, difference(before, total, weightOf(this.#app).unit));
  }

  /** @param {number} index */
  #makeRow(index) {
    const row = this.outline.rows[index];
    const info = this.functions[row.function];
    const { unit } = weightOf(this.#app);
    const bars = { "--total": row.total / this.#whole, "--self": row.self / this.#whole };
    const node = element(
      "div",
      {
        class: "row",
        id: `row-${index}`,
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-selected": index === this.#selected,
        "aria-expanded": row.branches ? this.outline.isOpen(index) : null,
        "--hue": hueOf(info),
      },
      element("span", { class: "share bar", ...bars }, percent(row.total, this.#whole)),
      span("amount total", quantity(row.total, unit)),
      span("amount self", row.self ? quantity(row.self, unit) : ""),
      this.#app.overview.has_baseline && this.#change(row.total, this.#baseline?.[index]),
      element(
        "span",
        { class: "function", title: info.name, "data-depth": row.depth },
        span("twisty"),
        functionName(info),
        ...badges({ inlined: row.inlined, kernel: info.kernel }),
        row.more ? element("button", { class: "more", tabindex: -1 }, `${count(row.more)} more`) : null,
      ),
      element("span", { class: "module", title: info.module }, info.module),
    );
    if (index === this.#selected) this.list.root.setAttribute("aria-activedescendant", node.id);
    this.#indent(node, row);
    return node;
  }
}
