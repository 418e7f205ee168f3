"""Saved segments: asking for a user's, what they cost a put, and how soon their streams tell.

The users have 12 attributes and a log of plays. One server has 100 segments on them, of which 50
are about behaviour, and another has the same data and none.
"""

import argparse
import random
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from harness import users
from harness.facet import Connection, Facet, request
from harness.process import BUILD, copy_folder
from harness.replay import Outcome, Replay
from harness.report import Samples, expect, figure, print_machine, print_table, progress

DAY = 86_400_000
DAYS = 90
SONGS = 1000
GENRES = ["rock", "pop", "jazz", "folk", "rap"]
CONNECTIONS = 32
DUE_A_SECOND = 50_000  # What the manual promises, after 2 s.
SONG = "^^^"
PARTS = ["of", "puts", "watch", "due"]


def by_attributes() -> dict[str, str]:
    queries = [f"age BETWEEN {age} AND {age + 5}" for age in range(14, 74, 6)]
    queries += [f"region IN ('r{at}', 'r{at + 1}', 'r{at + 2}')" for at in range(100, 145, 3)]
    for plan in ("free", "family", "student"):
        for device in ("android", "ios", "web", "speaker"):
            queries.append(f"a:plan = '{plan}' AND a:device = '{device}'")
    for language in ("en", "zh", "es", "de"):
        queries.append(f"a:language = '{language}' AND a:gender = 'f' AND age < 30")
        queries.append(f"a:language = '{language}' AND a:score > 0.4 AND NOT a:plan = 'free'")
    queries += [f"a:plays > {plays}" for plays in (29000, 30000, 31000, 32000)]
    return {f"a{at}": query for at, query in enumerate(queries)} | {"vip": "a:vip = 'yes'"}


def by_behaviour() -> dict[str, str]:
    queries = [f"b:play SINCE {days}d" for days in (1, 3, 7, 14, 30)]
    queries += [f"b:play SINCE {4 * days}d AND NOT b:play SINCE {days}d" for days in (3, 7, 14)]
    for days in (7, 30, 60):
        queries += [f"COUNT(b:play SINCE {days}d) >= {plays}" for plays in (3, 5, 10)]
        queries.append(f"COUNT(DISTINCT b:play SINCE {days}d) >= 8")
    queries += [f"b:play = 'm{song:03}' SINCE 30d" for song in range(15)]
    queries += [f"COUNT(b:play = 'm{song:03}' SINCE 60d) >= 2" for song in range(5)]
    queries += [f"b:play = 'm{song:03}' THEN b:play = 'm000' WITHIN 7d" for song in (1, 2, 3)]
    queries += [f"b:play IN (FIND music WHERE i:genre = '{one}') SINCE 7d" for one in GENRES[:2]]
    queries += [f"SEGMENT b2 AND SEGMENT a{band}" for band in range(4)]
    return {f"b{at}": query for at, query in enumerate(queries)} | {"trial": "b:trial SINCE 3650d"}


SEGMENTS = by_attributes() | by_behaviour()


def import_events(facet: Facet, column: str, events: Iterable[tuple[int, str, int]]) -> None:
    mapping = ["--row", "{who}", "--cell", f"{column}={{what}}", "--time", "{when}"]
    command = [str(BUILD / "facet"), "import", "users", "-", "--url", facet.url, *mapping]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as importer:
        assert importer.stdin is not None
        importer.stdin.write("who\twhat\twhen\n")
        importer.stdin.writelines(f"{users.key(u)}\t{what}\t{when}\n" for u, what, when in events)
    expect("the import", importer.returncode, 0)


def draw_plays(count: int, mean: float, now: int) -> Iterator[tuple[int, str, int]]:
    """Appetites are log-normal, and the songs' appeal falls with their rank."""
    chance = random.Random(1)
    for user in range(count):
        for _ in range(round(mean * chance.lognormvariate(-0.5, 1))):
            song = int((SONGS + 1) ** chance.random()) - 1
            yield user, f"m{song:03}", now - chance.randrange(DAYS * DAY)


def load_users(facet: Facet, count: int, plays: float) -> None:
    """Every user's trial began within one second."""
    now = int(time.time()) * 1000 - 1000
    users.load_facet(facet, count)
    facet.call("alter_table", table="users", families=[{"name": "b", "events": True}])
    import_events(facet, "b:play", draw_plays(count, plays, now))
    import_events(facet, "b:trial", ((user, "begun", now + user % 1000) for user in range(count)))
    facet.command("shell", "-c", "create_index 'users', 'trials', {EVENTS => 'b:trial'}")
    facet.call("create_table", table="music", families=[{"name": "i"}])
    for song in range(SONGS):
        genre = GENRES[song % len(GENRES)]
        facet.call("put", table="music", row=f"m{song:03}", column="i:genre", value=genre)
    facet.compact("users")


def define(facet: Facet, segments: dict[str, str]) -> None:
    for name, query in segments.items():
        job = facet.call("create_segment", table="users", segment=name, query=query).get("job")
    if job is not None:
        facet.wait_for_job(job)


