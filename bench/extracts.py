"""Gets an audience out as CSV beside PostgreSQL's COPY TO, and joins a frame as of its times."""

import argparse
import random
import resource
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas
from harness import users
from harness.facet import Facet, request
from harness.peers import BUDGET_MB, Postgres
from harness.process import BUILD, ROOT, Server, need_packages
from harness.replay import Replay
from harness.report import (
    Samples,
    expect,
    megabytes,
    milliseconds,
    print_machine,
    print_ratios,
    print_table,
    progress,
)

sys.path.insert(0, str(ROOT / "clients/python"))
import facet as client

OLDEST = 46  # Half of the users are no older.
QUERY = f"age <= {OLDEST}"
FIELDS = {"4 fields": ["email", "name", "age", "region"], "all 12": users.ATTRIBUTES}
KEYS = 36**5  # Spreads the keys, so that users do not arrive in their order.

JOINED = ["plan", "region", "plays", "score"]
VERSIONS, DAY, START = 5, 86_400_000, 1_700_000_000_000


def lines(count: int) -> Iterator[str]:
    for user in range(count):
        yield "\t".join([users.key(user * 1_000_003 % KEYS), *users.values(user)]) + "\n"


def load_facet(facet: Facet, count: int) -> None:
    path = facet.folder / "users.tsv"
    with path.open("w") as file:
        file.write("\t".join(["id", *users.ATTRIBUTES]) + "\n")
        file.writelines(lines(count))
    facet.command("shell", "-c", "create 'users', {NAME => 'a', VERSIONS => 1}")
    facet.command("import", "users", str(path), "--row", "{id}", "--family", "a")
    facet.command("shell", "-c", "create_index 'users', 'age', {COLUMN => 'a:age', TYPE => 'int'}")
    facet.compact("users")
    path.unlink()


def load_postgres(postgres: Postgres, count: int) -> None:
    path = postgres.folder / "users.tsv"
    with path.open("w") as file:
        file.writelines(lines(count))
    columns = ", ".join(f"{name} {'int' if name == 'age' else 'text'}" for name in users.ATTRIBUTES)
    postgres.sql(f"CREATE TABLE users (id text, {columns})")
    postgres.copy("users", path)
    postgres.sql("ALTER TABLE users ADD PRIMARY KEY (id); CREATE INDEX ON users (age)")
    postgres.sql("VACUUM (FREEZE, ANALYZE) users")
    postgres.sql("CHECKPOINT")
    path.unlink()


