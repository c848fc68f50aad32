// A row is named by its path: the functions that lead to it from the top.

/** @import { Row } from "../core/types.js" */

/** Rows with the links that the server leaves implicit. */
export class Outline {
  /** @param {Row[]} rows */
  constructor(rows) {
    this.rows = rows;
    /** @type {number[]} */
    const lastAtDepth = [];
    /** For each row, the index of its parent, or -1. */
    this.parents = rows.map(({ depth }, index) => {
      lastAtDepth[depth] = index;
      return depth ? lastAtDepth[depth - 1] : -1;
    });
  }

  /** @param {number} index */
  pathOf(index) {
    const path = [];
    for (let at = index; at >= 0; at = this.parents[at]) path.push(this.rows[at].function);
    return path.reverse();
  }

  /**
   * The row with this path, or -1.
   * @param {number[]} path
   */
  indexOf(path) {
    let [found, depth] = [-1, 0];
    for (let index = 0; index < this.rows.length && depth < path.length; index++) {
      if (this.parents[index] !== found || this.rows[index].function !== path[depth]) continue;
      found = index;
      depth += 1;
    }
    return depth === path.length ? found : -1;
  }

  /** @param {number} index */
  isOpen(index) {
    return this.parents[index + 1] === index;
  }

  /**
   * The next or previous row with the same parent, or -1.
   * @param {number} index
   * @param {1 | -1} step
   */
  sibling(index, step) {
    let at = index + step;
    while (this.rows[at]?.depth > this.rows[index].depth) at += step;
    return this.rows[at] && this.parents[at] === this.parents[index] ? at : -1;
  }
}

/** @typedef {Map<number, OpenSet>} OpenSet */

/**
 * A set of open rows, with one more path opened. In the set's text a number opens that function below
 * the last one opened, and a dash goes back up.
 * @param {string} text
 * @param {number[]} path
 */
export function parseOpen(text, path) {
  /** @type {OpenSet[]} */
  const trail = [new Map()];
  for (const [token] of text.matchAll(/\d+|-/g)) {
    if (token !== "-") trail.push(enter(trail[trail.length - 1], Number(token)));
    else if (trail.length > 1) trail.pop();
  }
  path.reduce(enter, trail[0]);
  return trail[0];
}

/**
 * @param {OpenSet} set
 * @param {number} id
 * @returns {OpenSet}
 */
function enter(set, id) {
  const inner = set.get(id) ?? new Map();
  set.set(id, inner);
  return inner;
}

/**
 * The text of a set of open rows, after a path is opened or closed.
 * @param {string} text
 * @param {number[]} path
 * @param {boolean} open
 */
export function withOpen(text, path, open) {
  const top = parseOpen(text, path);
  if (!open)
    path
      .slice(0, -1)
      .reduce(enter, top)
      .delete(path[path.length - 1]);
  let result = "";
  for (const pending = [top.entries()]; pending.length; ) {
    const { value } = pending[pending.length - 1].next();
    if (value) pending.push(value[1].entries());
    else pending.pop();
    result += value ? `.${value[0]}` : "-";
  }
  return result.replaceAll("-.", "-").replace(/^\.|-+$/g, "");
}

/**
 * The state in which the end of a path is selected.
 * @param {number[]} path
 */
export function selecting(path) {
  return { path, function: path.at(-1) ?? null };
}

/** The state after a change that gives rows other paths. The selected function is looked for anew. */
export const RESHAPED = { path: [], open: "", zoom: [] };
