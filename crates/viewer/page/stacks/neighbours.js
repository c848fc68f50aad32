/** @import { App, Neighbours } from "../core/types.js" */
import { div, element } from "../core/dom.js";
import { percent } from "../core/format.js";
import { functionName } from "../widgets/frames.js";

/**
 * Who calls a function and what it calls. A click selects one of them.
 * @param {App} app
 * @param {Neighbours} neighbours
 * @param {number} whole
 */
export function neighbourLists({ store }, { callers, callees, functions }, whole) {
  const row = (/** @type {[number, number]} */ [id, total]) => {
    const { name, module } = functions[id];
    const onclick = () => store.go({ function: id, path: [], zoom: [] });
    const share = element("span", { class: "share bar", "--total": total / whole, "--self": 0 }, percent(total, whole));
    return element(
      "button",
      { class: "row", title: `${name}\n${module}`, onclick },
      share,
      functionName(functions[id]),
    );
  };
  const list = (/** @type {string} */ title, /** @type {[number, number][]} */ calls) =>
    calls.length > 0 && div("", element("h3", {}, title), ...calls.map(row));
  return [list("Called by", callers), list("Calls", callees)];
}
