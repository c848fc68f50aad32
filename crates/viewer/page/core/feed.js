// Keeps a component's data in step with the state, and shows that work or a failure is under way.

/** @import { Parameters } from "./types.js" */
import { element } from "./dom.js";

let underWay = 0;
const banner = element("div", { class: "banner", role: "alert", hidden: true });
document.body.append(banner);

/**
 * Marks the page busy until `work` ends, and reports its failure.
 * @param {() => Promise<void>} work
 */
export async function busy(work) {
  underWay += 1;
  document.body.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    const close = element("button", { onclick: () => (banner.hidden = true) }, "Dismiss");
    banner.replaceChildren(element("span", {}, error instanceof Error ? error.message : String(error)), close);
    banner.hidden = false;
  }
  underWay -= 1;
  document.body.ariaBusy = String(underWay > 0);
}

/**
 * Has one request under way at most, so a drag asks as fast as the server answers and no faster.
 * @template T
 */
export class Feed {
  #load;
  #show;
  #key = "";
  #running = false;
  /** @type {Parameters | null} */
  #next = null;

  /**
   * @param {(parameters: Parameters) => Promise<T>} load
   * @param {(answer: T, isLatest: boolean) => void} show
   */
  constructor(load, show) {
    this.#load = load;
    this.#show = show;
  }

  /**
   * Loads, unless `parameters` are those of the last request.
   * @param {Parameters} parameters
   * @param {Parameters} [extra] Sent along, but no reason to load again.
   */
  request(parameters, extra = {}) {
    const key = JSON.stringify(parameters);
    if (key === this.#key) return;
    this.#key = key;
    this.#next = { ...parameters, ...extra };
    if (!this.#running) void busy(() => this.#drain());
  }

  /**
   * Records that what is shown already answers `parameters`. Null makes the next request load.
   * @param {Parameters | null} parameters
   */
  assume(parameters) {
    this.#key = JSON.stringify(parameters);
  }

  async #drain() {
    this.#running = true;
    try {
      while (this.#next) {
        const parameters = this.#next;
        this.#next = null;
        const answer = await this.#load(parameters);
        this.#show(answer, this.#next === null);
      }
    } finally {
      this.#running = false;
    }
  }
}
