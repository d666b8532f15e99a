// Following a run until it ends.

import { at, get, post } from "./api.js";
import { button, fill, h } from "./dom.js";

/** Shows its steps in `place`, with a way to stop it. Gives the ended run, or null if the page is left. */
export async function follow(run, place, signal) {
  const steps = h(".stack.tight");
  const stop = button("Stop", () => post(at`/runs/${run.id}/stop`));
  fill(place, h(".heading", {}, h(".loading", { role: "status" }, steps), stop));
  for (let pause = 60; run.status === "running"; pause = Math.min(pause * 1.5, 600)) {
    fill(steps, run.steps.map(({ label, share }) => h(".row", {}, label, share !== null && h("progress", { value: share }))));
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (signal.aborted) return null;
    run = await get(at`/runs/${run.id}`);
  }
  fill(place);
  return run;
}

/** Like `follow`, for work that must succeed. */
export async function finish(run, place, signal) {
  const ended = await follow(run, place, signal);
  if (ended && ended.status !== "done") throw new Error(ended.error ?? "It was stopped, and nothing changed.");
  return ended;
}
