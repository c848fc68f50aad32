import { clamp, div, element } from "../core/dom.js";

// Browsers cap an element's height. Past this, the scroll bar is scaled.
const TALLEST = 8_000_000;
const SPARE_ROWS = 6;

/** A scrolling list of rows of one height, of which only the visible ones exist. */
export class VirtualList {
  count = 0;
  /** Called with the first and last visible row, before rows are made. */
  onWindow = (/** @type {number} */ _first, /** @type {number} */ _last) => {};
  #content = div("list-content");
  /** @type {Map<number, HTMLElement>} */
  #rows = new Map();
  #makeRow;

  /**
   * @param {import("../core/dom.js").Attributes} attributes
   * @param {number} rowHeight
   * @param {(index: number) => HTMLElement} makeRow
   */
  constructor(attributes, rowHeight, makeRow) {
    this.rowHeight = rowHeight;
    this.#makeRow = makeRow;
    this.root = element("div", { tabindex: 0, "--row": `${rowHeight}px`, ...attributes }, this.#content);
    this.root.classList.add("list");
    this.root.addEventListener("scroll", () => this.#update(), { passive: true });
    new ResizeObserver(() => this.#update()).observe(this.root);
  }

  /** Makes every visible row anew. */
  refresh(count = this.count) {
    this.count = count;
    this.#content.style.height = `${Math.min(count * this.rowHeight, TALLEST)}px`;
    this.#content.replaceChildren();
    this.#rows.clear();
    this.#update();
  }

  /** @returns {Iterable<[number, HTMLElement]>} */
  rows() {
    return this.#rows.entries();
  }

  /**
   * Scrolls as little as brings a row into view.
   * @param {number} index
   * @param {number} [following] How many rows after it should be in view too, if they fit.
   */
  reveal(index, following = 0) {
    const top = index * this.rowHeight;
    const bottom = top + (1 + following) * this.rowHeight;
    const least = Math.ceil((bottom - this.root.clientHeight) / this.rowHeight) * this.rowHeight;
    this.#scrollTo(Math.min(top, Math.max(this.#offset(), least)));
  }

  /** @param {number} index */
  centre(index) {
    this.#scrollTo((index + 0.5) * this.rowHeight - this.root.clientHeight / 2);
  }

  /**
   * The row that an event happened in, or -1.
   * @param {Event} event
   */
  indexOf({ target }) {
    const row = target instanceof Element ? target.closest("[data-index]") : null;
    return row instanceof HTMLElement ? Number(row.dataset.index) : -1;
  }

  /**
   * The keys that move a cursor through the rows.
   * @param {() => number} cursor
   * @param {(index: number) => void} moveTo
   */
  cursorKeys(cursor, moveTo) {
    const page = () => Math.max(1, Math.floor(this.root.clientHeight / this.rowHeight) - 1);
    const by = (/** @type {number} */ rows) => this.count && moveTo(clamp(cursor() + rows, 0, this.count - 1));
    return {
      ArrowUp: () => by(-1),
      ArrowDown: () => by(1),
      PageUp: () => by(-page()),
      PageDown: () => by(page()),
      Home: () => by(-this.count),
      End: () => by(this.count),
    };
  }

  #scale() {
    const [height, view] = [this.count * this.rowHeight, this.root.clientHeight];
    return height > TALLEST ? (height - view) / (TALLEST - view) : 1;
  }

  #offset() {
    return this.root.scrollTop * this.#scale();
  }

  /** @param {number} offset */
  #scrollTo(offset) {
    this.root.scrollTop = offset / this.#scale();
    this.#update();
  }

  #update() {
    const offset = this.#offset();
    const shift = this.root.scrollTop - offset;
    const top = Math.floor(offset / this.rowHeight);
    const bottom = Math.min(this.count - 1, Math.floor((offset + this.root.clientHeight) / this.rowHeight));
    this.onWindow(top, bottom);
    const [first, last] = [Math.max(0, top - SPARE_ROWS), Math.min(this.count - 1, bottom + SPARE_ROWS)];
    for (const [index, row] of this.#rows) {
      if (index >= first && index <= last) continue;
      row.remove();
      this.#rows.delete(index);
    }
    for (let index = last; index >= first; index--) {
      let row = this.#rows.get(index);
      if (!row) {
        row = this.#makeRow(index);
        row.dataset.index = String(index);
        this.#content.insertBefore(row, this.#rows.get(index + 1) ?? null);
        this.#rows.set(index, row);
      }
      row.style.top = `${index * this.rowHeight + shift}px`;
    }
  }
}
