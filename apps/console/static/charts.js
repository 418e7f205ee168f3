// Charts over time, in SVG: lanes of events, and lines.
import { element, shape } from "./elements.js";
import { shorten, showTime } from "./format.js";

const WIDTH = 1100;
const RIGHT = WIDTH - 70;
const AXIS_HEIGHT = 26;
const COLOURS = 8;
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TIME_STEPS = [
  [1, 5, 15].map((count) => count * SECOND),
  [1, 5, 15].map((count) => count * MINUTE),
  [1, 3, 6, 12].map((count) => count * HOUR),
  [1, 2, 7, 14].map((count) => count * DAY),
].flat();

// The least and greatest number, pushed apart by `margin` if they are the same.
function extent(numbers, margin) {
  const low = numbers.reduce((a, b) => Math.min(a, b));
  const high = numbers.reduce((a, b) => Math.max(a, b));
  const apart = low === high ? Math.max(margin, Math.abs(low) * 1e-9) : 0;
  return [low - apart, high + apart];
}

function scale([low, high], from, to) {
  return (value) => Math.round((from + ((value - low) / (high - low)) * (to - from)) * 10) / 10;
}

function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((each) => each * power).find((step) => step >= least);
}

// Each tick is [time, label].
function timeTicks([low, high]) {
  const least = (high - low) / 6;
  const step = TIME_STEPS.find((each) => each >= least);
  const ticks = (times, cut) => times.map((time) => [time, showTime(time).replace(cut, "")]);
  if (step !== undefined) {
    const cut = step >= DAY ? / .*/ : step >= MINUTE ? /:00$/ : /$/;
    return ticks(multiples([low, high], step), cut);
  }
  const month = (time) => new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth();
  const months = least / (30 * DAY);
  const every = [1, 2, 3, 6].find((each) => each >= months) ?? 12 * roundStep(months / 12);
  const starts = multiples([month(low) + 1, month(high)], every);
  return ticks(
    starts.map((each) => Date.UTC(1970, each - 1970 * 12)),
    /-01 .*/,
  );
}

function overTime(label, times, left, height, draw) {
  const span = extent(times, MINUTE);
  const x = scale(span, left + 10, RIGHT);
  const axis = timeTicks(span).map(([time, text]) => [
    shape("line", { x1: x(time), x2: x(time), y1: 0, y2: height }),
    shape("text", { x: x(time), y: height + 18, "text-anchor": "middle" }, text),
  ]);
  const viewBox = `0 0 ${WIDTH} ${height + AXIS_HEIGHT}`;
  const chart = shape("svg", { viewBox, role: "img", "aria-label": label }, axis, draw(x));
  return element("div", { class: "wide" }, chart);
}

function rule(left, y, label) {
  return [
    shape("line", { x1: left, x2: RIGHT, y1: y, y2: y }),
    shape("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, label),
  ];
}

// `lanes` is a list of [name, events], and an event is {time, label}.
export function timeline(lanes) {
  const left = 170;
  const pitch = 24;
  const times = lanes.flatMap(([, events]) => events.map((event) => event.time));
  return overTime("Timeline", times, left, lanes.length * pitch, (x) =>
    lanes.map(([name, events], at) => {
      const cy = (at + 0.5) * pitch;
      const mark = ({ time, label }) =>
        shape("circle", { cx: x(time), cy, r: 5 }, shape("title", {}, label));
      const marks = shape("g", { class: `colour${at % COLOURS}` }, events.map(mark));
      return [rule(left, cy, shorten(name, 24)), marks];
    }),
  );
}

// `lines` is a list of {name, points}. A point is [time, value], and a null value is a gap.
export function plot(lines) {
  const left = 70;
  const height = 380;
  const points = lines.flatMap((line) => line.points).filter(([, value]) => value !== null);
  const span = extent(
    points.map(([, value]) => value),
    1,
  );
  const y = scale(span, height - 10, 10);
  const rules = multiples(span, roundStep((span[1] - span[0]) / 8)).map((value) =>
    rule(left, y(value), String(Number(value.toPrecision(12)))),
  );
  const chart = overTime(
    "Plot",
    points.map(([time]) => time),
    left,
    height,
    (x) => [
      rules,
      lines.map((line, at) => {
        // A stretch starts with a stroke of no length, so that a lone point shows as a dot.
        const steps = line.points.map(([time, value], i) => {
          const joined = i > 0 && line.points[i - 1][1] !== null;
          const place = `${x(time)},${y(value)}`;
          return value === null ? "" : joined ? `L${place}` : `M${place}h0`;
        });
        const attributes = { d: steps.join(""), class: `colour${at % COLOURS}` };
        return shape("path", attributes, shape("title", {}, line.name));
      }),
    ],
  );
  const key = (line, at) => element("li", { class: `colour${at % COLOURS}` }, line.name);
  return [chart, element("ul", { class: "legend" }, lines.map(key))];
}
