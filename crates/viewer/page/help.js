import { button, div, element } from "./core/dom.js";

const KEYS = {
  Everywhere: [
    ["1 … 9", "Open a tab"],
    ["/", "Search"],
    ["T V L", "Go to the timeline, the view, the lines"],
    ["Esc", "Clear the search, then range, then threads"],
    ["D", "Light or dark"],
    ["?", "This list"],
  ],
  Timeline: [
    ["Drag", "Select a range"],
    ["G", "Type a range"],
    ["Z", "Zoom to the range, and back"],
    ["+ -", "Zoom; also Ctrl and the wheel"],
    ["[ ]", "Pan; also Shift and the wheel"],
    ["Enter", "Choose a track; also a click"],
    ["Space", "Add a track; also Ctrl and a click"],
    [", .", "The thread’s previous or next wait"],
    ["J", "Jump to the wait’s waker"],
  ],
  "Trees and charts": [
    ["↑ ↓ ← →", "Move, close and open"],
    ["E", "Expand the hot path"],
    ["F", "Focus on the function"],
    ["H M", "Hide the function, or its module"],
    ["R", "Fold recursion"],
    ["I", "Invert"],
    ["C", "Copy the stack"],
    ["A", "List more rows of a long level"],
    ["Enter", "Zoom a chart; also a double click"],
    ["⌫", "Zoom the flame graph out by a level"],
  ],
};

export function helpDialog() {
  const entry = (/** @type {string[]} */ [keys, action]) => [
    element("dt", {}, ...keys.split(" ").map((key) => (key === "…" ? key : element("kbd", {}, key)))),
    element("dd", {}, action),
  ];
  const sections = Object.entries(KEYS).map(([title, entries]) =>
    element("section", {}, element("h3", {}, title), element("dl", {}, ...entries.flatMap(entry))),
  );
  const close = button("Close", "Escape", () => dialog.close());
  const title = div("side-title", element("strong", {}, "Keys and gestures"), close);
  const dialog = element("dialog", { closedby: "any", "aria-label": "Keys" }, title, div("help", ...sections));
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "?") return;
    event.preventDefault();
    dialog.close();
  });
  return dialog;
}
