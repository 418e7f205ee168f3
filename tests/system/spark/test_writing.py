"""Batch writes, and the streaming sink."""

import json

import pytest


@pytest.fixture(scope="module")
def save(spark, server, client):
    client.create_table("written", "f", {"name": "log", "events": True})

    def save(select, mode="append", **options):
        frame = spark.sql(f"SELECT {select}")
        frame.write.save(format="facet", mode=mode, url=server.url, table="written", **options)

    return save


def every_version(table):
    return list(table.scan(versions=100))


def test_each_type_is_written_and_read_back(save, load, client):
    select = """7 AS row, 'é' AS s, X'FF00' AS b, -3 AS i, 9007199254740993L AS l, 0.1D AS d,
        true AS t, array(1.5F, -2F) AS v, map('x', 1, 'y', NULL) AS `f:m/`, string(NULL) AS none"""
    save(select, family="f")
    table = client.table("written")
    assert table.get("7").values == {
        b"f:s": "é".encode(),
        b"f:b": b"\xff\0",
        b"f:i": b"-3",
        b"f:l": b"9007199254740993",
        b"f:d": b"0.1",
        b"f:t": b"true",
        b"f:v": b"\0\0\xc0\x3f\0\0\0\xc0",
        b"f:m/x": b"1",
    }
    schema = """row int, s string, b binary, i int, l bigint, d double, t boolean,
        v array<float>, `f:m/` map<string, int>, none string"""
    assert load("written", schema, family="f").where("row = 7").collect() == [
        (7, "é", b"\xff\0", -3, 9007199254740993, 0.1, True, [1.5, -2], {"x": 1}, None)
    ]

    before = every_version(table)
    save(select, family="f")
    assert every_version(table) == before


def test_a_timestamp_dates_the_cells(save, client):
    save("'8' AS row, 'x' AS `log:play`, timestamp'2010-03-01 00:00:00.25Z' AS at", time="at")
    assert client.table("written").get("8").cells == [(b"log:play", 1267401600250, b"x", 0)]


@pytest.mark.parametrize(
    "select, options, message",
    [
        ("'r' AS row, 1 AS `f:a`", {"mode": "overwrite"}, "use the mode 'append'"),
        ("'r' AS id, 1 AS `f:a`", {}, "'row' must hold the row key"),
        ("'r' AS row, 1 AS `log:a`", {}, "'log' holds events"),
        ("'r' AS row, 1 AS `f:a`", {"time": "when"}, "which 'when' is not"),
        ("string(NULL) AS row, 1 AS `f:a`", {}, "a row needs a key"),
        ("'r' AS row, double('nan') AS `f:a`", {}, "cannot write 'f:a' of row b'r'"),
        ("repeat('r', 5000) AS row, 1 AS `f:a`", {}, "max_key_bytes"),
    ],
)
def test_mistakes_are_named(save, select, options, message):
    with pytest.raises(Exception, match=message):
        save(select, **options)


def test_a_replayed_micro_batch_changes_nothing(spark, server, client, tmp_path):
    table = client.create_table("streamed", "f", {"name": "log", "events": True})
    incoming, checkpoint = tmp_path / "incoming", tmp_path / "checkpoint"
    incoming.mkdir()
    plays = [
        {"row": "u", "at": at, "f:last": song, "log:play": song} for at, song in enumerate("aba")
    ]
    (incoming / "plays.json").write_text("\n".join(map(json.dumps, plays)))

    def stream(**options):
        """Returns how many rows Spark sent."""
        schema = "row string, at bigint, `f:last` string, `log:play` string"
        sink = spark.readStream.json(str(incoming), schema).writeStream.format("facet")
        sink = sink.options(url=server.url, table="streamed", **options).trigger(availableNow=True)
        query = sink.start(checkpointLocation=str(checkpoint))
        query.awaitTermination()
        return sum(each["numInputRows"] for each in query.recentProgress)

    assert stream(time="at") == 3
    assert [cell.value for cell in table.history("u", columns=["log"])] == [b"a", b"b", b"a"]
    table.put("u", {"f:last": "written since"})
    before = every_version(table)

    # As after a crash between the write and Spark's note of it.
    for note in (checkpoint / "commits").iterdir():
        note.unlink()
    with pytest.raises(Exception, match="a stream needs the option 'time'"):
        stream()
    assert stream(time="at") == 3
    assert every_version(table) == before
