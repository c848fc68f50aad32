import assert from "node:assert/strict";
import { test } from "node:test";
import { serve, settled } from "./harness.js";
import { browser, exported, report, scenario, shown, start, tracesift, userOf } from "./scenario.js";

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
  await user.press("ArrowDown", "ArrowDown", "ArrowRight", "ArrowDown", "Enter", "1");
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

scenario(
  "real .NET calls have their values, their exceptions and their exact counts",
  async (user) => {
    await user.press("6");
    await user.click(".exceptions .row >> text=/nope");
    assert.match(await user.text(".call-side .detail"), /LocationGlobber[\s\S]*unwound[\s\S]*nope/);
    assert.match(await user.text('.calls [aria-selected="true"]'), /LocationGlobber/);
    await user.press("Escape", "2");
    await user.page.getByLabel("Weight").selectOption("calls");
    await settled(user.page);
    const { methods } = JSON.parse(tracesift("dotnet", "methods", "calls.sift", "--json"));
    const calls = methods.reduce((sum, method) => sum + method.calls, 0);
    assert.equal(await user.text(".stacks .sum"), `${calls.toLocaleString("en-US")} calls`);
  },
  () => {
    const script = "try { Get-Item /nope -ErrorAction Stop } catch {}; exit 0";
    tracesift("dotnet", "trace", "--detailed", "-o", "calls.sift", "--", process.env.PWSH, "-NoProfile", "-c", script);
    return start("calls.sift");
  },
);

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
