"""Unmodified happybase against the Thrift listener."""

import importlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import happybase
import pytest
from thriftpy2.thrift import TApplicationException

hbase = importlib.import_module("Hbase_thrift")  # Importing happybase makes this module.
COPY_TABLE = Path(__file__).parents[3] / "examples" / "copy_table.py"


@pytest.fixture
def connection(server):
    connection = happybase.Connection(*server.thrift)
    yield connection
    connection.close()


@pytest.fixture
def table(connection, table_name):
    connection.create_table(table_name, {"f": {}, "g": {"max_versions": 1}})
    yield connection.table(table_name)
    connection.delete_table(table_name, disable=True)


def keys(rows):
    return b" ".join(key for key, _ in rows).decode()


def test_tables(connection):
    connection.create_table("ns:t", {"a": {"time_to_live": 60}, "b:": {"max_versions": 2**31 - 1}})
    table = connection.table("ns:t")
    assert b"ns:t" in connection.tables()
    limits = {name: (f["max_versions"], f["time_to_live"]) for name, f in table.families().items()}
    assert limits == {b"a": (3, 60), b"b": (2**31 - 1, 2**31 - 1)}
    assert [(r["start_key"], r["end_key"]) for r in table.regions()] == [(b"", b"")]
    with pytest.raises(hbase.AlreadyExists):
        connection.create_table("ns:t", {"a": {}})
    with pytest.raises(hbase.IOError, match="disable it first"):
        connection.delete_table("ns:t")
    connection.compact_table("ns:t", major=True)
    connection.disable_table("ns:t")
    assert not connection.is_table_enabled("ns:t")
    connection.enable_table("ns:t")
    assert connection.is_table_enabled("ns:t")
    connection.delete_table("ns:t", disable=True)
    assert table.regions() == []
    with pytest.raises(hbase.IOError, match="unknown table"):
        table.row("r")


def test_the_default_namespace_may_be_spelt_out(server, connection, table_name):
    connection.create_table(f"default:{table_name}", {"f": {}})
    connection.table(f"default:{table_name}").put("r", {"f:q": "v"})
    assert connection.table(table_name).row("r") == {b"f:q": b"v"}
    assert server.shell(f"count 'default:{table_name}'") == "1\n"


@pytest.mark.parametrize("options", [{}, {"transport": "framed"}, {"compat": "0.90"}])
def test_rows_of_any_bytes(server, table, options):
    table = happybase.Connection(*server.thrift, **options).table(table.name)
    key, cells = b"\0\xffk", {b"f:": b"", b"f:\0:\xfe": bytes(range(256)), b"g:x": "港".encode()}
    table.put(key, cells)
    assert table.row(key) == cells
    assert table.row(key, ["f:"]) == {b"f:": b""}
    assert table.rows([key, b"none", key], ["g"]) == [(key, {b"g:x": cells[b"g:x"]})] * 2
    assert list(table.scan(row_stop=b"z")) == [(key, cells)]
    table.delete(key, ["f"])
    assert list(table.row(key)) == [b"g:x"]
    table.delete(key)
    assert table.row(key) == {}


def test_a_read_leaves_out_its_timestamp_and_a_delete_includes_it(table):
    for time in (10, 30, 20):
        table.put("r", {"f:q": str(time)}, timestamp=time)
    assert table.cells("r", "f:q") == [b"30", b"20", b"10"]
    assert table.cells("r", "f:q", 1, timestamp=30, include_timestamp=True) == [(b"20", 20)]
    assert table.row("r", timestamp=20) == {b"f:q": b"10"}
    assert table.rows(["r"], timestamp=21) == [(b"r", {b"f:q": b"20"})]
    assert list(table.scan(timestamp=10)) == []
    table.delete("r", timestamp=20)
    assert table.cells("r", "f:q") == [b"30"]


def test_a_batch_applies_in_order_and_names_a_refused_row(table):
    with table.batch() as batch:
        batch.put("a", {"f:old": "1"})
        batch.delete("a")
        batch.put("a", {"f:new": "2"})
    assert table.row("a") == {b"f:new": b"2"}
    with pytest.raises(hbase.IOError, match="1 of 2 rows.*bad.*nope"), table.batch() as batch:
        batch.put("bad", {"nope:q": "1"})
        batch.put("good", {"f:q": "1"})
    assert keys(table.scan()) == "a good"
    with pytest.raises(hbase.IllegalArgument):
        table.put("a", {"f": "no colon"})
    with pytest.raises(hbase.IOError, match="1 of 2 rows"), table.batch() as batch:
        batch.put("bad", {"f": "no colon"})
        batch.put("written", {"f:q": "1"})


def test_counters_through_a_pool(server, table):
    pool = happybase.ConnectionPool(3, host=server.thrift[0], port=server.thrift[1])

    def count(_):
        with pool.connection() as connection:
            return connection.table(table.name).counter_inc("r", "f:n")

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(count, range(200))) == list(range(1, 201))
    table.counter_set("r", "f:n", 5)
    assert table.counter_dec("r", "f:n", 7) == table.counter_get("r", "f:n") == -2
    table.put("r", {"f:text": "1"})
    with pytest.raises(hbase.IOError):
        table.counter_inc("r", "f:text")


