"""Facet on HBase: counts, reads beside the gateway alone, and the figures that size a cluster."""

import argparse
import itertools
import random
import re
import struct
import time
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import audience
import psutil
from harness import users
from harness.contest import CONNECTIONS, Contest, replaying
from harness.facet import Facet, request
from harness.hbase import HBase
from harness.process import BUILD, Server
from harness.replay import Replay
from harness.report import (
    Samples,
    expect,
    figure,
    milliseconds,
    print_machine,
    print_table,
    progress,
)
from harness.users import AGE, REGION, USER

PLAYERS, PLAYS_EACH = 1000, 100
BATCH_ROWS = 100
WARM_TURNS = 2
TURN_SECONDS, MOST_WARM_SECONDS, IDLE_SECONDS = 1.5, 75, 1
COUNTS, STRIDE_CALLS = 21, 200
WARM_COUNT_SECONDS, WARM_CALL_SECONDS = 10, 4
WORKS = ["counts", "reads", "sizing"]


class ClusterFacet(Facet):
    """Its CPU time includes HBase's, so that it compares with the gateway's alone."""

    def __init__(self, hbase: HBase, namespace: str = "facet", program: Path | None = None) -> None:
        super().__init__(
            hbase=hbase.gateway, hbase_namespace=namespace, http="127.0.0.1:0", durability="os"
        )
        self.hbase = hbase
        self.program = (program or BUILD / "facet").resolve()

    def _processes(self) -> list[psutil.Process]:
        return [*super()._processes(), psutil.Process(self.hbase.pid)]

    def compact(self, table: str) -> None:
        self.hbase.compact("facet:t.*")

    def round_trips(self) -> int:
        listening = re.search(r"HTTP on (http://[\d.:]+)", self.log.read_text())
        assert listening is not None
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{listening[1]}/metrics") as page:
            found = re.search(rb"\nfacet_hbase_round_trips_total (\d+)", page.read())
        assert found is not None
        return int(found[1])

    def rows_tables(self) -> set[str]:
        return {path.name for path in (self.hbase.data / "data/facet").glob("t*[0-9]")}

    def filled_families(self, table: str) -> set[str]:
        files = (self.hbase.data / "data/facet" / table).glob("[0-9a-f]*/[a-z]*/[0-9a-f]*")
        return {path.parent.name for path in files} - {"recovered.edits"}


def thrift_get(table: str, row: str, families: Iterable[str]) -> bytes:
    """THBaseService.get, in the binary protocol."""

    def text(field: int, value: str) -> bytes:
        return struct.pack(">bhi", 11, field, len(value)) + value.encode()

    columns = [text(1, family) + b"\0" for family in families]
    listed = struct.pack(">bhbi", 15, 2, 12, len(columns)) + b"".join(columns)
    head = struct.pack(">Ii3si", 0x80010001, 3, b"get", 0)
    return head + text(1, table) + struct.pack(">bh", 12, 2) + text(1, row) + listed + b"\0\0"


def compare_reads(contest: Contest, facet: ClusterFacet, table: str, count: int) -> None:
    get = thrift_get(f"facet:{table}", f"u{USER}", sorted(facet.filled_families(table)))
    for connections in CONNECTIONS, 1:
        direct = Replay([get], connections, expected=users.own_email(), blanks=users.blanks(count))
        contenders = {
            "Through Facet": replaying(facet, users.facet_reads(count, connections)),
            "Straight to the gateway": replaying(facet.hbase, direct),
        }
        # All four loads make the same call on the same JVM, so one long warm-up serves them all.
        contenders["Through Facet"].compiles = connections == CONNECTIONS
        contest.compare(f"Profile reads, {connections} at a time", contenders)


def load_plays(facet: ClusterFacet) -> None:
    facet.call("create_table", table="plays", families=[{"name": "e", "events": True}])
    draw = random.Random(1)
    file = facet.folder / "plays.tsv"
    file.write_text(
        "".join(
            f"{users.key(user)}\t{draw.randrange(10**7, 10**8)}\t{1.6e12 + draw.random() * 3e10:.0f}\n"
            for user in range(PLAYERS)
            for _ in range(PLAYS_EACH)
        )
    )
    mapping = ["--no-header", "--row={1}", "--cell=e:play={2}", "--time={3}"]
    facet.command("import", "plays", str(file), *mapping)


def print_bytes(facet: ClusterFacet, profiles: str, plays: str, count: int) -> None:
    sizes = [
        ("A profile of 12 attributes", profiles, count),
        ("Its 2 index entries, its number and its journal record", f"{profiles}_entries", count),
        (f"A play, at {PLAYS_EACH} a user", plays, PLAYERS * PLAYS_EACH),
    ]
    print_table(
        ["After a major compaction, uncompressed", "Bytes"],
        [[name, figure(facet.hbase.compact(f"facet:{table}") / n)] for name, table, n in sizes],
    )


