/** @import { Frame } from "../core/types.js" */
import { div, element, span } from "../core/dom.js";

/** @param {{inlined: boolean, kernel: boolean}} frame */
export function badges({ inlined, kernel }) {
  return [inlined && span("badge inlined", "inlined"), kernel && span("badge kernel", "kernel")];
}

/**
 * One stack, innermost frame first.
 * @param {Frame[]} stack
 * @param {string} whenEmpty
 */
export function stackList(stack, whenEmpty) {
  if (!stack.length) return element("p", { class: "note" }, whenEmpty);
  const row = (/** @type {Frame} */ frame) =>
    element(
      "li",
      { title: `${frame.name}\n${frame.module} ${frame.place}` },
      span("name", frame.name),
      ...badges(frame),
      span("place", frame.place.split(/[\\/]/).at(-1) || frame.module),
    );
  return div("stack", element("h3", {}, "Stack"), element("ol", {}, ...stack.map(row)));
}
