/** @import { App } from "../core/types.js" */
import { emptyState } from "../core/dom.js";
import { weightOf } from "../core/format.js";

/**
 * Why a tree or a flame graph is empty.
 * @param {App} app
 */
export function whyEmpty(app) {
  const { search, focus, from, to, tracks } = app.store.state;
  const what = weightOf(app).id === "samples" ? "samples" : `weight of “${weightOf(app).label}”`;
  if (search) return emptyState(`No function matches “${search}”`, "Press Escape to clear the search.");
  if (focus.length) return emptyState("The focused function is not in this selection", "Remove the focus above.");
  if (from !== null || to !== null || tracks.length) {
    return emptyState(`No ${what} in this selection`, "Select another range or thread, or press Escape.");
  }
  const advice = app.overview.event_kinds.length
    ? "It has events: see the Events tab, or weigh by one of them."
    : "The program may have ended too soon, or only waited: record with --cswitch to see waits.";
  return emptyState(`This trace has no ${what}`, advice);
}
