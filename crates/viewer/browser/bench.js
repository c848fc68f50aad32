// Times the viewer on each trace that is named: `bench.js FILE…`. Prints milliseconds, as medians.

import { readFileSync } from "node:fs";
import { launchBrowser, serve, settled } from "./harness.js";

const RUNS = 5;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const print = (label, value) => console.log(`  ${label.padEnd(44)}${value.toFixed(0).padStart(6)}`);

/** From a change of the state until its last answer is in the document and laid out. */
function timeChange(page, fragment) {
  return page.evaluate(async (fragment) => {
    const start = performance.now();
    await new Promise((done) => {
      const observer = new MutationObserver(() => document.body.ariaBusy === "false" && done(observer.disconnect()));
      observer.observe(document.body, { attributeFilter: ["aria-busy"] });
      // What needs no answer never makes the page busy.
      addEventListener("hashchange", () => document.body.ariaBusy === "false" && done(observer.disconnect()), {
        once: true,
      });
      location.hash = fragment;
    });
    return document.body.offsetHeight && performance.now() - start;
  }, fragment);
}

function slowestFrames(page) {
  return page.evaluate(async () => {
    const list = document.querySelector(".tree .list");
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 120; list.scrollTop += 72) {
      const now = await new Promise(requestAnimationFrame);
      frames.push(now - last);
      last = now;
    }
    return frames.sort((a, b) => a - b)[113];
  });
}

const browser = await launchBrowser();
for (const file of process.argv.slice(2)) {
  console.log(file);
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const [listening, pictured] = [[], []];
  let server;
  for (let run = 0; run < RUNS; run++) {
    server?.stop();
    const start = Date.now();
    server = await serve(file);
    listening.push(Date.now() - start);
    await page.goto(server.url, { waitUntil: "commit" });
    const drawn = () => document.querySelector(".tree .list .row") && document.body.ariaBusy === "false" && Date.now();
    pictured.push((await (await page.waitForFunction(drawn)).jsonValue()) - start);
  }
  print("command to address", median(listening));
  print("command to first picture", median(pictured));

  const { end_s, processes } = await (await fetch(`${server.url}api/overview`)).json();
  const views = [
    "tree=from-root",
    "tree=from-sample",
    "tree=callers",
    "tree=callees",
    "tab=flame",
    "tab=flame&tree=from-sample",
    "tab=order",
    "tab=tables&by=function",
  ];
  const times = async (label, fragmentOf) => {
    const taken = [];
    for (let run = 1; run <= RUNS; run++) taken.push(await timeChange(page, await fragmentOf(run)));
    print(label, median(taken));
  };
  for (const view of views) {
    await times(`select nearly all, ${view}`, (run) => `${view}&from=${(end_s * run) / 1000}`);
    await times(`open the tab, ${view}`, async () => {
      await timeChange(page, "tab=summary");
      return view;
    });
  }
  await times("choose a process", (run) => `tracks=p${processes[run % processes.length].id}&from=${run / 1e6}`);
  await times("select a tenth", (run) => `from=${(end_s * run) / 10}&to=${(end_s * (run + 1)) / 10}`);
  await times("zoom the timeline", (run) => `viewFrom=${(end_s * run) / 100}&viewTo=${end_s}`);
  await times("search", (run) => `search=${"e_1234".slice(0, run)}`);
  await times("fold recursion and hide a module", (run) => `fold=true&hideModule=${run % 2}`);
  await timeChange(page, "tree=callers");
  await settled(page);
  print("scrolling: 95th percentile of a frame", await slowestFrames(page));
  print(
    "peak memory of the server, MB",
    readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] * 0.001024,
  );
  server.stop();
  await page.close();
}
await browser.close();
