"""Rebuilding an index on HBase, with one server and with two, and with another build's program."""

import argparse
import signal
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import users
from harness.facet import Facet, request
from harness.hbase import HBase
from harness.replay import Replay
from harness.report import Samples, expect, figure, print_machine, print_table, progress

BATCH_ROWS = 500
SETTLE_SECONDS = 5
WARM_SECONDS, WATCH_SECONDS = 8, 12
INDEX = {"table": "users", "index": "age"}


def server(hbase: HBase, program: Path | None = None) -> Facet:
    facet = Facet(hbase=hbase.gateway, durability="os")
    facet.program = facet.program if program is None else program.resolve()
    return facet


def batches(count: int) -> Iterator[bytes]:
    def mutation(user: int) -> dict[str, object]:
        cells = zip(users.ATTRIBUTES, users.values(user), strict=True)
        changes = [{"column": f"a:{name}", "value": value} for name, value in cells]
        return {"row": users.key(user), "changes": changes}

    for first in range(0, count, BATCH_ROWS):
        some = range(first, min(first + BATCH_ROWS, count))
        yield request("batch", table="users", mutations=[mutation(user) for user in some])


def load(hbase: HBase, count: int, program: Path | None) -> None:
    with server(hbase, program) as facet:
        facet.call("create_table", table="users", families=[{"name": "a", "versions": 1}])
        Replay(batches(count), connections=4).run(facet)
    hbase.compact("facet:.*")


def start_build(facet: Facet) -> int:
    return int(facet.call("create_index", **INDEX, column="a:age", type="int")["job"])


def watch_build(facet: Facet, count: int) -> Samples:
    """The rate in the midst of a build, which spares a slow one its start and its end."""
    started, job = time.monotonic(), start_build(facet)
    seen = [(started, 0)]
    while time.monotonic() < started + WARM_SECONDS + WATCH_SECONDS and seen[-1][1] < count:
        status = facet.call("jobs", job=job)["jobs"][0]
        expect("the build's error", status.get("error"), None)
        if status["done"] > seen[-1][1]:
            seen.append((time.monotonic(), status["done"]))
        time.sleep(0.1)
    facet.call("drop_index", **INDEX)
    warm = [each for each in seen[:-1] if each[0] <= started + WARM_SECONDS]
    (since, before), (until, after) = warm[-1] if seen[-1][1] < count else seen[0], seen[-1]
    return Samples("/s", [(after - before) / (until - since)])


def rebuild(facet: Facet, hbase: HBase, count: int, rounds: int) -> Samples:
    rates = Samples("/s")
    for _ in range(rounds):
        # The former entries are being deleted, which must not slow this round.
        hbase.wait_until_idle(SETTLE_SECONDS)
        started = time.monotonic()
        facet.command("index", "rebuild", "users", "age")
        rates.values.append(count / (time.monotonic() - started))
        progress(f"{figure(rates.values[-1])} users a second")
        expect("the count", facet.call("count", table="users", query="age >= 0")["count"], count)
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=2, help="of one server; two take one less")
    parser.add_argument("--keep", type=Path, help="a folder to save loaded data in, or reuse")
    parser.add_argument("--baseline", type=Path, help="another build's program, to watch building")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    count, baseline = options.users, options.baseline
    name = f"unindexed-{count}" if baseline is None else f"unindexed-baseline-{count}"
    kept = None if options.keep is None else options.keep.resolve() / name
    print_machine()
    rates = {}
    with HBase().loaded(partial(load, count=count, program=baseline), kept) as hbase:
        # The baseline goes first, since it may not know the format that this build leaves.
        if baseline is not None:
            with server(hbase, baseline) as facet:
                progress("the baseline builds")
                rates["The baseline"] = watch_build(facet, count)
        with server(hbase) as facet:
            progress("a first build warms HBase up")
            facet.wait_for_job(start_build(facet))
            rates["One server"] = rebuild(facet, hbase, count, options.rounds)
            with server(hbase):
                rates["Two servers"] = rebuild(facet, hbase, count, max(options.rounds - 1, 1))
    first = next(iter(rates.values())).median
    print_table(
        [f"Rebuilding an index of {count:,} users", "Users", "Against the first"],
        [[name, each, figure(each.median / first)] for name, each in rates.items()],
    )


if __name__ == "__main__":
    main()
