// The trees, the flame graph and the time order, under the tools that they share.

/** @import { App, Names, Tree } from "../core/types.js" */
/** @import { State } from "../core/store.js" */
import { button, div, element, fill, span } from "../core/dom.js";
import { busy, Feed } from "../core/feed.js";
import { percent, quantity, weightOf } from "../core/format.js";
import { chip } from "../widgets/chip.js";
import { searchField } from "../widgets/search.js";
import { toast } from "../widgets/toast.js";
import { FlameView } from "./flame.js";
import { OrderView } from "./order.js";
import { RESHAPED } from "./paths.js";
import { TreeView } from "./tree.js";

export class StacksView {
  #app;
  #tree;
  #flame;
  #order;
  #total = span("sum");
  #chips = div("chips");

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    const { store } = app;
    this.#tree = new TreeView(app, (tree) => this.#showTotal(tree));
    this.#flame = new FlameView(app, (tree) => this.#showTotal(tree));
    this.#order = new OrderView(app, (name) => fill(this.#total, element("strong", {}, name)));
    this.search = searchField(
      store,
      "Search functions",
      (state) => state.search,
      (search) => (search ? { ...RESHAPED, search, function: null } : { search }),
      () => this.focusable,
    );
    const fold = button("Fold recursion", "Take a recursive call as a return to the first (R)", this.keys.r);
    const invert = button("Inverted", "Start at the sampled functions (I)", this.keys.i);
    const hot = button("Hot path", "Follow the heaviest calls from the selected row (E)", this.keys.e);
    const zoomOut = button("Zoom out", "Double-click a frame to zoom in", () => store.go({ zoom: [] }));
    const actions = [
      button("Focus", "Keep only the stacks through the selected function (F)", this.keys.f),
      button("Hide", "Give the selected function’s time to its callers (H)", this.keys.h),
      button("Hide module", "Give the time of its whole module to the callers (M)", this.keys.m),
      button("Copy", "Copy the selected stack (C)", this.keys.c),
    ];
    const tools = div("toolbar", this.search, hot, invert, zoomOut, fold, div("group", ...actions), this.#total);
    if (app.overview.is_fixed) for (const tool of [fold, ...actions.splice(0, 3)]) tool.remove();
    this.root = div("stacks", tools, this.#chips, this.#tree.root, this.#flame.root, this.#order.root);

    const names = new Feed(
      (parameters) => app.source("names", parameters),
      (answer, isLatest) => isLatest && this.#showChips(answer),
    );
    store.subscribe((state) => {
      this.#tree.root.hidden = hot.hidden = state.tab !== "tree";
      this.#flame.root.hidden = invert.hidden = zoomOut.hidden = state.tab !== "flame";
      this.#order.root.hidden = state.tab !== "order";
      zoomOut.disabled = !state.zoom.length;
      fold.ariaPressed = String(state.fold);
      invert.ariaPressed = String(state.tree === "from-sample");
      for (const action of actions) action.disabled = state.function === null;
      names.request({ focus: state.focus, hide: state.hide, hideModule: state.hideModule });
    });
  }

  get #view() {
    return { flame: this.#flame, order: this.#order }[this.#app.store.state.tab] ?? this.#tree;
  }

  get focusable() {
    return this.#view.focusable;
  }

  keys = {
    e: () => this.#view instanceof OrderView || this.#view.expandHotPath(),
    f: () => this.#reshape((id) => ({ focus: [id] })),
    h: () => this.#reshape((id, { hide }) => ({ hide: [...hide, id], function: null })),
    m: () =>
      this.#reshape((id, { hideModule }) => ({
        hideModule: [...hideModule, this.#view.functions[id].module_id],
        function: null,
      })),
    r: () => this.#app.overview.is_fixed || this.#app.store.go({ ...RESHAPED, fold: !this.#app.store.state.fold }),
    i: () => {
      const { store } = this.#app;
      store.go({ ...RESHAPED, tree: INVERSE[store.state.tree] });
    },
    c: () => busy(() => this.#copyStack()),
  };

  /** @param {(selected: number, state: State) => Partial<State>} change */
  #reshape(change) {
    const { store } = this.#app;
    const selected = this.#app.overview.is_fixed ? null : store.state.function;
    if (selected !== null && this.#view.functions[selected])
      store.go({ ...RESHAPED, ...change(selected, store.state) });
  }

  async #copyStack() {
    const { path, tree } =
      this.#view instanceof OrderView ? { path: this.#view.path, tree: "from-root" } : this.#app.store.state;
    const frames = path.map((id) => this.#view.functions[id]);
    if (!frames.length || frames.some((frame) => !frame)) return;
    if (tree === "from-root" || tree === "callees") frames.reverse();
    await navigator.clipboard.writeText(frames.map(({ name, module }) => `${name}\t${module}\n`).join(""));
    toast("Copied the stack, innermost frame first");
  }

  /** @param {Tree} tree */
  #showTotal({ total, whole }) {
    const { unit, id, label } = weightOf(this.#app);
    const share = total === whole ? "" : ` match · ${percent(total, whole)}`;
    const noun = id === "samples" ? id : label.replace(/^.*\//, "").toLowerCase();
    fill(this.#total, element("strong", {}, quantity(total, unit)), ` ${noun}${share}`);
  }

  /** @param {Names} names */
  #showChips({ functions, modules }) {
    const { store } = this.#app;
    const chips = (/** @type {"focus" | "hide" | "hideModule"} */ key, /** @type {string} */ label) =>
      store.state[key].map((id) =>
        chip(label, key === "hideModule" ? modules[id] : functions[id].name, () =>
          store.go({ ...RESHAPED, [key]: store.state[key].filter((other) => other !== id) }),
        ),
      );
    fill(this.#chips, ...chips("focus", "Focus"), ...chips("hide", "Hidden"), ...chips("hideModule", "Hidden module"));
  }
}

/** @type {Record<string, string>} */
const INVERSE = { "from-root": "from-sample", "from-sample": "from-root", callers: "callees", callees: "callers" };
