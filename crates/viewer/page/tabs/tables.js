/** @import { App, Column, Sheet } from "../core/types.js" */
import { button, div, element, emptyState, fill, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count, percent, quantity } from "../core/format.js";
import { selectionOf } from "../core/store.js";
import { VirtualList } from "../widgets/list.js";
import { searchField } from "../widgets/search.js";

const GROUPINGS = { function: "Function", module: "Module", process: "Process", thread: "Thread", time: "Time" };

/** The flat tables of `report --by`: also the counters, and file I/O. */
export class TablesView {
  #head = div("row head");
  #sum = span("sum");
  #empty = div("cover");
  /** @type {Sheet} */
  #sheet = { title: "", whole: 0, columns: [], rows: [] };
  /** @type {[number, Column][]} */
  #columns = [];
  /** @type {Sheet["rows"]} */
  #rows = [];
  #store;

  /** @param {App} app */
  constructor({ store, source, overview }) {
    this.#store = store;
    this.list = new VirtualList({ role: "list", "aria-label": "Rows" }, 26, (index) => this.#makeRow(index));
    this.focusable = this.list.root;
    const groupings = Object.entries({
      ...(overview.has_baseline && { change: "Change" }),
      ...GROUPINGS,
      ...(overview.has_files && { file: "File I/O" }),
    });
    const choices = groupings.map(([by, label]) => button(label, `Group by ${by}`, () => store.go({ by, sort: null })));
    this.search = searchField(
      store,
      "Search rows",
      (state) => state.tableSearch,
      (tableSearch) => ({ tableSearch }),
      () => this.focusable,
    );
    const tools = div("toolbar", this.search, span("muted", "By"), div("group", ...choices), this.#sum);
    this.root = div("tables", tools, div("sheet", this.#head, this.list.root, this.#empty));
    const feed = new Feed(
      (parameters) => source("sheet", parameters),
      (sheet) => this.#show(sheet),
    );
    store.watch(
      (state) => [state.sort, state.tableSearch],
      () => this.#arrange(),
    );
    const atFirst = overview.counter_tracks.length ? "process" : overview.has_files ? "file" : "module";
    store.subscribe((state) => {
      const by = state.by || (overview.has_baseline ? "change" : atFirst);
      for (const [index, choice] of choices.entries()) choice.ariaPressed = String(groupings[index][0] === by);
      if (state.tab === "tables") feed.request({ ...selectionOf(state), by });
    });
  }

  /** @param {Sheet} sheet */
  #show(sheet) {
    this.#sheet = sheet;
    this.#columns = [...sheet.columns.entries()].filter(([, column]) => column.title);
    const titles = this.#columns.map(([index, { title }]) => {
      const onclick = () => this.#store.amend({ sort: index });
      return element("button", { class: this.#classOf(index), title: "Sort by this column", onclick }, title);
    });
    fill(this.#head, ...titles);
    this.#arrange();
  }

  #arrange() {
    const { sort, tableSearch } = this.#store.state;
    const { title, columns, rows } = this.#sheet;
    const text = tableSearch.trim().toLowerCase();
    const names = [...columns.keys()].filter((index) => columns[index].unit === "text");
    this.#rows = rows.filter((row) => !text || names.some((index) => String(row[index]).toLowerCase().includes(text)));
    const order = new Intl.Collator("en", { numeric: true });
    if (sort !== null) {
      this.#rows.sort(({ [sort]: a }, { [sort]: b }) =>
        typeof a === "string" ? order.compare(a, String(b)) : Number(b) - Number(a),
      );
    }
    for (const [at, [index]] of this.#columns.entries()) this.#head.children[at].ariaPressed = String(index === sort);
    fill(this.#sum, `${title} · ${count(this.#rows.length)}`);
    fill(this.#empty, !this.#rows.length && emptyState("No rows", "Widen the selection or the search."));
    this.list.refresh(this.#rows.length);
  }

  /** @param {number} index */
  #classOf(index) {
    if (this.#sheet.columns[index].unit === "change") return "cell change";
    if (this.#sheet.columns[index].is_share) return "cell part";
    return typeof this.#sheet.rows[0]?.[index] === "string" ? "cell words" : "cell";
  }

  /** @param {number} index */
  #makeRow(index) {
    const { whole } = this.#sheet;
    const cells = this.#columns.map(([at, { unit, is_share }]) => {
      const value = this.#rows[index][at] ?? "";
      const text = typeof value === "string" || unit === "text" ? String(value) : quantity(value, unit);
      const share = { class: "share bar", "--total": Number(value) / (whole || 1), "--self": 0 };
      const bar = is_share && element("span", share, percent(Number(value), whole));
      const verdict = unit === "change" ? ({ "+": "bad", "-": "better" }[text[0]] ?? "muted") : "";
      return element("span", { class: `${this.#classOf(at)} ${verdict}`, title: text }, text, bar);
    });
    return element("div", { class: "row", role: "listitem" }, ...cells);
  }
}
