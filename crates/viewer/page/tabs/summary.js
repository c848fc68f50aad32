/** @import { App, Gap } from "../core/types.js" */
import { div, element, factList } from "../core/dom.js";

/** @param {App} app */
export function summaryView({ overview }) {
  const gap = (/** @type {Gap} */ { problem, remedy, is_serious }) =>
    div(is_serious ? "gap serious" : "gap", element("strong", {}, problem), element("p", {}, remedy));
  const whole = div("gap good", element("strong", {}, "Nothing was lost, cut or left unnamed."));
  const root = element(
    "div",
    { class: "summary", tabindex: 0 },
    element("section", {}, element("h2", {}, "The recording"), factList(overview.facts)),
    element(
      "section",
      {},
      element("h2", {}, "What it lacks"),
      ...(overview.gaps.length ? overview.gaps.map(gap) : [whole]),
    ),
  );
  return { root, focusable: root };
}
