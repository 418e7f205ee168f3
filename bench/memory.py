"""The server's peak memory beside its budget, with some data and with ten times as much."""

import argparse
import random
import sys

from harness.facet import Facet
from harness.report import expect, megabytes, print_machine, print_table, progress

MIB = 2**20
STATED_OVERHEAD = 128 * MIB  # As docs/reference/limits.md gives it.
BATCH_ROWS = 1000
NOTE_BYTES = 400
AGES = 50
TAGS = 200


def key(number: int) -> str:
    """Scattered, so that compaction has work to do."""
    return f"{number * 2654435761 % 2**32:010}"


def load(server: Facet, rows: int) -> None:
    server.call("create_table", table="users", families=[{"name": "attr"}, {"name": "bhvr"}])
    server.command("shell", "-c", "create_index 'users', 'age', {COLUMN => 'attr:age'}")
    server.command("shell", "-c", "create_index 'users', 'tag', {QUALIFIERS => 'bhvr:tag/'}")
    chance = random.Random(1)
    for first in range(0, rows, BATCH_ROWS):
        mutations = [
            {
                "row": key(number),
                "changes": [
                    {"column": "attr:age", "value": str(number % AGES)},
                    {"column": "attr:note", "value": chance.randbytes(NOTE_BYTES)},
                    {"column": f"bhvr:tag/{number % TAGS}", "value": "1"},
                ],
            }
            for number in range(first, min(first + BATCH_ROWS, rows))
        ]
        server.call("batch", table="users", mutations=mutations)


def read(server: Facet, rows: int) -> None:
    """Fills the block cache and the bitmap cache."""
    chance = random.Random(2)
    for _ in range(1000):
        server.call("get", table="users", rows=[key(chance.randrange(rows)) for _ in range(50)])
    pages = server.pages("scan", table="users", columns=["attr"])
    scanned = sum(len(row["cells"]) for page in pages for row in page["rows"])
    expect("the scan", scanned, 2 * rows)
    queries = (f"tag = '{tag}' AND age = '{tag % AGES}'" for tag in range(TAGS))
    counted = sum(server.call("count", table="users", query=each)["count"] for each in queries)
    expect("the counts", counted, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150_000, help="of the smaller run")
    parser.add_argument("--memory", type=int, default=64, help="the budget, in MiB")
    options = parser.parse_args()
    budget = options.memory * MIB
    print_machine()
    lines, worst = [], 0
    for rows in (options.rows, 10 * options.rows):
        progress(f"{rows:,} rows")
        with Facet(memory=f"{options.memory}MB", durability="os") as server:
            idle = server.memory_bytes()
            load(server, rows)
            read(server, rows)
            peak = server.memory_bytes("VmHWM")
            stored = server.call("stats")["tables"][0]["bytes"]
        worst = max(worst, peak - budget)
        lines.append([f"{rows:,}", *map(megabytes, (stored, budget, idle, peak, peak - budget))])
    print_table(["Rows", "Stored", "Budget", "At the start", "Peak", "Over the budget"], lines)
    if worst > STATED_OVERHEAD:
        sys.exit(f"that is more than the stated overhead of {megabytes(STATED_OVERHEAD)}")


if __name__ == "__main__":
    main()
