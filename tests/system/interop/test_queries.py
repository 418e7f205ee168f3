"""Arguments, and reads that go on past a limit, from Python and over HTTP."""

import json
import subprocess

import facet
import pytest

CRAFTED = "x' OR f:mail != 'x"


@pytest.fixture
def table(client: facet.Client, table_name: str) -> facet.Table:
    table = client.create_table(table_name, "f", {"name": "e", "events": True})
    table.put("ann", {"f:mail": "o'brien@x.org", "f:age": 9})
    table.put("bob", {"f:mail": b"\xff\0", "f:age": 10})
    table.mutate("ann", [facet.Put("e:play", f"m{n}", time=5) for n in range(30)])
    return table


def test_python_sends_arguments_as_values(table: facet.Table) -> None:
    table.create_index("age", column="f:age", type="int")
    assert list(table.find("f:mail = ?", ["o'brien@x.org"])) == [b"ann"]
    assert table.count("f:mail = ?", [CRAFTED]) == 0
    assert [row.key for row in table.find_rows("f:mail IN ?", [[b"\xff\0", "a"]])] == [b"bob"]
    assert table.top("age", "f:age < ? AND e:play = ? UNTIL ?", [9.5, "m7", "1d"]) == [(b"9", 1)]
    assert [row.key for row in table.scan(filter="PrefixFilter(?)", args=["b"])] == [b"bob"]
    with pytest.raises(facet.LimitError, match="the size of args"):
        table.count("f:age IN ?", [[1] * 300_000])


def test_python_reads_the_next_twenty(table: facet.Table) -> None:
    first = table.history("ann", columns=["e"], limit=20, page_cells=7)
    second = table.history("ann", columns=["e"], limit=20, page_cells=7, resume=first.resume)
    assert [*first, *second] == list(table.history("ann", columns=["e"]))
    assert second.resume is None
    rows = table.find_rows("", limit=1, page_cells=1)
    assert [row.key for row in rows] == [b"ann"]
    assert list(table.find("", limit=1, resume=rows.resume)) == [b"bob"]


def test_a_url_takes_arguments_and_resume(server, table: facet.Table) -> None:
    def get(path: str, *fields: str) -> dict:
        options = [part for field in fields for part in ("--data-urlencode", field)]
        return json.loads(server.curl(f"/v1/tables/{table.name}/{path}", "--get", *options))

    login = "query=f:mail = ? AND f:age < ?"
    assert get("find", login, "args=o'brien@x.org", "args=10") == {"keys": ["ann"]}
    assert get("count", login, f"args={CRAFTED}", "args=99") == {"count": 0}
    first = get("rows/ann/history", "columns=e", "limit=20")
    second = get("rows/ann/history", "columns=e", "limit=20", f"resume={first['resume']}")
    assert "next" not in first and "resume" not in second
    assert first["cells"] + second["cells"] == get("rows/ann/history", "columns=e")["cells"]
    with pytest.raises(subprocess.CalledProcessError) as failed:
        get("rows/ann/history", "since=1654819200")
    assert b"may be a year, a day or seconds" in failed.value.stdout
