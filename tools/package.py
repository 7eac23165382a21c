"""Make a conda package and a relocatable archive of the built program. Use `./run package`."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tools import INSTALLED, ROOT

BUILD, DIST = ROOT / "build/release", ROOT / "build/dist"
CXX = INSTALLED / "cxx"
# The workers load these by path.
LOADED = ["lib/libduckdb.so", "duckdb/extensions/**/httpfs.duckdb_extension"]
COMPLETIONS = {
    "bash": "share/bash-completion/completions/tarn",
    "zsh": "share/zsh/site-functions/_tarn",
    "fish": "share/fish/vendor_completions.d/tarn.fish",
}
# Conda writes its environment's path into libraries. In the archive these stand in its place.
CERTIFICATES = b"/etc/ssl/certs/ca-certificates.crt"
NEUTRAL_PREFIX = b"/opt/tarn"

Package = dict[str, Any]


def output(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def stage(folder: Path) -> None:
    """Tarn's own files, laid out under a prefix."""
    (folder / "bin").mkdir(parents=True)
    program = shutil.copy(BUILD / "tarn", folder / "bin")
    output(INSTALLED / "package/bin/patchelf", "--set-rpath", "$ORIGIN/../lib", program)
    shutil.copytree(ROOT / "packaging", folder / "share/tarn")
    shutil.copytree(ROOT / "docs", folder / "share/doc/tarn/docs")
    for name in ("README.md", "CHANGELOG.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "share/doc/tarn")
    for shell, path in COMPLETIONS.items():
        (folder / path).parent.mkdir(parents=True)
        (folder / path).write_text(output(BUILD / "tarn", "completion", shell))


def needed_files() -> set[str]:
    """What the program needs of its environment, by the paths that it asks for."""
    loaded = [next(CXX.glob(pattern)) for pattern in LOADED]
    linked = re.findall(r"^\s+(\S+) => ", output("ldd", BUILD / "tarn", *loaded), re.M)
    libraries = {f"lib/{name}" for name in linked if (CXX / "lib" / name).exists()}
    return libraries | {str(path.relative_to(CXX)) for path in loaded}


def packages_of(files: set[str]) -> list[Package]:
    installed = [json.loads(path.read_text()) for path in sorted(CXX.glob("conda-meta/*.json"))]
    return [package for package in installed if files.intersection(package["files"])]


def make_conda_package(staged: Path, version: str, packages: list[Package]) -> None:
    # The very builds that it was tested with: several of these libraries keep no stable ABI.
    pins = [f"{p['name']} =={p['version']} {p['build']}" for p in packages]
    recipe = {
        "package": {"name": "tarn", "version": version},
        "source": {"path": str(staged)},
        "build": {
            "script": 'cp -r bin share "$PREFIX"',
            "dynamic_linking": {"binary_relocation": False},
        },
        "requirements": {"run": pins},
        "about": {"license": "Apache-2.0", "summary": "A lakehouse catalog for Delta and Iceberg"},
    }
    path = staged.parent / "recipe/recipe.yaml"
    path.parent.mkdir()
    path.write_text(json.dumps(recipe, indent=2))
    channel = path.parent / "channel"
    flags = ["--no-include-recipe", "--test", "skip", "--quiet", "--output-dir", channel]
    output(INSTALLED / "package/bin/rattler-build", "build", "--recipe", path, *flags)
    for platform in ("linux-64", "noarch"):
        shutil.move(channel / platform, DIST)
    next(DIST.glob("*/*.conda")).chmod(0o644)


def relocated(library: bytes) -> bytes:
    def replace(found: re.Match[bytes]) -> bytes:
        if found[1] in (b"/ssl/cacert.pem", b"/ssl/cert.pem"):
            text = CERTIFICATES
        else:
            text = found[0].rstrip(b"\0").replace(bytes(CXX.resolve()), NEUTRAL_PREFIX)
        if len(text) >= len(found[0]):
            raise ValueError(f"{text!r} does not fit in a library")
        return text.ljust(len(found[0]), b"\0")

    return re.sub(re.escape(bytes(CXX.resolve())) + rb"([^\0]*)\0+", replace, library)


def make_archive(staged: Path, files: set[str], packages: list[Package]) -> None:
    # A library that is asked for by two names must be loaded once.
    copies: dict[Path, Path] = {}
    for name in sorted(files):
        copy = staged / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        first = copies.setdefault((CXX / name).resolve(), copy)
        if first == copy:
            copy.write_bytes(relocated((CXX / name).read_bytes()))
        else:
            copy.symlink_to(first.name)
    notices = staged / "share/doc/tarn/libraries"
    for package in packages:
        folder = notices / package["name"]
        folder.mkdir(parents=True)
        (folder / "ABOUT").write_text(f"{package['version']}, under {package['license']}\n")
        for text in Path(package["link"]["source"]).glob("info/licenses"):
            shutil.copytree(text, folder, dirs_exist_ok=True)
    archive = DIST / f"{staged.name}.tar.gz"
    output("tar", "--owner=0", "--group=0", "-czf", archive, "-C", staged.parent, staged.name)


def main() -> None:
    shutil.rmtree(DIST, ignore_errors=True)
    DIST.mkdir(parents=True)
    version = output(BUILD / "tarn", "--version").split()[1]
    files = needed_files()
    packages = packages_of(files)
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch) / f"tarn-{version}-linux-x86_64"
        stage(staged)
        make_conda_package(staged, version, packages)
        make_archive(staged, files, packages)
    print(*DIST.glob("*.tar.gz"), *DIST.glob("*/*.conda"), sep="\n")


if __name__ == "__main__":
    main()
