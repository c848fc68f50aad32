// The page's whole state, mirrored in the URL's fragment.

/** @import { Parameters } from "./types.js" */

/** @typedef {keyof typeof DEFAULTS} Key */
/** @typedef {typeof DEFAULTS} State */

const UNSET = /** @type {number | null} */ (null);

const DEFAULTS = {
  // What is counted.
  from: UNSET,
  to: UNSET,
  tracks: /** @type {string[]} */ ([]),
  weight: "",
  // How stacks are shaped.
  tree: "from-root",
  focus: /** @type {number[]} */ ([]),
  hide: /** @type {number[]} */ ([]),
  hideModule: /** @type {number[]} */ ([]),
  fold: false,
  search: "",
  // What is shown.
  tab: "tree",
  viewFrom: UNSET,
  viewTo: UNSET,
  toggled: /** @type {string[]} */ ([]),
  function: UNSET,
  path: /** @type {number[]} */ ([]),
  open: "",
  limit: 500,
  zoom: /** @type {number[]} */ ([]),
  file: UNSET,
  wait: UNSET,
  event: UNSET,
  eventKind: UNSET,
  eventSearch: "",
  call: UNSET,
  callsOpen: /** @type {number[]} */ ([]),
  by: "",
  sort: UNSET,
  tableSearch: "",
  theme: "",
};

const LISTS_OF_TEXT = ["tracks", "toggled"];

/** @param {Parameters} parameters */
export function toSearch(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && String(value) !== "");
  const escaped = (/** @type {unknown} */ value) => encodeURIComponent(String(value)).replaceAll("%2C", ",");
  return given.map(([key, value]) => `${key}=${escaped(value)}`).join("&");
}

/**
 * The part of the state that decides which samples count.
 * @param {State} state
 */
export function selectionOf({ from, to, tracks, weight }) {
  return { from, to, tracks, weight };
}

/**
 * The part of the state that `report` takes as options.
 * @param {State} state
 */
export function queryOf(state) {
  const { tree, focus, hide, hideModule, fold, search } = state;
  return { ...selectionOf(state), tree, focus, hide, hideModule, fold, search };
}

/**
 * @param {Key} key
 * @param {string} text
 */
function parseValue(key, text) {
  const fallback = DEFAULTS[key];
  if (typeof fallback === "string") return text;
  if (typeof fallback === "boolean") return text === "true";
  if (!Array.isArray(fallback)) return Number.isFinite(Number(text)) ? Number(text) : fallback;
  return LISTS_OF_TEXT.includes(key) ? text.split(",") : text.split(",").map(Number).filter(Number.isInteger);
}

/** @returns {State} */
function readUrl() {
  const given = [...new URLSearchParams(location.hash.slice(1))];
  const known = given.filter(([key, text]) => text && Object.hasOwn(DEFAULTS, key));
  const parsed = known.map(([key, text]) => [key, parseValue(/** @type {Key} */ (key), text)]);
  return { ...DEFAULTS, ...Object.fromEntries(parsed) };
}

// Browsers refuse a flood of history changes, which a held key or a drag would make.
const URL_DELAY_MS = 120;

export class Store {
  state = readUrl();
  /** @type {((state: State) => void)[]} */
  #listeners = [];
  #urlTimer = 0;

  constructor() {
    addEventListener("popstate", () => {
      clearTimeout(this.#urlTimer);
      this.#set(readUrl());
    });
  }

  /**
   * Calls `listener` now and after every change.
   * @param {(state: State) => void} listener
   */
  subscribe(listener) {
    this.#listeners.push(listener);
    listener(this.state);
  }

  /**
   * Calls `listener` now and whenever what `pick` returns has changed.
   * @param {(state: State) => unknown} pick
   * @param {(state: State) => void} listener
   */
  watch(pick, listener) {
    /** @type {string | null} */
    let seen = null;
    this.subscribe((state) => {
      const picked = JSON.stringify(pick(state));
      if (picked === seen) return;
      seen = picked;
      listener(state);
    });
  }

  /**
   * A step that Back undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    clearTimeout(this.#urlTimer);
    const [before, after] = [urlOf(this.state), urlOf({ ...this.state, ...change })];
    history.replaceState(null, "", before);
    if (after !== before) history.pushState(null, "", after);
    this.#set({ ...this.state, ...change });
  }

  /**
   * A small change that amends the current step.
   * @param {Partial<State>} change
   */
  amend(change) {
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => history.replaceState(null, "", urlOf(this.state)), URL_DELAY_MS);
    this.#set({ ...this.state, ...change });
  }

  /** @param {State} state */
  #set(state) {
    this.state = state;
    for (const listener of this.#listeners) listener(this.state);
  }
}

/** @param {State} state */
function urlOf(state) {
  const changed = Object.entries(state).filter(
    ([key, value]) => String(value) !== String(DEFAULTS[/** @type {Key} */ (key)]),
  );
  return `#${toSearch(Object.fromEntries(changed))}`;
}
