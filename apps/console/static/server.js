// Calls to the server that served this page. Paths are relative, so a proxy may add a prefix.

// It lasts as long as the tab, and unlike a cookie goes out only when this script sends it.
const TOKEN = "facet-token";

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

export class TokenNeeded extends Error {}

export class Server {
  // Calls end when the signal aborts, so that a late answer never replaces a newer one.
  constructor(signal) {
    this.signal = signal;
  }

  async fetch(path, options) {
    const headers = { ...options?.headers };
    if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
    const response = await fetch(path, { ...options, headers, signal: this.signal }).catch(() => {
      throw new Error("The server does not answer.");
    });
    if (response.status === 401) {
      throw new TokenNeeded(
        hasToken() ? "The token is unknown, or has been revoked." : "This server needs a token.",
      );
    }
    const body = await response.json().catch(() => null);
    if (!response.ok || body === null) {
      throw new Error(body?.error?.message ?? `Unreadable answer, with status ${response.status}.`);
    }
    return body;
  }

  call(method, params = {}) {
    const headers = { "Content-Type": "application/json" };
    return this.fetch(`v1/${method}`, { method: "POST", headers, body: JSON.stringify(params) });
  }

  // The items that `pick` takes from each page, following cursors as they are consumed.
  async *items(method, params, pick) {
    let cursor;
    do {
      const page = await this.call(method, { ...params, cursor });
      yield* pick(page);
      cursor = page.cursor;
    } while (cursor !== undefined);
  }
}

export async function take(items, most = Infinity) {
  const taken = [];
  while (taken.length < most) {
    const next = await items.next();
    if (next.done) break;
    taken.push(next.value);
  }
  return taken;
}
