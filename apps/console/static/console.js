// Shows the view that the address names, as in #profile?table=users&row=2.
import { audience } from "./audience.js";
import { card, element, failure, field, link, note } from "./elements.js";
import { jobs } from "./jobs.js";
import { profile } from "./profile.js";
import { series } from "./series.js";
import { hasToken, Server, setToken, TokenNeeded } from "./server.js";
import { tables } from "./tables.js";

// A view takes the server and the address's parameters, and resolves to its content.
const VIEWS = new Map(Object.entries({ tables, profile, audience, series, jobs }));

let visit = new AbortController();

async function showView() {
  visit.abort();
  visit = new AbortController();
  const server = new Server(visit.signal);
  const [, named, search] = location.hash.match(/^#?([^?]*)(.*)$/s);
  const name = VIEWS.has(named) ? named : "tables";
  const params = Object.fromEntries(new URLSearchParams(search));

  const tabs = [...VIEWS.keys()].map((each) => {
    const tab = link(each[0].toUpperCase() + each.slice(1), each, { table: params.table });
    tab.ariaCurrent = each === name ? "page" : null;
    return tab;
  });
  document.querySelector("nav").replaceChildren(...tabs);

  const content = await showServer(server)
    .then(() => VIEWS.get(name)(server, params))
    .catch((error) => (error instanceof TokenNeeded ? signIn(error) : failure(error)));
  if (!server.signal.aborted) {
    document.querySelector("main").replaceChildren(element("div", {}, content));
  }
}

// Coming first, this call finds out for every view whether a token is needed.
async function showServer(server) {
  const place = document.getElementById("server");
  const info = await server.call("info");
  place.replaceChildren(`version ${info.version}${info.read_only ? ", read-only" : ""} `);
  if (hasToken()) {
    place.append(element("button", { class: "quiet", click: () => useToken("") }, "Sign out"));
  }
}

function useToken(token) {
  setToken(token);
  showView();
}

function signIn(error) {
  document.getElementById("server").replaceChildren();
  // The pattern keeps out what a header cannot carry.
  const input = element("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => {
    event.preventDefault();
    useToken(input.value.trim());
  };
  const form = element("form", { submit }, field("Token", input), element("button", {}, "Sign in"));
  return card("Sign in", hasToken() ? failure(error) : note(error.message), form);
}

addEventListener("hashchange", showView);
showView();