def operations(count: int) -> Mapping[str, Replay]:
    def replay(body: bytes, connections: int = CONNECTIONS) -> Replay:
        return Replay([body], connections, blanks=users.blanks(count, writing=True))

    def put(table: str, column: str, value: str) -> Replay:
        return replay(request("put", table=table, row=f"u{USER}", column=column, value=value))

    changes = [{"column": "a:age", "value": AGE}, {"column": "a:region", "value": f"r{REGION}"}]
    newcomer = request("mutate", table="users", row=f"n{USER}", changes=changes)
    draw = random.Random(1)
    batches = (
        request(
            "batch",
            table="users",
            mutations=[
                {"row": users.key(user), "changes": changes}
                for user in draw.sample(range(count), BATCH_ROWS)
            ],
        )
        for _ in range(1000)
    )
    matches = figure(count / len(users.REGIONS))
    return {
        "Read a profile": users.facet_reads(count, CONNECTIONS),
        "Put, not indexed": put("users", "a:plays", REGION),
        "Add a play": Replay(
            [request("put", table="plays", row=f"u{USER}", column="e:play", value=USER)],
            CONNECTIONS,
            blanks=users.blanks(PLAYERS),
        ),
        "Put, one index changes": put("users", "a:age", AGE),
        "Put, two indexes change": users.facet_puts(count, CONNECTIONS),
        f"The same for {BATCH_ROWS} rows in a batch": Replay(
            batches, 1, blanks={AGE: users.AGES, REGION: users.REGIONS}
        ),
        f"Count about {matches} rows": replay(
            request("count", table="users", query=f"region = 'r{REGION}'"), 4
        ),
        "Put a new row with two indexed values": Replay(
            [newcomer], CONNECTIONS, blanks=users.blanks(10**8, writing=True)
        ),
    }


def print_costs(contest: Contest, facet: ClusterFacet, count: int) -> None:
    def meters(*servers: Server) -> list[float]:
        return [facet.round_trips(), *(server.cpu_seconds() for server in servers)]

    lines = []
    for name, replay in operations(count).items():
        progress(name)
        for _ in range(WARM_TURNS):
            replay.run(facet, contest.seconds)
            facet.wait_until_idle(contest.background_seconds)
        before = meters(facet, facet.hbase)
        outcome = replay.run(facet, contest.seconds)
        after = meters(facet, facet.hbase)
        trips, both, hbase = ((b - a) / outcome.calls for a, b in zip(before, after, strict=True))
        cpu = [f"{figure(seconds * 1e6)} µs" for seconds in (both - hbase, hbase)]
        lines.append([name, f"{trips:.2f}", figure(outcome.per_second), *cpu])
    print_table(["A call", "Round trips", "A second", "Facet's CPU", "HBase's CPU"], lines)


def print_sweeps(facet: ClusterFacet, count: int) -> None:
    def rate(*command: str) -> str:
        started = time.monotonic()
        facet.command(*command)
        return figure(count / (time.monotonic() - started))

    expect("the count", facet.call("count", table="users", query="age >= 0")["count"], count)
    print_table(
        ["Over every user", "Users a second"],
        [
            ["Count by an index", rate("count", "users", "age >= 0")],
            ["Rebuild an index", rate("index", "rebuild", "users", "age")],
        ],
    )


class Audience:
    """The users of audience.py, and the calls that are timed on them."""

    def __init__(self, count: int) -> None:
        self.users = audience.make_users(count)
        self.matches = self.users.count(tuple(audience.SHARES))
        self.movers = (user for user, tags in enumerate(self.users) if tags == (1, 2))
        swappers = [user for user, tags in enumerate(self.users) if tags == (2,) and user != 0]
        self.swaps = itertools.cycle(
            [(user, old, new) for old, new in ((2, 4), (4, 2)) for user in swappers]
        )

    def load(self, facet: ClusterFacet) -> None:
        facet.call("create_table", table="users", families=[{"name": "attr"}, {"name": "bhvr"}])
        index = facet.call("create_index", table="users", index="tag", qualifiers="bhvr:tag/")
        facet.wait_for_job(index["job"])
        Replay(audience.batches(self.users), connections=2).run(facet)
        facet.hbase.compact("audience:t.*")

    def count(self, facet: Facet) -> None:
        answer = facet.call("count", table="users", query=audience.QUERY)
        expect("the count", answer["count"], self.matches)

    def read(self, facet: Facet) -> None:
        cells = facet.call("get", table="users", row="0")["rows"][0]["cells"]
        expect("the profile's size", len(cells), 1 + len(self.users[0]))

    def change(self, facet: Facet) -> None:
        """Gives one more user all three tags."""
        row = str(next(self.movers))
        facet.call("put", table="users", row=row, column="bhvr:tag/3", value="1")
        self.matches += 1

    def swap(self, facet: Facet) -> None:
        user, old, new = next(self.swaps)
        changes = [
            {"column": f"bhvr:tag/{new}", "value": "1"},
            {"op": "delete", "column": f"bhvr:tag/{old}"},
        ]
        facet.call("mutate", table="users", row=str(user), changes=changes)


