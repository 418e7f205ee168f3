// A plot of one metric, through OpenTSDB's /api/suggest and /api/query.
import { plot } from "./charts.js";
import { addressForm, card, element, failure, field, note, select } from "./elements.js";
import { showCount } from "./format.js";

const DEFAULTS = { start: "1d-ago", combine: "avg", step: "none" };
const MOST_LINES = 24;

function suggest(server, q) {
  return server.fetch(`api/suggest?${new URLSearchParams({ type: "metrics", q, max: 100 })}`);
}

function metricField(server, metric, names) {
  const options = (some) => some.map((value) => element("option", { value }));
  const known = element("datalist", { id: "metrics" }, options(names));
  async function input({ target }) {
    const typed = target.value;
    const some = await suggest(server, typed).catch(() => []);
    if (typed === target.value) known.replaceChildren(...options(some));
  }
  const attributes = { name: "metric", value: metric, list: "metrics", size: 26, input };
  return [field("Metric", element("input", attributes)), known];
}

function lineName({ metric, tags }) {
  return (
    Object.entries(tags)
      .map((tag) => tag.join("="))
      .join(", ") || metric
  );
}

async function showPlot(server, { metric, tags, start, end, combine, step, rate }) {
  // The server would take a year or a day for seconds of 1970.
  const unclear = [start, end].find((time) => /^(?!0$|\d{10}$|\d{13}$)\d+$/.test(time?.trim()));
  if (unclear) throw new Error(`${unclear} may be a year or a day; write a date as 2014/02/14.`);
  const parts = [combine, step !== "none" && `${step}-avg`, rate && "rate", metric];
  const m = parts.filter(Boolean).join(":") + (tags ? `{${tags.replace(/[{}\s]/g, "")}}` : "");
  const search = new URLSearchParams({ m, start, ms: true, arrays: true, ...(end && { end }) });
  const found = await server.fetch(`api/query?${search}`);
  const lines = found
    .map((each) => ({ name: lineName(each), points: each.dps }))
    .filter((line) => line.points.some(([, value]) => value !== null));
  if (lines.length === 0) return note("No points in this range. From 0 covers all time.");
  const count = lines.reduce((sum, line) => sum + line.points.length, 0);
  return card(
    [metric, " ", element("small", {}, `${showCount(count)} points, times in UTC`)],
    plot(lines.slice(0, MOST_LINES)),
    lines.length > MOST_LINES &&
      note(`The first ${MOST_LINES} of ${lines.length} series are drawn.`),
  );
}

export async function series(server, given) {
  const names = await suggest(server, "");
  if (names.length === 0) return note("There are no time series yet. Send points to /api/put.");
  const params = { ...DEFAULTS, metric: names[0], ...given };
  const text = (name, placeholder) =>
    element("input", { name, value: params[name], placeholder, size: 12 });
  const form = addressForm(
    "series",
    "Plot",
    metricField(server, params.metric, names),
    field("Tags", text("tags", "host=*")),
    field("From", text("start", "2014/02/14")),
    field("To", text("end", "now")),
    field(
      "Combine",
      select("combine", ["avg", "sum", "min", "max", "count", "none"], params.combine),
    ),
    field("Average over", select("step", ["none", "1m", "10m", "1h", "1d"], params.step)),
    field(
      "Rate",
      element("input", { name: "rate", type: "checkbox", checked: Boolean(params.rate) }),
    ),
  );
  return [form, await showPlot(server, params).catch(failure)];
}
