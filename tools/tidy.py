"""clang-tidy, run only on files whose text, headers or settings have changed since they passed."""

import functools
import hashlib
import json
import os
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
    """With the library that the build's compiler uses, as clang-tidy finds it."""
    cxx = INSTALLED / "cxx"
    command: list[object] = [INSTALLED / "lint/bin/clang++-22", "--target=x86_64-conda-linux-gnu"]
    command += ["-ccc-install-dir", cxx / "bin", "-isystem", cxx / "include", "-std=gnu++20"]
    command += ["-DNDEBUG", "-DFMT_SHARED", "-fpch-instantiate-templates", "-xc++-header"]
    header = output.with_suffix(".h")
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
    subprocess.run(list(map(str, [*command, header, "-o", output])), check=True)


def check(unit: Path, precompiled: Path) -> str:
    stamp = PASSED / fingerprint(unit)
    # Compiler warnings are the build's business, and -O0 matches the precompiled headers.
    flags = [f"--extra-arg={flag}" for flag in ("-w", "-O0", "-include-pch", precompiled)]
    command = [INSTALLED / "lint/bin/clang-tidy", "-p", BUILD, "--quiet", *flags, unit]
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if run.returncode:
        return run.stdout or f"{unit}: clang-tidy failed: {run.stderr}"
    PASSED.mkdir(exist_ok=True)
    stamp.touch()
    return ""


def findings(files: list[Path]) -> Iterator[str]:
    unchecked = [unit for unit in units(files) if not (PASSED / fingerprint(unit)).exists()]
    if not unchecked:
        return
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        precompile(precompiled := Path(folder) / "common.pch")
        yield from pool.map(functools.partial(check, precompiled=precompiled), unchecked)
