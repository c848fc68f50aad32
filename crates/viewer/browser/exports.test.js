import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { settled } from "./harness.js";
import { browser, exported, report, scenario, shown } from "./scenario.js";

scenario(
  "the exported page gives the numbers of report with no server",
  async (user) => {
    for (const [index, tree] of ["from-root", "from-sample", "callers", "callees"].entries()) {
      await user.press(String(index + 1));
      assert.deepEqual(await user.rows(1), shown(report("--tree", tree, "--from", "0.25").roots));
    }
    await user.press("5", "/");
    await user.type("<img");
    await user.press("Enter", "1");
    assert.equal(await user.selected(), "</script><img src=x>");
    assert.equal(await user.page.locator('img[src="x"]').count(), 0);
    assert.ok(!readFileSync("page.html", "utf8").includes("checksum(text)"));
  },
  () => exported("page.html", "--from", "0.25"),
);

test("the exported flame graph zooms and searches", async () => {
  const page = await browser.newPage();
  await page.goto(exported("flame.svg"));
  const frame = (title) => page.locator(".frame", { hasText: title });
  await frame("</script><img src=x> (20, 2.0%)").click();
  assert.equal(await frame("<img").locator("rect").getAttribute("width"), "1200");
  assert.equal(await frame("scan (400, 40.0%)").isVisible(), false);
  page.on("dialog", (dialog) => dialog.accept("WALK"));
  await page.click("#find");
  assert.match(await page.textContent("#find"), /30.0%/);
});

test("speedscope reads its own format, collapsed stacks and Chrome's", async () => {
  const page = await browser.newPage();
  for (const [name, parse] of [
    ["a.speedscope.json", /500 \(100%\)\s+100 \(20%\)\s+parse/],
    ["a.folded", /500 \(50%\)\s+100 \(10%\)\s+parse/],
    ["a.trace.json", /500.00ms \(50%\)\s+100.00ms \(10%\)\s+parse/],
  ]) {
    exported(name);
    await page.goto(new URL("../node_modules/speedscope/dist/release/index.html", import.meta.url).href);
    await page.getByText("Browse", { exact: true }).waitFor();
    await settled(page);
    await page.setInputFiles("input[type=file]", name);
    await page.getByText("Sandwich").click();
    assert.match(await page.locator("tr", { hasText: "parse" }).innerText(), parse);
    if (name === "a.folded") await page.locator("tr", { hasText: "</script><img src=x>" }).waitFor();
  }
});

test("the Firefox Profiler reads the weights of report", async () => {
  const env = { ...process.env, PROFILER_CLI_SESSION_DIR: resolve("firefox"), PROFILER_CLI_NO_SYMBOLICATE: "1" };
  const program = fileURLToPath(new URL("../node_modules/.bin/profiler-cli", import.meta.url));
  const firefox = (...args) => execFileSync(program, args, { env, encoding: "utf8" });
  for (const [grain, ...query] of [
    [1, "--pid", "20"],
    [1000, "--tid", "11", "--weight", "wait"],
  ]) {
    exported("a.firefox.json", ...query);
    const session = ["--session", `s${grain}`];
    // On a busy machine `load` stops waiting for its daemon, which still starts.
    const run = (...args) => spawnSync(program, [...args, ...session], { env }).status;
    run("load", "a.firefox.json");
    for (const end = Date.now() + 60_000; run("thread", "list") !== 0 && Date.now() < end; ) await setTimeout(100);
    try {
      const { functions } = JSON.parse(firefox("thread", "functions", "--json", ...session));
      assert.deepEqual(
        functions.map((row) => [row.name, row.totalSamples * grain, row.selfSamples * grain]).sort(),
        report("--by", "function", ...query)
          .rows.map((row) => [row.name, row.total, row.self])
          .sort(),
      );
    } finally {
      firefox("stop", "--all");
    }
  }
});
