// One row: its history as a timeline, and its current values. Without a row, the table's keys.
import { timeline } from "./charts.js";
import {
  NO_TABLES,
  addressForm,
  card,
  chooseTable,
  element,
  failure,
  field,
  grid,
  growing,
  link,
  note,
} from "./elements.js";
import { readBytes, shorten, showBytes, showCount, showSize, showTime } from "./format.js";
import { take } from "./server.js";

const TIMELINE_VERSIONS = 1000; // Of each family.
const TIMELINE_LANES = 20;
const SHOWN_CHARACTERS = 300;

export function rowLinks(table, keys) {
  const item = (row) => element("li", {}, link(shorten(row, 60), "profile", { table, row }));
  return element("ul", { class: "keys" }, keys.map(showBytes).map(item));
}

function showValue(value) {
  return element("span", { class: "value" }, shorten(showBytes(value), SHOWN_CHARACTERS));
}

// A blob is read only when asked for.
function withheld(server, read, column, size) {
  async function click({ target }) {
    const cells = server.items("get", { ...read, columns: [column] }, cellsOf);
    const shown = ([cell]) =>
      cell === undefined ? note("Deleted meanwhile.") : showValue(cell[2]);
    target.replaceWith(await take(cells, 1).then(shown, failure));
  }
  return element("button", { click, class: "quiet" }, `Show ${showSize(size)}`);
}

const cellsOf = (page) => page.rows.flatMap((row) => row.cells);

function cellGrid(cells, showWithheld) {
  const line = ([column, time, value, size]) => [
    element("span", { class: "value" }, showBytes(column)),
    size === undefined ? showValue(value) : showWithheld(column, size),
    element("time", {}, showTime(time)),
  ];
  return grid(["Column", "Value", ">Time (UTC)"], cells.map(line));
}

async function familyCard(server, read, family) {
  const params = { ...read, columns: [family.name], keys_only: family.is_mob, page_cells: 200 };
  let empty = false;
  const content = await growing(server.items("get", params, cellsOf), 15, (cells) => {
    empty = cells.length === 0;
    return cellGrid(cells, (column, size) => withheld(server, read, column, size));
  });
  return !empty && card(family.name, content);
}

// Events get a lane for each kind, such as bhvr:play or bhvr:tag/*; other families one each.
function lanesOf(family, cells) {
  const lanes = new Map();
  for (const [column, time, value] of cells) {
    const name = showBytes(column);
    const lane = family.events ? name.replace(/\/.*/s, "/*") : family.name;
    if (!lanes.has(lane)) lanes.set(lane, []);
    const label = `${showTime(time)}\n${name} = ${shorten(showBytes(value), 80)}`;
    lanes.get(lane).push({ time, label });
  }
  return [...lanes].sort(([, a], [, b]) => b.length - a.length);
}

// History cannot withhold values, so families of blobs are left out.
async function historyCard(server, read, families) {
  const history = (params) => server.items("history", { ...read, ...params }, (page) => page.cells);
  const drawn = families.filter((family) => !family.is_mob);
  const limit = TIMELINE_VERSIONS + 1;
  const found = await Promise.all(
    drawn.map(({ name }) => take(history({ columns: [name], limit }))),
  );
  const lanes = drawn.flatMap((family, at) => lanesOf(family, found[at].slice(0, limit - 1)));
  if (lanes.length === 0) return false;
  const cut = drawn.filter((_, at) => found[at].length === limit).map(({ name }) => name);
  const versions = history({ columns: drawn.map(({ name }) => name), page_cells: 200 });
  return card(
    "History",
    timeline(lanes.slice(0, TIMELINE_LANES)),
    cut.length > 0 &&
      note(
        `Of ${cut.join(" and ")}, the newest ${showCount(TIMELINE_VERSIONS)} versions are drawn. `,
        "Choose a date to see earlier ones.",
      ),
    lanes.length > TIMELINE_LANES &&
      note(`${lanes.length - TIMELINE_LANES} more lanes are not drawn.`),
    element(
      "details",
      {},
      element("summary", {}, "Every version, newest first"),
      await growing(versions, 50, cellGrid),
    ),
  );
}

async function showRow(server, table, { row, date }) {
  const endOfDay = date && Date.parse(`${date}T23:59:59.999Z`);
  const read = { table, row: readBytes(row), as_of: endOfDay || undefined };
  const { families } = await server.call("describe_table", { table });
  const [history, ...cards] = await Promise.all([
    historyCard(server, read, families),
    ...families.map((family) => familyCard(server, read, family)),
  ]);
  if (!cards.some(Boolean)) return note(`There is no row ${row}${date ? ` as of ${date}` : ""}.`);
  return [history, element("div", { class: "flowing" }, cards)];
}

async function showKeys(server, table) {
  const params = { table, keys_only: true, filter: "FirstKeyOnlyFilter()", page_cells: 100 };
  const keys = server.items("scan", params, (page) =>
    page.rows.filter((row) => !row.continued).map((row) => row.row),
  );
  const draw = (some) => (some.length > 0 ? rowLinks(table, some) : note("The table is empty."));
  return card("Rows", await growing(keys, 96, draw));
}

export async function profile(server, params) {
  const { table, choice } = await chooseTable(server, params.table);
  if (table === undefined) return note(NO_TABLES);
  const form = addressForm(
    "profile",
    "Show",
    choice,
    field("Row key", element("input", { name: "row", value: params.row, size: 30 })),
    field("As of", element("input", { name: "date", type: "date", value: params.date })),
  );
  const content = params.row ? showRow(server, table, params) : showKeys(server, table);
  return [form, await content.catch(failure)];
}
