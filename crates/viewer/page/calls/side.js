/** @import { App, CallDetail, Exception } from "../core/types.js" */
import { div, element, emptyState, factList, fill, onKeys, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count } from "../core/format.js";
import { VirtualList } from "../widgets/list.js";

/** The selected call's values, above the exceptions of the selected range. */
export class CallSide {
  #detail = div("detail");
  #title = element("strong");
  /** @type {Exception[]} */
  #rows = [];
  #cursor = -1;
  #call;
  #exceptions;

  /**
   * @param {App} app
   * @param {(exception: Exception) => void} goTo
   */
  constructor({ source }, goTo) {
    const list = new VirtualList({ role: "listbox", "aria-label": "Exceptions" }, 44, (at) => this.#makeRow(at));
    const exceptions = div("exceptions", div("side-title", this.#title), list.root);
    this.root = div("call-side", this.#detail, exceptions);
    this.#call = new Feed(
      async (parameters) => (parameters.call === null ? null : source("call", parameters)),
      (call) => this.#showCall(call),
    );
    this.#exceptions = new Feed(
      (parameters) => source("exceptions", parameters),
      (found) => {
        const listed = found.count > found.rows.length ? `, the first ${count(found.rows.length)} listed` : "";
        [this.#rows, this.#cursor] = [found.rows, -1];
        fill(this.#title, `${count(found.count)} exception${found.count === 1 ? "" : "s"}${listed}`);
        exceptions.classList.toggle("none", !found.count);
        list.refresh(found.rows.length);
      },
    );
    const select = (/** @type {number} */ index) => {
      if (index < 0) return;
      this.#cursor = index;
      list.reveal(index);
      list.refresh();
      goTo(this.#rows[index]);
    };
    list.root.addEventListener("click", (event) => select(list.indexOf(event)));
    onKeys(
      list.root,
      list.cursorKeys(() => this.#cursor, select),
    );
  }

  /**
   * @param {number} thread
   * @param {import("../core/store.js").State} state
   */
  show(thread, { call, from, to }) {
    this.#call.request({ thread, call });
    this.#exceptions.request({ from, to });
  }

  /** @param {CallDetail | null} call */
  #showCall(call) {
    if (!call) return fill(this.#detail, emptyState("No call is selected", "Select one to see its values."));
    const values = call.values.length
      ? div("values", factList(call.values))
      : element("p", { class: "note" }, "No values. They are recorded only under --detailed.");
    const title = div("side-title", element("strong", { title: call.name }, call.name));
    fill(this.#detail, title, factList(call.facts), values);
  }

  /** @param {number} index */
  #makeRow(index) {
    const { type, message, time_s, thrown_in, caught_in, status } = this.#rows[index];
    const story = `${time_s.toFixed(4)} s · in ${thrown_in ?? "untraced code"} · ${caught_in ? `caught in ${caught_in}` : status}`;
    return element(
      "div",
      { class: "row", role: "option", title: `${type}: ${message}`, "aria-selected": index === this.#cursor },
      div("name", span("bad", type), message && ` ${message}`),
      div("name muted", story),
    );
  }
}
