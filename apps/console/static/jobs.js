// Running and recent jobs, refreshed while the view is open.
import { card, element, failure, grid, note } from "./elements.js";
import { showCount } from "./format.js";

const REFRESH_MS = 1000;

function jobLine(job) {
  const share = job.state === "done" ? 1 : job.done / Math.max(job.total, job.done, 1);
  const left = job.seconds_left === undefined ? "" : `, ${Math.ceil(job.seconds_left)} s left`;
  return [
    String(job.job),
    job.kind,
    job.table,
    job.name,
    element("progress", { value: share, "aria-label": `Job ${job.job}` }),
    job.state === "running"
      ? `${showCount(job.done)} of ${showCount(job.total)}`
      : showCount(job.done),
    job.state === "running"
      ? `running${left}`
      : [job.state, job.state === "failed" && failure(job.error)],
  ];
}

function jobGrid({ jobs }) {
  if (jobs.length === 0)
    return note("No job has run lately. Building or verifying an index starts one.");
  const lines = jobs.toSorted((a, b) => b.job - a.job).map(jobLine);
  return grid(["Job", "Kind", "Table", "Name", "Progress", ">Done", "State"], lines);
}

export async function jobs(server) {
  const box = element("div", {});
  async function refresh() {
    if (server.signal.aborted) return;
    box.replaceChildren(await server.call("jobs").then(jobGrid, failure));
    setTimeout(refresh, REFRESH_MS);
  }
  await refresh();
  return card("Jobs", box);
}
