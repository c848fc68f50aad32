/** @import { Frame } from "../core/types.js" */
import { div, element, span } from "../core/dom.js";

/** @param {{inlined: boolean, kernel: boolean}} frame */
export function badges({ inlined, kernel }) {
  return [inlined && span("badge inlined", "inlined"), kernel && span("badge kernel", "kernel")];
}

/**
 * A function's name with its scope fainter. The scope also gives way first when there is no room.
 * @param {{name: string, brief?: string, matched?: boolean}} info
 */
export function functionName({ name, brief = name, matched }) {
  const [, scope = "", own = brief] = brief.match(/^([^(]*(?:::|\.(?=[A-Z])))([\w~].*)$/s) ?? [];
  return element(matched ? "mark" : "span", { class: "name scoped" }, scope && span("scope", scope), span("own", own));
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
      functionName(frame),
      ...badges(frame),
      span("place", frame.place.split(/[\\/]/).at(-1) || frame.module),
    );
  return div("stack", element("h3", {}, "Stack"), element("ol", {}, ...stack.map(row)));
}
