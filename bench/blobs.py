"""Groups of 3,200-byte vectors in a MOB family: reading groups, and the cost of overwrites."""

import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.facet import Facet, request
from harness.process import BUILD
from harness.replay import Replay
from harness.report import (
    Samples,
    expect,
    figure,
    megabytes,
    milliseconds,
    print_machine,
    print_table,
    progress,
)

VECTOR_BYTES = 3200
TIMED_SIZES = {1000: 10, 10_000: 5}  # How many groups of exactly these sizes are added, to be read.
BATCH = 1000
PROFILES = 100_000
PROFILE_READS_A_SECOND = 2000

Groups = dict[str, int]  # Each row's number of vectors.
Member = tuple[str, int]


def group_size(draw: random.Random) -> int:
    """43% hold one, 47% 2 to 9, the rest 10 to 10,000 by a power law that makes the mean 55."""
    kind = draw.random()
    if kind < 0.9:
        return 1 if kind < 0.43 else draw.randint(2, 9)
    return int(draw.uniform(10_000**-0.35, 10**-0.35) ** (1 / -0.35))


def make_groups(gigabytes: float) -> Groups:
    draw = random.Random(1)
    sizes = [size for size, count in TIMED_SIZES.items() for _ in range(count)]
    missing = gigabytes * 1e9 / VECTOR_BYTES - sum(sizes)
    while missing > 0:
        sizes.append(group_size(draw))
        missing -= sizes[-1]
    draw.shuffle(sizes)
    return {f"{draw.getrandbits(64):016x}": size for size in sizes}


def members(groups: Groups) -> Iterator[Member]:
    return ((row, number) for row, size in groups.items() for number in range(size))


def write(facet: Facet, some: Iterable[Member]) -> dict[str, int]:
    """Gives each a random vector. Returns, by row, the sum of their first and last bytes."""
    ends: dict[str, int] = {}
    batch: list[object] = []

    def send() -> None:
        results = facet.call("batch", table="face", mutations=batch)["results"]
        expect("a batch", results, [[1, 0, 0]] * len(batch))
        batch.clear()

    for row, number in some:
        vector = os.urandom(VECTOR_BYTES)
        ends[row] = ends.get(row, 0) + vector[0] + vector[-1]
        batch.append({"row": row, "changes": [{"column": f"c:{number:05}", "value": vector}]})
        if len(batch) == BATCH:
            send()
    send()
    return ends


def bytes_written(facet: Facet) -> int:
    """What the server has given the disk, once its flushes and compactions have died down."""

    def so_far() -> int:
        found = re.search(
            r"^write_bytes: (\d+)", Path(f"/proc/{facet.pid}/io").read_text(), re.MULTILINE
        )
        assert found is not None
        return int(found[1])

    facet.call("flush", table="face")
    before = -1
    while before != (before := so_far()):
        time.sleep(2)
    return before


def load_profiles(facet: Facet) -> None:
    facet.call("create_table", table="users", families=[{"name": "attr"}])
    fields = [{"column": f"attr:field{i}", "value": f"value {i}"} for i in range(12)]
    for first in range(0, PROFILES, BATCH):
        rows = [{"row": str(user), "changes": fields} for user in range(first, first + BATCH)]
        facet.call("batch", table="users", mutations=rows)
    facet.call("compact", table="users")


@dataclass
class Loaded:
    """A data directory that holds the groups and the profiles."""

    data: Path
    ends: dict[str, int]
    bytes_written: int  # For the groups.


