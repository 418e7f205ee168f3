"""Importing taggings with their index, beside PostgreSQL's COPY. Both sync."""

import argparse
import random
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.contest import SETTLE_SECONDS, Contest
from harness.facet import Facet
from harness.peers import BUDGET_MB, Postgres
from harness.process import BUILD, Server
from harness.report import Samples, expect, milliseconds, print_machine, print_table

HETREC_FILE = "user_taggedartists-timestamps.dat"
TAGGINGS, USERS, TAGS, ARTISTS = 186_479, 1892, 9749, 12_523  # As in that file.
SLOWEST = 1.5
CHECKED_TAG = "73"


def make_file(path: Path) -> Path:
    """Ordered by user and artist, as the real one is. Each user has a few favourite tags."""
    chance = random.Random(1)
    favourites = [[int(TAGS ** chance.random()) for _ in range(22)] for _ in range(USERS)]
    taggings: set[tuple[int, int, int]] = set()
    while len(taggings) < TAGGINGS:
        user = chance.randrange(USERS)
        taggings.add((user, chance.randrange(ARTISTS), chance.choice(favourites[user])))
    with path.open("w") as file:
        print("userID", "artistID", "tagID", "timestamp", sep="\t", file=file)
        for tagging in sorted(taggings):
            print(*tagging, 1230768000000 + chance.randrange(30) * 2592000000, sep="\t", file=file)
    return path


def make_log(path: Path, users: int) -> Path:
    """Two taggings a user on average, in time order, so that each line goes to another row."""
    chance = random.Random(1)
    with path.open("w") as file:
        print("userID", "artistID", "tagID", "timestamp", sep="\t", file=file)
        for line in range(2 * users):
            tagging = chance.randrange(users), chance.randrange(ARTISTS)
            tag = int(TAGS ** chance.random())
            print(*tagging, tag, 1230768000000 + line, sep="\t", file=file)
    return path


def import_facet(facet: Facet, table: str, path: Path) -> None:
    mapping = ["--row={userID}", "--cell=bhvr:tag/{tagID}={artistID}", "--time={timestamp}"]
    command = [str(BUILD / "facet"), "import", table, str(path), *mapping, "--url", facet.url]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)


def import_postgres(postgres: Postgres, table: str, path: Path) -> None:
    copy = f"COPY {table} FROM STDIN (HEADER)"
    with path.open("rb") as file:
        psql = [str(postgres.programs / "psql"), "-Xq", postgres.url, "-c", copy]
        subprocess.run(psql, check=True, stdin=file)


def count_facet(facet: Facet, table: str) -> tuple[int, int]:
    """The events, and the users who gave one tag."""
    pages = facet.pages("scan", table=table, versions=TAGGINGS)
    events = sum(len(row["cells"]) for page in pages for row in page["rows"])
    return events, facet.call("count", table=table, query=f"tag = '{CHECKED_TAG}'")["count"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", type=Path, help="the HetRec 2011 Last.fm files; else made up")
    source.add_argument("--users", type=int, help="make a log of this many users, in time order")
    contest = Contest(parser)
    print_machine()
    with Facet(memory=f"{BUDGET_MB}MB") as facet, Postgres() as postgres:
        folder = contest.options.data
        if folder:
            path = folder / HETREC_FILE
        elif contest.options.users:
            path = make_log(facet.folder / "log.tsv", contest.options.users)
        else:
            path = make_file(facet.folder / "taggings.tsv")
        lines = [line.split("\t") for line in path.read_text().splitlines()[1:]]
        right = (len(lines), len({user for user, _, tag, _ in lines if tag == CHECKED_TAG}))
        print(f"{len(lines):,} {'Last.fm' if folder else 'made-up'} taggings; {postgres.version}.")
        times = {"Facet": Samples("ms"), "PostgreSQL": Samples("ms")}
        cpu = {name: Samples("ms") for name in times}

        def timed(name: str, server: Server, work: Callable[[], object]) -> None:
            before = server.cpu_seconds()
            times[name].values.append(milliseconds(work))
            server.settle(SETTLE_SECONDS)
            cpu[name].values.append((server.cpu_seconds() - before) * 1000)

        for turn in range(contest.rounds):
            table = f"taggings{turn}"
            facet.call("create_table", table=table, families=[{"name": "bhvr", "events": True}])
            facet.call("create_index", table=table, index="tag", qualifiers="bhvr:tag/")
            timed("Facet", facet, partial(import_facet, facet, table, path))
            expect("Facet", count_facet(facet, table), right)
            postgres.sql(
                f"CREATE TABLE {table} (who int, artist int, tag int, time bigint,"
                f" PRIMARY KEY (who, tag, time, artist)); CREATE INDEX ON {table} (tag, who)"
            )
            timed("PostgreSQL", postgres, partial(import_postgres, postgres, table, path))
            counts = f"count(*), count(DISTINCT who) FILTER (WHERE tag = {CHECKED_TAG})"
            expect("PostgreSQL", postgres.sql(f"SELECT {counts} FROM {table}")[0], right)
    pairs = zip(times["Facet"].values, times["PostgreSQL"].values, strict=True)
    ratios = Samples("times", [ours / theirs for ours, theirs in pairs])
    goal = f"at most {SLOWEST}"
    verdict = contest.verdict(goal, ratios.median <= SLOWEST) if folder else "none without --data"
    print_table(
        ["Import", "Time", "Server CPU", "Facet's time against it", "Goal"],
        [
            ["Facet", times["Facet"], cpu["Facet"], "", ""],
            ["PostgreSQL", times["PostgreSQL"], cpu["PostgreSQL"], ratios, verdict],
        ],
    )
    contest.end()


if __name__ == "__main__":
    main()
