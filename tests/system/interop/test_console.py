"""The console in headless Chromium. Each test leaves a picture in build/interop-screenshots."""

import http.server
import json
import math
import os
import shutil
import subprocess
import threading
from pathlib import Path
from urllib.parse import urlencode

import facet
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import BUILD

SCREENSHOTS = Path(os.environ["FACET_BUILD"]) / "interop-screenshots"
MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> \" &amp;"
DAY = 86_400_000
START = 1_230_768_000_000  # 2009-01-01

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "chromium is not on PATH"
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser, request):
    """Fails the test if a script throws, breaks the content policy, or leaves this machine."""
    page = browser.new_page(viewport={"width": 1200, "height": 700})
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.screenshot(path=SCREENSHOTS / f"{request.node.name}.png", full_page=True)
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def users(client):
    users = client.create_table(
        "users",
        "attr",
        {"name": "bhvr", "events": True},
        {"name": "media", "is_mob": True, "mob_threshold": 10},
    )
    users.create_index("age", column="attr:age", type="int")
    users.create_index("tag", qualifiers="bhvr:tag/")
    with users.batch() as batch:
        for i in range(120):
            tags = [tag for tag, every in (("rock", 2), ("jazz", 3), ("古风", 5)) if i % every == 0]
            values = {"attr:age": 20 + i % 10} | {f"bhvr:tag/{tag}": "song" for tag in tags}
            batch.put(f"u{i:03}", values, START)
        for day in range(60):
            batch.put("u001", {"bhvr:play": f"song {day}"}, START + day * DAY)
        batch.put("u001", {"attr:name": "周杰伦", "media:photo": "not really a photo"}, START)
    return users


def show(page, server, view, **params):
    page.goto(f"{server.http}/#{view}?{urlencode(params)}")


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def line(within, text):
    return within.locator("tr", has_text=text)


def test_a_new_server_says_what_to_do(page, start_server):
    page.goto(start_server().http)
    for tab, words in [
        ("Tables", "no tables yet"),
        ("Jobs", "No job"),
        ("Profile", "no tables yet"),
        ("Series", "no time series yet"),
        ("Audience", "no tables yet"),
    ]:
        page.get_by_role("link", name=tab).click()
        expect(page.locator("main")).to_contain_text(words)


def test_tables_lead_to_rows(page, server, users):
    users.call("flush")
    page.goto(server.http)
    table = card(page, "users")
    expect(table).to_contain_text("about 120 rows")
    expect(line(table, "events")).to_contain_text("KiB")
    expect(line(table, "bhvr:tag/*")).to_contain_text("ready")
    table.get_by_role("link", name="users").click()
    expect(page.locator(".keys a")).to_have_count(96)
    page.get_by_role("button", name="More").click()
    expect(page.locator(".keys a")).to_have_count(120)
    page.get_by_role("link", name="u119").click()
    expect(line(card(page, "attr"), "attr:age")).to_contain_text("29")
    page.go_back()
    expect(card(page, "Rows")).to_be_visible()


def test_the_tables_view_fits_its_figures(page, server, client, users, table_name):
    ttls = {"days": 90 * 86_400, "odd": 2**31 - 2}
    client.create_table(table_name, *({"name": name, "ttl": ttl} for name, ttl in ttls.items()))
    page.goto(server.http)
    expect(line(card(page, table_name), "days")).to_contain_text("90 days")
    expect(line(card(page, table_name), "odd")).to_contain_text("about 68.1 yrs")
    spilling = "cells => cells.filter((cell) => cell.scrollWidth > cell.clientWidth).length"
    assert page.locator("td").evaluate_all(spilling) == 0


def test_an_index_may_be_named_like_a_keyword(page, server, client, table_name):
    table = client.create_table(table_name, "f")
    table.create_index("not", column="f:q")
    for row in "ab":
        table.put(row, {"f:q": row})
    show(page, server, "audience", table=table_name)
    page.get_by_title("Narrow to a").click()
    expect(page.locator("output")).to_have_text("1")


