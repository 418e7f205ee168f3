"""What record.py stores with the features that release 2 added, and what it then asks.

The calls are written as in release_1.py, whose tables are there too.
"""

from functools import partial

from release_1 import FUTURE, HOUR, ODD, YEAR, Call, put

DAY = 86_400_000
START = HOUR * 1000
CROWD = 4200  # Enough rows for a stored bitmap.


def play(track: int, day: int) -> dict[str, object]:
    return put("bhvr:play", f'{{"track":"m{track}","ms":{track * 1000}}}', START + day * DAY)


def fill(call: Call) -> None:
    """Uses every kind of page, event index, alias, erasure and segment."""
    fill_schema(call)
    fans = partial(call, table="fans")
    for number in range(6):
        changes = [
            put("attr:email", f"Fan{number}@example.org"),
            put("attr:age", str(20 + 5 * number)),
            put(f"attr:likes/{'jazz' if number % 2 else 'rock'}", "1"),
            put("total:plays", str(number)),
            put("bhvr:rating/m1", str(number), START),
            *(play(day % 3, day) for day in range(number * 4)),
        ]
        fans("mutate", row=f"f{number}", changes=changes)
    # Built over these events, so that they lie in a partition.
    fans("create_index", index="played", events="bhvr:play")
    fans("create_index", index="track", events="bhvr:play", field="track")
    fans("create_index", index="rated", events="bhvr:rating/*")
    spilled = [put(f"attr:note/{n:03}", f"{n:020}") for n in range(120)]
    fans("mutate", row="wide", changes=[*spilled, put("attr:large", "L" * 600)])
    run = [put("bhvr:seen", "x", FUTURE + n) for n in range(32)]
    fans("mutate", row="wide", changes=run)
    fill_segments(call)
    fill_identity(call)


def fill_schema(call: Call) -> None:
    families = [
        {"name": "attr", "versions": 2, "on_merge": "newest"},
        {"name": "bhvr", "events": True},
        {"name": "total", "on_merge": "add"},
    ]
    for table in ("fans", "visitors", "dropped"):
        call("create_table", table=table, families=families)
    call("drop_table", table="dropped")
    fans = partial(call, table="fans")
    fans("create_index", index="email", column="attr:email", unique=True, fold_case=True)
    fans("create_index", index="age", column="attr:age", type="int")
    fans("create_index", index="likes", qualifiers="attr:likes/")
    calm = {"on": "bhvr:buy", "from": "music", "read": "info:tag/*", "into": "bhvr:taste/"}
    fans("attach_hook", hook="taste", plugin="lookup", arguments=calm, rights="server")
    fans("enable_feed", retention=YEAR)
    genres = partial(call, table="genres")
    genres("create_table", families=[{"name": "info", "versions": 1}])
    genres("create_index", index="name", column="info:name")
    genres("put", row="_catalogue", **put("info:use/fans", "likes"))
    genres("create_tag_group", group="genre")
    for tag, name in [("jazz", "Jazz music"), ("bop", "Bebop")]:
        genres("create_tag", tag=tag, name=name, group="genre")
    genres("merge_tag", tag="bop", into="jazz")
    call("create_table", table="tracks", families=[{"name": "info"}])
    call("put", table="tracks", row="m2", **put("info:live", "yes"))


def fill_segments(call: Call) -> None:
    queries = {
        "young": "age < 30",
        "named": "likes = 'Jazz music' AND NOT SEGMENT young",
        "counted": "COUNT(bhvr:play SINCE 36500d) >= 8",
        "joined": "bhvr:play[track] IN (FIND tracks WHERE info:live = 'yes')",
    }
    for name, query in queries.items():
        call("create_segment", table="fans", segment=name, query=query, retention=YEAR)
    call("put", table="fans", row="f1", **put("attr:age", "30", 11))


def fill_identity(call: Call) -> None:
    for row, into, alias in [("v1", "f1", True), ("v2", "f2", False), ("v3", "f3", True)]:
        changes = [play(1, 40), put("total:plays", "10"), put("attr:city", "Graz")]
        call("mutate", table="visitors", row=row, changes=changes)
        call("merge", table="visitors", row=row, into_table="fans", into_row=into, alias=alias)
    call("erase", table="fans", rows=["f3"])


def fill_crowd(call: Call) -> None:
    """From here on the follower is away, and has the rest to fetch from the log."""
    crowd = partial(call, table="crowd")
    crowd("create_table", families=[{"name": "f"}])
    crowd("create_index", index="tag", qualifiers="f:")
    crowd(
        "batch",
        mutations=[{"row": str(n), "cells": {"f:all": ""}, "time": 1} for n in range(CROWD)],
    )


def fill_last(call: Call) -> None:
    """These stay in the indexes' journals."""
    call("delete", table="crowd", row="1")
    call("mutate", table="fans", row="f0", changes=[play(2, 50), put("bhvr:buy", "m1", FUTURE)])
    call("delete", table="fans", row="f5", column="bhvr:play", time=START)