def write_out(command: Sequence[object], path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run(list(map(str, command)), stdout=file, check=True)


def digest(path: Path) -> tuple[int, int]:
    """Of the lines after the header, in any order."""
    with path.open("rb") as file:
        next(file)
        sums = list(map(zlib.crc32, file))
    return len(sums), sum(sums)


def find_command(facet: Facet, fields: Sequence[str]) -> list[object]:
    select = ",".join(f"a:{name}" for name in fields)
    return [
        BUILD / "facet",
        "find",
        "users",
        QUERY,
        "--select",
        select,
        "--csv",
        "--url",
        facet.url,
    ]


def copy_command(postgres: Postgres, fields: Sequence[str]) -> list[object]:
    rows = f"SELECT id, {', '.join(fields)} FROM users WHERE {QUERY}"
    copy = f"COPY ({rows}) TO STDOUT (FORMAT csv, HEADER)"
    return [postgres.programs / "psql", "-X", "-c", copy, postgres.url]


def cpu_seconds(server: Server) -> float:
    """Of the server, and of the clients that have ended."""
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    return server.cpu_seconds() + clients.ru_utime + clients.ru_stime


def compare(facet: Facet, postgres: Postgres, rounds: int) -> None:
    path, peer = facet.folder / "out.csv", f"{postgres.version}, COPY TO"
    for label, fields in FIELDS.items():
        ours = f"Facet, {label}"
        commands = {ours: find_command(facet, fields), peer: copy_command(postgres, fields)}
        digests = []
        for command in commands.values():
            write_out(command, path)
            digests.append(digest(path))
        expect("Facet", digests[0], digests[1])
        print(f"\n{digests[0][0]:,} rows, {megabytes(path.stat().st_size)}, the same from both.")
        times = {name: Samples("ms") for name in commands}
        work = {name: Samples("ms") for name in commands}
        for _ in range(rounds):
            for (name, command), server in zip(commands.items(), [facet, postgres], strict=True):
                path.unlink()
                before = cpu_seconds(server)
                times[name].values.append(milliseconds(partial(write_out, command, path)))
                work[name].values.append((cpu_seconds(server) - before) * 1000)
        print_ratios(times, ours)
        print_table(["CPU time of server and client", ""], work.items())


def measure_memory(facet: Facet) -> None:
    """After a restart, so that the peak is not that of loading, and with little for caches."""
    facet.settings["memory"] = "64MB"
    lines = []
    for label, limit in [("A tenth of the audience", ["--sample", "10%"]), ("All of it", [])]:
        facet.restart()
        facet.call("count", table="users", query=QUERY)
        before, peak = facet.memory_bytes("VmHWM"), facet.folder / "peak"
        command = [*find_command(facet, users.ATTRIBUTES), *limit]
        write_out(["/usr/bin/time", "-f%M", "-o", peak, *command], facet.folder / "out.csv")
        grown = facet.memory_bytes("VmHWM") - before
        lines.append([label, megabytes(int(peak.read_text()) * 1024), megabytes(grown)])
    print_table(
        ["All 12 fields, `memory = 64MB`", "Client's peak", "Growth of the server's peak"], lines
    )


def time_arrow(facet: Facet, rounds: int) -> None:
    table = client.Client(facet.url).table("users")
    select = [f"a:{name}" for name in FIELDS["4 fields"]]
    right, times = table.count(QUERY), Samples("ms")

    def read() -> None:
        expect("to_arrow", sum(map(len, table.to_arrow(QUERY, select=select))), right)

    times.values = [milliseconds(read) for _ in range(rounds)]
    print_table(["Python", ""], [["`to_arrow`, 4 fields", times]])


def load_history(facet: Facet, count: int) -> None:
    """Each of a user's four columns changes every 20 days or so, on days of its own."""

    def changes(user: int) -> list[dict[str, object]]:
        return [
            {
                "column": f"a:{name}",
                "value": str(user * 7 + version),
                "time": START + (version * 20 + (user + 5 * column) % 20) * DAY,
            }
            for column, name in enumerate(JOINED)
            for version in range(VERSIONS)
        ]

    def batch(first: int) -> bytes:
        some = range(first, min(first + 200, count))
        mutations = [{"row": users.key(user), "changes": changes(user)} for user in some]
        return request("batch", table="history", mutations=mutations)

    facet.call("create_table", table="history", families=[{"name": "a", "versions": 10}])
    Replay(map(batch, range(0, count, 200)), connections=2).run(facet)
    facet.compact("history")


def per_row(work: Callable[[], Any], rows: int, into: Samples) -> Any:
    start = time.perf_counter()
    answer = work()
    into.values.append((time.perf_counter() - start) * 1e6 / rows)
    return answer


def compare_join(facet: Facet, count: int, rounds: int) -> None:
    progress("loading histories")
    load_history(facet, count)
    draw = random.Random(1).randrange
    frame = pandas.DataFrame(
        [(users.key(draw(count)), START + draw(110 * DAY)) for _ in range(count)],
        columns=["row", "time"],
    )
    table, select = client.Client(facet.url).table("history"), [f"a:{name}" for name in JOINED]
    some = list(frame.head(5000).itertuples(index=False))

    def one_by_one() -> list[list[bytes | None]]:
        rows = (table.get(row, columns=select, as_of=at) for row, at in some)
        return [[row.get(name) for name in select] for row in rows]

    bulk, single = "`join_as_of`", "A `get` for each"
    times = {bulk: Samples("µs a row"), single: Samples("µs a row")}
    for _ in range(rounds):
        joined = per_row(partial(table.join_as_of, frame, select), count, times[bulk])
        right = per_row(one_by_one, len(some), times[single])
        got = joined[select].head(len(some)).to_numpy().tolist()
        expect(bulk, [[None if pandas.isna(v) else v.encode() for v in row] for row in got], right)
    print_ratios(times, bulk)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=2_000_000, help="half are the audience")
    parser.add_argument("--joined", type=int, default=100_000, help="users, and lines of the frame")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to save the data in, or reuse")
    options = parser.parse_args()

    def kept(name: str) -> Any:
        return options.keep and options.keep.resolve() / f"extracts-{name}-{options.users}"

    need_packages("time")
    print_machine()
    ours = Facet(memory=f"{BUDGET_MB}MB")
    with ours.loaded(partial(load_facet, count=options.users), kept("facet")) as facet:
        load = partial(load_postgres, count=options.users)
        with Postgres().loaded(load, kept("postgres")) as postgres:
            facet.wait_until_idle(30)
            compare(facet, postgres, options.rounds)
        time_arrow(facet, options.rounds)
        compare_join(facet, options.joined, options.rounds)
        measure_memory(facet)


if __name__ == "__main__":
    main()
