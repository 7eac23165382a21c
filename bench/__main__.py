"""Measure Tarn against its targets. Exits with 1 if it misses one."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

import bench
from bench.harness import BENCHMARKS, Run
from tools import ROOT


def main() -> int:
    for module in pkgutil.iter_modules(bench.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"bench.{module.name}")
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="benchmarks to run; all by default")
    parser.add_argument("--list", action="store_true", help="describe each benchmark")
    parser.add_argument("--quick", action="store_true", help="use small sizes, and judge nothing")
    args = parser.parse_args()
    if unknown := set(args.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {unknown.pop()}; --list names them")

    missed = 0
    for name in args.names or BENCHMARKS:
        print(f"{name:<20}{BENCHMARKS[name].__doc__}", flush=True)
        if args.list:
            continue
        # The system's temporary folder may be in memory, where syncing a file costs nothing.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as folder:
            for figure in BENCHMARKS[name](Run(Path(folder), args.quick)):
                miss = not (args.quick or figure.met)
                missed += miss
                print(f"  {'MISSED ' * miss}{figure}", flush=True)
    if not (args.list or args.quick):
        print(f"bench: {missed} targets missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
