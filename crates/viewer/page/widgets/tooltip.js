import { clamp, element, fill } from "../core/dom.js";

const tip = element("div", { class: "tooltip", role: "tooltip", hidden: true });
document.body.append(tip);

/**
 * Shows what `describe` returns beside the pointer while it is over `target`.
 * @param {HTMLElement} target
 * @param {(event: MouseEvent) => import("../core/dom.js").Child[] | null} describe
 */
export function addTooltip(target, describe) {
  target.addEventListener("mousemove", (event) => {
    const content = event.buttons ? null : describe(event);
    tip.hidden = !content;
    if (!content) return;
    fill(tip, ...content);
    const below = event.clientY + 18;
    const top = below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 10;
    tip.style.translate = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 8)}px ${top}px`;
  });
  for (const name of ["mouseleave", "mousedown", "wheel", "keydown"]) {
    target.addEventListener(name, () => (tip.hidden = true), { passive: true });
  }
}
