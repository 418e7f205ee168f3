"""What record.py stores with the features of release 1, and what it then asks.

Besides a method's parameters, a call takes `fails`, and `varies`: the members of its reply that
depend on the clock, the machine or the release. A job without a `rate` is waited for.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

Call = Callable[..., Any]

YEAR = 365 * 86400
FUTURE = 4_000_000_000_000  # A time that is not expired under any TTL.
HOUR = 1_700_000_000 // 3600 * 3600
ODD = b"\0\1\xff\0"  # Bytes that the encodings escape.
LONG = b"e" * 130  # Events that begin with this differ only after their tie.
HERE = "/proc/self/cwd"  # Absolute, and yet the same request on every machine.


def put(column: str | bytes, value: str | bytes, time: int = 10) -> dict[str, object]:
    return {"column": column, "value": value, "time": time}


def fill(call: Call) -> None:
    """Uses every kind of space, head and attachment. fill_unfinished adds the stored jobs."""
    fill_schema(call)
    users = partial(call, table="users")
    for number, (age, city) in enumerate([(27, "Lyon"), (-3, "北京"), (64, "Lyon"), (31, "Oslo")]):
        changes = [
            *(put("attr:age", str(abs(age) - back), 10 - back) for back in (3, 2, 1, 0)),
            put("attr:city", city),
            put("attr:score", f"{age / 8}"),
            put("attr:lat", f"{45.76 + number / 100}"),
            put("attr:lon", f"{-4.83 * number}"),
            put("bhvr:tag/rock", "m1", -5),
            put(f"bhvr:tag/{'jazz' if number % 2 else 'bop'}", "m2"),
            put("bhvr:play", "m1", 20),
        ]
        users("mutate", row=f"u{number}", changes=changes)
    events = [b"b", b"a", b"", LONG + b"3", LONG + b"1", LONG + b"2"]
    users("mutate", row=ODD, changes=[put(b"bhvr:" + ODD, value) for value in events])
    blobs = [
        put("media:cover", bytes([byte]) * size, byte) for byte, size in enumerate((65, 64, 99))
    ]
    users("mutate", row="u0", changes=[*blobs, put("brief:visit", "1", FUTURE)])
    users("increment", row="u1", column="attr:plays", by=7, encoding="be64")
    users("delete", row="u3")
    users("put", row="erased", **put("attr:city", "Rome"))
    users("erase", rows=["erased"])
    users("flush")

    # These stay in the write-ahead log.
    users("mutate", row="u4", changes=[put("attr:city", "Oslo"), put("media:clip", b"x" * 70)])
    users("delete", row="u2", column="attr:age", time=10)
    fill_catalogue(call)
    points = [point(0, 1, "a"), point(60, 2.5, "a"), point(3600, 2**40, "a"), point(0, -4, "b")]
    call("series_put", points=[*points, {**point(0, 9, "b"), "timestamp": HOUR * 1000 + 250}])


def point(second: int, value: float, host: str) -> dict[str, object]:
    return {"metric": "cpu", "timestamp": HOUR + second, "value": value, "tags": {"host": host}}


def fill_schema(call: Call) -> None:
    call("create_table", table="music", families=[{"name": "info", "versions": 1}])
    call("put", table="music", row="m1", **put("info:tag/calm", ""))
    call("create_table", table="off", families=[{"name": "f"}])
    call("put", table="off", row="r", **put("f:", "kept"))
    call("disable_table", table="off")
    users = partial(call, table="users")
    families = [
        {"name": "attr", "versions": 3},
        {"name": "bhvr", "events": True},
        {"name": "media", "is_mob": True, "mob_threshold": 64},
        {"name": "brief", "ttl": 3600},
        {"name": "dropped"},
    ]
    users("create_table", families=families)
    users("alter_table", families=[{"name": "dropped", "drop": True}])
    users("create_index", index="age", column="attr:age", type="int")
    users("create_index", index="score", column="attr:score", type="float")
    users("create_index", index="city", column="attr:city")
    users("create_index", index="tag", qualifiers="bhvr:tag/")
    users("create_index", index="where", geo=["attr:lat", "attr:lon"])
    users(
        "attach_hook", hook="band", order=1, arguments={"column": "attr:age", "into": "attr:band"}
    )
    taste = {"on": "bhvr:play", "from": "music", "read": "info:tag/*", "into": "bhvr:taste/"}
    users("attach_hook", hook="taste", plugin="lookup", arguments=taste)
    users("enable_feed", retention=YEAR)


def fill_catalogue(call: Call) -> None:
    tags = partial(call, table="tags")
    tags("create_table", families=[{"name": "info", "versions": 1}])
    tags("put", row="_catalogue", **put("info:use/users", "tag"))
    tags("create_tag_group", group="genre", description="What kind of music it is")
    for tag in ("rock", "jazz", "bop", "swing"):
        tags("create_tag", tag=tag, name=tag.title(), group="genre", source="editors")
    tags("merge_tag", tag="swing", into="jazz")


def fill_unfinished(call: Call) -> None:
    slow = partial(call, table="slow")
    slow("create_table", families=[{"name": "f"}])
    slow("batch", mutations=[{"row": str(n), "changes": [put("f:n", "5")]} for n in range(600)])
    slow("attach_hook", hook="band", arguments={"column": "f:n", "into": "f:band"})
    slow("backfill_hook", hook="band", rate=1)
    slow("create_index", index="n", column="f:n", rate=1)


def ask(call: Call) -> None:
    """Reads all that is stored, and then calls the methods that change it."""
    ask_unfinished(call)
    ask_schema(call)
    ask_rows(call)
    ask_indexes(call)
    change_rows(call)
    change_catalogue(call)
    change_schema(call)


def ask_unfinished(call: Call) -> None:
    call("list_indexes", table="slow")
    for job in call("jobs", varies="done total")["jobs"]:
        call("cancel_job", job=job["job"])


def ask_schema(call: Call) -> None:
    call("ping")
    call("info", varies="version uptime_ms connections limits methods store epoch failover")
    for table in call("list_tables")["tables"]:
        call("describe_table", table=table)
    for method in ("list_indexes", "list_hooks", "describe_feed"):
        call(method, table="users")
    sizes = "rows bytes inline_bytes blob_bytes garbage_bytes unflushed_bytes"
    call("stats", table="users", varies=sizes)


def ask_rows(call: Call) -> None:
    users = partial(call, table="users")
    users("scan", versions=100)
    users("scan", start="u2", stop="u0", reverse=True, limit=1, keys_only=True)
    users("scan", prefix="u", filter="ValueFilter(=, 'binary:Lyon')")
    users("get", rows=["u0", "nobody"], columns=["media"], prefixes=["attr:a"], as_of=9)
    users("history", row="u1", columns=["attr", "bhvr:tag/rock"], since=-5, until=10, limit=5)
    paged = {"row": ODD, "versions": 10, "page_cells": 4, "strict": True}
    users("get", **paged, cursor=users("get", **paged)["cursor"])
    users("split_keys", parts=2)
    users("watch", after=users("watch", oldest=True, limit=2)["after"])
    call("get", table="off", row="r", fails=True)
    call("get", table="missing", row="r", fails=True)
    call("get", table="users", unknown=1, fails=True)
    call(
        "series_query", start=HOUR, end=HOUR + 7200, queries=["sum:cpu{host=*}"], msResolution=True
    )
    call("series_suggest", type="tagv", q="", max=5)


def ask_indexes(call: Call) -> None:
    users = partial(call, table="users")
    call("scan", table="users_index")
    users("count")
    users("count", query="tag = 'rock' AND NOT tag = 'jazz' AND age BETWEEN 20 AND 70")
    users("find", query="score < 0 OR city IN ('Oslo')")
    users("find", query="age > 60", columns=["attr:band"])
    users("top", index="tag", limit=2)
    users("aggregate", columns=["attr:age"], by="city", distinct=True)
    users("near", index="where", lat=45.76, lon=0.0, radius=400_000, limit=2)
    users("box", index="where", south=45, west=-5, north=46, east=1)
    users("call_endpoint", hook="band", endpoint="histogram")


def change_rows(call: Call) -> None:
    users = partial(call, table="users")
    users("put", row="u0", **put("attr:age", "45", 11))
    users("put", row="u0", **put("attr:age", "old", 12), fails=True)
    users("put", row=ODD, **put(b"bhvr:" + ODD, LONG + b"15"))
    users("increment", row="u1", column="attr:plays", by=-2, encoding="be64")
    users("delete", row="u1", column="bhvr:tag/rock", value="m1", since=-9, until=0)
    append = {"op": "append", "column": "attr:city", "value": " 2"}
    condition = {"if": {"column": "attr:city", "test": "=", "value": "Lyon"}}
    users("mutate", row="u2", changes=[append], **condition, varies="time")
    mutations = [
        {"row": "u5", "changes": [put("bhvr:play", "m1"), put("attr:age", "50")]},
        {"row": "u5", "changes": [put("attr:city", "Bonn")], **condition},
        {"row": "u5", "changes": [put("nowhere:a", "1")]},
    ]
    users("batch", mutations=mutations)
    users("merge", row="u4", into_table="users", into_row="u5")
    users("get", rows=["u5", ODD], versions=10)
    users("find", query="age >= 40")
    users("erase", rows=["u0"], varies="unreached")
    call("series_put", points=[point(0, 1, "a"), point(60, 3, "a"), point(0, 5, "c")])
    call("series_query", start=HOUR, end=HOUR + 60, queries=["max:cpu"])


def change_catalogue(call: Call) -> None:
    tags = partial(call, table="tags")
    tags("list_tags", group="genre")
    tags("describe_tag", tag="jazz")
    tags("create_tag_group", group="era")
    tags("create_tag", tag="60s", group="era")
    tags("update_tag", tag="60s", name="Sixties")
    tags("merge_tag", tag="bop", into="jazz")
    tags("delete_tag", tag="rock", force=True)
    tags("rename_tag_group", group="era", name="decade")
    tags("merge_tag_group", group="decade", into="genre")
    tags("list_tag_groups")
    tags("delete_tag_group", group="genre", force=True)
    tags("list_tags")


def change_schema(call: Call) -> None:
    users = partial(call, table="users")
    users("create_index", index="taste", qualifiers="bhvr:taste/")
    users("rebuild_index", index="age")
    users("verify_index", index="where")
    users("drop_index", index="score")
    users("detach_hook", hook="band")
    users(
        "attach_hook", hook="band", arguments={"column": "attr:age", "into": "attr:b", "width": "5"}
    )
    users("backfill_hook", hook="band")
    users("find", query="taste = 'calm' AND attr:b = '50-54'")
    users("alter_table", families=[{"name": "attr", "versions": 1}])
    for method in ("flush", "compact", "disable_feed", "enable_feed"):
        users(method, **({"retention": 60} if method == "enable_feed" else {}))
    users("history", row="u1", columns=["attr:age"])
    call("snapshot", directory=f"{HERE}/new-snapshot")
    call("backup", directory=f"{HERE}/new-backup", varies="bytes")
    call("enable_table", table="off")
    call("scan", table="off")
    for method in ("truncate_table", "count", "disable_table", "drop_table"):
        call(method, table="off")
    call("create_table", table="off", families=[{"name": "g", "versions": 0}])
    call("describe_table", table="off")