def test_a_profile_has_values_and_a_timeline(page, server, users):
    show(page, server, "profile", table="users", row="nobody")
    expect(page.locator("main")).to_contain_text("There is no row nobody.")
    page.get_by_label("Row key").fill("u001")
    page.keyboard.press("Enter")
    expect(line(card(page, "attr"), "attr:name")).to_contain_text("周杰伦")
    expect(page.locator("svg circle")).to_have_count(60 + 2)
    page.get_by_role("button", name="Show 18 B").click()
    expect(card(page, "media")).to_contain_text("not really a photo")

    page.get_by_label("As of").fill("2009-01-10")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(line(card(page, "bhvr"), "bhvr:play")).to_contain_text("song 9")
    expect(page.locator("svg circle")).to_have_count(10 + 2)
    page.get_by_text("Every version").click()
    expect(page.locator("details tbody tr").first).to_contain_text("2009-01-10 00:00:00")


def test_a_timeline_takes_the_extremes_of_time(page, server, client, table_name):
    table = client.create_table(table_name, "f")
    table.put("ends", {"f:a": 1}, -(2**62))
    table.put("ends", {"f:b": 1}, 2**62)
    table.put("one", {"f:a": 1}, 2**62)
    for row, marks in ("ends", 2), ("one", 1):
        show(page, server, "profile", table=table_name, row=row)
        expect(page.locator("svg circle")).to_have_count(marks)
        assert "NaN" not in page.content()


def test_an_audience_is_counted_as_it_is_built(page, server, users):
    show(page, server, "audience", table="users", by="tag")
    count, query = page.locator("output"), page.get_by_label("Query")
    expect(count).to_have_text("120")
    expect(page.locator(".bars button")).to_have_text(["rock60", "jazz40", "古风24"])

    query.fill("tag = ")
    expect(page.get_by_role("alert")).to_contain_text("syntax error")
    query.fill("tag = 'jazz' OR tag = '古风'")
    expect(count).to_have_text("56")
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_label("index").select_option("age")
    page.get_by_label("test").select_option("<")
    page.get_by_label("value").fill("25")
    page.get_by_role("button", name="Add").click()
    expect(count).to_have_text("28")
    page.get_by_title("Narrow to rock").click()
    expect(query).to_have_value("(tag = 'jazz' OR tag = '古风') AND age < 25 AND tag = 'rock'")
    expect(count).to_have_text("20")
    page.reload()
    expect(count).to_have_text("20")
    expect(page.locator(".keys a")).to_have_count(20)

    query.fill("tag = ? AND tag != '?'")
    page.get_by_label("Argument 1").fill("x' OR tag = 'rock")
    expect(count).to_have_text("0")
    page.get_by_label("Argument 1").fill("jazz")
    expect(count).to_have_text("40")
    page.reload()
    expect(count).to_have_text("40")


