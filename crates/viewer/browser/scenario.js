// What the tests share. `cargo test --test viewer` runs them where the trace of `tests/reading/fixture.rs` lies.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchBrowser, serve, settled } from "./harness.js";

export let browser;
let server;
const others = [];

export async function start(...args) {
  others.push(await serve(...args));
  return others.at(-1).url;
}

before(async () => {
  [browser, server] = await Promise.all([launchBrowser(), serve("known.sift")]);
});

after(async () => {
  for (const { stop } of [server, ...others]) stop();
  await browser.close();
});

export function tracesift(...args) {
  return execFileSync(process.env.TRACESIFT, args, { stdio: "pipe", maxBuffer: 1 << 28 });
}

export function report(...options) {
  return JSON.parse(tracesift("report", "known.sift", "--json", ...options));
}

/** A user at the page. Every step waits for the page to settle. */
export function userOf(page) {
  const step =
    (act) =>
    async (...args) => {
      await act(...args);
      await settled(page);
    };
  const pointAt = async (track, seconds) => {
    await page.evaluate(
      (id) => document.querySelector(`[data-track="${id}"]`).scrollIntoView({ block: "nearest" }),
      track,
    );
    await settled(page);
    const box = await page.locator(`[data-track="${track}"] canvas`).boundingBox();
    return [box.x + box.width * seconds, box.y + box.height - 4];
  };
  return {
    page,
    async press(...keys) {
      for (const key of keys) await step(() => page.keyboard.press(key))();
    },
    type: step((text) => page.keyboard.type(text)),
    click: step((selector, options) => page.locator(selector).first().click(options)),
    clickTrack: step(async (track, seconds) => page.mouse.click(...(await pointAt(track, seconds)))),
    drag: step(async (track, from, to) => {
      await page.mouse.move(...(await pointAt(track, from)));
      await page.mouse.down();
      await page.mouse.move(...(await pointAt(track, to)), { steps: 4 });
      await page.mouse.up();
    }),
    back: step(() => page.goBack()),
    reload: step(async () => {
      await page.waitForTimeout(300);
      await page.reload();
    }),
    text: (selector) => page.locator(selector).locator("visible=true").first().innerText(),
    texts: (selector) => page.locator(selector).locator("visible=true").allInnerTexts(),
    selected: () => page.locator('.tree [aria-selected="true"] .name').innerText(),
    rows: (level = "") =>
      page
        .locator(`.tree [aria-level${level && `="${level}"`}]`)
        .evaluateAll((rows) =>
          rows.map((row) => [".name", ".total", ".self"].map((cell) => row.querySelector(cell).textContent)),
        ),
  };
}

export function scenario(name, play, url = () => server.url) {
  test(name, async () => {
    const context = await browser.newContext({
      viewport: { width: 1024, height: 900 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const page = await context.newPage();
    page.setDefaultTimeout(60_000);
    const errors = [];
    page.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.stack));
    await page.goto(await url());
    await settled(page);
    await play(userOf(page));
    assert.deepEqual([...errors, ...(await page.locator(".banner span").allInnerTexts())], []);
    await context.close();
  });
}

export const shown = (nodes) => nodes.map(({ name, total, self }) => [name, String(total), self ? String(self) : ""]);

export function exported(name, ...options) {
  tracesift("export", "known.sift", "-o", name, ...options);
  return pathToFileURL(name).href;
}
