/** @import { App, FileHits, LineHits, Lines, Neighbours, SourceText } from "../core/types.js" */
import { div, element, emptyState, fill, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { percent, quantity, weightOf } from "../core/format.js";
import { selectionOf } from "../core/store.js";
import { functionName } from "../widgets/frames.js";
import { VirtualList } from "../widgets/list.js";
import { neighbourLists } from "./neighbours.js";

const ROW_HEIGHT = 20;
// Enough of the syntax that the compiled languages share to make code easy to scan.
const TOKENS = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:[ /].*|$))/,
    /(?<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')/,
    /\b(?<keyword>break|case|class|const|continue|else|enum|fn|for|func|goto|if|impl|let|loop|match|mut|new|pub|return|static|struct|switch|use|while)\b/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** The selected function's source, with the hits on each line. Without source, its neighbours fill the room. */
export class LinesView {
  #app;
  #title = div("side-title");
  #place = div("side-place");
  #note = element("p", { class: "note" });
  #empty = div("cover");
  #neighbours = div("neighbours");
  #body;
  /** @type {Map<number, Promise<SourceText>>} */
  #sources = new Map();
  /** @type {string[]} */
  #text = [];
  /** @type {Map<number, LineHits>} */
  #hits = new Map();
  /**
   * The line of each row. Without the source, only lines with hits have one.
   * @type {number[]}
   */
  #numbers = [];
  #hottest = 1;
  #whole = 1;
  #shown = "";

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    this.list = new VirtualList({ class: "code", "aria-label": "Source lines" }, ROW_HEIGHT, (at) => this.#makeRow(at));
    const head = div("row head", span("amount", "Total"), span("amount", "Self"), span("number", "Line"));
    this.#body = div("lines-body", head, this.list.root, this.#empty);
    this.root = div("lines", this.#title, this.#place, this.#note, this.#body, this.#neighbours);
    const feed = new Feed(
      async (parameters) => {
        if (parameters.function === null) return null;
        const lines = await app.source("lines", parameters);
        const file = lines.files.find(({ id }) => id === parameters.file) ?? lines.files.at(0);
        const source = file ? await this.#source(file.id) : { lines: [], problem: "" };
        return {
          lines,
          file,
          source,
          neighbours: source.lines.length ? null : await app.source("neighbours", parameters),
        };
      },
      (answer) => (answer ? this.#show(answer) : this.#showNothing()),
    );
    app.store.subscribe((state) => {
      const { focus, search, file } = state;
      feed.request({ ...selectionOf(state), focus, search, file, function: state.function });
    });
  }

  /** @param {number} file */
  #source(file) {
    const source = this.#sources.get(file) ?? this.#app.source("source", { file });
    this.#sources.set(file, source);
    return source;
  }

  #showNothing() {
    for (const part of [this.#title, this.#place, this.#note, this.#neighbours]) fill(part);
    this.#body.hidden = false;
    this.#body.style.maxHeight = "";
    fill(this.#empty, emptyState("No function is selected", "Select one to see its source lines."));
    this.list.refresh(0);
  }

  /** @param {{lines: Lines, file: FileHits | undefined, source: SourceText, neighbours: Neighbours | null}} answer */
  #show({ lines, file, source, neighbours }) {
    const { name, module } = lines.function;
    const sums = `${percent(lines.total, lines.whole)} total · ${percent(lines.self, lines.whole)} self`;
    fill(this.#title, element("strong", { title: name }, functionName(lines.function)), span("muted", sums));
    fill(this.#place, this.#fileChoice(lines, file) ?? module);
    const advice = lines.total ? `No source lines. ${lines.hint}` : "The function has no weight in this selection.";
    fill(this.#note, file ? source.problem || null : advice);
    this.#note.classList.toggle("warning", Boolean(file));
    fill(this.#neighbours, ...(neighbours ? neighbourLists(this.#app, neighbours, lines.whole) : []));
    fill(this.#empty);
    this.#body.hidden = !file;

    const hits = file?.lines ?? [];
    const hottest = hits.reduce((most, line) => (line.total > most.total ? line : most), hits[0]);
    this.#text = source.lines;
    this.#hits = new Map(hits.map((line) => [line.line, line]));
    const pastText = hits.map(({ line }) => line).filter((line) => line > source.lines.length);
    this.#numbers = source.lines.map((_, index) => index + 1).concat(pastText);
    this.#hottest = hottest?.total ?? 1;
    this.#whole = lines.whole;
    this.#body.style.maxHeight = neighbours ? `${(hits.length + 2) * ROW_HEIGHT}px` : "";
    this.list.refresh(this.#numbers.length);
    const shown = `${name} ${file?.id} ${hottest?.line}`;
    if (hottest && shown !== this.#shown) this.list.centre(this.#numbers.indexOf(hottest.line));
    this.#shown = shown;
  }

  /**
   * @param {Lines} lines
   * @param {FileHits | undefined} file
   */
  #fileChoice({ files }, file) {
    if (files.length < 2) return file && element("bdi", { title: file.path }, file.path);
    const options = files.map(({ id, path }) => element("option", { value: id, selected: id === file?.id }, path));
    const choice = element("select", { "aria-label": "Source file" }, ...options);
    choice.addEventListener("change", () => this.#app.store.amend({ file: Number(choice.value) }));
    return choice;
  }

  /** @param {number} index */
  #makeRow(index) {
    const line = this.#numbers[index];
    const { total = 0, self = 0 } = this.#hits.get(line) ?? {};
    const amount = (/** @type {string} */ name, /** @type {number} */ value) =>
      element(
        "span",
        { class: `amount ${name}`, title: value ? percent(value, this.#whole) : null },
        value ? quantity(value, weightOf(this.#app).unit) : "",
      );
    return element(
      "div",
      { class: total ? "row hit" : "row", "--heat": total / this.#hottest },
      amount("total", total),
      amount("self", self),
      span("number", String(line)),
      element("code", {}, ...highlight((this.#text[line - 1] ?? "").slice(0, 1000))),
    );
  }
}

/** @param {string} code */
function highlight(code) {
  const parts = [];
  let done = 0;
  for (const { 0: token, index, groups = {} } of code.matchAll(TOKENS)) {
    parts.push(code.slice(done, index), span(Object.keys(groups).find((kind) => groups[kind]) ?? "", token));
    done = index + token.length;
  }
  return [...parts, code.slice(done)];
}