def load(groups: Groups, memory: str, is_mob: bool, folder: Path) -> Loaded:
    """Takes what an earlier run left in the folder, if that is complete."""
    data = folder / f"{sum(groups.values())}-{memory}-{'mob' if is_mob else 'inline'}"
    notes = folder / f"{data.name}.json"
    if not notes.exists():
        progress(f"loading with MOB {'on' if is_mob else 'off'}")
        shutil.rmtree(data, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        facet = Facet(memory=memory)
        facet.data = data
        with facet:
            family = {"name": "c", "versions": 1, "is_mob": is_mob, "mob_threshold": 2048}
            facet.call("create_table", table="face", families=[family])
            figures = [write(facet, members(groups)), bytes_written(facet)]
            load_profiles(facet)
        notes.write_text(json.dumps(figures))
    return Loaded(data, *json.loads(notes.read_text()))


def rows_of_size(groups: Groups, size: int) -> list[str]:
    return [row for row in groups if groups[row] == size][: TIMED_SIZES[size]]


def time_reads(
    facet: Facet, rows: list[str], size: int, ends: dict[str, int]
) -> list[tuple[float, float]]:
    """The milliseconds of each read, and of a bare transfer after it."""
    command = [str(BUILD / "bench/blobs"), "compare", facet.url, "face", *rows]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    reads = [json.loads(line) for line in output.splitlines()]
    expect("Facet", [(r["cells"], r["ends"]) for r in reads], [(size, ends[row]) for row in rows])
    return [(read["facet_us"] / 1000, read["bare_us"] / 1000) for read in reads]


def restart_cold(facet: Facet) -> None:
    facet.stop()
    for path in (facet.data / "db").iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    facet.start()


def compare_reads(facet: Facet, groups: Groups, ends: dict[str, int], rounds: int) -> None:
    times: dict[tuple[int, str], list[tuple[float, float]]] = {}
    for size in TIMED_SIZES:
        rows = rows_of_size(groups, size)
        for _ in range(rounds):
            restart_cold(facet)
            times.setdefault((size, "disk"), []).extend(time_reads(facet, rows, size, ends))
            facet.restart()
            times.setdefault((size, "page cache"), []).extend(time_reads(facet, rows, size, ends))
            cached = time_reads(facet, rows * 5, size, ends)
            times.setdefault((size, "blob cache"), []).extend(cached)
    lines = []
    for (size, source), pairs in times.items():
        ours, bare = (Samples("ms", list(values)) for values in zip(*pairs, strict=True))
        ratio = ours.median / bare.median
        lines.append([f"{size:,}", source, ours, bare, f"{figure(ratio)}x"])
    print_table(["Vectors", "From", "libfacet", "Bare transfer", "Ratio"], lines)


def time_cold_members(facet: Facet, groups: Groups) -> None:
    restart_cold(facet)
    times = Samples("ms")
    for row, number in random.Random(2).sample(list(members(groups)), 500):
        body = request("get", table="face", row=row, columns=[f"c:{number:05}"])
        times.values.append(milliseconds(lambda: facet.send(body)))  # noqa: B023
    print(f"\nOne member of a group, from disk, through Python: {times}.")


def compare_neighbours(facet: Facet, groups: Groups, rounds: int) -> None:
    users = random.Random(3).sample(range(PROFILES), PROFILES)
    gets = [request("get", table="users", row=str(user)) for user in users]
    Replay(gets, connections=4, depth=16).run(facet)
    profiles = Replay(gets, connections=4, rate=PROFILE_READS_A_SECOND)

    # Together these are several times the cache. Each is read whole, as fast as one client can.
    wide = [row for row, size in groups.items() if size >= 1000]
    stream = [str(BUILD / "bench/blobs"), "stream", facet.url, "face", *wide]
    for path in (facet.data / "db").glob("*.blob"):
        path.read_bytes()  # From the page cache the stream is fastest, and so most in the way.
    # The reader at idle priority shows how much of the delay is the server's.
    readers = {"idle": ["chrt", "--idle", "0", *stream], "equal": stream}
    alone, beside = Samples("ms"), {priority: Samples("ms") for priority in readers}
    rates: dict[str, list[float]] = {priority: [] for priority in readers}
    for _ in range(rounds):
        alone.values.append(profiles.run(facet, seconds=2).p99_ms)
        for priority, command in readers.items():
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
                outcome = profiles.run(facet, seconds=2)
                reader.terminate()
                cells = sum(map(int, reader.communicate()[0].split()))
            beside[priority].values.append(outcome.p99_ms)
            rates[priority].append(cells * VECTOR_BYTES / outcome.seconds)
    lines: list[list[object]] = [["Alone", alone, ""]]
    for priority, times in beside.items():
        ratio, rate = times.median / alone.median, int(statistics.median(rates[priority]))
        company = f"Beside wide reads of {megabytes(rate)}/s, their client at {priority} priority"
        lines.append([company, times, f"{figure(ratio)}x"])
    print_table([f"{PROFILE_READS_A_SECOND:,} profile reads a second", "p99", "Ratio"], lines)


def measure_reads(groups: Groups, memory: str, rounds: int, folder: Path) -> None:
    loaded = load(groups, memory, True, folder)
    facet = Facet(memory=memory)
    facet.data = loaded.data
    with facet:
        progress("reading")
        compare_reads(facet, groups, loaded.ends, rounds)
        time_cold_members(facet, groups)
        compare_neighbours(facet, groups, 2 * rounds + 1)


def measure_overwrites(groups: Groups, memory: str, passes: int, folder: Path) -> None:
    """The last pass is compared, since the first leaves garbage that it has not paid to collect."""
    everyone = list(members(groups))
    live = len(everyone) * VECTOR_BYTES
    lines, costs = [], {}
    for tier, is_mob in (("on", True), ("off", False)):
        loaded = load(groups, memory, is_mob, folder)
        lines.append([tier, "Load", figure(loaded.bytes_written / live), ""])
        facet = Facet(memory=memory)
        shutil.copytree(loaded.data, facet.data)
        draw = random.Random(4)
        with facet:
            for number in range(1, passes + 1):
                progress(f"overwriting with MOB {tier}, pass {number}")
                before = bytes_written(facet)
                write(facet, draw.choices(everyone, k=len(everyone)))
                costs[tier] = (bytes_written(facet) - before) / live
                size = facet.call("stats", table="face")["tables"][0]["bytes"]
                lines.append([tier, f"Pass {number}", figure(costs[tier]), figure(size / live)])
                progress(", ".join(lines[-1]))
    print_table(["MOB", "Writes", "Written per byte stored", "Disk per live byte"], lines)
    ratio = costs["on"] / costs["off"]
    print(f"\nOverwrites, MOB on against off: {figure(ratio)}x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--memory", default="1GB", help="the server's; 5/8 of it is cache")
    parser.add_argument("--only", choices=["load", "reads", "overwrites"])
    parser.add_argument("--keep", type=Path, help="a folder to save the loaded tables in, or reuse")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--passes", type=int, default=2, help="overwrites for each vector")
    options = parser.parse_args()

    print_machine()
    groups = make_groups(options.gigabytes)
    vectors = sum(groups.values())
    print(
        f"{vectors:,} random vectors ({megabytes(vectors * VECTOR_BYTES)}) in {len(groups):,} "
        f"groups; memory = {options.memory}."
    )
    with tempfile.TemporaryDirectory(prefix="facet-bench-") as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        if options.only == "load":
            for is_mob in (True, False):
                load(groups, options.memory, is_mob, folder)
        if options.only in (None, "reads"):
            measure_reads(groups, options.memory, options.rounds, folder)
        if options.only in (None, "overwrites"):
            measure_overwrites(groups, options.memory, options.passes, folder)


if __name__ == "__main__":
    main()
