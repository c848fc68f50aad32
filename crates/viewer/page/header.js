/** @import { App } from "./core/types.js" */
import { button, div, element, fill, span } from "./core/dom.js";
import { weightOf } from "./core/format.js";
import { isDark } from "./core/theme.js";
import { chip } from "./widgets/chip.js";

/**
 * The trace's name, and what is counted: the threads, the range and the weight.
 * @param {App} app
 * @param {{fit: () => void, help: () => void}} actions
 */
export function header(app, { fit, help }) {
  const { store, overview } = app;
  const [from, to] = [timeField(app, "from", overview.start_s), timeField(app, "to", overview.end_s)];
  const zoom = button("Zoom", "Zoom the timeline to the range, or back out (Z)", fit);
  const clear = button("Clear", "Select the whole trace (Escape)", () => store.go({ from: null, to: null }));
  const chosen = div("chips");
  const toggleTheme = () => store.amend({ theme: isDark() ? "light" : "dark" });
  store.watch(
    (state) => [state.tracks, state.from, state.to, state.viewFrom, state.viewTo],
    (state) => {
      const isZoomed = state.viewFrom === state.from && state.viewTo === state.to;
      clear.disabled = state.from === null && state.to === null;
      zoom.disabled = clear.disabled && isZoomed;
      zoom.textContent = !zoom.disabled && (isZoomed || clear.disabled) ? "Zoom out" : "Zoom in";
      fill(chosen, state.tracks.length > 0 && chip("Only", tracksName(app), () => store.go({ tracks: [] })));
    },
  );
  const root = element(
    "header",
    {},
    element("img", {
      src: document.querySelector("link[rel=icon]")?.getAttribute("href") ?? "",
      alt: "tracesift",
      title: "tracesift",
    }),
    element("h1", { title: overview.title }, overview.title),
    chosen,
    !overview.is_fixed &&
      div("range-fields", from, span("muted", "to"), to, span("muted", "s"), div("group", zoom, clear)),
    overview.weights.length > 1 && weightChoice(app),
    element("button", { class: "icon theme", title: "Light or dark (D)", "aria-label": "Theme", onclick: toggleTheme }),
    element("button", { class: "icon", title: "Keys and gestures (?)", onclick: help }, "?"),
  );
  return { root, keys: { d: toggleTheme, g: () => from.select() } };
}

/**
 * @param {App} app
 * @param {"from" | "to"} key
 * @param {number} whenEmpty
 */
function timeField({ store }, key, whenEmpty) {
  const placeholder = String(Number(whenEmpty.toFixed(3)));
  const field = element("input", { inputmode: "decimal", placeholder, "aria-label": `Range ${key}, in seconds` });
  const show = () => {
    field.value = String(store.state[key] ?? "");
  };
  field.addEventListener("change", () => {
    const time = Number.parseFloat(field.value.replace(",", "."));
    store.go({ [key]: Number.isFinite(time) ? Math.max(0, time) : null });
    show();
  });
  field.addEventListener("keydown", (event) => ["Enter", "Escape"].includes(event.key) && field.blur());
  store.watch((state) => state[key], show);
  return field;
}

/** @param {App} app */
function weightChoice(app) {
  const options = app.overview.weights.map(({ id, label }) => element("option", { value: id }, label));
  const choice = element("select", { "aria-label": "Weight" }, ...options);
  choice.addEventListener("change", () => app.store.go({ weight: choice.value, path: [], function: null, zoom: [] }));
  app.store.subscribe(() => {
    choice.value = weightOf(app).id;
  });
  return element("label", { class: "weight" }, span("muted", "Weigh by"), choice);
}

/** @param {App} app */
function tracksName({ store, overview }) {
  const [first, ...rest] = store.state.tracks;
  if (first === "all") return "not idle";
  if (rest.length) return `${rest.length + 1} tracks`;
  for (const process of overview.processes) {
    const thread = process.threads.find(({ id }) => `t${id}` === first);
    if (thread) return `${thread.name || "Thread"} ${thread.tid}`;
    if (`p${process.id}` === first) return `${process.name} ${process.pid}`;
  }
  return "1 track";
}