def add_segments(facet: Facet, plain: Facet) -> None:
    for server in (facet, plain):
        server.stop()
    subprocess.run(["rm", "-r", facet.data], check=True)
    copy_folder(plain.data, facet.data)
    for server in (facet, plain):
        server.start()
    started = time.monotonic()
    define(facet, SEGMENTS)
    progress(f"the streams of {len(SEGMENTS)} segments took {time.monotonic() - started:.0f} s")
    facet.compact("users")


def check_users(facet: Facet, count: int) -> None:
    """Compares some users' segments with what each segment's own query finds."""
    for user in users.sample(count)[:5]:
        row = users.key(user)
        scope = {"table": "users", "start": row, "stop": row + "0"}
        found = [n for n, q in SEGMENTS.items() if facet.call("find", query=q, **scope)["keys"]]
        listed = facet.call("segments_of", table="users", row=row)["segments"]
        expect(f"the segments of {row}", listed, sorted(found))


def compare(
    what: str, runs: Sequence[tuple[Facet, Replay]], rounds: int, seconds: float
) -> list[object]:
    """Each takes its turn in every round. A first round warms up, and does not count."""
    speeds = [Samples("a second") for _ in runs]
    costs = [Samples("µs") for _ in runs]
    for turn in range(rounds + 1):
        for (server, replay), speed, cost in zip(runs, speeds, costs, strict=True):
            before = server.cpu_seconds()
            outcome = replay.run(server, seconds)
            server.wait_until_idle(0.5)
            if turn > 0:
                speed.values.append(outcome.per_second)
                cost.values.append((server.cpu_seconds() - before) * 1e6 / outcome.calls)
    ratios = [ours / base for base, ours in zip(speeds[0].values, speeds[1].values, strict=True)]
    processor = " and ".join(figure(cost.median) for cost in costs)
    return [what, *speeds, Samples("times", ratios), f"{processor} µs"]


def puts(count: int, column: str, value: str, connections: int, rate: float = 0) -> Replay:
    put = request("put", table="users", row=f"u{users.USER}", column=column, value=value)
    return Replay([put], connections, rate=rate, blanks=users.blanks(count) | {SONG: range(SONGS)})


def profile_reads(count: int, connections: int, rate: float = 0) -> Replay:
    get = request("get", table="users", row=f"u{users.USER}", columns=["a"])
    blanks = users.blanks(count)
    return Replay([get], connections, rate=rate, expected=users.own_email(), blanks=blanks)


def warm_states(facet: Facet, count: int) -> None:
    """Reads each user's state and plays once, as their profiles were read once."""
    plays = {"columns": ["b:play"], "versions": 1000, "filter": "ValueFilter(=, 'binary:')"}
    for _ in facet.pages("scan", table="users", **plays):
        pass
    each = (request("segments_of", table="users", row=users.key(user)) for user in range(count))
    Replay(each, connections=4, depth=64).run(facet)


def time_asking(facet: Facet, count: int, rounds: int, seconds: float) -> None:
    ask = request("segments_of", table="users", row=f"u{users.USER}")
    asking = Replay([ask], CONNECTIONS, expected=b"trial", blanks=users.blanks(count))
    runs = [(facet, profile_reads(count, CONNECTIONS)), (facet, asking)]
    line = compare(f"{CONNECTIONS} connections", runs, rounds, seconds)
    print_table(["", "Profile reads", "`segments_of`", "Ratio", "The server's processor"], [line])


def time_puts(plain: Facet, facet: Facet, count: int, rounds: int, seconds: float) -> None:
    kinds = {
        "A column that no segment names": puts(count, "a:seen", SONG, CONNECTIONS),
        "Age and region, which 33 segments name": users.facet_puts(count, CONNECTIONS),
        "A play, which 49 segments name": puts(count, "b:play", f"m{SONG}", CONNECTIONS),
    }
    print_table(
        ["Puts", "Without segments", "With", "Ratio", "The server's processor"],
        [
            compare(what, [(plain, replay), (facet, replay)], rounds, seconds)
            for what, replay in kinds.items()
        ],
    )


def time_watcher(facet: Facet, count: int, calls: int) -> None:
    """Every other put has a watcher that waits. The rest show what the put takes by itself."""
    alone, heard = Samples("ms"), Samples("ms")
    stream = {"table": "users", "segment": "vip"}
    with Connection(facet) as writer, Connection(facet) as watcher:
        for turn, user in enumerate(random.Random(2).sample(range(count), min(calls, count))):
            row, watched = users.key(user), turn % 2 == 1
            if watched:
                after = facet.call("watch", **stream)["after"]
                watcher.post(request("watch", after=after, wait=10_000, **stream))
            put = request("put", table="users", row=row, column="a:vip", value="yes")
            time.sleep(0.002)
            started = time.perf_counter()
            writer.post(put)
            reply = (watcher if watched else writer).reply()
            (heard if watched else alone).values.append((time.perf_counter() - started) * 1000)
            if watched:
                writer.reply()
                changes = [(each["row"], each["change"]) for each in reply["records"]]
                expect("the watcher", changes, [(row.encode(), "enter")])
    print_table(
        ["A put, to its reply", "A put, to its watcher", "Ratio"],
        [[alone, heard, f"{figure(heard.median / alone.median)} times"]],
    )