@pytest.mark.parametrize("batch_size", [1, 2, 1000])
def test_scans(table, batch_size):
    for number, key in enumerate(["a1", "a2", "b1", "b2", "c"]):
        table.put(key, {f"f:{q}": str(number % 2) for q in "edcba"})

    def scan(**options):
        return list(table.scan(batch_size=batch_size, **options))

    assert keys(scan(row_start="a2", row_stop="b2")) == "a2 b1"
    assert keys(scan(row_start="a2", row_stop="a2")) == "a2"
    assert keys(scan(row_start="b2", row_stop="a1", reverse=True)) == "b2 b1 a2"
    assert keys(scan(row_prefix=b"b", limit=1)) == "b1"
    assert keys(scan(filter="PageFilter(3)")) == "a1 a2 b1"
    assert list(scan(sorted_columns=True)[0][1]) == [b"f:a", b"f:b", b"f:c", b"f:d", b"f:e"]
    parts = scan(filter="SingleColumnValueFilter('f', 'e', =, 'binary:1')", scan_batching=2)
    assert keys(parts) == "a2 a2 a2 b2 b2 b2"
    assert [len(cells) for _, cells in parts] == [2, 2, 1] * 2
    with pytest.raises(hbase.IOError, match="<here>"):
        scan(filter="PrefixFilter(a)")


def test_rows_stay_whole_across_pages_while_they_change(server, table):
    def cells(value):
        return {b"f:%d" % column: value * 1000 for column in range(70)}

    names = [b"%03d" % row for row in range(130)]
    with table.batch() as batch:
        for name in names:
            batch.put(name, cells(b"a"))
    done = threading.Event()

    def rewrite():
        own = happybase.Connection(*server.thrift).table(table.name)
        while not done.is_set():
            for value in (b"b", b"c"):
                own.put(names[59], cells(value))  # The first 4 MiB page ends inside this row.

    with ThreadPoolExecutor(1) as threads:
        writer = threads.submit(rewrite)
        try:
            for rows in [list(table.scan()) for _ in range(5)] + [table.rows(names)]:
                assert [key for key, _ in rows] == names
                assert all(len(row) == 70 and len(set(row.values())) == 1 for _, row in rows)
        finally:
            done.set()
    writer.result()


def test_a_long_batch_and_a_row_too_large_for_one_reply(table):
    with table.batch() as batch:
        for row in range(21_000):
            batch.put(b"%05d" % row, {"g:q": "v"})
    assert sum(1 for _ in table.scan(batch_size=50_000)) == 21_000
    for column in range(7):
        table.put("big", {f"f:{column}": bytes(10_000_000)})
    with pytest.raises(hbase.IOError, match="max_thrift_result_bytes"):
        table.row("big")
    assert keys(table.scan(row_start="big", scan_batching=1)) == " ".join(["big"] * 7)


def test_puts_keep_indexes(server, connection, table):
    name = table.name.decode()
    server.shell(f"create_index '{name}', 'age', {{COLUMN => 'f:age', TYPE => 'int'}}")
    for row, age in [("a", "30"), ("b", "9"), ("c", "30"), ("a", "41"), ("d", "9")]:
        table.put(row, {"f:age": age})
    table.delete("c")
    assert server.command("find", name, "age >= 30") == b"a\n"
    entries = connection.table(f"{name}_index").scan(batch_size=1)
    assert [(k, list(v)) for k, v in entries] == [
        (b"age:9", [b"row:b", b"row:d"]),
        (b"age:41", [b"row:a"]),
    ]
    with pytest.raises(hbase.IllegalArgument, match="age"):
        table.put("e", {"f:age": "old"})


def test_calls_that_other_clients_make(connection, table):
    raw, name, put = connection.client, table.name, hbase.Mutation(column="f:q", value="1")
    assert raw.checkAndPut(name, "r", "f:q", None, put, {})
    assert not raw.checkAndPut(name, "r", "f:q", None, put, {})
    assert raw.checkAndPut(name, "r", "f:q", "1", put, {})
    raw.mutateRowTs(name, "s", [put], 7, {})
    assert [cell.timestamp for cell in raw.get(name, "s", "f:q", {})] == [7]
    raw.incrementRows([hbase.TIncrement(name, "n", "f:n", 2)] * 2)
    assert table.counter_get("n", "f:n") == 4
    assert raw.scannerGet(raw.scannerOpenWithPrefix(name, "s", [], {}))[0].row == b"s"
    raw.deleteAllTs(name, "s", "f", 7, {})
    raw.deleteAllRow(name, "n", {})
    assert keys(table.scan()) == "r"
    with pytest.raises(hbase.IOError, match="_ttl"):
        raw.mutateRow(name, "r", [put], {"_ttl": "1"})
    with pytest.raises(TApplicationException) as refusal:
        raw.getRegionInfo("r")
    assert refusal.value.type == TApplicationException.UNKNOWN_METHOD


@pytest.mark.parametrize("transport", ["buffered", "framed"])
def test_refusals_reach_the_client(start_server, transport):
    address = start_server(max_request_bytes="1MB").thrift
    with pytest.raises(hbase.IOError, match="max_request_bytes"):
        happybase.Connection(*address, transport=transport).table("t").put(
            "r", {"f:q": bytes(9_000_000)}
        )
    with pytest.raises(hbase.IOError, match="compact protocol is not supported"):
        happybase.Connection(*address, transport=transport, protocol="compact").tables()


def test_copy_table_keeps_versions_and_may_be_repeated(server, start_server, table):
    for time in (1, 2, 3):
        table.put(b"\xffr", {"f:q": str(time), "g:q": str(time)}, timestamp=time)
    target = start_server()
    addresses = [f"{host}:{port}" for host, port in (server.thrift, target.thrift)]
    for _ in range(2):
        line = [sys.executable, COPY_TABLE, *addresses, table.name]
        assert b"copied 4 versions" in subprocess.run(line, capture_output=True, check=True).stderr
    copy = happybase.Connection(*target.thrift).table(table.name)
    assert copy.families() == table.families()
    assert copy.cells(b"\xffr", "f:q", include_timestamp=True) == [(b"3", 3), (b"2", 2), (b"1", 1)]
    assert copy.row(b"\xffr", ["g"], include_timestamp=True) == {b"g:q": (b"3", 3)}
