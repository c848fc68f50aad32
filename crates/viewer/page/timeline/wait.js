/** @import { App, Wait } from "../core/types.js" */
/** @import { Timeline } from "./timeline.js" */
import { button, div, element, factList, fill } from "../core/dom.js";
import { busy, Feed } from "../core/feed.js";
import { duration } from "../core/format.js";
import { stackList } from "../widgets/frames.js";

/** One wait: how long, where in the code, and who ended it. */
export class WaitView {
  root = div("detail wait");
  #app;
  #timeline;
  /** @type {Wait | null} */
  #wait = null;

  /**
   * @param {App} app
   * @param {Timeline} timeline
   */
  constructor(app, timeline) {
    this.#app = app;
    this.#timeline = timeline;
    const feed = new Feed(
      async ({ id }) => (id === null ? null : app.source("wait", { id })),
      (wait) => this.#show(wait),
    );
    app.store.subscribe((state) => feed.request({ id: state.wait }));
  }

  /** Selects what the waker did from its own last wait until it woke this thread. */
  jumpToWaker() {
    const [wait, { store, source }] = [this.#wait, this.#app];
    const { thread, at_s } = wait?.waker ?? {};
    if (!wait || thread === null || thread === undefined || at_s === undefined) return;
    void busy(async () => {
      const before = await source("wait", { thread, before: at_s });
      this.#timeline.jumpTo(thread, at_s);
      store.amend({ from: Math.min(Math.max(wait.from_s, before?.to_s ?? 0), at_s), to: at_s });
    });
  }

  /** @param {Wait | null} wait */
  #show(wait) {
    this.#wait = wait;
    this.#timeline.markWait(wait);
    if (!wait) return fill(this.root);
    const { store } = this.#app;
    const { waker } = wait;
    const length = duration(wait.blocked_ns + wait.runnable_ns);
    fill(
      this.root,
      div(
        "side-title",
        element("strong", {}, `${wait.thread_name} waited ${length}`),
        button("Close", "Back to the source lines (Escape)", () => store.go({ wait: null })),
      ),
      factList([
        ["From", `${wait.from_s.toFixed(6)} s`],
        ["Blocked", duration(wait.blocked_ns)],
        ["Runnable", duration(wait.runnable_ns)],
        ["Woken by", waker?.name ?? (wait.blocked_ns ? "not recorded" : "nothing: it was preempted")],
      ]),
      div(
        "actions",
        typeof waker?.thread === "number" &&
          button("Jump to waker", "Select what it did before the wake-up (J)", () => this.jumpToWaker()),
        button("Select this wait", "Make it the selected range", () => store.go({ from: wait.from_s, to: wait.to_s })),
      ),
      stackList(wait.stack, "No stack was recorded for this wait. The summary says why."),
    );
  }
}
