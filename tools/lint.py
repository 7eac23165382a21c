"""Check formatting, layers, C++, Python, TypeScript and shell. Start it with `./run lint`."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools import INSTALLED, ROOT, layers, tidy


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def complaints(program: str, *flags: str, files: Sequence[Path]) -> str:
    if not files:
        return ""
    command = [str(INSTALLED / program), *flags, *map(str, files)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return f"{run.stdout}{run.stderr}{Path(program).name} failed" if run.returncode else ""


def findings(files: list[Path], fix: bool) -> Iterator[str]:
    """Yields one text for each check, quickest first; it is empty if the check passed."""
    cxx = [file for file in files if file.suffix in (".cc", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    web = [file for file in files if file.suffix in (".ts", ".css")]
    shell = [file for file in files if file.suffix == ".sh" or file.name == "run"]

    yield complaints("lint/bin/clang-format", "--Werror", "-i" if fix else "--dry-run", files=cxx)
    for source in cxx:
        yield from layers.violations(source)
    yield complaints("test/bin/ruff", "format", "--quiet" if fix else "--diff", files=python)
    yield complaints("test/bin/ruff", "check", "--fix" if fix else "--no-fix", files=python)
    yield complaints("lint/bin/shellcheck", "--external-sources", files=shell)
    biome = ["check", "--error-on-warnings", *["--write"] * fix]
    yield complaints("lint/bin/biome", *biome, files=web)
    tsc = str(INSTALLED / "lint/lib/node_modules/typescript/bin/tsc")
    yield complaints("lint/bin/node", tsc, "--project", files=[ROOT / "web"] if web else [])
    yield complaints("test/bin/mypy", files=typed)
    yield from tidy.findings(cxx)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; all by default")
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's fixes")
    parser.add_argument("--relative-to", type=Path, default=Path(), help=argparse.SUPPRESS)
    args = parser.parse_args()

    paths = [(args.relative_to / path).resolve() for path in args.paths] or [ROOT]
    if missing := [path for path in paths if not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    files = [file for file in project_files() if any(map(file.is_relative_to, paths))]
    failures = 0
    for finding in filter(None, findings(files, args.fix)):
        print(finding.replace(f"{ROOT}/", ""), flush=True)
        failures += 1
    print(f"lint: {len(files)} files, {failures} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
