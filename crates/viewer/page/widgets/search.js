/** @import { Store } from "../core/store.js" */
import { element } from "../core/dom.js";

/**
 * A text field bound to one key of the state. Enter and Escape hand the keyboard to `results`.
 * @param {Store} store
 * @param {string} label
 * @param {(state: import("../core/store.js").State) => string} read
 * @param {(text: string) => Partial<import("../core/store.js").State>} write
 * @param {() => HTMLElement} results
 */
export function searchField(store, label, read, write, results) {
  const field = element("input", { type: "search", class: "search", placeholder: label, "aria-label": label });
  field.spellcheck = false;
  field.addEventListener("input", () => {
    // One search is one step of the history, however many letters it has.
    if (read(store.state) && field.value) store.amend(write(field.value));
    else store.go(write(field.value));
  });
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Escape" && field.value) store.go(write(""));
    if (["Escape", "Enter", "ArrowDown"].includes(key)) results().focus();
  });
  store.watch(read, (state) => {
    if (field.value !== read(state)) field.value = read(state);
  });
  return field;
}
