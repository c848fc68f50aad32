import { clamp, element, onKeys, trackPointer } from "../core/dom.js";

const STEP = 30;

/**
 * A handle that resizes `pane`, which lies above it or to its right.
 * @param {HTMLElement} pane
 * @param {"above" | "right"} side
 */
export function splitter(pane, side) {
  const above = side === "above";
  const handle = element("div", {
    class: `splitter ${side}`,
    role: "separator",
    tabindex: 0,
    "aria-label": above ? "Height of the timeline" : "Width of the side pane",
    "aria-orientation": above ? "horizontal" : "vertical",
  });
  const size = () => (above ? pane.offsetHeight : pane.offsetWidth);
  const resize = (/** @type {number} */ pixels) => {
    pane.style.setProperty("--size", `${clamp(pixels, 70, (above ? innerHeight : innerWidth) - 240)}px`);
    pane.classList.add("resized");
  };
  handle.addEventListener("pointerdown", (press) => {
    const start = size();
    press.preventDefault();
    trackPointer((move) => resize(start + (above ? move.clientY - press.clientY : press.clientX - move.clientX)));
  });
  const [grow, shrink] = [() => resize(size() + STEP), () => resize(size() - STEP)];
  onKeys(handle, above ? { ArrowDown: grow, ArrowUp: shrink } : { ArrowLeft: grow, ArrowRight: shrink });
  return handle;
}
