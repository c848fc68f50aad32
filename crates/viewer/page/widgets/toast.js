import { element } from "../core/dom.js";

/**
 * Confirms an action that leaves no other trace.
 * @param {string} text
 */
export function toast(text) {
  const note = element("div", { class: "toast", role: "status", onanimationend: () => note.remove() }, text);
  document.body.append(note);
}
