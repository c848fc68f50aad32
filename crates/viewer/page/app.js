// Lays out the page and joins its parts.

/** @import { App, Source } from "./core/types.js" */
/** @import { State } from "./core/store.js" */
import { CallsView } from "./calls/calls.js";
import { div, element, emptyState, fill, onKeys } from "./core/dom.js";
import { busy } from "./core/feed.js";
import { Store } from "./core/store.js";
import { followTheme } from "./core/theme.js";
import { header } from "./header.js";
import { helpDialog } from "./help.js";
import { LinesView } from "./stacks/lines.js";
import { StacksView } from "./stacks/stacks.js";
import { EventsView } from "./tabs/events.js";
import { summaryView } from "./tabs/summary.js";
import { TablesView } from "./tabs/tables.js";
import { tabBar } from "./tabs/tabs.js";
import { Timeline } from "./timeline/timeline.js";
import { WaitView } from "./timeline/wait.js";
import { splitter } from "./widgets/splitter.js";

/** @typedef {{root: HTMLElement, focusable: HTMLElement, search?: HTMLInputElement, side?: HTMLElement}} View */

/** @param {Source} source */
export function start(source) {
  const page = /** @type {HTMLElement} */ (document.querySelector("#page"));
  const store = new Store();
  followTheme(store);
  void busy(async () => {
    const overview = await source("overview", {}).catch((error) => {
      fill(page, emptyState("The trace cannot be shown", error.message));
    });
    if (overview) build(page, { store, source, overview });
  });
}

/**
 * @param {HTMLElement} page
 * @param {App} app
 */
function build(page, app) {
  const { store, overview } = app;
  document.title = `${overview.title} · tracesift`;
  const hasOnlyEvents =
    overview.event_kinds.length &&
    overview.weights.length === overview.event_kinds.length + 1 &&
    overview.processes.every(({ samples }) => !samples);
  if (hasOnlyEvents && !location.hash && overview.weights[0].id === "samples") store.amend({ tab: "events" });
  const timeline = new Timeline(app);
  const stacks = new StacksView(app);
  const [lines, wait, help] = [new LinesView(app), new WaitView(app, timeline), helpDialog()];
  /** @type {Record<string, View>} */
  const views = { tree: stacks, flame: stacks, tables: new TablesView(app), summary: summaryView(app) };
  if (overview.event_kinds.length) views.events = new EventsView(app);
  if (overview.call_threads.length) views.calls = new CallsView(app, timeline);
  else if (overview.has_order) views.order = stacks;
  const view = () => (Object.hasOwn(views, store.state.tab) ? views[store.state.tab] : views.summary);
  const focusView = () => view().focusable.focus();

  const { axis } = timeline;
  const top = header(app, { fit: () => axis.fitSelection(), help: () => help.showModal() });
  const roots = [...new Set(Object.values(views).map(({ root }) => root))];
  const sides = [lines.root, wait.root, ...Object.values(views).flatMap(({ side }) => side ?? [])];
  const side = element("aside", {}, ...sides);
  const handle = splitter(side, "right");
  const main = element("main", {}, div("views", ...roots), handle, side);
  const tabs = tabBar(app, Object.keys(views), focusView);
  fill(page, top.root, timeline.root, splitter(timeline.root, "above"), tabs, main, help);

  store.subscribe((state) => {
    const beside = state.wait !== null ? wait.root : view() === stacks ? lines.root : view().side;
    for (const root of roots) root.hidden = root !== view().root;
    for (const root of sides) root.hidden = root !== beside;
    side.hidden = handle.hidden = !beside;
    side.classList.toggle("narrow", beside === lines.root && !overview.has_lines);
  });
  const onStacks = Object.entries(stacks.keys).map(([key, act]) => [key, () => view() === stacks && act()]);
  onKeys(document.body, {
    ...Object.fromEntries(onStacks),
    ...top.keys,
    "?": () => help.showModal(),
    "/": () => view().search?.select(),
    t: () => timeline.list.root.focus(),
    v: focusView,
    l: () => lines.list.root.focus(),
    j: () => wait.jumpToWaker(),
    z: () => axis.fitSelection(),
    "+": () => axis.zoom(0.5),
    "=": () => axis.zoom(0.5),
    "-": () => axis.zoom(2),
    "[": () => axis.pan(-0.2),
    "]": () => axis.pan(0.2),
    Escape: () => store.go(loosen(store.state)),
  });
  focusView();
}

/**
 * Lets go of the innermost thing that narrows the view.
 * @param {State} state
 * @returns {Partial<State>}
 */
function loosen(state) {
  if (state.wait !== null) return { wait: null };
  if (state.tab === "flame" && state.zoom.length) return { zoom: [] };
  if (state.tab === "events" && state.eventSearch) return { eventSearch: "" };
  if (state.tab === "tables" && state.tableSearch) return { tableSearch: "" };
  if (state.search) return { search: "" };
  return state.from !== null || state.to !== null ? { from: null, to: null } : { tracks: [] };
}