@pytest.mark.parametrize(
    "stored, shown",
    [(MARKUP, MARKUP), (b"\xff\0'\"\\n\\x41#&", "\\xFF\\x00'\"\\n\\x5Cx41#&")],
    ids=["markup", "binary"],
)
def test_stored_text_stays_text(page, server, client, table_name, stored, shown):
    stored = stored.encode() if isinstance(stored, str) else stored
    table = client.create_table(table_name, {"name": "f", "events": True})
    table.create_index("name", qualifiers="f:")
    table.put(stored, {b"f:" + stored: stored})
    table.put("other", {"f:other": 1})

    def expect_no_markup():
        expect(page.locator("main script, main img")).to_have_count(0)
        assert page.evaluate("window.ran") is None

    show(page, server, "audience", table=table_name)
    page.locator(".bars button", has_text=shown).click()
    expect(page.locator("output")).to_have_text("1")
    expect_no_markup()
    page.locator(".keys a").click()
    expect(page.get_by_label("Row key")).to_have_value(shown)
    expect(page.locator(".flowing .value")).to_have_text([f"f:{shown}", shown])
    expect_no_markup()
    show(page, server, "profile", table=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("<script>")
    expect_no_markup()


def test_a_job_shows_its_progress(page, server, client, users):
    job = users.call("rebuild_index", index="age", rate=1)["job"]
    show(page, server, "jobs")
    newest = page.locator("tbody tr").first
    expect(newest).to_contain_text("running")
    assert newest.locator("progress").evaluate("bar => bar.value") < 1
    client.call("cancel_job", job=job)
    expect(newest).to_contain_text("cancelled")
    client.wait_for_job(users.call("verify_index", index="age")["job"])
    expect(newest).to_contain_text("done")
    assert newest.locator("progress").evaluate("bar => bar.value") == 1


def test_a_series_is_plotted(page, server):
    points = [
        {
            "metric": "cpu.load",
            "timestamp": START // 1000 + 600 * i,
            "value": round(base + math.sin(i / 20 + base), 3),
            "tags": {"host": f"web{base}"},
        }
        for base in (1, 2)
        for i in range(288)
    ]
    server.curl("/api/put", "--json", "@-", input=json.dumps(points).encode())

    show(page, server, "series")
    expect(page.get_by_label("Metric")).to_have_value("cpu.load")
    expect(page.locator("main")).to_contain_text("No points in this range")
    page.get_by_label("From").fill("2009/01/01")
    page.get_by_role("button", name="Plot").click()
    expect(page.locator("main")).to_contain_text("288 points")
    page.get_by_label("Tags").fill("host=*")
    page.get_by_label("step").select_option("1h")
    expect(page.locator(".legend li")).to_have_text(["host=web1", "host=web2"])
    expect(page.locator("main")).to_contain_text("96 points")
    assert page.locator("svg path").first.get_attribute("d").count("L") == 47


class BlankPage(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><body>Another site</body>")

    def log_message(self, *what):
        pass


# Returns what the page could read. Writes are judged by what the server holds afterwards.
REQUESTS = """async ([base, table]) => {
  const put = (row) => JSON.stringify({ table, row, column: "f:q", value: "written" });
  const json = { "Content-Type": "application/json" };
  const rows = `${base}/v1/tables/${table}/rows`;
  const requests = [
    [`${rows}/r`, {}],
    [`${rows}/r`, { mode: "no-cors" }],
    [`${base}/v1/put`, { method: "POST", body: put("json"), headers: json }],
    [`${base}/v1/put`, { method: "POST", body: put("plain"), mode: "no-cors" }],
    [`${base}/v1/put`, { method: "POST", body: new Blob([put("untyped")]), mode: "no-cors" }],
    [`${rows}/cell/cells/f:q`, { method: "PUT", body: "written" }],
    [`${rows}/r`, { method: "DELETE" }],
  ];
  let read = "";
  for (const [url, options] of requests) {
    read += await fetch(url, options).then((response) => response.text(), () => "");
  }
  return read;
}"""


def test_a_page_of_another_origin_can_neither_read_nor_write(browser, server, client, table_name):
    table = client.create_table(table_name, "f")
    table.put("r", {"f:q": "secret"})
    page = browser.new_page()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        for host in "127.0.0.1", "localhost":  # The same site on another port, and another site.
            page.goto(f"http://{host}:{site.server_port}/")
            assert page.evaluate(REQUESTS, [server.http, table_name]) == ""
            with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
                page.set_content(f'<iframe src="{server.http}/"></iframe>')
        site.shutdown()
    assert [row.key for row in table.scan()] == [b"r"]

    # The same requests do work from the server's own origin.
    page.goto(server.http)
    assert "secret" in page.evaluate(REQUESTS, [server.http, table_name])
    assert {b"cell", b"json"} <= {row.key for row in table.scan()}


def test_a_server_with_tokens_asks_for_one(page, start_server, tmp_path):
    def token(*arguments):
        line = [BUILD / "facet", "token", *arguments, "--tokens", tmp_path / "tokens"]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip()

    def sign_in(secret):
        page.get_by_label("Token").fill(secret)
        page.get_by_role("button", name="Sign in").click()

    root, reader = token("create", "root", "--admin", "*"), token("create", "a", "--read", "shown")
    server = start_server(tokens=tmp_path / "tokens", thrift_token="a")
    with facet.Client(server.url, token=root) as client:
        client.create_table("shown", "f")
        client.create_table("hidden", "f")
    page.goto(server.http)
    sign_in("wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    sign_in(reader)
    expect(page.locator("main")).to_contain_text("shown")
    page.reload()
    expect(page.locator("main")).to_contain_text("shown")
    expect(page.locator("main")).not_to_contain_text("hidden")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("main")).to_contain_text("needs a token")