def count_members(facet: Facet, count: int, first_due: int) -> None:
    """The server read its clock between the call's start and its end."""

    def members(at: float) -> int:
        passed = min(max(int(at * 1000) - first_due + 1, 0), 1000)
        return count - count // 1000 * passed - min(count % 1000, passed)

    most = members(time.time())
    answer = facet.call("count", table="users", query="SEGMENT trial")["count"]
    if not members(time.time()) <= answer <= most:
        raise AssertionError(f"the count was {answer}, and {most} were members before it")


def check_leaves(facet: Facet, count: int, after: str, first_due: int) -> None:
    left = 0
    page = {"after": after, "more": True}
    while page["more"]:
        records = facet.call("watch", table="users", segment="trial", after=page["after"])
        for each in records["records"]:
            right = ("leave", first_due + int(each["row"][1:]) % 1000)
            expect("the stream", (each["change"], each["time"]), right)
        left += len(records["records"])
        page = records
    expect("the number of leaves", left, count)


def shorten_trial(facet: Facet, lead: float) -> int:
    """Every user's then ends within one second of the time returned, which is some seconds off."""
    cells = facet.call("get", table="users", row=users.key(0), columns=["b:trial"])["rows"][0]
    began: int = cells["cells"][0][1]
    while True:
        started = time.time()
        length = int(started + lead) - began // 1000
        first_due = began + length * 1000 + 1
        define(facet, {"trial": f"b:trial SINCE {length}s"})
        facet.wait_until_idle(max(first_due / 1000 - time.time() - 5, 0))
        if time.time() < first_due / 1000 - 3:
            return first_due
        lead = 2 * (time.time() - started)
        progress(f"the segment's job outlasted the trials; they now end in {lead:.0f} s")


def time_due(facet: Facet, count: int, lead: float) -> None:
    first_due = shorten_trial(facet, lead)
    others = {"Reads": profile_reads(count, 4, 2000), "Puts": puts(count, "a:seen", SONG, 4, 500)}
    start = end = facet.call("watch", table="users", segment="trial")["after"]
    outcomes: list[list[Outcome]] = []
    counts, moved = 0, first_due / 1000
    for falling in (False, True):
        with ExitStack() as stack:
            outcomes.append([stack.enter_context(it.meanwhile(facet)) for it in others.values()])
            while time.time() < (
                max(moved, first_due / 1000 + 2) + 0.5 if falling else moved - 0.2
            ):
                count_members(facet, count, first_due)
                counts += falling
                now = facet.call("watch", table="users", segment="trial")["after"]
                moved, end = time.time() if now != end else moved, now
                time.sleep(0.1)
    check_leaves(facet, count, start, first_due)
    took, promised = moved - first_due / 1000, 2 + count / DUE_A_SECOND
    print(
        f"\n{count:,} members fell due in one second. Their leaves were recorded in {took:.1f} s, "
        f"against a promise of {promised:.0f} s, and {counts} counts meanwhile were exact."
    )
    print_table(
        ["Other clients", "p99 before", "p99 meanwhile", "Ratio"],
        [
            [
                what,
                *(f"{figure(p99)} ms" for p99 in (a.p99_ms, b.p99_ms)),
                figure(b.p99_ms / a.p99_ms),
            ]
            for what, a, b in zip(others, *outcomes, strict=True)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--plays", type=float, default=5, help="of a user, on average")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of each round")
    parser.add_argument("--memory", default="4GB", help="the budget of each server")
    parser.add_argument("--lead", type=float, help="seconds until the trials end")
    parser.add_argument("--keep", type=Path, help="a folder to save the loaded data in, or reuse")
    parser.add_argument("--only", action="append", choices=[*PARTS, "prepare"])
    options = parser.parse_args()
    count, parts = options.users, options.only or PARTS
    sizes = f"segments-{count}-{options.plays:g}"
    kept = [options.keep and options.keep / sizes / name for name in ("without", "with")]
    expect("the number of segments", [len(by_attributes()), len(by_behaviour())], [50, 50])
    with (
        Facet(memory=options.memory).loaded(
            lambda it: load_users(it, count, options.plays), kept[0]
        ) as plain,
        Facet(memory=options.memory).loaded(lambda it: add_segments(it, plain), kept[1]) as facet,
    ):
        facet.wait_until_idle(60)  # For what fell due since the data was kept.
        print_machine()
        check_users(facet, count)
        for server in (plain, facet):
            users.warm_facet(server, count)
        warm_states(facet, count)
        if "of" in parts:
            time_asking(facet, count, options.rounds, options.seconds)
        if "puts" in parts:
            time_puts(plain, facet, count, options.rounds, options.seconds)
            check_users(facet, count)
        if "watch" in parts:
            time_watcher(facet, count, 600)
        if "due" in parts:
            time_due(facet, count, options.lead or 8 + count / 30_000)


if __name__ == "__main__":
    main()
