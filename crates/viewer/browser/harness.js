// Starts `tracesift view` and a real Chromium.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, ignoreDefaultArgs: ["--hide-scrollbars"] });
}

export async function serve(...args) {
  const server = spawn(process.env.TRACESIFT, ["view", "--no-open", ...args], { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => server.kill());
  const failed = once(server, "exit").then(([status]) => [`tracesift view ended with ${status}`]);
  const [url] = await Promise.race([once(createInterface(server.stdout), "line"), failed]);
  return { url: new URL(url).href, pid: server.pid, stop: () => server.kill() };
}

/** Waits until every answer has come and been painted. */
export function settled(page) {
  return page.evaluate(async () => {
    for (let calm = 0; calm < 2; calm = document.body.ariaBusy === "true" ? 0 : calm + 1) {
      await new Promise(requestAnimationFrame);
    }
  });
}
