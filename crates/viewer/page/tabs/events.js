/** @import { App, EventDetail, EventPage } from "../core/types.js" */
import { button, div, element, emptyState, factList, fill, onKeys, span } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { count } from "../core/format.js";
import { RESHAPED } from "../stacks/paths.js";
import { stackList } from "../widgets/frames.js";
import { VirtualList } from "../widgets/list.js";
import { searchField } from "../widgets/search.js";

const PAGE = 100;

export class EventsView {
  side = div("detail");
  #app;
  /** @type {EventPage} */
  #page = { count: 0, offset: 0, rows: [] };
  #firstVisible = 0;
  #cursor = -1;
  /** Whether the cursor moved to a row that is still on its way. */
  #awaited = false;
  #sum = span("sum");
  #empty = div("cover");
  #feed;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    const { store } = app;
    this.list = new VirtualList({ role: "listbox", "aria-label": "Events" }, 24, (index) => this.#makeRow(index));
    this.focusable = this.list.root;
    this.search = searchField(
      store,
      "Search events",
      (state) => state.eventSearch,
      (eventSearch) => ({ eventSearch }),
      () => this.focusable,
    );
    const titles = [
      span("time", "Time (s)"),
      span("thread", "Thread"),
      span("kind", "Event"),
      span("fields", "Fields"),
    ];
    const table = div("event-table", div("row head", ...titles), this.list.root, this.#empty);
    this.root = div("events", div("toolbar", this.search, ...this.#kindTools(), this.#sum), table);
    this.#feed = new Feed(
      (parameters) => app.source("events", parameters),
      (page) => this.#show(page),
    );
    const detail = new Feed(
      async ({ id }) => (id === null ? null : app.source("event", { id })),
      (event) => this.#showDetail(event),
    );
    this.list.onWindow = (first) => {
      this.#firstVisible = first;
      this.#request();
    };
    store.subscribe((state) => {
      this.#request();
      detail.request({ id: state.event });
    });
    this.focusable.addEventListener("click", (event) => this.#select(this.list.indexOf(event)));
    const keys = this.list.cursorKeys(
      () => this.#cursor,
      (index) => this.#select(index),
    );
    onKeys(this.focusable, keys);
  }

  #kindTools() {
    const { store, overview } = this.#app;
    const options = overview.event_kinds.map((kind) =>
      element("option", { value: kind.id }, `${kind.name} (${count(kind.count)})`),
    );
    const choice = element(
      "select",
      { "aria-label": "Kind" },
      element("option", { value: "" }, "All events"),
      ...options,
    );
    choice.addEventListener("change", () => store.go({ eventKind: choice.value ? Number(choice.value) : null }));
    const weigh = button("Show their stacks", "Weigh the trees by the count of this kind of event", () => {
      const weight = overview.event_kinds[store.state.eventKind ?? 0].name;
      store.go({ ...RESHAPED, weight, tab: "tree", function: null });
    });
    store.subscribe(({ eventKind }) => {
      choice.value = String(eventKind ?? "");
      weigh.disabled = eventKind === null;
    });
    return [choice, weigh];
  }

  #request() {
    const { tab, from, to, tracks, eventKind, eventSearch } = this.#app.store.state;
    if (tab !== "events") return;
    const offset = Math.max(0, Math.floor(this.#firstVisible / PAGE) - 1) * PAGE;
    this.#feed.request({ from, to, tracks, kind: eventKind, search: eventSearch, offset, limit: 4 * PAGE });
  }

  /** @param {EventPage} page */
  #show(page) {
    this.#page = page;
    fill(this.#sum, element("strong", {}, count(page.count)), page.count === 1 ? " event" : " events");
    fill(this.#empty, !page.count && emptyState("No event matches", "Widen the selection or the search."));
    this.list.refresh(page.count);
    if (this.#awaited) this.#select(this.#cursor);
  }

  /** @param {number} index */
  #select(index) {
    if (index < 0 || index >= this.#page.count) return;
    const row = this.#page.rows[index - this.#page.offset];
    [this.#cursor, this.#awaited] = [index, !row];
    if (row) this.#app.store.amend({ event: row.id, wait: null });
    this.list.reveal(index);
    this.list.refresh();
  }

  /** @param {number} index */
  #makeRow(index) {
    const row = this.#page.rows[index - this.#page.offset];
    if (!row) return div("row", span("time muted", "…"));
    return element(
      "div",
      { class: "row", role: "option", "aria-selected": row.id === this.#app.store.state.event },
      span("time", row.time_s.toFixed(6)),
      span("thread", row.thread),
      element("span", { class: "kind", title: `${row.provider}/${row.name}` }, row.name),
      span("fields", row.fields),
    );
  }

  /** @param {EventDetail | null} event */
  #showDetail(event) {
    if (!event) return fill(this.side, emptyState("No event is selected", "Select one to see its fields and stack."));
    const stack = stackList(event.stack, "No stack was recorded for this event.");
    fill(this.side, div("side-title", element("strong", {}, event.name)), factList(event.facts), stack);
  }
}
