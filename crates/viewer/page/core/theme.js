/** @import { Store } from "./store.js" */
/** @import { FunctionInfo } from "./types.js" */

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
/** @type {Map<string, string>} */
const colours = new Map();

// Orange is kept for the kernel.
const MODULE_HUES = [225, 258, 165, 300, 200, 135, 345, 280];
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

/**
 * A hue, or grey for null, varied a little by `id` so that neighbours stand apart.
 * @param {number} id
 * @param {number | null} hue
 * @param {boolean} faint
 */
export function frameColour(id, hue, faint) {
  const [a, b] = [0.618, 0.377].map((turn) => ((id * turn) % 1) - 0.5);
  const lightness = isDark() ? (faint ? 0.36 : 0.44) : faint ? 0.91 : 0.84;
  const chroma = hue === null ? 0.012 : faint ? 0.045 : 0.085;
  return `oklch(${lightness + a * 0.05} ${chroma} ${(hue ?? MODULE_HUES[1]) + b * 24})`;
}

/**
 * Red for growth and blue for shrinking, the deeper the larger.
 * @param {number} share From -1 to 1.
 */
export function changeColour(share) {
  const depth = share ? 0.25 + 0.75 * Math.sqrt(Math.abs(share)) : 0;
  return `oklch(${isDark() ? 0.34 + 0.14 * depth : 0.93 - 0.2 * depth} ${0.15 * depth} ${share > 0 ? 25 : 255})`;
}