def ask(call: Call) -> None:
    """Reads all that is stored, and then calls the methods that change it."""
    counted = call("count", table="crowd", query="tag = 'all'", explain=True, varies="plan read")
    assert counted["read"]["entries"] < CROWD / 2, "the bitmap was not stored"
    ask_rows(call)
    ask_events(call)
    ask_segments(call)
    change_identity(call)
    change_segments(call)
    call("series_lookup", m="cpu{host=*}")


def ask_rows(call: Call) -> None:
    fans = partial(call, table="fans")
    for method in ("list_indexes", "list_hooks"):
        fans(method)
    fans("scan", versions=100, snapshot=True)
    fans("get", rows=["FAN2@example.org", "nobody"], by="email", columns=["total"])
    fans("history", row="f4", resume=fans("history", row="f4", limit=2)["resume"], limit=2)
    fans("watch", oldest=True, row="f1", wait=1)
    fans("find", query="likes = ? AND age > ?", args=["Jazz music", 20], select=["age", "likes"])
    fans("find", select=["attr:email"], csv=True, order_by="age:desc", limit=3)
    fans("find", sample=0.5, seed="a")
    fans("select", rows=["f1", "f1"], times=[10, 11], select=["attr:age", "bhvr:rating/*"])
    fans("count", by=["likes", "age:10"])


def ask_events(call: Call) -> None:
    fans = partial(call, table="fans")
    for query in (
        "bhvr:play[ms > 1000] UNTIL 2024-01-01",
        "COUNT(DISTINCT bhvr:play[track]) >= 3 AND SUM(bhvr:play[ms]) > 9000",
        "bhvr:rating/* = '4' OR bhvr:play THEN bhvr:buy",
        "LATEST(bhvr:rating/m1) NOT IN ('1')",
    ):
        fans("find", query=query)
    fans("count", query="bhvr:play EXISTS", as_of=START + DAY)
    fans("top", index="played", events=True)
    fans("top", column="bhvr:play[track]", query="SEGMENT counted", lift=True, since=START)
    fans("top", index="likes", containing="music")
    fans("aggregate", columns=["bhvr:play"], field="ms")
    fans("funnel", steps=["bhvr:rating/m1", "bhvr:play"], within=7 * DAY)
    fans("retention", steps=["bhvr:play"], since=START, every=7 * DAY, periods=3)
    for index in ("played", "track", "rated", "email"):
        fans("verify_index", index=index)


def ask_segments(call: Call) -> None:
    fans = partial(call, table="fans")
    for segment in fans("list_segments")["segments"]:
        fans("describe_segment", segment=segment["name"])
        fans("find", query=f"SEGMENT {segment['name']}")
        fans("watch", segment=segment["name"], oldest=True)
    fans("segments_of", row="f5")


def change_identity(call: Call) -> None:
    fans, visitors = partial(call, table="fans"), partial(call, table="visitors")
    visitors("list_aliases")
    fans("list_aliases", row="f2", merged=True)
    visitors("put", row="v1", **put("attr:likes/bop", "1", 12))
    visitors("get", row="v1", columns=["attr"])
    visitors("drop_alias", row="v1")
    for table, row in [("fans", "f3"), ("visitors", "v3")]:
        call("put", table=table, row=row, **put("attr:age", "1"))
    fans("put", row=ODD, **put("attr:email", "fan1@EXAMPLE.org"), fails=True)
    fans("put", row="wide", column="bhvr:seen", value=True, time="2024-01-01T00:00:00Z")
    visitors("mutate", row="v4", changes=[put("total:plays", "2"), put("attr:age", "99", 99)])
    visitors("merge", row="v4", into_table="fans", into_row="f4", keep_target=["attr:age"])
    fans("select", rows=["f4"], select=["attr:age", "total:plays"])
    fans("erase", rows=["f2"], varies="unreached")


def change_segments(call: Call) -> None:
    fans = partial(call, table="fans")
    after = fans("describe_segment", segment="young")["after"]
    fans("put", row="f5", **put("attr:age", "18", 12))
    fans("watch", segment="young", after=after, varies="time after")
    fans("drop_segment", segment="young", fails=True)
    fans("drop_segment", segment="named")
    fans("create_segment", segment="young", query="age < 19")
    fans("segments_of", row="f0")


def ask_primary(call: Call) -> None:
    """The methods about the log, which a restored store lacks."""
    moving = "position time log_bytes lag_records lag_ms"
    standby = call("status", varies=moving)["followers"][0]
    replica = {"server": 7, "address": "tcp://127.0.0.1:1"}
    part = call("copy_store", **replica, varies="position time next steps")
    replica["store"] = part["store"]
    at = {"epoch": part["epoch"], "position": standby["position"]}
    call("follow", **replica, **at, varies="last records")
    call("name_standby", follower=f"{7:016x}")
    call("forget_follower", follower=standby["id"])
    call("supersede", **replica, epoch=2)
    call("put", table="fans", row="f0", **put("attr:age", "1"), fails=True)


def ask_follower(call: Call) -> None:
    call("status", varies="lag_ms lag_records")
    call("find", table="fans", query="SEGMENT joined")
    call("put", table="fans", row="f0", **put("attr:age", "1", 12), fails=True)
    call("promote", alone=True)
    call("put", table="fans", row="f0", **put("attr:age", "1", 12))
