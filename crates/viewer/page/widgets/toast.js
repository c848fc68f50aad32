import { element } from "../core/dom.js";

/**
 * Confirms an action that leaves no other trace.
 * @param {string} text
 */
export function toast(text) {
  const note = element("div", { class: "toast", role: "status" }, text);
  note.addEventListener("animationend", () => note.remove());
  document.body.append(note);
}
