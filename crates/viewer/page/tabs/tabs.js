/** @import { App } from "../core/types.js" */
/** @import { State } from "../core/store.js" */
import { element, onKeys, span } from "../core/dom.js";
import { RESHAPED } from "../stacks/paths.js";

/** @typedef {{tab: string, tree?: string, label: string, says: string}} Tab */

/** @type {Tab[]} */
const TABS = [
  { tab: "tree", tree: "from-root", label: "From root", says: "top-down calls" },
  { tab: "tree", tree: "from-sample", label: "From sample", says: "what was running" },
  { tab: "tree", tree: "callers", label: "Callers", says: "who calls each one" },
  { tab: "tree", tree: "callees", label: "Callees", says: "what each one calls" },
  { tab: "flame", label: "Flame graph", says: "all at a glance" },
  { tab: "order", label: "Time order", says: "one thread’s stacks" },
  { tab: "calls", label: "Calls", says: ".NET, in order" },
  { tab: "events", label: "Events", says: "one by one" },
  { tab: "tables", label: "Tables", says: "flat totals" },
  { tab: "summary", label: "Summary", says: "facts and gaps" },
];

/**
 * @param {Tab} tab
 * @param {State} state
 * @returns {Partial<State>}
 */
function changeFor({ tab, tree }, state) {
  const isFlameTree = state.tree.startsWith("from-");
  const wanted = tree ?? (tab === "flame" && !isFlameTree ? "from-root" : state.tree);
  return wanted === state.tree ? { tab } : { ...RESHAPED, tab, tree: wanted };
}

/**
 * @param {App} app
 * @param {string[]} present The views that this trace has.
 * @param {() => void} focusView
 */
export function tabBar({ store, overview }, present, focusView) {
  const tabs = TABS.filter(({ tab }) => present.includes(tab));
  const warnings = overview.gaps.filter((gap) => gap.is_serious).length;
  const open = (/** @type {number} */ index) => store.go(changeFor(tabs[index], store.state));
  const enter = (/** @type {number} */ index) => () => {
    open(index);
    focusView();
  };
  const buttons = tabs.map(({ tab, label, says }, index) =>
    element(
      "button",
      { role: "tab", title: `${label} (${index + 1})`, onclick: enter(index) },
      span("label", label, tab === "summary" && warnings > 0 && span("count", String(warnings))),
      span("says", says),
    ),
  );
  const root = element("nav", { class: "tabs", role: "tablist" }, ...buttons);
  const current = () =>
    tabs.findIndex(({ tab, tree }) => tab === store.state.tab && (tree ?? store.state.tree) === store.state.tree);
  store.subscribe(() => {
    for (const [index, button] of buttons.entries()) {
      button.ariaSelected = String(index === current());
      button.tabIndex = index === current() ? 0 : -1;
    }
  });
  const step = (/** @type {number} */ by) => () => {
    open((current() + by + tabs.length) % tabs.length);
    buttons[current()].focus();
  };
  onKeys(root, { ArrowLeft: step(-1), ArrowRight: step(1) });
  onKeys(document.body, Object.fromEntries(tabs.map((_, index) => [index + 1, enter(index)])));
  return root;
}
