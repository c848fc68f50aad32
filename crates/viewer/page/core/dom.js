// All text reaches the document through `element`, as text nodes, so a trace can never supply markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: Event) => unknown)>} Attributes */

/**
 * Attributes that start with `on` are listeners, and those that start with `--` are CSS variables.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value === null) continue;
    else if (name.startsWith("--")) node.style.setProperty(name, String(value));
    else if (typeof value === "boolean" && !name.startsWith("aria-")) node.toggleAttribute(name, value);
    else node.setAttribute(name, String(value));
  }
  fill(node, ...children);
  return node;
}

/**
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren(...children.filter((child) => child !== null && child !== false));
}

/**
 * @param {string} classes
 * @param {Child[]} children
 */
export function div(classes, ...children) {
  return element("div", { class: classes }, ...children);
}

/**
 * @param {string} classes
 * @param {Child[]} children
 */
export function span(classes, ...children) {
  return element("span", { class: classes }, ...children);
}

/**
 * @param {string} label
 * @param {string} title
 * @param {() => unknown} onclick
 */
export function button(label, title, onclick) {
  return element("button", { title, onclick }, label);
}

/**
 * What a pane says in place of its content.
 * @param {string} title
 * @param {string} advice
 */
export function emptyState(title, advice) {
  return div("empty", element("strong", {}, title), element("p", {}, advice));
}

/** @param {[string, string][]} facts */
export function factList(facts) {
  const rows = facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { class: "facts" }, ...rows);
}

/**
 * Runs the action named by a key, unless the key belongs to a text field or the browser.
 * @param {HTMLElement} target
 * @param {Record<string, (event: KeyboardEvent) => unknown>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("input, select, dialog, dialog *");
    if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * Follows the pointer from a press to its release.
 * @param {(event: PointerEvent) => void} move
 * @param {(event: PointerEvent) => void} [release]
 */
export function trackPointer(move, release) {
  const stop = new AbortController();
  const end = (/** @type {PointerEvent} */ event) => {
    stop.abort();
    release?.(event);
  };
  addEventListener("pointermove", move, { signal: stop.signal });
  addEventListener("pointerup", end, { signal: stop.signal });
  addEventListener("pointercancel", () => stop.abort(), { signal: stop.signal });
}

/**
 * Clears a canvas and sizes it for the display.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
