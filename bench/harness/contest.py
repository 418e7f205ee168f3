"""Servers under the same load, taking turns, and the table of how they did."""

import argparse
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.process import Server
from harness.replay import Outcome, Replay, Target, outcome_of
from harness.report import Samples, figure, megabytes, print_table, progress

CONNECTIONS = 32
BACKGROUND_SECONDS = 5  # The longest wait for work that a server put off.
LEAST_WARM_SECONDS = 30
LEAST_REWARM_SECONDS = 10  # For other work on a JVM that is warm.
FLAT_TURNS = 3  # After that, warm is when this many turns in a row set no record,
RECORD = 1.03  # which is this many times the best so far.


@dataclass
class Contender:
    server: Server
    # Loads the server for some seconds. The clients stay connected until the block's end.
    turn: Callable[[float], AbstractContextManager[Outcome]]
    compiles: bool = False  # On a JVM, at either end: it gets faster as it runs.
    prepare: Callable[[], object] = lambda: None  # Before each turn, and not measured.


def replaying(server: Target, replay: Replay) -> Contender:
    @contextmanager
    def turn(seconds: float) -> Iterator[Outcome]:
        with replay.start(server, seconds) as generator:
            yield outcome_of(generator)

    return Contender(server, turn)


@dataclass
class Score:
    rate: Samples = field(default_factory=lambda: Samples("/s"))
    p50: Samples = field(default_factory=lambda: Samples("ms"))
    p99: Samples = field(default_factory=lambda: Samples("ms"))
    server_cpu: Samples = field(default_factory=lambda: Samples("µs"))
    client_cpu: Samples = field(default_factory=lambda: Samples("µs"))

    def add(self, outcome: Outcome, server_cpu_seconds: float) -> None:
        self.rate.values.append(outcome.per_second)
        self.p50.values.append(outcome.p50_ms)
        self.p99.values.append(outcome.p99_ms)
        self.server_cpu.values.append(server_cpu_seconds * 1e6 / outcome.calls)
        self.client_cpu.values.append(outcome.client_cpu_seconds * 1e6 / outcome.calls)


class Contest:
    """The options that all comparisons share."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--quick", action="store_true", help="less data and shorter turns")
        parser.add_argument("--keep", type=Path, help="a folder to save loaded data in, or reuse")
        parser.add_argument("--rounds", type=int, help="turns that each server is measured for")
        parser.add_argument("--seconds", type=float, help="of a turn")
        parser.add_argument("--warm", type=float, help="the most seconds to warm a JVM up for")
        self.options = options = parser.parse_args()
        self.quick: bool = options.quick
        self.rounds: int = options.rounds or 3
        self.seconds: float = options.seconds or (0.5 if self.quick else 2)
        self.warm_seconds: float = options.warm or (2 if self.quick else 120)
        self.background_seconds = 1 if self.quick else BACKGROUND_SECONDS
        self.warmed: set[Server] = set()
        # Ends the `with` blocks, and so the servers, as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)

    def kept(self, name: str) -> Path | None:
        return None if self.options.keep is None else Path(self.options.keep).resolve() / name

    def warm_up(self, name: str, contender: Contender) -> bool:
        """False if the time ran out while it might still get faster."""
        rates: list[float] = []
        best, flat, warm = 0.0, 0, False
        least = LEAST_REWARM_SECONDS if contender.server in self.warmed else LEAST_WARM_SECONDS
        while not warm and len(rates) * self.seconds < self.warm_seconds:
            with contender.turn(self.seconds) as outcome:
                rates.append(outcome.per_second)
            # The compiler gets the processors, too.
            contender.server.wait_until_idle(self.background_seconds)
            if not contender.compiles:
                return True
            best, flat = (rates[-1], 0) if rates[-1] > best * RECORD else (best, flat + 1)
            warm = flat >= FLAT_TURNS and len(rates) * self.seconds >= least
        if warm:
            self.warmed.add(contender.server)
        progress(f"{name} warmed up through {' '.join(map(figure, rates))} calls a second")
        return warm

    def measure(self, contenders: Mapping[str, Contender], seconds: float) -> dict[str, Score]:
        scores = {name: Score() for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                contender.prepare()
                before = contender.server.cpu_seconds()
                with contender.turn(seconds) as outcome:
                    # Work that it put off is its own cost, and must not slow the next one's turn.
                    contender.server.wait_until_idle(self.background_seconds)
                    scores[name].add(outcome, contender.server.cpu_seconds() - before)
        return scores

    def compare(self, title: str, contenders: Mapping[str, Contender], seconds: float = 0) -> None:
        """Prints the first one's speed against each other's, where both are warm."""
        progress(title)
        warm = {name: self.warm_up(name, contender) for name, contender in contenders.items()}
        scores = self.measure(contenders, seconds or self.seconds)
        first = next(iter(scores))
        lines = []
        for name, score in scores.items():
            pairs = zip(scores[first].rate.values, score.rate.values, strict=True)
            ratios = Samples("times", [ours / other for ours, other in pairs])
            ratio = ratios if name != first and warm[first] and warm[name] else ""
            lines.append(
                [name if warm[name] else f"{name}, not warm", *vars(score).values(), ratio]
            )
        headings = ["Calls", "p50", "p99", "Server CPU a call", "Client CPU", "First against it"]
        print_table([title, *headings], lines)


def print_footprints(servers: Mapping[str, Server]) -> None:
    print_table(
        ["", "Version", "Memory", "Disk"],
        [
            [name, each.version, megabytes(each.resident_bytes()), megabytes(each.disk_bytes())]
            for name, each in servers.items()
        ],
    )
