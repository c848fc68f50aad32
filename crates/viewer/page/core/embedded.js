// Answers the page's questions from the aggregates inside an exported file. It only picks rows: every
// number was computed by the export.

/** @import { Answers, FunctionInfo, Functions, Lines, Parameters, Row, Sheet, Source, SourceText, Tree } from "./types.js" */
import { Outline, parseOpen } from "../stacks/paths.js";

/**
 * @typedef {object} Bundle
 * @property {Answers["overview"]} overview
 * @property {Answers["timeline"]} timeline
 * @property {number} total
 * @property {number} whole
 * @property {Record<string, number[]>} trees Depth, function, total, self and inlined, for each row.
 * @property {Functions} functions
 * @property {Record<number, Lines>} lines
 * @property {Record<number, SourceText>} sources
 * @property {Record<string, Sheet>} sheets
 */

const PACKED = 5;

/**
 * @param {Bundle} bundle
 * @returns {Source}
 */
export function embeddedSource(bundle) {
  /** @type {Record<string, (parameters: Parameters) => unknown>} */
  const answers = {
    overview: () => bundle.overview,
    timeline: () => bundle.timeline,
    names: () => ({ functions: {}, modules: {} }),
    wait: () => null,
    highlight: () => null,
    neighbours: (parameters) => {
      const [callers, callees] = ["callers", "callees"].map((tree) => {
        const { rows } = answerTree(
          bundle,
          { tree, search: "", path: [], zoom: [Number(parameters.function)] },
          zoomedRows,
        );
        return rows.filter(({ depth }) => depth === 1).map((row) => [row.function, row.total]);
      });
      return { callers, callees, functions: bundle.functions };
    },
    sheet: ({ by }) => bundle.sheets[String(by)],
    lines: (parameters) => bundle.lines[Number(parameters.function)],
    source: ({ file }) => bundle.sources[Number(file)] ?? { lines: [], problem: "An exported page holds no source." },
    tree: (parameters) => answerTree(bundle, parameters, openRows),
    flame: (parameters) => answerTree(bundle, parameters, zoomedRows),
  };
  return async (question, parameters) => /** @type {never} */ (answers[question](parameters));
}

/**
 * @param {Bundle} bundle
 * @param {Parameters} parameters
 * @param {(outline: Outline, path: number[], parameters: Parameters) => Row[]} pick
 * @returns {Tree}
 */
function answerTree({ trees, functions: known, total, whole }, parameters, pick) {
  const packed = trees[String(parameters.tree)];
  const rows = Array.from({ length: packed.length / PACKED }, (_, index) => {
    const [depth, id, total, self, inlined, nextDepth] = packed.slice(index * PACKED, (index + 1) * PACKED + 1);
    return { depth, function: id, total, self, inlined: inlined > 0, branches: nextDepth > depth };
  });
  const search = String(parameters.search).trim().toLowerCase();
  const mark = (/** @type {FunctionInfo} */ info) => ({
    ...info,
    matched: search !== "" && `${info.name}\n${info.module}`.toLowerCase().includes(search),
  });
  const functions = Object.fromEntries(Object.entries(known).map(([id, info]) => [id, mark(info)]));
  const outline = new Outline(rows);
  const heaviest = (/** @type {(row: Row) => boolean} */ wanted) =>
    rows.reduce((best, row, at) => (wanted(row) && (best < 0 || row.total > rows[best].total) ? at : best), -1);
  const found = [
    outline.indexOf(/** @type {number[]} */ (parameters.path)),
    heaviest((row) => row.function === parameters.function && row.depth === 0),
    heaviest((row) => row.function === parameters.function),
    heaviest((row) => functions[row.function].matched),
  ].find((index) => index >= 0);
  let selected = found ?? (rows.length ? 0 : -1);
  if (parameters.hot || (found === undefined && parameters.tree === "from-root")) {
    const [start, least] = [selected, rows[selected + 1]?.total / 10];
    const goesOn = () => selected === start || rows[selected + 1].total > Math.max(least, rows[selected].self);
    while (selected >= 0 && outline.isOpen(selected) && goesOn()) selected += 1;
  }
  const path = outline.pathOf(selected);
  return { total, whole, functions, path, rows: pick(outline, path, parameters) };
}

/**
 * @param {Outline} outline
 * @param {number[]} path
 * @param {Parameters} parameters
 */
function openRows({ rows }, path, { open }) {
  /** @type {(import("../stacks/paths.js").OpenSet | undefined)[]} */
  const trail = [parseOpen(String(open), path.slice(0, -1))];
  return rows.filter((row) => {
    trail[row.depth + 1] = trail[row.depth]?.get(row.function);
    return trail[row.depth];
  });
}

/**
 * @param {Outline} outline
 * @param {number[]} _path
 * @param {Parameters} parameters
 */
function zoomedRows({ rows }, _path, parameters) {
  const zoom = /** @type {number[]} */ (parameters.zoom);
  const isInside = [true];
  return rows.filter(({ depth, function: id }) => {
    isInside[depth + 1] = isInside[depth] && (zoom[depth] ?? id) === id;
    return isInside[depth + 1];
  });
}
