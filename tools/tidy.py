"""clang-tidy, run only on files whose text, headers or settings have changed since they passed."""

import functools
import hashlib
import json
import subprocess
from pathlib import Path

from tools import INSTALLED, ROOT
from tools.layers import includes

BUILD = ROOT / "build/release"
PASSED = INSTALLED / "tidy"
# These decide the checks, the linter's version and every header outside the project.
SETTINGS = [ROOT / ".clang-tidy", ROOT / "tools/env/lint.yml", ROOT / "environment.yml"]


@functools.cache
def commands() -> dict[Path, str]:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in entries}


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


def findings(unit: Path) -> str:
    stamp = PASSED / fingerprint(unit)
    if stamp.exists():
        return ""
    # Compiler warnings are the build's business.
    command = [INSTALLED / "lint/bin/clang-tidy", "-p", BUILD, "--quiet", "--extra-arg=-w", unit]
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if run.returncode:
        return run.stdout or f"{unit}: clang-tidy failed: {run.stderr}"
    PASSED.mkdir(exist_ok=True)
    stamp.touch()
    return ""
