"""Ten times the users in the same memory budget, and the longest stall in sustained writes."""

import argparse
from contextlib import ExitStack
from functools import partial

from harness import users
from harness.contest import CONNECTIONS, Contest, print_footprints, replaying
from harness.facet import Facet
from harness.report import expect, figure, megabytes, print_machine, print_table, progress

WORKS = {
    "read": ("Read a profile", users.facet_reads),
    "put": ("Put with two indexes", users.facet_puts),
}


def sustain(facet: Facet, count: int, minutes: float) -> None:
    progress(f"writing for {minutes:g} minutes")
    outcome = users.facet_puts(count, CONNECTIONS).run(facet, minutes * 60)
    times = (f"{figure(each)} ms" for each in (outcome.p50_ms, outcome.p99_ms, outcome.longest_ms))
    peak = megabytes(facet.memory_bytes("VmHWM"))
    print_table(
        ["Puts for", "Calls", "p50", "p99", "Longest", "Peak memory"],
        [[f"{minutes:g} minutes", f"{figure(outcome.per_second)} /s", *times, peak]],
    )
    expect("the index", facet.call("count", table="users", query="age >= 0")["count"], count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=[*WORKS, "stalls"], default=[*WORKS, "stalls"])
    parser.add_argument("--minutes", type=float, help="of sustained writes; 1")
    contest = Contest(parser)
    works = [WORKS[name] for name in contest.options.only if name in WORKS]
    stalls = "stalls" in contest.options.only
    fewer, memory = (20_000, "64MB") if contest.quick else (1_000_000, "1GB")
    print_machine()
    print(f"memory = {memory}, durability = os, {CONNECTIONS} connections.")
    with ExitStack() as stack:
        servers = {}
        for count in (10 * fewer,) if stalls and not works else (10 * fewer, fewer):
            facet = servers[count] = Facet(memory=memory, durability="os")
            load = partial(users.load_facet, users=count)
            stack.enter_context(facet.loaded(load, contest.kept(f"facet-{count}")))
            for user in users.sample(count):
                users.check_profile("Facet", user, users.read_facet(facet, user))
            users.warm_facet(facet, fewer)
        for title, work in works:
            contenders = {
                f"{count:,} users": replaying(facet, work(count, CONNECTIONS))
                for count, facet in servers.items()
            }
            contest.compare(title, contenders)
        print_footprints({f"{count:,} users": facet for count, facet in servers.items()})
        if stalls:
            minutes = contest.options.minutes or (0.1 if contest.quick else 1)
            sustain(servers[10 * fewer], 10 * fewer, minutes)


if __name__ == "__main__":
    main()