def time_audience(
    crowd: Audience, facet: ClusterFacet, other: ClusterFacet, quick: bool
) -> dict[str, tuple[Samples, float]]:
    """Each call's time and round trips. `other` is a second server.

    The same program first makes each call for some seconds, so that HBase's JVM is warm for the
    build that goes first too.
    """

    def warm(call: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + (seconds / 10 if quick else seconds)
        while time.monotonic() < deadline:
            call()
        facet.hbase.wait_until_idle(WARM_CALL_SECONDS)

    def timed(
        call: Callable[[Facet], None], turns: int = COUNTS, after_write: bool = False
    ) -> tuple[Samples, float]:
        times, before = Samples("ms"), facet.round_trips()
        for _ in range(turns):
            if after_write:
                crowd.change(other)
            times.values.append(milliseconds(lambda: call(facet)))
        return times, (facet.round_trips() - before) / turns

    def timed_in_stride(call: Callable[[Facet], None]) -> tuple[Samples, float]:
        for _ in range(STRIDE_CALLS):
            call(facet)
        return timed(call)

    warm(lambda: crowd.swap(facet), WARM_CALL_SECONDS)
    warm(lambda: crowd.read(facet), WARM_CALL_SECONDS)
    warm(lambda: crowd.count(other), WARM_COUNT_SECONDS)
    return {
        "The first count": timed(crowd.count, 1),
        "A warm count": timed(crowd.count),
        "The same after another server's put": timed(crowd.count, after_write=True),
        "Read a profile": timed_in_stride(crowd.read),
        "Put that changes an indexed value": timed_in_stride(crowd.swap),
    }


def compare_counts(hbase: HBase, count: int, baseline: Path | None, quick: bool) -> None:
    """The baseline goes first, since it may be unable to open what this build has written."""
    crowd = Audience(count)
    programs = {**({"The baseline": baseline} if baseline else {}), "Facet": BUILD / "facet"}
    results: dict[str, dict[str, tuple[Samples, float]]] = {}
    for name, program in programs.items():
        with (
            ClusterFacet(hbase, "audience", program) as facet,
            ClusterFacet(hbase, "audience", program) as other,
        ):
            if not results:
                progress(f"loading {count:,} users with tags into {hbase.version}")
                crowd.load(other)
            progress(f"{name} counts")
            results[name] = time_audience(crowd, facet, other, quick)
    lines = []
    for call, (ours, _) in results["Facet"].items():
        for name, result in results.items():
            times, trips = result[call]
            ratio = "" if name == "Facet" else f"{figure(times.median / ours.median)} times"
            lines.append([call, name, times, f"{trips:.2f}", ratio])
    print_table([f"{count:,} users", "Server", "Time", "Round trips", "Facet against it"], lines)


def measure_profiles(contest: Contest, hbase: HBase, count: int) -> None:
    with ClusterFacet(hbase) as facet:
        progress(f"loading {count:,} users into {hbase.version}")
        users.load_facet(facet, count)
        (profiles,) = facet.rows_tables()
        for user in users.sample(count):
            users.check_profile("Facet", user, users.read_facet(facet, user))
        if "reads" in contest.options.only:
            compare_reads(contest, facet, profiles, count)
        if "sizing" in contest.options.only:
            load_plays(facet)
            (plays,) = facet.rows_tables() - {profiles}
            print_bytes(facet, profiles, plays, count)
            print_sweeps(facet, count)
            print_costs(contest, facet, count)
            users.check_facet_indexes(facet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, help="default 200,000 for counts, otherwise 50,000")
    parser.add_argument("--only", nargs="*", choices=WORKS, default=WORKS)
    parser.add_argument("--baseline", type=Path, help="another build's program, to count with")
    contest = Contest(parser)
    options = contest.options
    contest.seconds = options.seconds or min(contest.seconds, TURN_SECONDS)
    contest.warm_seconds = options.warm or min(contest.warm_seconds, MOST_WARM_SECONDS)
    contest.background_seconds = IDLE_SECONDS
    count = options.users or (5000 if contest.quick else None)
    print_machine()
    with HBase() as hbase:
        if "counts" in options.only:
            compare_counts(hbase, count or 200_000, options.baseline, contest.quick)
        if {"reads", "sizing"} & set(options.only):
            measure_profiles(contest, hbase, count or 50_000)


if __name__ == "__main__":
    main()
