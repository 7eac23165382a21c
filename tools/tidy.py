"""clang-tidy, run only on files whose text, headers or settings have changed since they passed."""

import bisect
import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import INSTALLED, ROOT
from tools.layers import includes

BUILD = ROOT / "build/release"
PASSED = INSTALLED / "tidy"
# These decide the checks, the linter's version and every header outside the project.
SETTINGS = [ROOT / ".clang-tidy", ROOT / "tools/env/lint.yml", ROOT / "environment.yml"]
# Parsing these takes much of the time for a typical file, so they are parsed once.
COMMON_HEADERS = """algorithm array atomic chrono functional map memory mutex optional ranges set
    span string unordered_map variant vector fmt/format.h nlohmann/json.hpp"""
PRECOMPILED = "common.pch"
BATCH_FILES = 24
# These find the library that the build's compiler uses.
COMPILER_FLAGS = ["--target=x86_64-conda-linux-gnu", "-ccc-install-dir", str(INSTALLED / "cxx/bin")]
COMPILER_FLAGS += ["-isystem", str(INSTALLED / "cxx/include"), "-std=gnu++20"]


@functools.cache
def commands() -> dict[Path, str]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in entries}


@functools.cache
def with_headers(source: Path) -> set[Path]:
    found, unread = {source}, [source]
    while unread:
        headers = {ROOT / "src" / name for name in includes(unread.pop())}
        new = {header for header in headers - found if header.exists()}
        found |= new
        unread += new
    return found


def units(files: list[Path]) -> list[Path]:
    """What to compile to see `files`: a header is seen through its own source, or any user."""
    chosen = set(files) & commands().keys()
    for header in (file for file in files if file.suffix == ".h"):
        users = [unit for unit in commands() if header in with_headers(unit)]
        own = header.with_suffix(".cc")
        if chosen.isdisjoint(users):
            chosen.update([own] if own in users else users[:1])
    return sorted(chosen)


def fingerprint(unit: Path) -> str:
    digest = hashlib.sha256(commands()[unit].replace(str(ROOT), "").encode())
    for file in [*SETTINGS, *sorted(with_headers(unit))]:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def precompile(output: Path) -> None:
    command = [INSTALLED / "lint/bin/clang++-22", *COMPILER_FLAGS, "-DNDEBUG", "-DFMT_SHARED"]
    command += ["-fpch-instantiate-templates", "-xc++-header"]
    header = output.with_suffix(".h")
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
    subprocess.run(list(map(str, [*command, header, "-o", output])), check=True)


def run_tidy(source: Path, flags: list[str]) -> str:
    command = [INSTALLED / "lint/bin/clang-tidy", f"--config-file={SETTINGS[0]}", "--quiet", source]
    run = subprocess.run([*map(str, command), "--", *flags], capture_output=True, text=True)
    return (run.stdout or f"{source}: clang-tidy failed: {run.stderr}") if run.returncode else ""


def flags_for(batch: list[Path], precompiled: Path) -> list[str]:
    words = [word for unit in batch for word in shlex.split(commands()[unit])]
    own = dict.fromkeys(word for word in words if word.startswith(("-D", "-I")))
    # Compiler warnings are the build's business.
    return [*COMPILER_FLAGS, *own, "-w", "-include-pch", str(precompiled)]


def blame(found: str, joined: Path, batch: list[Path]) -> set[Path]:
    """The files of `batch` whose own lines, in the text that joins them, have a finding."""
    ends = list(itertools.accumulate(unit.read_text().count("\n") for unit in batch))
    lines = re.findall(rf"{joined.name}:(\d+):\d+: error:", found)
    return {batch[bisect.bisect_left(ends, int(line))] for line in lines}


def check(batch: list[Path], folder: Path) -> str:
    """Checks files as one, since most of the time goes to what their headers share.

    A file with a finding is checked again alone: its private names may only clash with another's.
    """
    flags = flags_for(batch, folder / PRECOMPILED)
    stamps = [PASSED / fingerprint(unit) for unit in batch]
    source = batch[0]
    if len(batch) > 1:
        source = folder / f"{stamps[0].name}.cc"
        source.write_text("".join(unit.read_text() for unit in batch))
    found = run_tidy(source, flags)
    if not found:
        PASSED.mkdir(exist_ok=True)
        for stamp in stamps:
            stamp.touch()
    if not found or len(batch) == 1:
        return found
    suspects = blame(found, source, batch)
    rest = [unit for unit in batch if unit not in suspects]
    half = len(rest) // 2
    parts = [*([unit] for unit in suspects), rest] if suspects else [rest[:half], rest[half:]]
    return "".join(check(part, folder) for part in parts if part)


def findings(files: list[Path]) -> Iterator[str]:
    unchecked = [unit for unit in units(files) if not (PASSED / fingerprint(unit)).exists()]
    if not unchecked:
        return
    cores = len(os.sched_getaffinity(0))
    # Neighbours are the likeliest to clash, so they go to different batches.
    count = min(len(unchecked), max(cores, len(unchecked) // BATCH_FILES))
    batches = [unchecked[first::count] for first in range(count)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        precompile(Path(folder) / PRECOMPILED)
        yield from pool.map(functools.partial(check, folder=Path(folder)), batches)
