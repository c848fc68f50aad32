// Run by `cargo test --test viewer`, in a folder that holds the trace of `tests/reading/fixture.rs`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { launchBrowser, serve, settled } from "./harness.js";

let browser;
let server;
const others = [];

async function start(...args) {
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

function report(...options) {
  const args = ["report", "known.sift", "--json", ...options];
  return JSON.parse(execFileSync(process.env.TRACESIFT, args, { stdio: "pipe" }));
}

/** A user at the page. Every step waits for the page to settle. */
function userOf(page) {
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

function scenario(name, play, url = () => server.url) {
  test(name, async () => {
    const context = await browser.newContext({
      viewport: { width: 1024, height: 900 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const page = await context.newPage();
    page.setDefaultTimeout(15_000);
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

const shown = (nodes) => nodes.map(({ name, total, self }) => [name, String(total), self ? String(self) : ""]);

scenario("a dragged range gives the numbers of report in each tree", async (user) => {
  await user.drag("all", 0.3, 0.85);
  const [from, to] = await user.page.locator(".range-fields input").evaluateAll((all) => all.map((at) => at.value));
  assert.ok(Math.abs(from - 0.3) < 0.01 && Math.abs(to - 0.85) < 0.01);
  for (const [index, tree] of ["from-root", "from-sample", "callers", "callees"].entries()) {
    await user.press(String(index + 1), "Home");
    if (!(await user.page.locator('.tree [aria-selected="true"][aria-expanded="true"]').count())) {
      await user.press("ArrowRight");
    }
    const { roots, total } = report("--tree", tree, "--from", from, "--to", to);
    assert.deepEqual(await user.rows(1), shown(roots));
    assert.deepEqual((await user.rows(2)).slice(0, roots[0].children.length), shown(roots[0].children));
    assert.equal(await user.text(".sum"), `${total} samples`);
  }
});

scenario("the first picture shows the hot path and what was lost", async (user) => {
  assert.equal(await user.selected(), "scan");
  assert.equal(await user.text('.tree [aria-selected="true"] .badge'), "inlined");
  assert.equal(await user.page.locator(".band.loss").count(), 1);
  assert.ok(await user.page.evaluate(() => document.querySelector(".tabs").scrollWidth <= innerWidth));
  await user.click("text=Summary");
  assert.match(await user.text(".summary"), /server --port 80[\s\S]*1,000 Hz[\s\S]*lost 7 events[\s\S]*--rate/);
});

scenario("tracks choose threads, by mouse and by keys", async (user) => {
  await user.click('[data-track="t1"] .name');
  assert.deepEqual(await user.rows(1), shown(report("--tid", "11").roots));
  await user.press("t", "End", " ");
  assert.equal(await user.text(".sum"), "500 samples");
  await user.press("ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft");
  assert.equal(await user.page.locator(".track.thread").count(), 0);
});

scenario("search goes to the match, and says when there is none", async (user) => {
  await user.press("/");
  await user.type("SYS_wr");
  assert.deepEqual([await user.selected(), await user.text("mark")], ["sys_write", "sys_write"]);
  assert.equal(await user.text(".sum"), "200 samples match · 20.0%");
  await user.type("ong");
  assert.match(await user.text(".tree .empty"), /No function matches/);
  await user.press("Escape");
  assert.equal(await user.text(".sum"), "1,000 samples");
});

scenario("keys expand, copy, fold, hide and focus", async (user) => {
  await user.click(".tree .name >> text=start");
  await user.press("e", "c");
  const copied = await user.page.evaluate(() => navigator.clipboard.readText());
  assert.match(copied, /^sys_write\tkernel\nwrite\tlibc.so.6\n(walk\tapp\n){3}start\tapp\n$/);
  await user.press("r", "m");
  await user.click(".tree .name >> text=start");
  await user.press("e", "ArrowUp", "f", "e");
  assert.deepEqual(await user.rows(), [
    ["walk", "300", "100"],
    ["write", "200", "200"],
  ]);
  await user.press("h");
  assert.deepEqual(await user.rows(), [["walk", "300", "300"]]);
  await user.click(".chip >> text=Focus");
  assert.equal(await user.text(".sum"), "1,000 samples");
});

scenario("lines show with their source, and without it", async (user) => {
  assert.deepEqual(await user.texts(".lines .hit :is(.total, .self, .number)"), ["400", "400", "7"]);
  assert.match(await user.text(".lines .warning"), /--source-map/);
  await user.press("ArrowUp");
  assert.deepEqual(await user.texts(".lines .hit .total"), ["400", "100"]);
  assert.match(await user.text(".lines .hit code"), /int sum = scan/);
  await user.press("ArrowUp");
  assert.match(await user.text(".lines .note"), /-g/);
  assert.match(await user.text(".neighbours"), /Calls\s+50.0%\s+parse/);
  await user.click(".neighbours button");
  assert.equal(await user.selected(), "parse");
});

scenario("the flame graph zooms, inverts and shares the selection", async (user) => {
  await user.press("5");
  const { width } = await user.page.locator(".flame canvas").boundingBox();
  const at = (share, level) => ({ position: { x: width * share, y: 10 + 20 * level } });
  const tip = async (place) => {
    await user.page.locator(".flame canvas").hover(place);
    return user.text(".tooltip");
  };
  assert.match(await tip(at(0.6, 1)), /walk[\s\S]*Total 300 \(30.0%\) · Self 100/);
  await user.click(".flame canvas", { ...at(0.6, 1), clickCount: 2 });
  assert.match(await tip(at(0.1, 4)), /write\s+libc/);
  await user.press("ArrowDown", "ArrowDown", "ArrowDown", "1");
  assert.equal(await user.selected(), "write");
  await user.press("5", "i");
  assert.match(await tip(at(0.1, 0)), /scan/);
});

scenario("the timeline marks where the selected function ran", async (user) => {
  const colourAt = (seconds) =>
    user.page.locator('[data-track="all"] canvas').evaluate((canvas, at) => {
      const pixel = new OffscreenCanvas(1, 1).getContext("2d");
      pixel.drawImage(canvas, -Math.round(canvas.width * at), -20);
      return String(pixel.getImageData(0, 0, 1, 1).data);
    }, seconds);
  const [inScan, inWalk] = [await colourAt(0.2), await colourAt(0.6)];
  assert.notEqual(inScan, inWalk);
  await user.click(".tree .name >> text=start");
  assert.deepEqual([await colourAt(0.2), await colourAt(0.6)], [inWalk, inScan]);
});

scenario("the time order has a thread's samples and waits, and zooms the selection", async (user) => {
  await user.click('[data-track="t1"] .name');
  await user.press("6");
  const chart = user.page.locator(".order .boxes canvas");
  const { width } = await chart.boundingBox();
  for (const [seconds, expected] of [
    [0.2, /await_work[\s\S]*Waited for about 50\d ms/],
    [0.6, /walk[\s\S]*Ran for about (29|30)\d ms/],
  ]) {
    await chart.hover({ position: { x: width * seconds, y: 30 } });
    assert.match(await user.text(".tooltip"), expected);
  }
  await user.press("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown", "Enter", "1");
  assert.equal(await user.selected(), "walk");
  assert.match(await user.text(".sum"), /^2[01]\d samples/);
});

scenario("reload and Back restore the state", async (user) => {
  await user.drag("all", 0.2, 0.7);
  await user.press("z", "3", "ArrowDown", "ArrowRight", "d");
  const state = async () => [
    await user.rows(),
    await user.selected(),
    await user.page.locator("html").getAttribute("data-theme"),
  ];
  const callers = await state();
  await user.reload();
  assert.deepEqual(await state(), callers);
  assert.equal(callers[2], "dark");
  await user.press("1");
  assert.notDeepEqual(await state(), callers);
  await user.back();
  assert.deepEqual(await state(), callers);
});

scenario("markup in a name stays text", async (user) => {
  await user.press("/");
  await user.type("<img");
  assert.equal(await user.selected(), "</script><img src=x>");
  await user.press("Enter", "f");
  assert.equal(await user.text(".chip .name"), "</script><img src=x>");
  assert.equal(await user.page.locator('img[src="x"]').count(), 0);
});

scenario("a wait shows its stack and leads to its waker", async (user) => {
  await user.clickTrack("t1", 0.2);
  assert.match(
    await user.text(".wait"),
    /worker \(11\) waited 500 ms[\s\S]*50.0 ms[\s\S]*server \(10\)[\s\S]*await_work/,
  );
  await user.click("text=Jump to waker");
  assert.deepEqual(await user.rows(1), shown(report("--tid", "10", "--to", "0.45").roots));
  await user.press("t", ".");
  assert.match(await user.text(".wait"), /a timer or a device[\s\S]*nap/);
  await user.press("Escape", "Escape");
  await user.page.getByLabel("Weight").selectOption("wait");
  await settled(user.page);
  assert.deepEqual((await user.rows()).at(-1), ["nap", "500 ms", "500 ms"]);
});

scenario("events scroll, are searched, and weigh the trees", async (user) => {
  await user.click('[data-track="e0"] .name');
  assert.equal(await user.text(".sum"), "300 events");
  assert.ok((await user.page.locator(".event-table .list .row").count()) < 50);
  await user.press("v", "End");
  assert.match(await user.text("aside .detail"), /\/data\/299.txt[\s\S]*load/);
  await user.press("/");
  await user.type("/17.");
  assert.deepEqual(await user.texts(".event-table .list .fields"), ["filename=/data/17.txt"]);
  await user.click("text=Show their stacks");
  assert.deepEqual((await user.rows()).at(-1), ["load", "300", "300"]);
});

scenario("tables give counters and file I/O", async (user) => {
  await user.click('[data-track="cpi"] .name');
  assert.match(await user.text(".sheet .list .row"), /server[\s\S]*9,000,000,000[\s\S]*3\.00/);
  await user.click(".sheet .head >> text=Process");
  await user.reload();
  assert.match(await user.text(".sheet .list .row"), /Helper/);
  await user.press("/");
  await user.type("serv");
  assert.equal(await user.page.locator(".sheet .list .row").count(), 1);
  await user.press("Escape");
  await user.click("text=File I/O");
  assert.match(await user.text(".sheet .list .row"), /\/data\/0.txt[\s\S]*100 B\s+20 B/);
});

scenario("the question mark opens and closes the list of keys", async (user) => {
  await user.press("?");
  assert.match(await user.text("dialog"), /Expand the hot path/);
  await user.press("?");
  assert.equal(await user.page.locator("dialog[open]").count(), 0);
});

test("the filters of the command line carry over, and a stopped server is reported", async () => {
  const other = await serve("known.sift", "--process", "helper", "--search", "crunch");
  const user = userOf(await browser.newPage());
  await user.page.goto(other.url);
  await settled(user.page);
  other.stop();
  assert.equal(await user.text(".sum"), "140 samples match · 70.0%");
  await user.press("2", "3");
  assert.match(await user.text(".banner"), /no longer answers/);
});

function exported(name, ...options) {
  execFileSync(process.env.TRACESIFT, ["export", "known.sift", "-o", name, ...options], { stdio: "pipe" });
  return pathToFileURL(name).href;
}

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

test("the Firefox Profiler reads the weights of report", () => {
  const env = { ...process.env, PROFILER_CLI_SESSION_DIR: resolve("firefox"), PROFILER_CLI_NO_SYMBOLICATE: "1" };
  const program = fileURLToPath(new URL("../node_modules/.bin/profiler-cli", import.meta.url));
  const firefox = (...args) => execFileSync(program, args, { env, encoding: "utf8" });
  for (const [grain, ...query] of [
    [1, "--pid", "20"],
    [1000, "--tid", "11", "--weight", "wait"],
  ]) {
    exported("a.firefox.json", ...query);
    firefox("load", "a.firefox.json");
    try {
      const { functions } = JSON.parse(firefox("thread", "functions", "--json"));
      assert.deepEqual(
        functions.map((row) => [row.name, row.totalSamples * grain, row.selfSamples * grain]).sort(),
        report("--by", "function", ...query)
          .rows.map((row) => [row.name, row.total, row.self])
          .sort(),
      );
    } finally {
      firefox("stop");
    }
  }
});

scenario(
  "a baseline shows the change in the tree and in a table",
  async (user) => {
    assert.deepEqual(await user.texts(".tree .change"), ["+300", "+300", "+300"]);
    await user.click("text=Tables");
    assert.match(await user.text(".sheet .list .row"), /100 ms\s+400 ms\s+\+300 ms \(\+42.9%\)[\s\S]*scan/);
    await user.press("5");
    await user.page.locator(".flame canvas").hover({ position: { x: 20, y: 30 } });
    assert.match(await user.text(".tooltip"), /parse[\s\S]*Total 500[\s\S]*Before 200/);
  },
  () => {
    exported("before.sift", "--from", "0.3");
    return start("known.sift", "--baseline", "before.sift");
  },
);
