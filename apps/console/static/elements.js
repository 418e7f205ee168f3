// Building the page. Strings only ever become text nodes or attribute values, never markup.
import { take } from "./server.js";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node.addEventListener(name, value);
    } else if (value !== undefined && value !== false) {
      node.setAttribute(name, value === true ? "" : value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child !== undefined && child !== false) node.append(child);
  }
  return node;
}

// An attribute whose value is a function is a listener for the event of that name.
export function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function address(view, params) {
  const search = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return search.size > 0 ? `#${view}?${search}` : `#${view}`;
}

export function link(text, view, params) {
  return element("a", { href: address(view, params) }, text);
}

export function note(...text) {
  return element("p", { class: "faint" }, text);
}

export function failure(error) {
  return element("p", { class: "failure", role: "alert" }, error.message);
}

export function card(title, ...content) {
  return element("section", {}, element("h2", {}, title), content);
}

export function field(label, control) {
  return element("label", {}, element("span", {}, label), control);
}

export function select(name, choices, chosen) {
  const option = (value) => element("option", { value, selected: value === chosen }, value);
  return element("select", { name, "aria-label": name }, choices.map(option));
}

// Its fields become the parameters of the view's address. A select applies at once.
export function addressForm(view, action, ...fields) {
  const form = element("form", { submit, change }, fields);
  if (action) form.append(element("button", {}, action));
  return form;

  function submit(event) {
    event.preventDefault();
    const before = location.hash;
    location.hash = address(view, Object.fromEntries(new FormData(form)));
    if (location.hash === before) dispatchEvent(new Event("hashchange"));
  }

  function change(event) {
    if (event.target.tagName === "SELECT") form.requestSubmit();
  }
}

// A heading that starts with > aligns its column to the right.
export function grid(headings, lines) {
  const cell = (tag) => (content, at) =>
    element(tag, { class: headings[at].startsWith(">") && "number" }, content);
  const line = (tag) => (cells) => element("tr", {}, cells.map(cell(tag)));
  const head = element("thead", {}, line("th")(headings.map((text) => text.replace(/^>/, ""))));
  const body = element("tbody", {}, lines.map(line("td")));
  return element("div", { class: "wide" }, element("table", {}, head, body));
}

// Draws the first `step` items of an iterator, and more at the press of a button.
export async function growing(items, step, draw) {
  const box = element("div", {});
  const taken = [];
  let shown = 0;
  async function grow() {
    shown += step;
    taken.push(...(await take(items, shown + 1 - taken.length)));
    box.replaceChildren(draw(taken.slice(0, shown)));
    if (taken.length > shown) box.append(element("button", { click, class: "quiet" }, "More"));
  }
  function click(event) {
    event.target.disabled = true;
    grow().catch((error) => box.append(failure(error)));
  }
  await grow();
  return box;
}

// The table that the address names, or else the one with the most rows; and a field to change it.
export async function chooseTable(server, named) {
  const { tables } = await server.call("stats");
  const table = named ?? tables.toSorted((a, b) => b.rows - a.rows)[0]?.name;
  const names = new Set([...tables.map(({ name }) => name), table]);
  return { table, choice: field("Table", select("table", [...names], table)) };
}

export const NO_TABLES = "There are no tables yet. Create one with facet shell.";
