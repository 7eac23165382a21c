"""Run the libFuzzer targets under ASan and UBSan. Start it with `./run fuzz`."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.seeds import WRITTEN, seeds
from tools import INSTALLED, ROOT

LIMITS = ["-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=256", "-max_len=16384"]
# Inputs that take a few seconds. A count, unlike a time, gives a busy machine the same test.
SHORT_JSON_RUNS, SHORT_BINARY_RUNS = 1_500, 20_000
SETTINGS = {
    "ASAN_SYMBOLIZER_PATH": str(INSTALLED / "cxx/x86_64-conda-linux-gnu/bin/addr2line"),
    "ASAN_OPTIONS": "malloc_context_size=0",  # twice as fast; a replay shows those stacks
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def fuzz(build: Path, target: str, folders: list[Path], flags: list[str]) -> bool:
    """New inputs go to the first of `folders`."""
    folders[0].mkdir(parents=True, exist_ok=True)
    command = [str(build / "tarn_fuzz"), f"--target={target}"]
    run = subprocess.run(
        [*command, *LIMITS, *flags, f"-artifact_prefix={build}/{target}-", *folders],
        env=os.environ | SETTINGS,
        capture_output=True,
        text=True,
        errors="replace",
    )
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", run.stderr, re.M)
    if run.returncode == 0 and done:
        print(f"{target}: {int(done[1]):,} inputs, {int(done[2]):,} edges, clean", flush=True)
        return True
    report = "\n".join(line for line in run.stderr.splitlines() if not line.startswith("#"))
    print(f"{report}\n{target} failed; replay with {' '.join(command)} FILE", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="all by default")
    parser.add_argument("--short", action="store_true", help="seconds, from the seeds alone")
    parser.add_argument("--seconds", type=int, default=300, help="for each target of a full run")
    parser.add_argument("--seed", type=int, help="of the mutations: random, or 1 with --short")
    args = parser.parse_args()
    build = ROOT / "build" / ("fuzz-short" if args.short else "fuzz")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for number, (target, seed) in enumerate(seeds(scratch)):
            (scratch / "seeds" / target).mkdir(parents=True, exist_ok=True)
            (scratch / "seeds" / target / str(number)).write_bytes(seed)
        known = sorted(folder.name for folder in (scratch / "seeds").iterdir())
        if unknown := set(args.targets) - set(known):
            parser.error(f"{unknown.pop()} is not one of {', '.join(known)}")
        # A full run goes on from what earlier ones found.
        found = (scratch if args.short else build) / "corpus"

        def run(target: str) -> bool:
            runs = SHORT_JSON_RUNS if (WRITTEN / target).exists() else SHORT_BINARY_RUNS
            length = f"-runs={runs}" if args.short else f"-max_total_time={args.seconds}"
            flags = [length, f"-seed={args.seed or int(args.short)}", "-print_funcs=0"]
            return fuzz(build, target, [found / target, scratch / "seeds" / target], flags)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = list(pool.map(run, args.targets or known))
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
