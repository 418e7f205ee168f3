"""Every benchmark in turn, for `make bench`. The quick form runs only the comparisons, small."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from harness.report import print_table

FOLDER = Path(__file__).parent
COMPARISONS = ["profiles", "ycsb", "features", "versions", "imports", "scale", "idle"]
KEEPERS = ["audience", "behaviour", "blobs", "cluster_builds", "extracts", "rebuild", "segments"]
ON_HBASE = ["cluster", "cluster_builds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", help="a folder to save loaded data in, or reuse")
    parser.add_argument("--baseline", help="another build's program, to compare with on HBase")
    parser.add_argument("--data", help="the HetRec 2011 Last.fm files, for the import")
    options = parser.parse_args()
    keep = [f"--keep={options.keep}"] * bool(options.keep)
    runs = {name: ["--quick"] * options.quick + keep for name in COMPARISONS}
    runs["imports"] += [f"--data={options.data}"] * bool(options.data)
    if not options.quick:
        others = {path.stem for path in FOLDER.glob("*.py")} - {*COMPARISONS, "all"}
        runs |= {name: keep * (name in KEEPERS) for name in sorted(others)}
        for name in ON_HBASE:
            runs[name] += [f"--baseline={options.baseline}"] * bool(options.baseline)
    lines, all_passed = [], True
    for name, arguments in runs.items():
        print(f"\n## bench/run {name}\n", flush=True)
        started = time.monotonic()
        passed = subprocess.call([FOLDER / "run", name, *arguments]) == 0
        outcome = "passed" if passed else "failed"
        lines.append([name, f"{time.monotonic() - started:.0f} s", outcome])
        all_passed &= passed
    print_table(["Benchmark", "Took", "Outcome"], lines)
    sys.exit(0 if all_passed else 1)


if __name__ == "__main__":
    main()
