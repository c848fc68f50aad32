/** @import { Store } from "./store.js" */
/** @import { FunctionInfo } from "./types.js" */

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
/** @type {Map<string, string>} */
const colours = new Map();

// Orange is kept for the kernel.
const MODULE_HUES = [250, 165, 305, 205, 130, 345, 275, 105];
const KERNEL_HUE = 55;

/** @param {Store} store */
export function followTheme(store) {
  const apply = () => {
    root.dataset.theme = store.state.theme || (systemDark.matches ? "dark" : "light");
    colours.clear();
    dispatchEvent(new Event("themechange"));
  };
  systemDark.addEventListener("change", apply);
  store.watch((state) => state.theme, apply);
}

export function isDark() {
  return root.dataset.theme === "dark";
}

/**
 * A variable of the style sheet, for drawing on a canvas.
 * @param {string} name
 */
export function themed(name) {
  const value = colours.get(name) ?? getComputedStyle(root).getPropertyValue(`--${name}`);
  colours.set(name, value);
  return value;
}

/** @param {Pick<FunctionInfo, "kernel" | "module_id">} info */
export function hueOf({ kernel, module_id }) {
  return kernel ? KERNEL_HUE : MODULE_HUES[module_id % MODULE_HUES.length];
}
