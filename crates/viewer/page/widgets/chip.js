import { element, span } from "../core/dom.js";

/**
 * A filter in force, which a click removes.
 * @param {string} label
 * @param {string} value
 * @param {() => void} onclick
 */
export function chip(label, value, onclick) {
  const title = `Remove: ${value}`;
  return element("button", { class: "chip", title, onclick }, span("muted", label), span("name", value), "×");
}
