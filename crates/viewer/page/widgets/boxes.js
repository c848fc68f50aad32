import { div, element, freshContext } from "../core/dom.js";
import { themed } from "../core/theme.js";

/**
 * `left` and `width` are shares of the whole width.
 * @typedef {{depth: number, left: number, width: number, label: string, colour: () => string}} Box
 */

const LEVEL_HEIGHT = 20;
const FONT_SIZE = 11.5;
const PADDING = 4;

/** Labelled boxes in levels, as in a flame graph. It scrolls, and draws only the levels in view. */
export class Boxes {
  canvas = element("canvas");
  content = div("boxes-content", this.canvas);
  root = div("boxes", this.content);
  /** @type {Box[]} */
  #boxes = [];

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.root.addEventListener("scroll", redraw, { passive: true });
    addEventListener("themechange", redraw);
    new ResizeObserver(redraw).observe(this.root);
  }

  /** @param {number} levels */
  set levels(levels) {
    this.content.style.height = `${levels * LEVEL_HEIGHT}px`;
  }

  /**
   * @param {number} depth
   * @param {number} [following] How many levels below it should be in view too, if they fit.
   */
  reveal(depth, following = 0) {
    const { root } = this;
    const top = depth * LEVEL_HEIGHT;
    root.scrollTop = Math.min(top, Math.max(root.scrollTop, top + (1 + following) * LEVEL_HEIGHT - root.clientHeight));
  }

  /**
   * The box under the pointer, or -1.
   * @param {MouseEvent} event
   */
  indexAt({ offsetX, offsetY }) {
    const level = Math.floor((offsetY + this.root.scrollTop) / LEVEL_HEIGHT);
    const [x, pixel] = [offsetX / this.canvas.clientWidth, 1 / this.canvas.clientWidth];
    return this.#boxes.findLastIndex(
      ({ depth, left, width }) => depth === level && x >= left && x < left + Math.max(width, 2 * pixel),
    );
  }

  /**
   * @param {Box[]} boxes
   * @param {number} selected
   */
  draw(boxes, selected) {
    this.#boxes = boxes;
    const { clientWidth, clientHeight, scrollTop } = this.root;
    if (!clientWidth) return;
    const context = freshContext(this.canvas, clientWidth, clientHeight);
    context.font = `${FONT_SIZE}px ${themed("mono")}`;
    context.textBaseline = "middle";
    const letter = context.measureText("m").width;
    const place = (/** @type {Box} */ { depth, left, width }) => {
      const pixels = width * clientWidth;
      return [
        left * clientWidth,
        depth * LEVEL_HEIGHT - scrollTop,
        pixels > 3 ? pixels - 1 : Math.max(0.6, pixels - 0.25),
      ];
    };
    for (const box of boxes) {
      const [x, y, width] = place(box);
      if (y < -LEVEL_HEIGHT || y > clientHeight || (!box.width && box.left % 1 === 0)) continue;
      context.fillStyle = box.colour();
      context.fillRect(x, y, width, LEVEL_HEIGHT - 1);
      const room = Math.floor((width - 2 * PADDING) / letter);
      if (room < 4) continue;
      context.fillStyle = themed("text");
      context.fillText(fit(box.label, room), x + PADDING, y + LEVEL_HEIGHT / 2, width - PADDING);
    }
    if (!boxes[selected]) return;
    const [x, y, width] = place(boxes[selected]);
    context.strokeStyle = themed("text");
    context.lineWidth = 1.5;
    context.strokeRect(x + 0.75, y + 0.75, Math.max(1, width - 1.5), LEVEL_HEIGHT - 2.5);
  }
}

/**
 * Drops a name's outer scopes first, as its end says most.
 * @param {string} name
 * @param {number} room
 */
function fit(name, room) {
  let shown = name;
  for (let before = ""; shown.length > room && shown !== before; ) {
    [before, shown] = [shown, shown.replace(/^\w+(::|\.(?=[A-Z]))/, "")];
  }
  return shown.length <= room ? shown : `${shown.slice(0, room - 1)}…`;
}
